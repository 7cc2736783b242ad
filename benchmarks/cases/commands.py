"""Whole commands, start to finish."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.measure import ResultLine, at_most, in_turns, timed
from gpuacs import simulate

GPUACS = [sys.executable, "-m", "pipeline"]


def command_seconds(folder: str, *arguments: str, **environment: str) -> float:
    quietly = {"cwd": folder, "check": True, "capture_output": True}
    return timed(
        lambda: subprocess.run([*GPUACS, *arguments], env=os.environ | environment, **quietly)
    )


def start_up() -> Iterator[ResultLine]:
    """Time a small run: the first, which compiles, and later ones."""
    with tempfile.TemporaryDirectory() as folder:

        def run(*more: str) -> float:
            return command_seconds(folder, "run", "network-bound", *more, GPUACS_CACHE_DIR=folder)

        yield at_most("First run, which compiles", run(), " s", 12)
        plain, saving = in_turns(5, run, lambda: run("--out", "out"))
        yield at_most("A small run afterwards", plain, " s", 2)
        yield at_most("  the same, writing its tables", saving, " s", 2)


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
    """Measure the peak memory of a run of a million requests that writes its tables."""
    settings = ["--set", "workload={requests: 1000000, arrival_window: 28571}"]
    simulate({"workload.requests": 1})  # compiling is not the run's memory
    with tempfile.TemporaryDirectory() as folder:
        peak = peak_bytes("run", *settings, "--out", folder)
    yield at_most("A million requests, tables written: peak memory", peak / 1e9, " GB", 2)
