"""Input files and results folders that are given as s3:// URLs.

Readers and writers know only paths. So a URL has a *copy*, which is a path in a temporary folder,
and the functions here fill it from S3 or send it there. They leave any other path as it is, and
then import and contact nothing. Settings and stored results name the URL, and never its copy.
"""

import os
import posixpath
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from gpuacs.errors import COPIES, InputError, with_urls
from gpuacs.storage.versions import version

URL = re.compile(r"\s*([a-z][a-z0-9+.:-]+):([/\\]|$)", re.IGNORECASE)  # pathlib makes // into /

Name = str | os.PathLike[str]


def key_of(given: Name) -> str | None:
    """Return the BUCKET/KEY of a URL, or None for a path.

    A URL that is refused is not repeated in the error, since it may hold a secret.
    """
    if not (found := URL.match(text := os.fspath(given))):
        return None
    if found[1].lower() != "s3":
        raise InputError(
            f"{found[1]}://...: is a URL, and only those of s3:// can be used. Give a path on a "
            "local or mounted disk."
        )
    key = text[found.end() :].lstrip("/")
    bucket, _, rest = key.partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", bucket) or re.search(r"\?\S+=", rest):
        raise InputError(
            "s3://...: is not s3://BUCKET/PATH. Credentials and the server's address go in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    if (key := posixpath.normpath(key)).partition("/")[0] != bucket:
        raise InputError(f"s3://{bucket}/{rest}: leads out of its bucket")
    return key


def is_copy(path: Name) -> bool:
    return any(os.fspath(path).startswith(folder) for folder in COPIES)


def name_of(given: Name) -> str:
    """Return the URL that a copy stands for, a URL in its usual spelling, or else the path."""
    key = key_of(text := with_urls(os.fspath(given)))
    return f"s3://{key}" if key else text


def path_of(given: Name) -> Path:
    """Return the path of an input's copy, which may not have been downloaded, or else the path."""
    if not (key := key_of(with_urls(os.fspath(given)))):
        return Path(given)
    from gpuacs.storage.s3 import copies

    return copies.of_inputs() / key


def local_file(given: Name) -> Path:
    """Return a path at which an input can be read. If S3 has no such file, neither has the path."""
    if is_copy(path := path_of(given)):
        from gpuacs.storage.s3.inputs import fetch

        fetch(path)
    return path


def matching(folder: Path, pattern: str) -> list[Path]:
    """Return the sorted paths in an input's folder that match a glob. None is downloaded."""
    if not is_copy(folder):
        return sorted(folder.glob(pattern))
    from gpuacs.storage.s3.inputs import glob

    return glob(path_of(folder), pattern)


def version_among_others(given: Name) -> object:
    """Return a stamp that changes with an input file, and with the names of those beside it."""
    path = local_file(given)
    return version(path), matching(path.parent, "*") if is_copy(path) else version(path.parent)


def expect_changes() -> None:
    """Have each input compared with S3 at its next use, however lately that was done."""
    if COPIES:
        from gpuacs.storage.s3.inputs import answers

        answers.clear()


def local_folder(given: Name) -> Path:
    """Return a results folder's path. That of a URL is a new copy, for `reading` or `writing`."""
    if not (key := key_of(given)):
        return Path(os.path.expanduser(given))  # noqa: PTH111
    from gpuacs.storage.s3 import copies

    return copies.new_folder() / key


def reading(given: Name) -> Path:
    """Return a folder in which a stored result can be read."""
    if is_copy(folder := local_folder(given)):
        from gpuacs.storage.s3.results import RemoteFolder

        RemoteFolder(folder).download()
    return folder


def writing(folder: Path, keep: bool = False) -> AbstractContextManager[None]:
    """Lock a copy's URL, fill the copy from there, and send back what is written to it.

    Args:
        folder: From `local_folder`.
        keep: Whether the copy stays until the program ends.
    """
    if not is_copy(folder):
        return nullcontext()
    from gpuacs.storage.s3.results import synchronised

    return synchronised(folder, keep)


def upload(folder: Path) -> None:
    """Send a copy's files to S3 now, and not only when `writing` ends."""
    if is_copy(folder):
        from gpuacs.storage.s3.results import OPEN

        OPEN[folder].publish()
