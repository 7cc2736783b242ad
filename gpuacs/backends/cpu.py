"""Running worlds on one processor core."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import get_ident
from typing import Any

import numpy as np

from gpuacs.backends import cpu_parts, layout, machine
from gpuacs.backends.batch import Batch, BatchResult, reports_in
from gpuacs.backends.layout import word_of
from gpuacs.backends.slices import ProgressCallback, RunProgress, run_in_slices, run_interruptibly
from gpuacs.build.logs import lengthen
from gpuacs.build.memory import Slab, aligned_zeros, blank
from gpuacs.build.plugin import Plugin
from gpuacs.build.requests import pack_requests
from gpuacs.build.setup import new_reductions, pack_generator, seeded, streams_of
from gpuacs.engine import stages
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Int64s
from gpuacs.engine.parts import COMMON, DRAWING, MEASURING, USERS, Part, union
from gpuacs.engine.setup import generator
from gpuacs.engine.state.scratch import Scratch
from gpuacs.engine.state.setup import Setup
from gpuacs.engine.world import World
from gpuacs.workload.arrays import Workload
from gpuacs.workload.generator import Recipe, laid_out

LONG_STEP = 20_000  # a request's pods and links, times the servers


def jit_is_off() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


def prepare(parts: Part = COMMON | Part.SETUP | DRAWING | MEASURING) -> None:
    """Compile or load these parts of the engine now, not in the first run."""
    if not jit_is_off():
        cpu_parts.load(parts)


def prepare_plugin(plugin: Plugin) -> None:
    """Compile or load a user's functions. A faulty one raises InputError."""
    for part, function in () if jit_is_off() else plugin.functions.items():
        if part != Part.OWN_GROUPS:
            cpu_parts.load_plugin(part, function, get_ident())


def prepare_for(worlds: Sequence[World]) -> None:
    """Compile or load all that these worlds need, together."""
    prepare(union(world.parts for world in worlds))
    for world in () if jit_is_off() else worlds:
        cpu_parts.linked(Part(world.parts), world.policy.plugin)


def prepare_for_batch(batch: Batch) -> None:
    """Compile or load all that a batch needs, together."""
    if batch.plugin:
        cpu_parts.linked(batch.parts, batch.plugin)
    else:
        prepare(batch.parts)


class TableRunner:
    """Runs the compiled engine on one table. It keeps alive the `memory` that the table uses."""

    def __init__(self, table: Int64s, plugin: Plugin | None, memory: object) -> None:
        self.table, self.memory, self.address = table, memory, table.ctypes.data
        self.engine = cpu_parts.linked(Part(int(table[word_of("parts")])), plugin)
        table[word_of("scratch", "hooks")] = self.engine.table.ctypes.data
        size = table[word_of("requests", "most_pods")] + table[word_of("requests", "most_links")]
        self.has_long_steps = size * table[word_of("cluster", "servers")] >= LONG_STEP or plugin
        self.may_not_end = plugin and any(each.may_not_end for each in plugin.functions.values())

    @property
    def done(self) -> int:
        return int(self.table[word_of("done")])

    def halt(self) -> None:
        """Make a step that is running on another thread return soon."""
        self.table[word_of("done")] = Stop.INTERRUPTED
        for word in self.engine.halts:
            word.value = 1

    def step(self, steps: int) -> None:
        self.engine.advance(self.address, steps)

    def watch(self, work: Callable[[], Any], seconds: float | None = None) -> None:
        """Do some of the engine's work so that a signal or the time limit can halt it."""
        for word in self.engine.halts:
            word.value = 0
        run_interruptibly(work, seconds, self.halt)

    def advance(self, steps: int, seconds: float | None = None) -> None:
        """Take so many steps, and watch them if one may take long."""
        if self.has_long_steps:
            self.watch(partial(self.step, steps), seconds)
        else:
            self.step(steps)

    def entry(self, hook: machine.Hook) -> Callable[[int], object]:
        """Return a quick call of a hook on this table, watched only if it might never return."""
        address = int(self.engine.table[machine.HOOK_TABLE.index(hook)])
        call = machine.bound_stage(address, self.address)
        return (lambda word: self.watch(partial(call, word))) if self.may_not_end else call

    def run(self, time_limit: float | None) -> float:
        """Take the run through all its stages, and return its engine seconds."""
        self.engine.set_up(self.address, 0)
        seconds = run_in_slices(self.advance, lambda: bool(self.done), time_limit, lambda: None)
        if self.done == Stop.FINISHED:
            self.engine.measure(self.address, 0)
        return seconds


