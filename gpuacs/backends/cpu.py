"""Running worlds on one processor core."""

import os
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module

from gpuacs.backends import layout, machine
from gpuacs.backends.batch import Batch
from gpuacs.backends.cache import compiled_code
from gpuacs.backends.slices import Progress, Watcher, run_in_slices
from gpuacs.engine import loop
from gpuacs.engine.features import CORE, Feature, union
from gpuacs.engine.world import World
from gpuacs.packing.memory import aligned


def jit_is_off() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


@cache
def native_engine(features: Feature) -> machine.NativeEngine:
    def build() -> bytes:
        # Importing Numba takes longer than a small run, so only a cache miss does it.
        return bytes(import_module("gpuacs.backends.cpu_compiler").object_code(features))

    return machine.NativeEngine(compiled_code("CPU", machine.fingerprint(), features, build))


def prepare(features: Feature = CORE) -> None:
    """Compile or load the engine now, not in the first run."""
    if not jit_is_off():
        native_engine(features)


def run_one(world: World, time_limit: float | None, watch: Watcher | None) -> float:
    table = layout.write_table(world, lambda array, _: array.ctypes.data)
    native = not jit_is_off()
    advance = (
        partial(native_engine(Feature(world.features)), table.ctypes.data)
        if native
        else partial(loop.advance, world)
    )

    def after_slice() -> None:
        if native:
            layout.read_scalars(table, world)
        if watch:
            watch(Progress(world.schedule.started + world.schedule.rejected, world.demand.requests))

    return run_in_slices(advance, lambda: bool(world.done), time_limit, after_slice)


def run(
    worlds: Sequence[World], time_limit: float | None = None, watch: Watcher | None = None
) -> list[float]:
    """Run each world in place and return its engine seconds. One out of time is left not `done`."""
    prepare(union(world.features for world in worlds))
    return [run_one(world, time_limit, watch) for world in worlds]


def run_batch(batch: Batch) -> float:
    """Run packed bytes in place, addressed as a GPU would, and return the engine seconds."""
    engine = native_engine(union(batch.column("features")))
    batch.regions = [aligned(region) for region in batch.regions]
    bases = batch.bases(region.ctypes.data for region in batch.regions)
    tables = batch.tables + bases

    def advance(steps: int) -> None:
        for table in tables:
            engine(table.ctypes.data, steps)
        batch.tables = tables - bases

    return run_in_slices(advance, lambda: bool(batch.column("done").all()), None, lambda: None)
