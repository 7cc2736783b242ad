"""A user's input file, which is read only as far as it is needed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.text import files
from gpuacs.text.document import DOCUMENT_COSTS, Document

START_BYTES = 2**16
LINE_COSTS = {"": 8, "\n": 400}  # of a text that becomes an object for each line
UNREADABLE = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is a workbook or a zip archive. Save its table as CSV.",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "is compressed, but not with gzip. Unpack it first.",
    rb"(?s).{257}ustar[\x00 ]": "is a tar archive. Unpack it first.",
    rb"\s*```": "begins with a Markdown code fence. Remove the lines of ```.",
    rb"version https://git-lfs": "is only a Git LFS pointer. Fetch the file with git lfs pull.",
}


@dataclass(frozen=True)
class Source:
    path: Path
    limit: int  # bytes, after any gunzip
    held: bytes | None = None  # the content, where it is not on disk
    others: tuple["Source", ...] = ()  # further files that are read with this one

    @cached_property
    def first_bytes(self) -> bytes:
        return self.held[:START_BYTES] if self.held else files.read_start(self.path, START_BYTES)

    @cached_property
    def start(self) -> str:
        """The beginning of the text, from which the file's format is recognised."""
        return "" if self.is_parquet else files.decode(self.first_bytes)

    @cached_property
    def content(self) -> bytes:
        return self.read()

    def read(self) -> bytes:
        """Read the whole file. The content is not kept, since it may be very large."""
        return self.held or files.read_bytes(self.path, self.limit)

    @property
    def is_parquet(self) -> bool:
        return self.first_bytes.startswith(b"PAR1")

    @property
    def each(self) -> tuple["Source", ...]:
        """This file, and those that are read with it."""
        return self, *self.others

    def has_keys(self, *patterns: str) -> bool:
        """Return whether each pattern matches a JSON or YAML key near the start."""
        keys = (rf"""(?<![^\s{{,])["']?(?:{pattern})["']?[ \t]*:""" for pattern in patterns)
        return all(re.search(key, self.start) for key in keys)

    def text(self, costs: files.Costs = LINE_COSTS) -> str:
        """Decode the whole file, and refuse it if the memory that it `costs` is not free."""
        content = self.read()
        files.check_memory(self.path, files.text_bytes(content))
        text = files.decode(content)
        files.check_memory(self.path, files.cost_of(text, costs) - len(content))
        return text

    def blocks(self, line_bytes: int) -> tuple[Iterator[list[str]], str]:
        """Return the file's lines in blocks, and its encoding.

        It is refused if there is no memory for a copy of it, and `line_bytes` for each line.
        """
        content = self.read()
        lines = max(content.count(b"\n"), content.count(b"\r"))
        need = len(content) * (1 if content.isascii() else 2) + lines * line_bytes
        files.check_memory(self.path, need, f"reading its {lines:,} lines")
        encoding = files.encoding_of(content)
        return files.blocks(self.path, content, encoding), encoding

    def document(self, many: bool = False, costs: files.Costs = DOCUMENT_COSTS) -> Document:
        return Document.of(self.path, self.read(), many, costs)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def check_readable(self) -> None:
        """Refuse an empty file, and kinds of file that no reader takes, such as workbooks."""
        for pattern, cause in UNREADABLE.items():
            if re.match(pattern, self.first_bytes):
                raise self.error(cause)
        if not (self.is_parquet or self.start.strip() or self.read()[START_BYTES:].strip()):
            raise self.error("is empty")
