"""YAML and JSON documents, and places in them for error messages."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from gpuacs.errors import InputError
from gpuacs.storage.urls import key_of, path_of
from gpuacs.text import files, yaml12
from gpuacs.text.yaml12 import KeyPath, RepeatedKeys

COMMENT = re.compile(r"(?<!\S)#.*")
UNDECODED = "\N{REPLACEMENT CHARACTER}"
# Each mapping becomes a record, and each value needs a line in case of an error.
DOCUMENT_COSTS = {"": 3, ",": 150, "\n": 150, "[": 150, "{": 650, "- ": 650}


def dotted(key: KeyPath) -> str:
    """Write a path of keys as messages show it, such as requests[3].cpu."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p[:80]}" for p in key).removeprefix(".")


def as_name(value: object) -> str:
    """Parse a name. A number such as 007 keeps its spelling."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float) or value == "":
        raise ValueError("needs a name: text or a number")
    name = str(getattr(value, "spelling", value))
    name.encode()  # half a surrogate pair, which JSON can spell, raises a ValueError
    return name


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make a JSON object into a dict, and refuse a key that it gives twice."""
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return entries


@dataclass(frozen=True)
class Document:
    """The text of a YAML or JSON file."""

    path: Path
    text: str
    many: bool = False  # whether it may hold several documents, and so loads as a list of them

    @classmethod
    def of(
        cls, path: Path, content: bytes, many: bool = False, costs: files.Costs = DOCUMENT_COSTS
    ) -> "Document":
        """Decode a file, which these formats require to be Unicode. Comments are not checked.

        It is refused if the memory that its values would take, by `costs`, is not free.
        """
        files.check_memory(path, files.text_bytes(content))
        text = TextIOWrapper(BytesIO(content), json.detect_encoding(content), "replace").read()
        files.check_memory(path, files.cost_of(text, costs))
        if text.count(UNDECODED) > content.count(UNDECODED.encode()):
            for line, values in enumerate(COMMENT.sub("", text).split("\n"), 1):
                if UNDECODED in values:
                    raise InputError(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.")
        return cls(path, text, many)

    @classmethod
    def read(cls, path: Path, limit: int) -> "Document":
        return cls.of(path, files.read_bytes(path, limit))

    def load(self, repeated: RepeatedKeys | None = None) -> Any:
        """Parse the text. A key that is given twice is an error, unless `repeated` is to note it.

        JSON is YAML too, but its own parser is far faster. Errors come from the YAML parser.
        """
        with suppress(ValueError, RecursionError):
            loaded = json.loads(self.text, object_pairs_hook=without_repeats)
            return [loaded] if self.many else loaded
        try:
            return yaml12.load(self.text, many=self.many, repeated=repeated)
        except yaml12.YamlError as error:
            raise InputError(f"{self.path}:{error.line}: {error.cause}") from None

    @cached_property
    def lines(self) -> dict[KeyPath, int]:
        """The line of each key before any syntax error. Only messages need it, so it is lazy."""
        lines: dict[KeyPath, int] = {}
        with suppress(yaml12.YamlError):
            yaml12.load(self.text, many=self.many, lines=lines, repeated={})
        return lines


@dataclass(frozen=True)
class Place:
    """Where a value was given: in a document, by an option, or (neither) from Python."""

    document: Document | None = None
    option: str = ""
    path: KeyPath = ()

    def at(self, *keys: str | int) -> "Place":
        """Return the place of the value that lies under these keys."""
        return Place(self.document, self.option, (*self.path, *keys))

    def locate(self, name: str) -> Path:
        """Return the absolute path of a file that is named here, or that of a URL's copy."""
        folder = self.document.path.parent if self.document else Path()
        with suppress(RuntimeError):  # no such user
            name = str(Path(name).expanduser())
        try:
            return path_of(name if key_of(name) else (folder / name).absolute())
        except InputError as error:
            raise self.error(str(error)) from None

    def origin(self) -> str:
        """Return the file and line, or the option. A missing key has its parent's line."""
        if not self.document:
            return self.option
        prefixes = (self.path[:length] for length in range(len(self.path), 0, -1))
        line = next((self.document.lines[p] for p in prefixes if p in self.document.lines), 1)
        return f"{self.document.path}:{line}"

    def error(self, cause: str, key: KeyPath | None = None) -> InputError:
        """Return an error that reads `file:line: key: cause`. `key` replaces this place's own."""
        if key is None:  # a document's number in its file is no key
            key = self.path[1:] if self.document and self.document.many else self.path
        parts = self.origin(), dotted(key), cause
        return InputError(": ".join(part for part in parts if part))
