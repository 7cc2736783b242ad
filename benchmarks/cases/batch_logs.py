"""EASY on a real log, against other simulators."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import ResultLine, engine_seconds, expect, in_turns, speedup, timed
from benchmarks.peers import plain_easy
from gpuacs import simulate

KTH = "swf/sc15-results/KTH-SP2.easy.swf.gz"


def accasim_seconds(python: str, jobs: list[plain_easy.Job]) -> float:
    """Time AccaSim, which gets the jobs sorted and cut at their walltimes, and writes nothing."""
    lines = (
        f"{number} {submit} 0 {runtime} {size} -1 1 {size} {walltime} 1 1 1 1 1 1 1 -1 -1\n"
        for number, (submit, runtime, walltime, size) in enumerate(jobs, 1)
    )
    script = Path(plain_easy.__file__).with_name("accasim_easy.py")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log.swf").write_text("".join(lines))
        command = [python, script, "log.swf"]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    started, seconds = done.stdout.split()[-2:]
    expect("The number of jobs that AccaSim started", int(started), len(jobs))
    return float(seconds)


def easy() -> Iterator[ResultLine]:
    """Time EASY on the KTH log, against plain Python and against AccaSim."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine("EASY on KTH", f"skipped: GPUACS_TEST_DATA must name a folder with {KTH}")
        return
    scenario = {"workload.trace": Path(folder, KTH), "scheduler.dispatch": "easy"}
    jobs = plain_easy.read_jobs(Path(folder, KTH))
    wait = simulate(scenario).summary["total_delay"]
    expect("The total wait on KTH", wait, plain_easy.total_wait(jobs, 100))
    rivals = (
        lambda: engine_seconds(scenario),
        lambda: timed(lambda: plain_easy.total_wait(jobs, 100)),
    )
    yield speedup("EASY on KTH, against plain Python", *in_turns(11, *rivals), 50)
    if python := os.environ.get("GPUACS_ACCASIM_PYTHON"):
        ours, theirs = in_turns(3, rivals[0], lambda: accasim_seconds(python, jobs))
        yield speedup("  against AccaSim", ours, theirs, 1000)
    else:
        yield ResultLine(
            "  against AccaSim", "skipped: GPUACS_ACCASIM_PYTHON names no Python that has it"
        )
