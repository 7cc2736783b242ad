"""Many runs as plain arrays, which can be sent to a device, to another process or to a file.

A batch holds a template for each world and a seed for each run. It holds no run's memory. A back
end allocates that as zeros, and the engine's setup fills it. The memory of a whole batch is

    the shared arrays | a report for each run | each run's own arrays
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.backends.layout import TableField, read_scalars, table_fields, word_of, write_table
from gpuacs.build.plugin import Plugin
from gpuacs.engine.language import Float64s, Int8s, Int64s
from gpuacs.engine.measure.row import ROW
from gpuacs.engine.parts import Part
from gpuacs.engine.placement.own.views import POD_FIELDS, SERVER_FIELDS
from gpuacs.engine.world import World

Bytes = NDArray[np.uint8]
ALIGNMENT = 128  # a GPU's cache line
WORD_BYTES = 8
REPORT = ROW + SERVER_FIELDS + POD_FIELDS  # the row of totals, and then a call that failed
REPORT_BYTES = -(-REPORT * WORD_BYTES // ALIGNMENT) * ALIGNMENT


class Region(IntEnum):
    """Where a word of a table points. The last three follow each other in a run's own memory."""

    NONE = 0  # it is a scalar, or an empty array
    SHARED = 1  # read-only; an array that several runs use is stored once
    REPORT = 2  # all that a sweep copies back
    IMAGE = 3  # state that the setup copies from the template
    STATE = 4  # state that begins as zeros, or that the setup draws
    SCRATCH = 5  # zeros at first; what a back end leaves in it means nothing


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

    def content(self) -> Bytes:
        content = np.zeros(self.size, np.uint8)
        for offset, array in self.placed.values():
            content[offset : offset + array.nbytes] = array.view(np.uint8)
        return content


def drawn_arrays(world: World) -> set[int]:
    """Return the ids of the workload's arrays that each run draws for itself."""
    if not world.generator.containers:
        return set()
    requests = world.requests
    arrays = [*vars(requests).values(), *vars(requests.cpu).values(), *vars(requests.ram).values()]
    amounts = (each for each in arrays if getattr(each, "dtype", None) == np.int64)
    return {id(world.generator.gpu), *map(id, amounts)}


def lay_out(world: World, shared: Arena) -> tuple[Int64s, Int8s, int, int]:
    """Return a world's table of offsets, each word's region, and its bytes of state and in all."""
    own = {region: Arena() for region in (Region.IMAGE, Region.STATE, Region.SCRATCH)}
    regions, drawn = np.zeros(len(table_fields()), np.int8), drawn_arrays(world)

    def place(array: NDArray[Any], field: TableField, word: int) -> int:
        if array is world.measures.row or array is world.failed_call:
            regions[word] = Region.REPORT
            return ROW * WORD_BYTES * (array is world.failed_call)
        if id(array) in drawn:
            region = Region.STATE
        elif field.constant:
            region = Region.SHARED
        elif field.path[0] == "scratch":
            region = Region.SCRATCH
        else:
            region = Region.IMAGE if array.strides[0] and np.count_nonzero(array) else Region.STATE
        regions[word] = region
        return own.get(region, shared).offset_of(array)

    table = write_table(world, place)
    image, state, scratch = (arena.size for arena in own.values())
    table += np.array([0, 0, 0, 0, image, image + state])[regions]
    words = [word_of("scratch", name) for name in ("memory", "image", "image_words")]
    table[words] = 0, shared.offset_of(own[Region.IMAGE].content()), image // WORD_BYTES
    regions[words] = Region.IMAGE, Region.SHARED, Region.NONE
    return table, regions, image + state, image + state + scratch


