"""Telling whether a file has changed, without reading it."""

from contextlib import suppress
from pathlib import Path


def version(path: Path) -> tuple[int, ...] | None:
    """Return a stamp that changes with a file, so that what was read from it can be cached."""
    with suppress(OSError):
        stat = path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None
