"""Keeping compiled engines on disk, outside the installation."""

import hashlib
import logging
import os
import tempfile
from functools import cache
from pathlib import Path

log = logging.getLogger("gpuacs")

PACKAGE = Path(__file__).parent.parent
CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    if chosen := os.environ.get("GPUACS_CACHE_DIR"):
        return Path(chosen).absolute()
    parent = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(parent or os.path.expanduser("~/.cache"), "gpuacs").absolute()  # noqa: PTH111


@cache
def source_digest(package: Path = PACKAGE) -> str:
    """A hash of every file that decides what the compiled engine does."""
    digest = hashlib.sha256()
    for folder in ("engine", "backends"):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.relative_to(package).as_posix().encode())
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def read_intact(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def write_atomically(path: Path, code: bytes) -> None:
    """Two processes may do this at once: each renames a whole file into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(hashlib.sha256(code).digest() + code)
        draft.replace(path)


def path_for(name: str, fingerprint: str) -> Path:
    """Return where code is kept. `fingerprint` is all but the source that it depends on."""
    key = hashlib.sha256(f"{source_digest()} {fingerprint}".encode()).hexdigest()[:32]
    return cache_folder() / f"{key}-{name.lower()}.bin"


def kept(path: Path, code: bytes) -> bytes:
    try:
        write_atomically(path, code)
    except OSError as error:
        log.warning(
            "The compiled engine cannot be kept in %s (%s). Set GPUACS_CACHE_DIR to a writable "
            "folder, or every run will compile it again.",
            path.parent,
            error.strerror,
        )
    return code