@dataclass(frozen=True)
class Batch:
    shared: Bytes
    # A row for each template:
    templates: Int64s  # its table, in which an array's word is its offset within its region
    regions: Int8s  # of each word
    state_bytes: Int64s  # a run's own memory, up to the scratch space
    run_bytes: Int64s  # and with it
    # An item for each run:
    template_of: Int64s
    streams: Int64s  # the offset of its seeded streams
    plugin: Plugin | None = None  # a kernel has room for one

    @classmethod
    def pack(
        cls, series: Iterable[tuple[World, Sequence[Int64s]]], most_shared: float = np.inf
    ) -> "Batch":
        """Pack worlds that are not yet set up, each with the seeded streams of all its runs.

        It takes no further world once the shared arrays have `most_shared` bytes.
        """
        shared, plugins = Arena(), set()
        layouts, template_of, streams = [], list[int](), list[int]()
        for number, (world, seeded) in enumerate(series):
            layouts.append(lay_out(world, shared))
            plugins.add(world.policy.plugin)
            template_of += [number] * len(seeded)
            streams += map(shared.offset_of, seeded)
            if shared.size >= most_shared:
                break
        (plugin,) = plugins - {None} or {None}
        tables, regions, state, size = map(np.array, zip(*layouts, strict=True))
        runs = np.array([template_of, streams], np.int64)
        return cls(shared.content(), tables, regions, state, size, runs[0], runs[1], plugin)

    @classmethod
    def of(cls, worlds: Iterable[World]) -> "Batch":
        """Pack a run of each world."""
        return cls.pack((world, [world.setup.streams]) for world in worlds)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """Return one batch with the runs of all these."""
        offsets = np.cumsum([0, *(len(each.shared) for each in batches)])
        firsts = np.cumsum([0, *(len(each.templates) for each in batches)])
        moved = [
            (
                each.shared,
                each.templates + offset * (each.regions == Region.SHARED),
                *(each.regions, each.state_bytes, each.run_bytes),
                *(each.template_of + first, each.streams + offset),
            )
            for each, offset, first in zip(batches, offsets, firsts, strict=False)
        ]
        (plugin,) = {each.plugin for each in batches} - {None} or {None}
        arrays: list[Any] = [*map(np.concatenate, zip(*moved, strict=True)), plugin]
        return cls(*arrays)

    def __len__(self) -> int:
        return len(self.template_of)

    def select(self, runs: Any) -> "Batch":
        """Return a batch of some of these runs, given as a slice or as their numbers."""
        return replace(self, template_of=self.template_of[runs], streams=self.streams[runs])

    def repeated(self, copies: int) -> "Batch":
        return self.select(np.tile(np.arange(len(self)), copies))

    def column(self, *path: str) -> Int64s:
        """Return one scalar of every run, as it is before the run."""
        return self.templates[:, word_of(*path)].take(self.template_of)

    @cached_property
    def parts(self) -> Part:
        """The parts of the engine that its runs need."""
        return Part(int(np.bitwise_or.reduce(self.column("parts"))))

    @cached_property
    def starts(self) -> Int64s:
        """Where each run's own memory begins, and then the size of the batch's whole memory."""
        first = len(self.shared) + len(self) * REPORT_BYTES
        return np.cumsum(np.append(first, self.run_bytes[self.template_of]))

    def tables(self, address: int, starts: Int64s | None = None) -> Int64s:
        """Return each run's table, for memory at this address. `starts` may move the runs."""
        own = address + (self.starts[:-1] if starts is None else starts)
        reports = address + len(self.shared) + np.arange(len(self)) * REPORT_BYTES
        located = self.templates + address * (self.regions == Region.SHARED)
        tables: Int64s = located[self.template_of]
        tables += (self.regions >= Region.IMAGE)[self.template_of] * own[:, None]
        tables[:, word_of("measures", "row")] += reports
        tables[:, word_of("failed_call")] = reports + ROW * WORD_BYTES
        tables[:, word_of("setup", "streams")] = address + self.streams
        return tables


@dataclass(frozen=True)
class BatchResult:
    """How the runs of a batch ended. Every field has an item for each run."""

    done: Int64s  # its Stop, which is NOT_YET if it ran out of time
    seconds: Float64s  # that it spent in the event loop
    reports: Float64s
    tables: list[Int64s | None]  # None if the run finished, and its state was not asked for
    states: list[Bytes | None]  # its own memory without the scratch space, if that was asked for

    @classmethod
    def joined(cls, results: Sequence["BatchResult"]) -> "BatchResult":
        return cls(
            np.concatenate([each.done for each in results]),
            np.concatenate([each.seconds for each in results]),
            np.concatenate([each.reports for each in results]),
            [table for each in results for table in each.tables],
            [state for each in results for state in each.states],
        )

    def unpack(self, batch: Batch, run: int, world: World) -> None:
        """Bring the world of a run up to date: its scalars, and its arrays if they came back."""
        table, state, template = self.tables[run], self.states[run], batch.template_of[run]
        assert table is not None
        read_scalars(table, world)
        world.failed_call = self.reports[run, ROW:][: len(world.failed_call)].copy()
        if state is not None:
            world.measures.row[:] = self.reports[run, :ROW]
            for word in np.flatnonzero(is_state()[batch.regions[template]] & is_kept()).tolist():
                array = table_fields()[word].value(world).view(np.uint8)
                array[:] = state[batch.templates[template, word] :][: len(array)]


@cache
def is_state() -> NDArray[np.bool_]:
    """Return whether each region holds state."""
    return np.array([region in (Region.IMAGE, Region.STATE) for region in Region])


@cache
def is_kept() -> NDArray[np.bool_]:
    """Return whether each word of a table belongs to the result, and not to the scratch space."""
    return np.array([field.path[0] != "scratch" for field in table_fields()])


def reports_in(content: Bytes) -> Float64s:
    """Return the reports in their part of a batch's memory, as a row for each run."""
    return content.view(np.float64).reshape(-1, REPORT_BYTES // WORD_BYTES)[:, :REPORT]
