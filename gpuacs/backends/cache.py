"""The disk cache of compiled engines, outside the installation."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from gpuacs.storage.atomic import write_atomically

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
    """Return a hash of every file that decides what the compiled engine does."""
    digest = hashlib.sha256()
    for top in ("engine", "backends"):  # every run waits for this, and rglob takes twice as long
        for folder, _, names in sorted(os.walk(package / top)):
            inside = Path(folder).relative_to(package).as_posix()
            for name in sorted(name for name in names if name.endswith(".py")):
                digest.update(f"{inside}/{name}".encode())
                digest.update(hashlib.sha256(Path(folder, name).read_bytes()).digest())
    return digest.hexdigest()


def load_code(path: Path) -> bytes | None:
    """Return cached code, or None if it is missing or corrupt."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, code = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def path_for(name: str, fingerprint: str) -> Path:
    """Return the cache file for some code. `fingerprint` is what it depends on besides source."""
    key = hashlib.sha256(f"{source_digest()} {fingerprint}".encode()).hexdigest()[:32]
    return cache_folder() / f"{key}-{name.lower()}.bin"


def store_code(path: Path, code: bytes) -> bytes:
    """Cache the code and return it. A cache that cannot be written only gives a warning."""
    try:
        write_atomically(path, hashlib.sha256(code).digest() + code)
    except OSError as error:
        log.warning(
            "The compiled engine cannot be kept in %s (%s). Set GPUACS_CACHE_DIR to a writable "
            "folder, or every run will compile it again.",
            path.parent,
            error.strerror,
        )
    return code
