"""How compiled code sees a world: one table of 64-bit words, a word for each field.

A word is a scalar's value or an array's address. A nested record's words lie within its parent's.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, cached_property, reduce
from operator import attrgetter
from typing import Any

import numpy as np

from gpuacs.build.memory import element_type
from gpuacs.engine.language import HOST, Int64s
from gpuacs.engine.world import World

WARP = 32
KERNEL = "gpuacs_advance_batch"  # its arguments: the tables; each run's steps; and its nanoseconds


@dataclass(frozen=True)
class Slot:
    """One word of a table."""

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
def slots(record: Any = World) -> tuple[Slot, ...]:
    found: list[Slot] = []
    for field in fields(record):
        kind: Any = field.type
        if field.metadata == HOST:
            continue
        if hasattr(kind, "__dataclass_fields__"):
            found += [Slot((field.name, *s.path), s.kind, s.constant) for s in slots(kind)]
        else:
            found.append(Slot((field.name,), kind, record.__dataclass_params__.frozen))
    return tuple(found)


@cache
def word_of(*path: str) -> int:
    return [slot.path for slot in slots()].index(path)


def write_table(world: World, address_of: Callable[[Any, Slot], int]) -> Int64s:
    """An empty array's word is 0."""
    words = []
    for slot, value in zip(slots(), all_values()(world), strict=True):
        if slot.kind is float:
            (value,) = struct.unpack("q", struct.pack("d", value))
        elif slot.is_array and value.size:
            if value.dtype != element_type(slot.kind) or not value.flags.c_contiguous:
                raise TypeError(f"{'.'.join(slot.path)} must be a contiguous {slot.kind}")
            value = address_of(value, slot)
        elif slot.is_array:
            value = 0
        words.append(value)
    return np.array(words, np.int64)


@cache
def all_values() -> Callable[[World], tuple[Any, ...]]:
    return attrgetter(*(".".join(slot.path) for slot in slots()))


@cache
def changing_words() -> list[int]:
    return [word for word, slot in enumerate(slots()) if slot.kind is int and not slot.constant]


def read_scalars(table: Int64s, world: World) -> None:
    """Bring the world's changing scalars, which are all integers, up to date with its table."""
    words, every = table.tolist(), slots()
    for word in changing_words():
        if every[word].value(world) != words[word]:
            every[word].assign(world, words[word])
