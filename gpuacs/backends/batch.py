"""Many worlds as plain bytes, which can be copied to a device or saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.backends.layout import Slot, read_scalars, slots, word_of, write_table
from gpuacs.engine.language import Int64s
from gpuacs.engine.world import World

Bytes = NDArray[np.uint8]
ALIGNMENT = 128  # a GPU's cache line


class Region(IntEnum):
    SHARED = 0  # read-only; an array that several runs use is stored once
    STATE = 1
    SCRATCH = 2  # only its size is stored: it differs between back ends, and means nothing


def region_of(slot: Slot) -> Region:
    if slot.constant:
        return Region.SHARED
    return Region.SCRATCH if slot.path[0] == "scratch" else Region.STATE


@cache
def words_in(region: Region) -> list[int]:
    return [word for word, s in enumerate(slots()) if s.is_array and region_of(s) == region]


class Arena:
    """Lays arrays end to end."""

    def __init__(self) -> None:
        self.size = 0
        self.placed: dict[int, tuple[int, NDArray[Any]]] = {}

    def offset_of(self, array: NDArray[Any]) -> int:
        if id(array) not in self.placed:
            self.placed[id(array)] = self.size, array
            self.size += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
        return self.placed[id(array)][0]

    def content(self) -> Bytes:
        content = np.zeros(self.size, np.uint8)
        for offset, array in self.placed.values():
            content[offset : offset + array.nbytes] = array.view(np.uint8)
        return content


@dataclass
class Batch:
    tables: Int64s  # a row for each run; an array's word is its offset within its region
    shared: Bytes
    state: Bytes
    scratch_bytes: int

    @classmethod
    def pack(cls, worlds: Sequence[World]) -> "Batch":
        arenas = shared, state, scratch = [Arena() for _ in Region]
        tables = [
            write_table(world, lambda array, slot: arenas[region_of(slot)].offset_of(array))
            for world in worlds
        ]
        return cls(np.stack(tables), shared.content(), state.content(), scratch.size)

    def column(self, *path: str) -> Int64s:
        """One scalar of every run."""
        return self.tables[:, word_of(*path)]

    def bases(self, shared: int, state: int, scratch: int) -> Int64s:
        """What to add to each table to turn offsets into addresses, given the regions' own."""
        bases = np.zeros(len(slots()), np.int64)
        for region, address in zip(Region, (shared, state, scratch), strict=True):
            bases[words_in(region)] = address
        return bases

    def unpack(self, worlds: Sequence[World]) -> None:
        """Bring the worlds that were packed up to date."""
        for world, table in zip(worlds, self.tables, strict=True):
            read_scalars(table, world)
            for word in words_in(Region.STATE):
                array = slots()[word].value(world)
                array.view(np.uint8)[:] = self.state[table[word] : table[word] + array.nbytes]


def state_bytes(world: World) -> int:
    """What a world adds to a batch that has its read-only part already."""
    return sum(slots()[word].value(world).nbytes for word in words_in(Region.STATE))
