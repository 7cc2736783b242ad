"""How compiled code sees a world: one table of 64-bit words, a word for each field.

A word is a scalar's value or an array's address. A nested record's words lie within its parent's.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache, cached_property, reduce
from operator import attrgetter
from typing import Any

import numpy as np

from gpuacs.build.memory import element_type
from gpuacs.engine.language import HOST, Int64s
from gpuacs.engine.world import World

WARP = 32
KERNEL = (
    "gpuacs_kernel"  # its arguments are the tables, each run's steps, and each run's `LaunchStatus`
)


class LaunchStatus(IntEnum):
    """The words that a kernel writes for each run, so that the host need not read the tables."""

    NANOSECONDS = 0
    DONE = 1
    DECIDED = 2  # how many requests have been started or rejected


@dataclass(frozen=True)
class TableField:
    """A field of the world, which takes one word of the table."""

    path: tuple[str, ...]
    kind: Any  # int, float or an array type
    constant: bool

    @cached_property
    def is_array(self) -> bool:
        return self.kind not in (int, float)

    @cached_property
    def value(self) -> Callable[[object], Any]:
        return attrgetter(".".join(self.path))

    def assign(self, record: object, value: object) -> None:
        setattr(reduce(getattr, self.path[:-1], record), self.path[-1], value)


@cache
def table_fields(record: Any = World) -> tuple[TableField, ...]:
    """Return a record's fields in the order of their words, with nested records flattened."""
    found: list[TableField] = []
    for field in fields(record):
        kind: Any = field.type
        if field.metadata == HOST:
            continue
        if hasattr(kind, "__dataclass_fields__"):
            found += [
                TableField((field.name, *s.path), s.kind, s.constant) for s in table_fields(kind)
            ]
        else:
            found.append(TableField((field.name,), kind, record.__dataclass_params__.frozen))
    return tuple(found)


@cache
def word_of(*path: str) -> int:
    """Return the index of a field's word in the table."""
    return [field.path for field in table_fields()].index(path)


def write_table(world: World, address_of: Callable[[Any, TableField, int], int]) -> Int64s:
    """Return a world's table. `address_of` is given each array that is not empty, and its word."""
    words = list(all_values()(world))
    for word in words_of_kind(float):
        (words[word],) = struct.unpack("q", struct.pack("d", words[word]))
    for word, field, dtype in array_fields():
        if not (array := words[word]).size:
            words[word] = 0
        elif array.dtype != dtype or array.strides not in ((dtype.itemsize,), (0,)):
            raise TypeError(f"{'.'.join(field.path)} must be a contiguous {field.kind}")
        else:
            words[word] = address_of(array, field, word)
    return np.array(words, np.int64)


@cache
def words_of_kind(kind: type) -> list[int]:
    return [word for word, field in enumerate(table_fields()) if field.kind is kind]


@cache
def array_fields() -> list[tuple[int, TableField, np.dtype[Any]]]:
    """Return the word, the field and the element type of each array."""
    numbered = enumerate(table_fields())
    return [(word, field, element_type(field.kind)) for word, field in numbered if field.is_array]


@cache
def all_values() -> Callable[[World], tuple[Any, ...]]:
    return attrgetter(*(".".join(field.path) for field in table_fields()))


@cache
def changing_words() -> list[int]:
    return [
        word
        for word, field in enumerate(table_fields())
        if field.kind is int and not field.constant
    ]


def read_scalars(table: Int64s, world: World) -> None:
    """Bring the world's changing scalars, which are all integers, up to date with its table."""
    words, every = table.tolist(), table_fields()
    for word in changing_words():
        if every[word].value(world) != words[word]:
            every[word].assign(world, words[word])
