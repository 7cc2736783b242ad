"""Keeping compiled engines on disk, outside the installation."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from gpuacs.engine.features import CORE, Feature

log = logging.getLogger("gpuacs")

PACKAGE = Path(__file__).parent.parent
CHECKSUM_BYTES = 32
ONCE = "This happens once, and takes up to a minute."


def cache_folder() -> Path:
    if chosen := os.environ.get("GPUACS_CACHE_DIR"):
        return Path(chosen).absolute()
    parent = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(parent or os.path.expanduser("~/.cache"), "gpuacs").absolute()  # noqa: PTH111


@cache
def source_digest(package: Path = PACKAGE, model: str | None = None) -> str:
    """A hash of every file that decides what the compiled engine, or a further model, does."""
    digest = hashlib.sha256()
    for folder in ("engine", "backends", *([f"models/{model}"] if model else [])):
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


def compiled_code(
    target: str, fingerprint: str, features: Feature, build: Callable[[], bytes]
) -> bytes:
    """The engine's code, built only if none with at least these features is intact on disk."""
    key = hashlib.sha256(f"{source_digest()} {fingerprint}".encode()).hexdigest()[:32]
    enough = (n for n in range(features.value, (~CORE).value + 1) if features in Feature(n))
    paths = [cache_folder() / f"{target.lower()}-{key}-{number}.bin" for number in enough]
    if code := next(filter(None, map(read_intact, paths)), None):
        return code
    path, parts = paths[0], " and ".join(str(feature.name).lower() for feature in features)
    log.info("Compiling the engine%s for this %s. %s", parts and f" with {parts}", target, ONCE)
    return kept(path, build())


def compiled_part(kind: str, inputs: str, notice: str, build: Callable[[], bytes]) -> bytes:
    key = hashlib.sha256(inputs.encode()).hexdigest()[:32]
    if code := read_intact(path := cache_folder() / f"{kind}-{key}.bin"):
        return code
    log.info("%s", notice)
    return kept(path, build())


def compiled_model(model: str, fingerprint: str, build: Callable[[], bytes]) -> bytes:
    """A further model's code for the CPU, built only if it is not intact on disk."""
    notice = f"Compiling the {model} model for this CPU. {ONCE}"
    return compiled_part(model, f"{source_digest(model=model)} {fingerprint}", notice, build)


def compiled_plugin(name: str, fingerprint: str, build: Callable[[], bytes]) -> bytes:
    notice = f"Compiling the placement {name} for this CPU. This takes a few seconds, once."
    return compiled_part("placement", f"{source_digest()} {fingerprint}", notice, build)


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
