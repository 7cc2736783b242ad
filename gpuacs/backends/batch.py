"""Many worlds as plain bytes, which can be copied to a device or saved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.backends.layout import TableField, read_scalars, table_fields, word_of, write_table
from gpuacs.build.plugin import Plugin
from gpuacs.engine.language import Int64s
from gpuacs.engine.world import World

Bytes = NDArray[np.uint8]
ALIGNMENT = 128  # a GPU's cache line
MEASURED = {  # the records and arrays that metrics and error messages read
    *((name,) for name in ("schedule", "logs", "timeline", "meter", "failed_call")),
    *(("allocations", name) for name in ("server", "cpu", "ram", "bandwidth")),
    *(("allocations", name) for name in ("vm_bandwidth", "crossings")),
    *(("progress", "left"), ("interference", "areas"), ("link_shares", "volume")),
}


class Region(IntEnum):
    """The blocks of memory in a batch. Each is copied to or from a GPU as a whole."""

    SHARED = 0  # read-only; an array that several runs use is stored once
    MEASURED = 1  # all that the metrics and error messages need
    DETAIL = 2  # the rest of the state, with the paths
    SCRATCH = 3  # all zeros at first; what a back end leaves in it means nothing


STATE = Region.MEASURED, Region.DETAIL


def region_of(field: TableField) -> Region:
    if field.constant:
        return Region.SHARED
    if field.path[:1] in MEASURED or field.path in MEASURED:
        return Region.MEASURED
    return Region.SCRATCH if field.path[0] == "scratch" else Region.DETAIL


@cache
def words_in(region: Region) -> list[int]:
    return [word for word, s in enumerate(table_fields()) if s.is_array and region_of(s) == region]


class Arena:
    """Lays arrays end to end, each only once."""

    def __init__(self) -> None:
        self.size = 0
        self.placed: dict[int, tuple[int, NDArray[Any]]] = {}

    def offset_of(self, array: NDArray[Any]) -> int:
        if id(array) not in self.placed:
            self.placed[id(array)] = self.size, array
            self.size += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
        return self.placed[id(array)][0]

    def add_world(self, world: World) -> None:
        for field in table_fields():
            if field.is_array and field.value(world).size:
                self.offset_of(field.value(world))

    def content(self) -> Bytes:
        content = np.zeros(self.size, np.uint8)
        for offset, array in self.placed.values():
            content[offset : offset + array.nbytes] = array.view(np.uint8)
        return content


@dataclass
class Batch:
    """The tables and arrays of many worlds."""

    tables: Int64s  # a row for each run; an array's word is its offset within its region
    regions: list[Bytes]
    plugin: Plugin | None = None  # a kernel has room for one

    @classmethod
    def pack(cls, worlds: Sequence[World]) -> "Batch":
        arenas = [Arena() for _ in Region]
        tables = [
            write_table(world, lambda array, field: arenas[region_of(field)].offset_of(array))
            for world in worlds
        ]
        *stored, scratch = arenas
        regions = [*(arena.content() for arena in stored), np.zeros(scratch.size, np.uint8)]
        (plugin,) = {world.policy.plugin for world in worlds} - {None} or {None}
        return cls(np.stack(tables), regions, plugin)

    def column(self, *path: str) -> Int64s:
        """Return one scalar field of every run."""
        return self.tables[:, word_of(*path)]

    @staticmethod
    def bases(addresses: Iterable[int]) -> Int64s:
        """Return what to add to a table to turn offsets into addresses, given each region's."""
        bases = np.zeros(len(table_fields()), np.int64)
        for region, address in zip(Region, addresses, strict=True):
            bases[words_in(region)] = address
        return bases

    def repeated_tables(self, copies: int) -> Int64s:
        stride = self.bases([0, *map(len, self.regions[1:])])
        return np.concatenate([self.tables + copy * stride for copy in range(copies)])

    def repeated(self, copies: int) -> "Batch":
        """Return a batch with so many copies of these runs, which share the read-only region."""
        shared, *own = self.regions
        regions = [shared, *(np.tile(region, copies) for region in own)]
        return Batch(self.repeated_tables(copies), regions, self.plugin)

    def unpack(self, worlds: Sequence[World], regions: Iterable[Region] = STATE) -> None:
        """Bring the worlds that were packed up to date, in their scalars and in these regions."""
        for world, table in zip(worlds, self.tables, strict=True):
            read_scalars(table, world)
            for region in regions:
                for word in words_in(region):
                    array = table_fields()[word].value(world).view(np.uint8)
                    array[:] = self.regions[region][table[word] : table[word] + len(array)]
