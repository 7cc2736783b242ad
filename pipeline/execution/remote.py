"""The tasks and the actor that Ray calls.

This module is pickled by value and imports nothing of gpuacs at the top. So it also works on a node
with another gpuacs or with none, and where a user's own pipeline.py hides our package.

`settings` is a reference to `WorkerSettings`, in a list so that Ray does not fetch it each time.
"""

import hashlib
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any


def source_root() -> Path:
    return Path(str(import_module("gpuacs").__file__)).parent.parent


def installation() -> str:
    """Describe this process's gpuacs, by all that could make its results differ from another's."""
    code = hashlib.sha256()
    for folder in ("gpuacs", "pipeline/execution"):
        for path in sorted((source_root() / folder).rglob("*.py")):
            code.update(path.read_bytes().replace(b"\r\n", b"\n"))
    version = import_module("gpuacs.version").__version__
    model = import_module("gpuacs.engine.codes").MODEL_VERSION
    return f"gpuacs {version} (model {model}, code {code.hexdigest()[:8]})"


def worker_module() -> Any:
    """Import our worker, although Ray puts the user's working folder first on the import path."""
    sys.path.insert(0, str(source_root()))
    try:
        import_module("pipeline")
    finally:
        del sys.path[0]
    return import_module("pipeline.execution.worker")


def arrive() -> None:
    """Do nothing. While this task waits for a node, it asks an autoscaler for one."""


def prepare_node(settings: list[Any], expected: str) -> str:
    """Return this node's installation. If it is the expected one, first compile the engine."""
    try:
        found = installation()
    except ImportError as error:
        return f"no gpuacs that works ({error})"
    if found == expected:
        worker_module().worker_for(*settings).compile()
    return found


def run_batch(settings: list[Any], scenarios: list[Any], on_gpu: bool) -> Iterator[Any]:
    """Run a batch, and yield its `WorkerReport`."""
    yield from worker_module().worker_for(*settings).run(scenarios, on_gpu)


def pack(settings: list[Any], scenarios: list[Any], most_bytes: float) -> Any:
    """Prepare runs for the node's GPU."""
    return worker_module().worker_for(*settings).runner.pack(scenarios, most_bytes)


class GpuWorker:
    """An actor that holds one GPU, with its CUDA context and kernels, and one core."""

    def run_batch(self, settings: list[Any], scenarios: list[Any], on_gpu: bool) -> Iterator[Any]:
        yield from run_batch(settings, scenarios, on_gpu)
