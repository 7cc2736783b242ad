"""Reading a user's file, plain or gzipped, as text."""

import gzip
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path

from gpuacs import memory
from gpuacs.errors import InputError

MIB = 2**20
GZIP_MAGIC = b"\x1f\x8b"
BLOCK_CHARACTERS = MIB
MAX_LINE = 4 * MIB
HELD_BYTES = 128 * MIB
ANY_RATIO_BYTES = 64 * MIB
MAX_GZIP_RATIO = 200  # past that; real logs unpack to under 30 times their size
# Excel saves CSV in Windows-1252. A few accents are too few to tell it from other code pages.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "windows-1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)

# The bytes of memory that a reader takes for each of these strings in a text. "" is any character.
Costs = Mapping[str, int]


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


def check_memory(path: Path, need: float, what: str = "reading it") -> None:
    """Refuse a file whose reading would take more memory than is free."""
    if cause := memory.shortage(need):
        raise InputError(f"{path}: {what} {cause}. Use a part of the file, or more memory.")


def cost_of(text: str, costs: Costs) -> int:
    return sum(text.count(mark) * cost for mark, cost in costs.items())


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
    if size > HELD_BYTES:
        chunks.clear()
    check_memory(path, size)
    return b"".join(chunks) if chunks else read_start(path, size)


def text_bytes(content: bytes) -> int:
    """Return the most memory that decoding takes. One emoji makes every character four bytes."""
    return len(content) * (2 if content.isascii() else 6)


def encoding_of(content: bytes) -> str:
    import chardet  # a run that reads no file does not wait for it

    found = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)
    return found["encoding"] or "utf-8"  # it names none for a log that is padded with NULs


def decode(content: bytes) -> str:
    """Turn a file's bytes, or the first of them, into text whose lines end in a newline."""
    return TextIOWrapper(BytesIO(content), encoding_of(content), "replace").read()


def blocks(path: Path, content: bytes, encoding: str) -> Iterator[list[str]]:
    """Decode a file's lines a block at a time, so that its text is never whole in memory."""
    text, count = TextIOWrapper(BytesIO(content), encoding, "replace"), 0
    while block := text.read(BLOCK_CHARACTERS):
        lines = (block + text.readline(MAX_LINE + 1)).removesuffix("\n").split("\n")
        count += len(lines)
        if len(lines[-1]) > MAX_LINE:  # the others lie within the block
            cause = f"is longer than the limit of {MAX_LINE:,} characters"
            raise InputError(f"{path}:{count}: {cause}")
        yield lines
