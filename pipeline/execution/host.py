"""The actor's class. It travels by value, so it works on a node with any gpuacs, or with none."""

import hashlib
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def installation() -> str:
    """Which gpuacs this process has: all that could make its results differ from another's."""
    root = Path(str(import_module("gpuacs").__file__)).parent.parent
    code = hashlib.sha256()
    for folder in ("gpuacs", "pipeline/execution"):
        for path in sorted((root / folder).rglob("*.py")):
            code.update(path.read_bytes().replace(b"\r\n", b"\n"))
    version = import_module("gpuacs.version").__version__
    model = import_module("gpuacs.engine.codes").MODEL_VERSION
    return f"gpuacs {version} (model {model}, code {code.hexdigest()[:8]})"


class Host:
    shift: Any

    def identify(self) -> str:
        try:
            found = installation()
        except ImportError as error:
            return f"no gpuacs that works ({error})"
        # Ray puts the driver's working folder on the path, and a user's pipeline.py may be there.
        sys.path.insert(0, str(Path(str(sys.modules["gpuacs"].__file__)).parent.parent))
        try:
            import_module("pipeline")
        finally:
            del sys.path[0]
        return found

    def start(self, *arguments: Any) -> Any:
        self.shift = import_module("pipeline.execution.shift").Shift(*arguments)
        return self.shift.answer()

    def work(self, *arguments: Any) -> Any:
        return self.shift.work(*arguments)
