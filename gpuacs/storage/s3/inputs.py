"""Downloading input files to their copies, once for as long as they do not change."""

import threading
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar, cast

from gpuacs.storage.s3 import client, copies

TRUSTED_SECONDS = 2.0  # for which an answer is reused, as by each configuration of a study

T = TypeVar("T")

answers: dict[tuple[object, str], tuple[float, Any]] = {}  # each with its time
downloaded: dict[Path, str] = {}  # the ETag of each copy
turn = threading.Lock()


def recent(ask: Callable[[str], T], path: Path) -> T:
    """Ask S3 about a copy's key, unless it has just been asked."""
    key = path.relative_to(copies.of_inputs()).as_posix()
    if not (known := answers.get((ask, key))) or monotonic() > known[0] + TRUSTED_SECONDS:
        answer = ask(key)
        known = answers[ask, key] = monotonic(), answer
    return cast(T, known[1])


def fetch(path: Path) -> None:
    """Make a copy what its key is now: a file, a folder, or nothing."""
    with turn:
        etag = recent(client.etag_of, path)
        if etag == downloaded.get(path):
            return
        if downloaded.pop(path, None):
            path.unlink()
        if etag == client.FOLDER:
            path.mkdir(parents=True, exist_ok=True)
        elif etag:
            client.download(path.relative_to(copies.of_inputs()).as_posix(), path)
            downloaded[path] = etag


def glob(folder: Path, pattern: str) -> list[Path]:
    first, _, rest = pattern.partition("/")
    listed = {n: etag for n, etag in recent(client.listing, folder).items() if n != "."}
    names = sorted(name for name in listed if fnmatchcase(name, first))
    if not rest:
        return [folder / name for name in names]
    within = (folder / name for name in names if listed[name] == client.FOLDER)
    return [path for each in within for path in glob(each, rest)]
