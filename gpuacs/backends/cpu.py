"""Running worlds on one processor core."""

import os
from collections.abc import Sequence
from functools import partial
from threading import get_ident

from gpuacs.backends import cpu_parts, layout
from gpuacs.backends.batch import Batch
from gpuacs.backends.slices import ProgressCallback, RunProgress, run_in_slices, run_interruptibly
from gpuacs.build.logs import lengthen
from gpuacs.build.memory import aligned
from gpuacs.build.plugin import Plugin
from gpuacs.engine import loop
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import COMMON, Part, union
from gpuacs.engine.world import World

LONG_STEP = 20_000  # a request's pods and links, times the servers


def jit_is_off() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


def prepare(parts: Part = COMMON) -> None:
    """Compile or load these parts of the engine now, not in the first run."""
    if not jit_is_off():
        cpu_parts.load(parts)


def prepare_plugin(plugin: Plugin) -> None:
    """Compile or load a user's placement. A faulty one raises InputError."""
    if not jit_is_off():
        cpu_parts.load_plugin(Part.OWN, plugin, get_ident())


def prepare_for(worlds: Sequence[World]) -> None:
    """Load the parts that these worlds need, and give each world its table of hooks."""
    prepare(union(world.parts for world in worlds))
    for world in () if jit_is_off() else worlds:
        engine = cpu_parts.linked(Part(world.parts), world.policy.plugin)
        world.scratch.hooks = engine.table.ctypes.data


class Runner:
    """Advances one world, for which `prepare_for` has been called. Its logs grow as they fill."""

    def __init__(self, world: World) -> None:
        self.world, self.is_native = world, not jit_is_off()
        self.write_table()
        if self.is_native:
            self.engine = cpu_parts.linked(Part(world.parts), world.policy.plugin)
        size = (world.requests.most_pods + world.requests.most_links) * world.cluster.servers
        self.has_long_steps = size >= LONG_STEP or world.policy.plugin is not None

    def write_table(self) -> None:
        self.table = layout.write_table(self.world, lambda array, _: array.ctypes.data)

    def set_done(self, stop: Stop) -> None:
        self.world.done = self.table[layout.word_of("done")] = stop

    def halt(self) -> None:
        """Make a step that is running on another thread return soon."""
        self.table[layout.word_of("done")] = Stop.INTERRUPTED
        for word in self.engine.halts:
            word.value = 1

    def step(self, steps: int) -> None:
        self.engine.advance(self.table.ctypes.data, steps)

    def advance(self, steps: int, seconds: float | None = None) -> None:
        """Take so many steps. If one may take long, a signal or the time limit can halt it."""
        if not self.is_native:
            loop.advance(self.world, steps)
        elif self.has_long_steps:
            for word in self.engine.halts:
                word.value = 0
            run_interruptibly(partial(self.step, steps), seconds, self.halt)
        else:
            self.step(steps)

    def sync(self) -> None:
        """Copy the table's scalars back to the world after `advance`, and lengthen a full log."""
        if self.is_native:
            layout.read_scalars(self.table, self.world)
        if self.world.done == Stop.LOG_FULL:
            self.world.logs, self.world.done = lengthen(self.world.logs), Stop.NOT_YET
            self.write_table()


def run_one(world: World, time_limit: float | None, watch: ProgressCallback | None) -> float:
    """Run a world to its end or its time limit, and return its engine seconds."""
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


def run_batch(batch: Batch) -> float:
    """Run packed bytes in place, addressed as a GPU would, and return the engine seconds."""
    engine = cpu_parts.linked(union(batch.column("parts")), batch.plugin)
    batch.column("scratch", "hooks")[:] = engine.table.ctypes.data
    batch.regions = [aligned(region) for region in batch.regions]
    bases = batch.bases(region.ctypes.data for region in batch.regions)
    tables = batch.tables + bases

    def advance(steps: int, _: float | None) -> None:
        for table in tables:
            engine.advance(table.ctypes.data, steps)
        batch.tables = tables - bases

    return run_in_slices(advance, lambda: bool(batch.column("done").all()), None, lambda: None)
