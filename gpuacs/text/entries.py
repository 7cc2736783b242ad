"""Walking a document's mappings, so that every fault has its line and key."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpuacs.errors import InputError, suggestion
from gpuacs.text.document import Document, Place
from gpuacs.text.units import plain_number
from gpuacs.text.yaml12 import KeyPath

Value = TypeVar("Value")


@dataclass(slots=True)
class Entry:
    """A mapping in a document. A key set to null counts as missing."""

    document: Document
    path: KeyPath
    fields: Any

    @classmethod
    def top(cls, document: Document) -> "Entry":
        return cls(document, (), document.load()).expect()

    def error(self, cause: str, *key: str) -> InputError:
        path = (*self.path, *key)
        return Place(self.document, path=path).error(cause, path[self.document.many :])

    def expect(self, keys: tuple[str, ...] = ()) -> "Entry":
        """Without `keys`, any are allowed."""
        if not isinstance(self.fields, dict):
            wanted = f" with the keys {', '.join(keys)}" if keys else ""
            raise self.error(f"needs a mapping{wanted}")
        for key in self.fields if keys else ():
            if key not in keys:
                raise self.error(f"unknown key. {suggestion(key, keys)}", key)
        return self

    def has(self, key: str) -> bool:
        return self.fields.get(key) is not None

    def get(self, key: str, parse: Callable[[object], Value], default: Value) -> Value:
        if (value := self.fields.get(key)) is None:
            return default
        try:
            return parse(value)
        except ValueError as error:
            raise self.error(str(error), key) from None

    def need(self, key: str, parse: Callable[[object], Value]) -> Value:
        if (value := self.get(key, parse, None)) is None:
            raise self.error(f"has no {key}")
        return value

    def child(self, *keys: str) -> "Entry":
        """The mapping under these keys, which is empty if one of them is missing."""
        entry = self
        for key in keys:
            fields = entry.fields[key] if entry.has(key) else {}
            entry = Entry(self.document, (*entry.path, key), fields).expect()
        return entry

    def entries(self, key: str, keys: tuple[str, ...] = ()) -> list["Entry"]:
        items = self.fields.get(key)
        if not isinstance(items, list | None):
            raise self.error("needs a list", key)
        return [
            Entry(self.document, (*self.path, key, index), item).expect(keys)
            for index, item in enumerate(items or ())
        ]


def numbers(
    entries: list[Entry], key: str, least: float, most: float, default: float | None = None
) -> NDArray[np.float64]:
    """One key of many entries. They are taken one by one only if some are not plain numbers."""
    values = [entry.fields.get(key, default) for entry in entries]
    if {*map(type, values)} <= {int, float} and all(least <= value <= most for value in values):
        return np.array(values, np.float64)

    def parse(value: object) -> float:
        return plain_number(value, least, most)

    if default is None:
        return np.array([entry.need(key, parse) for entry in entries])
    return np.array([entry.get(key, parse, default) for entry in entries])
