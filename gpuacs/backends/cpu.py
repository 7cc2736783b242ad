"""Running worlds on one processor core."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from threading import get_ident
from typing import Any

from gpuacs.backends import layout, machine
from gpuacs.backends.batch import Batch
from gpuacs.backends.cache import compiled_code, compiled_model, compiled_plugin
from gpuacs.backends.interrupts import run_interruptibly
from gpuacs.backends.slices import Progress, Watcher, run_in_slices
from gpuacs.build.memory import aligned
from gpuacs.build.plugin import Plugin
from gpuacs.engine import loop
from gpuacs.engine.codes import Stop
from gpuacs.engine.features import CORE, Feature, union
from gpuacs.engine.language import Int64s
from gpuacs.engine.world import World

LONG_STEP = 20_000  # a request's pods and links, times the servers


def jit_is_off() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


@cache
def native_engine(features: Feature) -> machine.NativeEngine:
    def build() -> bytes:
        # Importing Numba takes longer than a small run, so only a cache miss does it.
        return bytes(import_module("gpuacs.backends.cpu_compiler").object_code(features))

    return machine.NativeEngine(compiled_code("CPU", machine.fingerprint(), features, build))


def entry_of(model: str | None) -> Callable[[Any, int], None]:
    return import_module(f"gpuacs.models.{model}.loop").advance if model else loop.advance


@cache
def native_model(model: str) -> machine.NativeEngine:
    def build() -> bytes:
        compiler = import_module("gpuacs.backends.cpu_compiler")
        return bytes(compiler.object_code(~Feature.INDEX, entry_of(model)))

    return machine.NativeEngine(compiled_model(model, machine.fingerprint(), build))


@cache
def native_plugin(plugin: Plugin, thread: int) -> machine.NativeEngine:
    """Each thread loads a copy of its own, so that halting its run leaves the others running."""

    def build() -> bytes:
        return bytes(import_module("gpuacs.backends.plugin_compiler").object_code(plugin))

    fingerprint = f"{machine.fingerprint()} {plugin.digest}"
    return machine.NativeEngine(compiled_plugin(plugin.name, fingerprint, build))


def prepare_plugin(plugin: Plugin | None) -> int:
    """Compile or load it, and return its address. A user's faulty function raises InputError."""
    return native_plugin(plugin, get_ident()).address if plugin and not jit_is_off() else 0


def prepare(features: Feature | None = CORE, *models: str) -> None:
    """Compile or load the engine and these models now, not in the first run. None: no engine."""
    if jit_is_off():
        return
    if features is not None:
        native_engine(features)
    for model in models:
        native_model(model)


def prepare_for(worlds: Sequence[Any]) -> None:
    """A world is the core's, or else that of the model that it names."""
    features = [world.features for world in worlds if not world.model]
    prepare(union(features) if features else None, *{w.model for w in worlds if w.model})
    for core in (getattr(world, "core", world) for world in worlds):
        if isinstance(core, World):
            core.scratch.plugin = prepare_plugin(core.policy.plugin)


def native_advance(world: Any, table: Int64s) -> Callable[[int, float | None], None]:
    """Where one step may take long, a signal or the time limit can cut it short."""
    engine = native_model(world.model) if world.model else native_engine(Feature(world.features))
    core, halt_word, is_long = getattr(world, "core", world), None, False
    if isinstance(core, World):
        plugin, demand = core.policy.plugin, core.requests
        halt_word = native_plugin(plugin, get_ident()).halt if plugin else None
        size = (demand.most_pods + demand.most_links) * core.cluster.servers
        is_long = size >= LONG_STEP or bool(plugin and plugin.code)
    if not is_long:
        return lambda steps, _: engine(table.ctypes.data, steps)
    done = [slot.path[-1] for slot in layout.slots(world.__class__)].index("done")

    def halt() -> None:
        table[done] = Stop.INTERRUPTED
        if halt_word is not None:
            halt_word.value = 1

    def step(steps: int, kept_alive: object) -> None:
        engine(table.ctypes.data, steps)

    def advance(steps: int, seconds: float | None) -> None:
        if halt_word is not None:
            halt_word.value = 0
        run_interruptibly(partial(step, steps, world), seconds, halt)

    return advance


def run_one(world: Any, time_limit: float | None, watch: Watcher | None) -> float:
    table = layout.write_table(world, lambda array, _: array.ctypes.data)
    native, entry = not jit_is_off(), entry_of(world.model)
    advance = native_advance(world, table) if native else lambda steps, _: entry(world, steps)

    def after_slice() -> None:
        if native:
            layout.read_scalars(table, world)
        if watch:
            schedule = world.schedule
            watch(Progress(schedule.started + schedule.rejected, len(schedule.status)))

    seconds = run_in_slices(advance, lambda: bool(world.done), time_limit, after_slice)
    if world.done == Stop.INTERRUPTED:
        getattr(world, "core", world).done = Stop.NOT_YET  # as any run that is out of time
    return seconds


def run(
    worlds: Sequence[World], time_limit: float | None = None, watch: Watcher | None = None
) -> list[float]:
    """Run each world in place and return its engine seconds. One out of time is left not `done`."""
    prepare_for(worlds)
    return [run_one(world, time_limit, watch) for world in worlds]


def run_batch(batch: Batch) -> float:
    """Run packed bytes in place, addressed as a GPU would, and return the engine seconds."""
    engine = native_engine(union(batch.column("features")))
    batch.column("scratch", "plugin")[:] = prepare_plugin(batch.plugin)
    batch.regions = [aligned(region) for region in batch.regions]
    bases = batch.bases(region.ctypes.data for region in batch.regions)
    tables = batch.tables + bases

    def advance(steps: int, _: float | None) -> None:
        for table in tables:
            engine(table.ctypes.data, steps)
        batch.tables = tables - bases

    return run_in_slices(advance, lambda: bool(batch.column("done").all()), None, lambda: None)
