"""What a child process or a library finds around it: variables, and other libraries."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def import_path() -> str:
    """Return a PYTHONPATH on which a child finds this gpuacs, whatever its working folder."""
    paths = [os.path.realpath(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p]
    if (root := Path(__file__).parents[2]).name not in ("site-packages", "dist-packages"):
        paths.insert(0, str(root))
    return os.pathsep.join(path for path in paths if not Path(path, "pipeline.py").exists())


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for a while. Others are not touched, as threads may read them."""
    before = {name: os.environ.get(name) for name in values if os.environ.get(name) != values[name]}
    os.environ.update({name: values[name] for name in before})
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def as_if_not_installed(*modules: str) -> Iterator[None]:
    """Hide modules for a while, from a library that loads them if it can but does not need them."""
    hidden = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            sys.modules.pop(name, None)
