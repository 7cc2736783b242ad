"""The steps of the check, the most important first. Each returns what it found, or raises."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from typing import Any

from gpuacs.backends import cpu, gpu, machine
from gpuacs.backends.comparison import self_check
from gpuacs.backends.gpu_kernels import MEASURE, SET_UP, loop_kernel
from gpuacs.backends.gpu_shapes import NARROW
from gpuacs.engine.parts import ALL, COMMON, USERS, Part
from gpuacs.gpucheck.cases import CASES
from gpuacs.gpucheck.timing import Timer, core_count
from gpuacs.version import __version__

TIMED_PARTS = COMMON | Part.AHP_PUBLISHED  # these are compiled in every shape
SANITIZERS = "memcheck", "synccheck", "racecheck"
SANITIZED = "from gpuacs.backends.comparison import self_check; self_check(shapes={}, requests=12)"
RATE_SECONDS = 60.0  # after which a timed sweep is given up, so that later steps get their turn
SHAPE_SECONDS = 15.0

Findings = dict[str, Any]


@dataclass(frozen=True)
class Step:
    kind: str
    name: str
    do: Callable[[float], Findings]  # it is given the seconds that are left


def describe_machine(_: float) -> Findings:
    cupy = gpu.cupy_module()
    return {
        "gpu": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "compute_capability": cupy.cuda.Device().compute_capability,
        "processor": machine.processor()[0],
        "cores": core_count(),
        "gpuacs": __version__,
        "cupy": cupy.__version__,
    } | {name: metadata.version(name) for name in ("numpy", "numba", "numba-cuda")}


def compile_all(pool: ProcessPoolExecutor, shapes: list[int], _: float) -> Findings:
    """Compile the GPU's kernels and the CPU's parts, all at the same time."""
    kernels = [loop_kernel(TIMED_PARTS, threads) for threads in shapes]
    kernels += [loop_kernel(ALL, NARROW), SET_UP, MEASURE]
    for_cpu = pool.submit(cpu.prepare, ALL)
    gpu.load(kernels)
    for_cpu.result()
    return {"kernels": len(kernels)}


def match(parts: Part, threads: int, _: float) -> Findings:
    return {"runs": self_check(parts, [threads])}


def sanitize(tool: str, shapes: list[int], seconds: float) -> Findings:
    if not (program := shutil.which("compute-sanitizer")):
        return {"skipped": "compute-sanitizer is not on the PATH"}
    command = [program, "--tool", tool, "--error-exitcode", "1", sys.executable, "-c"]
    command.append(SANITIZED.format(shapes))
    done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr)[:4000])
    return {"summary": done.stdout.strip().rpartition("\n")[2]}


def steps(pool: ProcessPoolExecutor, size: float, shapes: list[int]) -> Iterator[Step]:
    yield Step("machine", "machine", describe_machine)
    yield Step("compile", "kernels", partial(compile_all, pool, shapes))
    for threads in shapes:
        yield Step(
            "match", f"common parts, {threads} threads", partial(match, TIMED_PARTS, threads)
        )
    yield Step("match", f"every part, {NARROW} threads", partial(match, ALL & ~USERS, NARROW))
    timers = [Timer(case.scaled(size), pool) for case in CASES]
    for timer in timers:
        yield Step("rate", timer.case.name, partial(rates, timer, shapes))
    for timer in timers:
        for threads in shapes:
            name = f"{timer.case.name}, {threads} threads"
            yield Step("shape", name, partial(shape_rate, timer, threads))
    for tool in SANITIZERS:
        yield Step("sanitizer", tool, partial(sanitize, tool, shapes))


def rates(timer: Timer, shapes: list[int], seconds: float) -> Findings:
    """Time a sweep in the shapes that it chooses, or in the only one that was asked for."""
    return timer.rates(min(seconds, RATE_SECONDS), shapes[0] if len(shapes) == 1 else None)


def shape_rate(timer: Timer, threads: int, seconds: float) -> Findings:
    return timer.shape_rate(threads, min(seconds, SHAPE_SECONDS))
