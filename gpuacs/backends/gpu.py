"""Running worlds on an NVIDIA GPU with CuPy: a block for each run, a batch for each launch."""

import tempfile
from collections.abc import Sequence
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from gpuacs.backends.batch import Batch
from gpuacs.backends.cache import compiled_code
from gpuacs.backends.slices import Progress, Watcher, run_in_slices
from gpuacs.engine.features import CORE, Feature, union
from gpuacs.engine.team import MAX_THREADS
from gpuacs.engine.world import World

KERNEL = "gpuacs_advance_batch"
WARP = 32


class NoGpuError(RuntimeError):
    """There is no GPU that gpuacs can use. The message says what is missing."""


def cupy_module() -> Any:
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


@cache
def loaded_kernel(features: Feature) -> Any:
    cupy = cupy_module()
    capability = divmod(int(cupy.cuda.Device().compute_capability), 10)

    def build() -> bytes:
        compiler = import_module("gpuacs.backends.gpu_compiler")
        return bytes(compiler.assemble(compiler.ptx(capability, features), capability))

    versions = [metadata.version(name) for name in ("numba", "numba-cuda", "cuda-bindings")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "engine.cubin")
        path.write_bytes(compiled_code("GPU", f"{capability} {versions}", features, build))
        return cupy.RawModule(path=str(path)).get_function(KERNEL)


def prepare(features: Feature = CORE) -> None:
    """Compile or load the engine now, not in the first run. Raises NoGpuError."""
    loaded_kernel(features & ~Feature.INDEX)


def threads_for(servers: int) -> int:
    """Whole warps, and no more of them than there are servers to scan."""
    return min(MAX_THREADS, -(-servers // WARP) * WARP)


def run_batch(
    batch: Batch,
    time_limit: float | None = None,
    watch: Watcher | None = None,
    threads: int | None = None,
) -> float:
    """Run a batch in place, and return the seconds that its launches took."""
    kernel, cupy = loaded_kernel(union(batch.column("features")) & ~Feature.INDEX), cupy_module()
    block = threads or threads_for(int(batch.column("site", "servers").max()))
    shared, state = cupy.asarray(batch.shared), cupy.asarray(batch.state)
    scratch = cupy.zeros(batch.scratch_bytes, np.uint8)
    bases = batch.bases(shared.data.ptr, state.data.ptr, scratch.data.ptr)
    tables = cupy.asarray(batch.tables + bases)

    def advance(steps: int) -> None:
        kernel((len(batch.tables),), (block,), (tables, np.int64(steps)))
        batch.tables = tables.get() - bases  # the copy waits for the kernel

    def after_slice() -> None:
        if watch:
            decided = batch.column("schedule", "started") + batch.column("schedule", "rejected")
            watch(Progress(int(decided.sum()), int(batch.column("demand", "requests").sum())))

    seconds = run_in_slices(
        advance, lambda: bool(batch.column("done").all()), time_limit, after_slice
    )
    batch.state = state.get()
    return seconds


def run(
    worlds: Sequence[World], time_limit: float | None = None, watch: Watcher | None = None
) -> list[float]:
    """Run the worlds in place, all at once. Each gets an equal share of the engine seconds."""
    batch = Batch.pack(worlds)
    seconds = run_batch(batch, time_limit, watch)
    batch.unpack(worlds)
    return [seconds / len(worlds)] * len(worlds)
