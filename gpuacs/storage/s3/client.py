"""The requests that gpuacs makes of S3, each of which fails with a message that names its URL.

A key is BUCKET/PATH. The credentials, the region and the server come from AWS's own settings.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from s3fs import S3FileSystem

from gpuacs.errors import InputError

AT_ONCE = 8  # transfers
FOLDER = ""  # stands for a folder, where a file has its ETag
CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

T = TypeVar("T")


class S3Error(InputError):
    """S3 cannot be reached, or refuses a request."""


@lru_cache(maxsize=1)
def file_system_for(_settings: object) -> Any:
    retries = {"retries": {"mode": "standard", "total_max_attempts": 3}}  # so that errors are quick
    made = S3FileSystem(use_listings_cache=False, skip_instance_cache=True, config_kwargs=retries)
    made.retries = 2  # of its own, on top of those
    return made


def file_system() -> Any:
    """Return the file system, which is made anew if a notebook has changed AWS's settings."""
    settings = frozenset(each for each in os.environ.items() if each[0].startswith("AWS_"))
    return file_system_for((settings, os.getpid()))


def code_of(error: BaseException) -> str | None:
    answer = error.__cause__ or error
    return answer.response["Error"].get("Code") if isinstance(answer, ClientError) else None


@contextmanager
def asking(key: str) -> Iterator[Any]:
    """Yield the file system. Any fault but a missing key becomes an S3Error."""
    try:
        yield file_system()
    except (OSError, ValueError, BotoCoreError, ClientError) as error:
        cause = re.sub(r"//\S+@", "//", str(error)).rstrip(".")  # its URL may have a password
        if code_of(error) == "NoSuchBucket":
            cause = f"there is no bucket {key.partition('/')[0]}"
        elif isinstance(error, FileNotFoundError):
            raise
        elif isinstance(error, NoCredentialsError):
            cause = f"there are no credentials for S3. Set {CREDENTIALS}"
        elif isinstance(error, PermissionError) and code_of(error):
            cause = f"S3 refuses it ({cause}). Check {CREDENTIALS}, and what they may do"
        raise S3Error(f"s3://{key}: {cause}.") from None


def etag_of(key: str) -> str | None:
    """Return a file's ETag, FOLDER for a folder, or None if there is neither."""
    try:
        with asking(key) as s3:
            return str(s3.info(key).get("ETag", FOLDER))
    except FileNotFoundError:
        return None


def listing(key: str) -> dict[str, str]:
    """Return the ETags of what is directly in a folder, by name. A file lists itself as "."."""
    try:
        with asking(key) as s3:
            entries = s3.ls(key, detail=True)
    except FileNotFoundError:
        return {}
    names = {}
    for each in entries:
        name = each["name"].removeprefix(key).removeprefix("/")
        if each["name"] == key and each["type"] == "file":
            names["."] = each["ETag"]
        elif name not in ("", ".", "..") and Path(name).name == name:  # or a copy would stray
            names[name] = each["ETag"] if each["type"] == "file" else FOLDER
    return names


def read(key: str) -> bytes:
    with asking(key) as s3:
        return bytes(s3.cat_file(key))


def write(key: str, content: bytes) -> None:
    with asking(key) as s3:
        s3.pipe_file(key, content)


def write_if(key: str, content: bytes, etag: str | None) -> str | None:
    """Write a small file only if it has this ETag, or with None is missing. Return its new one."""
    condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
    with asking(key) as s3:
        try:
            return str(s3.pipe_file(key, content, **condition)["ETag"])
        except OSError as error:
            if code_of(error) not in CONFLICTS:
                raise
            return None


def download(key: str, path: Path) -> None:
    """Download a file, which appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.partial")
    with asking(key) as s3:
        s3.get_file(key, str(unfinished))
    unfinished.replace(path)


def upload(path: Path, key: str) -> None:
    with asking(key) as s3:
        s3.put_file(str(path), key)


def copy(source: str, key: str) -> None:
    with asking(key) as s3:
        s3.cp_file(source, key)


def delete(key: str) -> None:
    with asking(key) as s3:
        s3.rm_file(key)


def for_each(items: Iterable[T], transfer: Callable[[T], object]) -> None:
    """Do several transfers at a time. At the first error, begin no more."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(transfer, items))
