"""Running batches on an NVIDIA GPU with CuPy. Each launch takes all the runs a slice further."""

import tempfile
from collections.abc import Sequence
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from gpuacs.backends.batch import Batch, BatchResult, reports_in
from gpuacs.backends.gpu_kernels import MEASURE, SET_UP, Kernel, cubins, loop_kernel, set_cuda_home
from gpuacs.backends.gpu_shapes import NARROW, SINGLE, ShapeRace, shapes_for
from gpuacs.backends.layout import KERNEL, WARP, LaunchStatus
from gpuacs.backends.slices import FIRST_STEPS, ProgressCallback, RunProgress, next_steps
from gpuacs.build.plugin import Plugin
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.parts import COMMON, Part
from gpuacs.engine.world import World

LOADED: dict[Kernel, Any] = {}


class NoGpuError(RuntimeError):
    """There is no GPU that gpuacs can use. The message says what is missing."""


@cache
def cupy_module() -> Any:
    """Import CuPy. Raises NoGpuError if it, numba-cuda or a GPU is missing."""
    set_cuda_home()
    try:
        cupy = import_module("cupy")
        metadata.version("numba-cuda")
    except ImportError as error:
        raise NoGpuError(
            "CuPy and numba-cuda are not both installed. Install gpuacs with its cuda12 or cuda13 "
            "extra, whichever matches the driver"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise NoGpuError(f"CuPy finds no GPU, or no driver recent enough ({error})") from error
    return cupy


def load(kernels: Sequence[Kernel]) -> None:
    """Load these kernels, compiling in parallel those that are not on disk. Raises NoGpuError."""
    if not (missing := [kernel for kernel in kernels if kernel not in LOADED]):
        return
    cupy = cupy_module()
    capability = divmod(int(cupy.cuda.Device().compute_capability), 10)
    try:
        for kernel, cubin in zip(missing, cubins(missing, capability), strict=True):
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "engine.cubin")).write_bytes(cubin)
                LOADED[kernel] = cupy.RawModule(path=str(path)).get_function(KERNEL)
    except Exception as error:  # compilers and drivers raise many kinds
        cause = f"the engine could not be compiled or loaded ({error}). gpuacs doctor may say why"
        raise NoGpuError(cause) from error


def prepare(
    parts: Part = COMMON, plugin: Plugin | None = None, shapes: Sequence[int] = (NARROW,)
) -> None:
    """Compile or load the engine now, not in the first run. Raises NoGpuError."""
    load([*(loop_kernel(parts, threads, plugin) for threads in shapes), SET_UP, MEASURE])


def prepare_for_batch(batch: Batch, threads: int | None = None) -> list[int]:
    """Compile or load all that a batch needs, and return the shapes that it may run in."""
    multiprocessors = cupy_module().cuda.Device().attributes["MultiProcessorCount"]
    shapes = [threads] if threads else shapes_for(batch, multiprocessors)
    prepare(batch.parts, batch.plugin, shapes)
    return shapes


def free_bytes() -> int:
    """Return how much of the GPU's memory a batch may take."""
    cupy = cupy_module()
    free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    return int(free * 0.8)


def uploaded(array: Any) -> Any:
    """Copy an array to the GPU.

    `cupy.asarray` would keep a pinned copy on the host, rounded up to a power of two.
    """
    copy = cupy_module().empty(array.shape, array.dtype)
    if array.size:
        copy.set(array)
    return copy


