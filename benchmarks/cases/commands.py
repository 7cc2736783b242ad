"""Whole commands, start to finish."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.measure import ResultLine, at_most, in_turns, timed
from gpuacs import simulate

GPUACS = [sys.executable, "-m", "pipeline"]
BARE = [sys.executable, "-c", "import numpy"]
MODULES = "gpuacs.backends.compiler.cpu, gpuacs.simulation.simulate, pipeline.cli, rich.console"


def command_seconds(folder: str, *arguments: str, **environment: str) -> float:
    quietly = {"cwd": folder, "check": True, "capture_output": True}
    return timed(
        lambda: subprocess.run([*GPUACS, *arguments], env=os.environ | environment, **quietly)
    )


def start_up() -> Iterator[ResultLine]:
    """Time a small run: the first, which compiles, and later ones beside their peers."""
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, so every process here keeps its own.
        environment = os.environ | {"GPUACS_CACHE_DIR": folder, "PYTHONPYCACHEPREFIX": folder}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def seconds(*command: str, checkout: str | Path = Path(__file__).parents[2]) -> float:
            own = environment | {"PYTHONPATH": str(Path(checkout).absolute())}
            quietly = {"cwd": folder, "check": True, "capture_output": True}
            return timed(lambda: subprocess.run(command, env=own, **quietly))

        small = partial(seconds, *GPUACS, "run", "network-bound")
        seconds(sys.executable, "-c", f"import {MODULES}")
        yield at_most("First run, which compiles", small(), " s", 12)
        rivals = [small, partial(small, "--out", "out"), partial(seconds, *BARE)]
        if checkout := os.environ.get("GPUACS_RELEASED"):
            rivals.append(partial(small, checkout=checkout))
        in_turns(1, *rivals)
        plain, saving, bare, *released = in_turns(9, *rivals)
    yield at_most("A small run afterwards", plain, " s", 2)
    yield at_most(f"  over Python importing NumPy, which takes {bare:.2f} s", plain / bare, "×")
    for theirs in released:
        yield at_most(f"  over version 0.1, which takes {theirs:.2f} s", plain / theirs, "×", 0.5)
    yield at_most("The same, writing its tables", saving, " s", 2)


def peak_bytes(*arguments: str) -> int:
    """Run a gpuacs command, and return the most memory that it had."""
    # A child's peak starts from that of the process that forks it, so a small one stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *GPUACS, *arguments]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    return int(printed.split()[-1]) * (1 if sys.platform == "darwin" else 1024)


def million() -> Iterator[ResultLine]:
    """Measure a run of a million requests that writes its tables, and then its audit."""
    settings = ["--set", "workload={requests: 1000000, arrival_window: 28571}"]
    simulate({"workload.requests": 1})  # compiling is not the run's memory
    with tempfile.TemporaryDirectory() as folder:
        peak = peak_bytes("run", *settings, "--out", folder)
        began = perf_counter()
        audit_peak, seconds = peak_bytes("check", folder), perf_counter() - began
    yield at_most("A million requests, tables written: peak memory", peak / 1e9, " GB", 2)
    yield at_most("  checking them: peak memory", audit_peak / 1e9, " GB", 1.1)
    yield at_most("  checking them: time", seconds, " s", 13.3)
