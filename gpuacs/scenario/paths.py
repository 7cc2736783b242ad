"""Settings that name files."""

import os
from pathlib import Path
from typing import Any

from gpuacs.errors import quoted


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and given != "" and "\0" not in str(given)


def are_paths(given: object) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(map(is_path, given))


def absolute_path(given: Any) -> str:
    if not is_path(given):
        raise ValueError(f"{quoted(given)} is not a file's path")
    return os.path.realpath(Path(given))