class Runner:
    """Sets up, advances and measures a world in place. Its logs grow as they fill."""

    def __init__(self, world: World) -> None:
        self.world, self.native = world, native_runner(world)
        if not world.is_set_up:
            self.call(stages.set_up)
            self.sync()

    def call(self, stage: Callable[[World, int], None]) -> None:
        if self.native:
            getattr(self.native.engine, stage.__name__)(self.native.address, 0)
        else:
            stage(self.world, 0)

    def set_done(self, stop: Stop) -> None:
        self.world.done = stop
        if self.native:
            self.native.table[word_of("done")] = stop

    def advance(self, steps: int, seconds: float | None = None) -> None:
        if self.native:
            self.native.advance(steps, seconds)
        else:
            stages.advance(self.world, steps)

    def sync(self) -> None:
        """Update the world after `advance`. Lengthen a full log, or measure at the end."""
        if self.native:
            layout.read_scalars(self.native.table, self.world)
        if self.world.done == Stop.LOG_FULL:
            self.world.logs, self.world.done = lengthen(self.world.logs), Stop.NOT_YET
            self.native = native_runner(self.world)
        elif self.world.done == Stop.FINISHED:
            self.call(stages.measure)


def native_runner(world: World) -> TableRunner | None:
    """Return a runner of the compiled engine on a world's own arrays, unless compiling is off."""
    if jit_is_off():
        return None
    table = layout.write_table(world, lambda array, *_: array.ctypes.data)
    return TableRunner(table, world.policy.plugin, world)


def run_one(world: World, time_limit: float | None, watch: ProgressCallback | None) -> float:
    """Run a world to its end or its time limit, and return its engine seconds."""
    if world.policy.driver:
        return float(world.policy.driver.run(world, time_limit, watch))
    runner = Runner(world)

    def after_slice() -> None:
        runner.sync()
        if watch:
            watch(RunProgress(world.arrived - world.queue.length, world.requests.count))

    seconds = run_in_slices(runner.advance, lambda: bool(world.done), time_limit, after_slice)
    if world.done == Stop.INTERRUPTED:
        world.done = Stop.NOT_YET  # as any run that is out of time
    return seconds


def run(
    worlds: Sequence[World], time_limit: float | None = None, watch: ProgressCallback | None = None
) -> list[float]:
    """Run each world in place and return its engine seconds. One out of time is left not `done`."""
    prepare_for(worlds)
    return [run_one(world, time_limit, watch) for world in worlds]


def each_run(
    batch: Batch, time_limit: float | None = None, whole: bool = False
) -> Iterator[BatchResult]:
    """Yield the result of each run of a batch, all in the same memory. `whole` keeps the states."""
    prepare_for_batch(batch)
    first = int(batch.starts[0])
    memory = aligned_zeros(first + int(batch.run_bytes.max()))
    memory[: len(batch.shared)] = batch.shared
    reports, own = reports_in(memory[len(batch.shared) : first]), memory[first:]
    tables = batch.tables(memory.ctypes.data, np.full(len(batch), first))
    for run, (table, template) in enumerate(zip(tables, batch.template_of, strict=True)):
        if run:
            own[: batch.run_bytes[template]] = 0
        plugin = batch.plugin if USERS.value & table[word_of("parts")] else None
        seconds = (runner := TableRunner(table, plugin, memory)).run(time_limit)
        done = Stop.NOT_YET if runner.done == Stop.INTERRUPTED else runner.done
        state = own[: batch.state_bytes[template]].copy() if whole else None
        report = reports[run : run + 1].copy()
        yield BatchResult(np.array([done]), np.array([seconds]), report, [table], [state])


def run_batch(batch: Batch, time_limit: float | None = None, whole: bool = False) -> BatchResult:
    return BatchResult.joined([*each_run(batch, time_limit, whole)])


def generate(recipe: Recipe, seed: int) -> Workload:
    """Draw a workload on this core, as a run with that recipe and seed would draw its own."""
    workload = laid_out(recipe)
    world = blank(
        World,
        parts=DRAWING.value,
        requests=pack_requests(workload),
        generator=pack_generator(recipe, workload.gpu),
        setup=blank(Setup, streams=seeded(streams_of(recipe), seed)),
        scratch=blank(Scratch, reductions=new_reductions(recipe.requests, Slab())),
    )
    if native := native_runner(world):
        native.engine.generate(native.address, 0)
    else:
        generator.generate(world, 0)
    return workload
