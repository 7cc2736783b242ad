"""How compiled code sees a world: one table of 64-bit words, a word for each field.

A word is a scalar's value or an array's address. A nested record's words lie within its parent's.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache, cached_property, reduce
from operator import attrgetter
from typing import Any, get_args

import numpy as np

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
def element_type(array_type: Any) -> np.dtype[Any]:
    """np.dtype("int32") for Int32s."""
    inner = get_args(array_type)[-1]
    return np.dtype((get_args(inner) or (inner,))[0])  # type: ignore[no-any-return]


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


def word_of(*path: str) -> int:
    return [slot.path for slot in slots()].index(path)


def write_table(world: Any, address_of: Callable[[Any, Slot], int]) -> Int64s:
    words = []
    for slot in slots(world.__class__):
        value = slot.value(world)
        if slot.is_array:
            if value.dtype != element_type(slot.kind) or not value.flags.c_contiguous:
                raise TypeError(f"{'.'.join(slot.path)} must be a contiguous {slot.kind}")
            value = address_of(value, slot)
        elif slot.kind is float:
            (value,) = struct.unpack("q", struct.pack("d", value))
        words.append(value)
    return np.array(words, np.int64)


def read_scalars(table: Int64s, world: Any) -> None:
    """Bring the world's changing scalars, which are all integers, up to date with its table."""
    for slot, word in zip(slots(world.__class__), table.tolist(), strict=True):
        if slot.kind is int and not slot.constant and slot.value(world) != word:
            slot.assign(world, word)
