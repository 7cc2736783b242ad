"""Reading a user's file, plain or gzipped, as text."""

import gzip
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from gpuacs.errors import InputError

MIB = 2**20
GZIP_MAGIC = b"\x1f\x8b"
BLOCK_CHARACTERS = 4 * MIB
HELD_BYTES = 128 * MIB
ANY_RATIO_BYTES = 64 * MIB
MAX_GZIP_RATIO = 200  # past that; real logs unpack to under 30 times their size


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(
                f"{path}: is {'a folder' if path.is_dir() else 'a pipe or device'}, not a file"
            )
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_start(path: Path, size: int) -> bytes:
    with opened(path) as file:
        return file.read(size)


def check_size(path: Path, size: int, stored: int, limit: int) -> None:
    """`size` bytes have come out of the first `stored` of the file."""
    if max(size, path.stat().st_size) > limit:
        raise InputError(f"{path}: holds more than the limit of {limit // MIB:,} MiB")
    if size > max(ANY_RATIO_BYTES, stored * MAX_GZIP_RATIO):
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_GZIP_RATIO} times its size"
        )


def read_bytes(path: Path, limit: int) -> bytes:
    """A large file is measured before it is held, so that refusing it takes little memory."""
    chunks, size = [], 0
    with opened(path) as file:
        while chunk := file.read(MIB):
            size += len(chunk)
            check_size(path, size, os.lseek(file.fileno(), 0, os.SEEK_CUR), limit)
            if size <= HELD_BYTES:
                chunks.append(chunk)
    return b"".join(chunks) if size <= HELD_BYTES else read_start(path, size)


def blocks(text: str, start: int = 0) -> Iterator[str]:
    """Whole lines without the last one's end, so that a large text is never split all at once."""
    while start < len(text):
        end = text.find("\n", start + BLOCK_CHARACTERS)
        end = len(text) if end < 0 else end
        yield text[start:end]
        start = end + 1


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decode(content: bytes, path: Path, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 or UTF-32 as their first bytes show, with every line end as a newline."""
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.") from None
    return with_newlines(text)
