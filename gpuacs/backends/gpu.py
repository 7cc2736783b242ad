"""Running worlds on an NVIDIA GPU with CuPy: a block for each run, a batch for each launch."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from gpuacs.backends.batch import Batch, BatchResult, reports_in
from gpuacs.backends.cache import load_code, path_for, store_code
from gpuacs.backends.layout import KERNEL, WARP, LaunchStatus
from gpuacs.backends.slices import FIRST_STEPS, ProgressCallback, RunProgress, next_steps
from gpuacs.build.plugin import Plugin
from gpuacs.engine.codes import Placement, Stop
from gpuacs.engine.language import Int64s
from gpuacs.engine.parts import COMMON, OUTSIDE_THE_LOOP, USERS, Part
from gpuacs.engine.world import World

log = logging.getLogger("gpuacs")

NARROW, WIDE = BLOCKS = WARP, 8 * WARP  # the threads of a run; each number has its own kernel
NARROW_SERVERS = 512
WIDE_RUNS = 8  # for each multiprocessor; more runs than that keep it busy without many threads


class NoGpuError(RuntimeError):
    """There is no GPU that gpuacs can use. The message says what is missing."""


@cache
def cupy_module() -> Any:
    """Import CuPy. Raises NoGpuError if it, numba-cuda or a GPU is missing."""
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


def kernel_parts(parts: Part, plugin: Plugin | None) -> Part:
    """Return the parts that the loop's kernel gets, for runs that need these."""
    parts = (parts | COMMON) & ~Part.BLOCKS & ~OUTSIDE_THE_LOOP
    return parts if plugin else parts & ~USERS & ~Part.OWN_VIEWS


def kernel_code(parts: Part, fingerprint: str, build: Callable[[], bytes]) -> bytes:
    """Return a kernel with at least these parts, built only if none is intact on disk."""
    path = path_for(f"gpu-{parts.value}", fingerprint)
    for other in path.parent.glob(path.name.replace(f"-{parts.value}.", "-*.")):
        has = other.stem.rpartition("-")[2]
        if has.isdigit() and not parts.value & ~int(has) and (code := load_code(other)):
            return code
    log.info("Compiling the engine for this GPU. This happens once, and takes a minute or more.")
    return store_code(path, build())


@cache
def loaded_kernel(stage: str, parts: Part, threads: int, plugin: Plugin | None) -> Any:
    """Compile or load the kernel of one of the engine's stages for this GPU. Raises NoGpuError."""
    cupy = cupy_module()
    capability = divmod(int(cupy.cuda.Device().compute_capability), 10)

    def build() -> bytes:
        compiler = import_module("gpuacs.backends.compiler.gpu")
        text = compiler.ptx(capability, parts, threads, plugin, stage)
        return bytes(compiler.assemble(text, capability)[0])

    try:
        versions = [metadata.version(name) for name in ("numba", "numba-cuda", "cuda-bindings")]
        fingerprint = f"{stage} {capability} {threads} {versions} {plugin and plugin.code.digest}"
        code = kernel_code(parts, fingerprint, build)  # first, as a kill leaves folders
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "engine.cubin")).write_bytes(code)
            return cupy.RawModule(path=str(path)).get_function(KERNEL)
    except Exception as error:  # compilers and drivers raise many kinds
        cause = f"the engine could not be compiled or loaded ({error}). gpuacs doctor may say why"
        raise NoGpuError(cause) from error


def outer_kernel(stage: str) -> Any:
    """Return the kernel that sets runs up, or that measures them. Each serves all runs."""
    return loaded_kernel(stage, OUTSIDE_THE_LOOP, WARP, None)


def prepare(parts: Part = COMMON, plugin: Plugin | None = None) -> None:
    """Compile or load the engine now, not in the first run. Raises NoGpuError."""
    loaded_kernel("advance", kernel_parts(parts, plugin), NARROW, plugin)
    outer_kernel("set_up")
    outer_kernel("measure")


def prepare_for_batch(batch: Batch) -> None:
    prepare(batch.parts, batch.plugin)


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


def threads_for(batch: Batch) -> int:
    """Choose the threads for each run of a batch.

    The first thread does much of the work alone, so more than a warp pays only if the runs are few
    and their scans are long.
    """
    quadratic = (batch.column("policy", "placement") == Placement.AHP_PUBLISHED).any()
    long_scans = quadratic or batch.column("cluster", "servers").max() > NARROW_SERVERS
    multiprocessors = cupy_module().cuda.Device().attributes["MultiProcessorCount"]
    return WIDE if long_scans and len(batch) <= WIDE_RUNS * multiprocessors else NARROW


class Launcher:
    """A batch in the GPU's memory, on which it launches kernels."""

    def __init__(self, batch: Batch) -> None:
        cupy = cupy_module()
        self.runs, self.memory = len(batch), cupy.zeros(int(batch.starts[-1]), np.uint8)
        self.memory[: len(batch.shared)].set(batch.shared)
        self.tables = uploaded(batch.tables(self.memory.data.ptr))
        self.status = cupy.zeros((self.runs, len(LaunchStatus)), np.int64)

    def launch(self, kernel: Any, threads: int, steps: Int64s) -> Int64s:
        """Give each run its steps, which may be none, and return its `LaunchStatus`."""
        on_device = uploaded(steps)
        kernel((self.runs,), (threads,), (self.tables, on_device, self.status))
        ended = cupy_module().cuda.Event(block=True, disable_timing=True)
        ended.record()
        ended.synchronize()  # a copy would wait too, but would keep the core busy as it did
        status: Int64s = self.status.get()
        return status


def run_at_once(
    batch: Batch,
    time_limit: float | None,
    whole: bool,
    watch: ProgressCallback | None,
    threads: int | None,
) -> BatchResult:
    """Run a batch that fits the GPU's memory.

    Each run has its own steps in a slice and its own clock, so that a slow one holds up no other.
    """
    block, parts = threads or threads_for(batch), batch.parts
    advance = loaded_kernel("advance", kernel_parts(parts, batch.plugin), block, batch.plugin)
    device, steps, spent = Launcher(batch), np.full(len(batch), FIRST_STEPS), np.zeros(len(batch))
    status = device.launch(outer_kernel("set_up"), WARP, steps)
    limit = np.inf if time_limit is None else time_limit
    while (active := (status[:, LaunchStatus.DONE] == Stop.NOT_YET) & (spent < limit)).any():
        steps = np.where(active, steps, 0).astype(np.int64)
        status = device.launch(advance, block, steps)
        took = status[:, LaunchStatus.NANOSECONDS] * active / 1e9
        spent, steps = spent + took, next_steps(steps, took)
        if watch:
            decided = int(status[:, LaunchStatus.DECIDED].sum())
            watch(RunProgress(decided, int(batch.column("requests", "count").sum())))
    done = status[:, LaunchStatus.DONE]
    device.launch(outer_kernel("measure"), WARP, (done == Stop.FINISHED).astype(np.int64))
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
    """Run a batch, in halves if the GPU's memory cannot hold it. With `whole`, fetch all state."""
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
