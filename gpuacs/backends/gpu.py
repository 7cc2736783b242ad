"""Running worlds on an NVIDIA GPU with CuPy: a block for each run, a batch for each launch."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from gpuacs.backends.batch import STATE, Batch, Region
from gpuacs.backends.cache import load_code, path_for, store_code
from gpuacs.backends.layout import KERNEL, WARP
from gpuacs.backends.slices import FIRST_STEPS, ProgressCallback, RunProgress, next_steps
from gpuacs.build.plugin import Plugin
from gpuacs.engine.codes import Placement
from gpuacs.engine.parts import COMMON, USERS, Part, union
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
    """Return the parts that a kernel gets, for runs that need these."""
    parts = (parts | COMMON) & ~Part.BLOCKS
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
def loaded_kernel(parts: Part, threads: int, plugin: Plugin | None) -> Any:
    """Compile or load a kernel for this GPU. Raises NoGpuError."""
    cupy = cupy_module()
    capability = divmod(int(cupy.cuda.Device().compute_capability), 10)

    def build() -> bytes:
        compiler = import_module("gpuacs.backends.compiler.gpu")
        text = compiler.ptx(capability, parts, threads, plugin)
        return bytes(compiler.assemble(text, capability)[0])

    try:
        versions = [metadata.version(name) for name in ("numba", "numba-cuda", "cuda-bindings")]
        fingerprint = f"{capability} {threads} {versions} {plugin and plugin.code.digest}"
        code = kernel_code(parts, fingerprint, build)  # first, as a kill leaves folders
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "engine.cubin")).write_bytes(code)
            return cupy.RawModule(path=str(path)).get_function(KERNEL)
    except Exception as error:  # compilers and drivers raise many kinds
        cause = f"the engine could not be compiled or loaded ({error}). gpuacs doctor may say why"
        raise NoGpuError(cause) from error


def prepare(parts: Part = COMMON, plugin: Plugin | None = None) -> None:
    """Compile or load the engine now, not in the first run. Raises NoGpuError."""
    loaded_kernel(kernel_parts(parts, plugin), NARROW, plugin)


def batch_bytes(host_bytes: float) -> int:
    """Return the largest size of a batch.

    The host holds two batches, each as worlds and as bytes, and their inputs.
    """
    cupy = cupy_module()
    on_device = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    return int(min(on_device * 0.8, host_bytes / 6))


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
    return WIDE if long_scans and len(batch.tables) <= WIDE_RUNS * multiprocessors else NARROW


def run_batch(
    batch: Batch,
    time_limit: float | None = None,
    watch: ProgressCallback | None = None,
    threads: int | None = None,
    fetch: Iterable[Region] = STATE,
) -> tuple[float, list[float]]:
    """Run a batch and fetch some regions back. Returns the seconds of all, and of each run's block.

    Each run has its own steps in a slice and its own clock, so that a slow one holds up no other.
    """
    block, cupy = threads or threads_for(batch), cupy_module()
    kernel = loaded_kernel(
        kernel_parts(union(batch.column("parts")), batch.plugin), block, batch.plugin
    )
    *stored, scratch = batch.regions
    regions = [*map(uploaded, stored), cupy.zeros(len(scratch), np.uint8)]
    bases, runs = batch.bases(region.data.ptr for region in regions), len(batch.tables)
    tables, nanoseconds = uploaded(batch.tables + bases), cupy.zeros(runs, np.int64)
    steps, spent, began = np.full(runs, FIRST_STEPS), np.zeros(runs), perf_counter()
    limit = np.inf if time_limit is None else time_limit
    while (active := (batch.column("done") == 0) & (spent < limit)).any():
        steps = np.where(active, steps, 0).astype(np.int64)
        on_device = cupy.asarray(steps)
        kernel((runs,), (block,), (tables, on_device, nanoseconds))
        took = nanoseconds.get() * active / 1e9  # the copy waits for the kernel
        batch.tables, spent, steps = tables.get() - bases, spent + took, next_steps(steps, took)
        if watch:
            decided = batch.column("arrived") - batch.column("queue", "length")
            watch(RunProgress(int(decided.sum()), int(batch.column("requests", "count").sum())))
    seconds = perf_counter() - began
    for region in fetch:
        batch.regions[region] = regions[region].get()
    return seconds, spent.tolist()


def run(
    worlds: Sequence[World],
    time_limit: float | None = None,
    watch: ProgressCallback | None = None,
    fetch: Sequence[Region] = STATE,
) -> list[float]:
    """Run the worlds in place, all at once. Returns the engine seconds of each.

    A batch that memory cannot hold is halved. Each plugin has a kernel, and so a batch, of its own.
    """
    plugins = [world.policy.plugin for world in worlds]
    if len(kinds := dict.fromkeys(plugins)) > 1:
        seconds = {}
        for kind in kinds:
            own = [world for world in worlds if world.policy.plugin == kind]
            seconds[kind] = iter(run(own, time_limit, watch, fetch))
        return [next(seconds[plugin]) for plugin in plugins]

    def at_once() -> list[float]:
        batch = Batch.pack(worlds)
        _, spent = run_batch(batch, time_limit, watch, fetch=fetch)
        batch.unpack(worlds, fetch)
        return spent

    try:
        return at_once()
    except MemoryError:  # CuPy's is one too
        if len(worlds) == 1:
            raise
    halves = worlds[: len(worlds) // 2], worlds[len(worlds) // 2 :]
    return [spent for half in halves for spent in run(half, time_limit, watch, fetch)]