class Launcher:
    """A batch in the GPU's memory, on which it launches kernels."""

    def __init__(self, batch: Batch) -> None:
        cupy = cupy_module()
        self.runs, self.memory = len(batch), cupy.zeros(int(batch.starts[-1]), np.uint8)
        self.memory[: len(batch.shared)].set(batch.shared)
        self.tables = uploaded(batch.tables(self.memory.data.ptr))
        self.status = cupy.zeros((self.runs, len(LaunchStatus)), np.int64)

    def launch(self, kernel: Kernel, steps: Any) -> Int64s:
        """Give each run its steps, which may be none, and return its `LaunchStatus`."""
        padded = np.zeros(self.runs + -self.runs % WARP, np.int64)  # for the last block's threads
        padded[: self.runs] = steps
        grid, block = (
            (len(padded) // WARP, WARP) if kernel.threads == SINGLE else (self.runs, kernel.threads)
        )
        on_device = uploaded(padded)
        LOADED[kernel]((grid,), (block,), (self.tables, on_device, self.status))
        ended = cupy_module().cuda.Event(block=True, disable_timing=True)
        ended.record()
        ended.synchronize()  # a copy would wait too, but would keep the core busy as it did
        status: Int64s = self.status.get()
        return status


def run_to_end(
    device: Launcher, batch: Batch, race: ShapeRace, limit: float, watch: ProgressCallback | None
) -> tuple[Int64s, Float64s]:
    """Set the runs up and advance them in slices. Return how each stopped, and its seconds.

    Each run has its own steps in a slice and its own clock, so that a slow one holds up no other.
    """
    done, spent = device.launch(SET_UP, 1)[:, LaunchStatus.DONE], np.zeros(len(batch))
    steps_in = {shape: np.full(len(batch), FIRST_STEPS) for shape in race.paces}
    while (active := (done == Stop.NOT_YET) & (spent < limit)).any():
        shape, began = race.shape, perf_counter()
        steps = steps_in[shape] * active
        status = device.launch(loop_kernel(batch.parts, shape, batch.plugin), steps)
        done, took = status[:, LaunchStatus.DONE], status[:, LaunchStatus.NANOSECONDS] / 1e9
        taken = np.where(done == Stop.NOT_YET, steps, steps / 2)  # a guess, for those that stopped
        race.record(taken.sum(), perf_counter() - began)
        spent, steps_in[shape] = spent + took * active, next_steps(steps, took)
        if watch:
            decided = int(status[:, LaunchStatus.DECIDED].sum())
            watch(RunProgress(decided, int(batch.column("requests", "count").sum())))
    return done, spent


def run_at_once(
    batch: Batch,
    time_limit: float | None,
    whole: bool,
    watch: ProgressCallback | None,
    threads: int | None,
) -> BatchResult:
    """Run a batch that fits the GPU's memory."""
    race, device = ShapeRace(prepare_for_batch(batch, threads)), Launcher(batch)
    done, spent = run_to_end(
        device, batch, race, np.inf if time_limit is None else time_limit, watch
    )
    device.launch(MEASURE, done == Stop.FINISHED)
    reports = reports_in(device.memory[len(batch.shared) : int(batch.starts[0])].get())
    ends = batch.starts[:-1] + batch.state_bytes[batch.template_of]
    spans = map(slice, batch.starts.tolist(), ends.tolist())
    states = [device.memory[span].get() if whole else None for span in spans]
    needs_tables = whole or (done > Stop.FINISHED).any()
    tables = [*device.tables.get()] if needs_tables else [None] * len(batch)
    return BatchResult(done, spent, reports, tables, states)


def run_batch(
    batch: Batch,
    time_limit: float | None = None,
    whole: bool = False,
    watch: ProgressCallback | None = None,
    threads: int | None = None,
) -> BatchResult:
    """Run a batch, in halves if the GPU's memory cannot hold it.

    With `whole`, fetch all state. `threads` fixes the shape, which is otherwise chosen by its pace.
    """
    if len(batch) == 1 or batch.starts[-1] <= free_bytes():
        try:
            return run_at_once(batch, time_limit, whole, watch, threads)
        except MemoryError:  # CuPy's is one too
            if len(batch) == 1:
                raise
    halves = map(batch.select, (slice(len(batch) // 2), slice(len(batch) // 2, None)))
    return BatchResult.joined(
        [run_batch(each, time_limit, whole, watch, threads) for each in halves]
    )


def run(
    worlds: Sequence[World], time_limit: float | None = None, watch: ProgressCallback | None = None
) -> list[float]:
    """Run the worlds in place, and return the engine seconds of each.

    They all run at once, except that each user's placement has a kernel and a batch of its own.
    """
    seconds = {}
    for plugin in dict.fromkeys(world.policy.plugin for world in worlds):
        batch = Batch.of(own := [world for world in worlds if world.policy.plugin == plugin])
        result = run_batch(batch, time_limit, True, watch)
        for number, world in enumerate(own):
            result.unpack(batch, number, world)
            seconds[id(world)] = float(result.seconds[number])
    return [seconds[id(world)] for world in worlds]
