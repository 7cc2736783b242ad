"""Compiling and caching the engine's kernels. This needs no GPU."""

import hashlib
import logging
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from gpuacs.backends.cache import PACKAGE, load_code, path_for, store_code
from gpuacs.backends.gpu_shapes import NARROW
from gpuacs.build.plugin import Plugin
from gpuacs.engine.parts import COMMON, CORES_ONLY, OUTSIDE_THE_LOOP, Part

log = logging.getLogger("gpuacs")

Capability = tuple[int, int]
MOST_COMPILERS = 8
NVVM_WHEELS = "nvidia-cuda-nvcc-cu12", "nvidia-nvvm"  # for CUDA 12 and 13


@dataclass(frozen=True)
class Kernel:
    """One of the engine's stages, with some of its parts, for so many threads in each run."""

    stage: str
    parts: Part
    threads: int
    plugin: Plugin | None = None


SET_UP = Kernel("set_up", OUTSIDE_THE_LOOP, NARROW)  # these two serve all runs
MEASURE = Kernel("measure", OUTSIDE_THE_LOOP, NARROW)


class Listing(NamedTuple):
    """What a cubin was assembled from, and the assembler's report of its registers and spills."""

    ptx: str
    report: str


def kernel_parts(parts: Part, plugin: Plugin | None) -> Part:
    """Return the parts that the loop's kernel gets, for runs that need these."""
    parts = (parts | COMMON) & ~CORES_ONLY & ~OUTSIDE_THE_LOOP
    if not (plugin and plugin.placement):
        parts &= ~(Part.OWN | Part.OWN_GROUPS | Part.OWN_VIEWS)
    return parts if plugin and plugin.order else parts & ~Part.OWN_ORDER


def loop_kernel(parts: Part, threads: int, plugin: Plugin | None = None) -> Kernel:
    """Return the kernel that advances runs that need these parts."""
    return Kernel("advance", kernel_parts(parts, plugin), threads, plugin)


def set_cuda_home() -> None:
    """Point CUDA_HOME at the toolkit of the `nvcc` on the PATH, unless a wheel has NVVM.

    NVVM is the compiler. A toolkit keeps it in a folder that the system's loader does not search.
    """
    is_chosen = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    has_wheel = any(any(metadata.distributions(name=name)) for name in NVVM_WHEELS)
    if not is_chosen and not has_wheel and (nvcc := shutil.which("nvcc")):
        toolkit = Path(nvcc).resolve().parent.parent
        if (toolkit / "nvvm").is_dir():
            os.environ["CUDA_HOME"] = str(toolkit)


def path_of(kernel: Kernel, capability: Capability) -> Path:
    versions = [metadata.version(name) for name in ("numba", "numba-cuda", "cuda-bindings")]
    digest = kernel.plugin and kernel.plugin.digest
    fingerprint = f"{kernel.stage} {capability} {kernel.threads} {versions} {digest}"
    return path_for(f"gpu-{kernel.parts.value}", fingerprint)


def cached_cubin(kernel: Kernel, capability: Capability) -> bytes | None:
    """Return the leanest intact cubin on the disk that has all this kernel's parts."""
    path, needed = path_of(kernel, capability), kernel.parts.value
    others = path.parent.glob(path.name.replace(f"-{needed}.", "-*."))
    by_parts = {
        int(has): each for each in others if (has := each.stem.rpartition("-")[2]).isdigit()
    }
    for parts in sorted(by_parts, key=int.bit_count):
        if not needed & ~parts and (cubin := load_code(by_parts[parts])):
            return cubin
    return None


def listing_path(cubin: bytes) -> Path:
    return path_for("listing", hashlib.sha256(cubin).hexdigest())


def listing_of(cubin: bytes) -> Listing:
    """Return the listing that was cached with a cubin. Raises FileNotFoundError if it is gone."""
    if not (stored := load_code(listing_path(cubin))):
        raise FileNotFoundError(listing_path(cubin))
    return Listing(*stored.decode().split("\0", 1))


def compile_here(kernel: Kernel, capability: Capability) -> tuple[bytes, str, str]:
    """Return a kernel's cubin, its PTX and the assembler's report."""
    set_cuda_home()
    compiler = import_module("gpuacs.backends.compiler.gpu")
    ptx = compiler.ptx(capability, kernel.parts, kernel.threads, kernel.plugin, kernel.stage)
    cubin, report = compiler.assemble(ptx, capability)
    return cubin, ptx, report


def shares_of(kernels: Sequence[Kernel]) -> list[list[Kernel]]:
    """Divide the kernels among this machine's cores, so that each has about as much to compile."""

    def size_of(kernel: Kernel) -> int:
        return len(kernel.parts) if kernel.stage == "advance" else 2

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    shares: list[list[Kernel]] = [[] for _ in range(min(cores, len(kernels), MOST_COMPILERS))]
    for kernel in sorted(kernels, key=size_of, reverse=True):
        min(shares, key=lambda share: sum(map(size_of, share))).append(kernel)
    return shares


def start_compiler(share: list[Kernel], capability: Capability) -> "subprocess.Popen[bytes]":
    """Compile kernels in another process. It writes only to its pipe, so a kill leaves no files."""
    path = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])
    compiler = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert compiler.stdin
    with suppress(BrokenPipeError):  # if it has died, its exit status will say so
        pickle.dump((share, capability), compiler.stdin)
        compiler.stdin.flush()
    return compiler


def compile_all(kernels: Sequence[Kernel], capability: Capability) -> dict[Kernel, bytes]:
    """Compile and cache on several cores. What another process fails to do is done here."""

    def store(kernel: Kernel, cubin: bytes, *listing: str) -> bytes:
        store_code(listing_path(cubin), "\0".join(listing).encode())
        return store_code(path_of(kernel, capability), cubin)

    mine, *others = shares_of(kernels)
    with ExitStack() as stack:
        compilers = [stack.enter_context(start_compiler(share, capability)) for share in others]
        for compiler in compilers:
            stack.callback(compiler.kill)
        found = {kernel: store(kernel, *compile_here(kernel, capability)) for kernel in mine}
        for share, compiler in zip(others, compilers, strict=True):
            output = compiler.communicate()[0]
            built = pickle.loads(output) if compiler.returncode == 0 else [None] * len(share)
            for kernel, code in zip(share, built, strict=True):
                found[kernel] = store(kernel, *code or compile_here(kernel, capability))
    return found


def cubins(kernels: Sequence[Kernel], capability: Capability) -> list[bytes]:
    """Return the machine code of each kernel. Those that are not on disk compile in parallel."""
    found = {kernel: cached_cubin(kernel, capability) for kernel in kernels}
    built = {}
    if missing := [kernel for kernel, cubin in found.items() if cubin is None]:
        log.info(
            "Compiling the engine for this GPU. This happens once, and takes a minute or more."
        )
        built = compile_all(missing, capability)
    return [found[kernel] or built[kernel] for kernel in kernels]


if __name__ == "__main__":
    wanted, target = pickle.load(sys.stdin.buffer)
    sys.stdout.buffer.write(pickle.dumps([compile_here(kernel, target) for kernel in wanted]))
