"""Reading a user's file, plain or gzipped, as text."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path
from typing import NamedTuple

from gpuacs.errors import InputError

MIB = 2**20
GZIP_MAGIC = b"\x1f\x8b"
BLOCK_CHARACTERS = 4 * MIB
HELD_BYTES = 128 * MIB
ANY_RATIO_BYTES = 64 * MIB
MAX_GZIP_RATIO = 200  # past that; real logs unpack to under 30 times their size
# Excel saves CSV in Windows-1252. A few accents are too few to tell it from other code pages.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "windows-1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)


class Decoded(NamedTuple):
    text: str
    encoding: str


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """Open a file, through gzip if it is gzipped. Any fault becomes an InputError."""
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
    """Read the first `size` bytes of a file's content."""
    with opened(path) as file:
        return file.read(size)


def check_size(path: Path, size: int, stored: int, limit: int) -> None:
    """Refuse a file that is too large, given that `stored` bytes of it unpacked to `size`."""
    if max(size, path.stat().st_size) > limit:
        raise InputError(f"{path}: holds more than the limit of {limit // MIB:,} MiB")
    if size > max(ANY_RATIO_BYTES, stored * MAX_GZIP_RATIO):
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_GZIP_RATIO} times its size"
        )


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file's content, of at most `limit` bytes.

    A large file is measured before it is kept, so that refusing it takes little memory.
    """
    chunks, size = [], 0
    with opened(path) as file:
        while chunk := file.read(MIB):
            size += len(chunk)
            check_size(path, size, os.lseek(file.fileno(), 0, os.SEEK_CUR), limit)
            if size <= HELD_BYTES:
                chunks.append(chunk)
    return b"".join(chunks) if size <= HELD_BYTES else read_start(path, size)


def blocks(text: str) -> Iterator[str]:
    """Cut a text into blocks of whole lines, so that it need not be split all at once."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + BLOCK_CHARACTERS)
        end = len(text) if end < 0 else end
        yield text[start:end]
        start = end + 1


def decode(content: bytes) -> Decoded:
    """Turn a file's bytes, or the first of them, into text whose lines end in a newline."""
    import chardet  # a run that reads no file does not wait for it

    found = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)
    encoding = found["encoding"] or "utf-8"  # it names none for a log that is padded with NULs
    return Decoded(TextIOWrapper(BytesIO(content), encoding, "replace").read(), encoding)
