"""The benchmarks. Each yields its findings."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Finding, duration, expect, in_turns, speedup, timed
from benchmarks.peers import plain_easy, pymcdm_topsis
from gpuacs import simulate

KTH = "swf/sc15-results/KTH-SP2.easy.swf.gz"
ROUNDS = 7


def topsis() -> Iterator[Finding]:
    scenario = {"scheduler": {"placement": "topsis", "dispatch": "immediate"}}
    servers, rankings = 432, 70_000
    simulate(scenario)
    engine, whole, peer = in_turns(
        ROUNDS,
        lambda: simulate(scenario).summary["engine_seconds"],
        lambda: timed(lambda: simulate(scenario)),
        lambda: ROUNDS * pymcdm_topsis.seconds_to_rank(servers, rankings // ROUNDS),
    )
    yield speedup("Default scenario, topsis: engine against pymcdm", engine, peer, 100)
    yield speedup("  the same with generating and metrics", whole, peer)


def easy() -> Iterator[Finding]:
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield Finding("EASY on KTH", f"skipped: GPUACS_TEST_DATA must name a folder with {KTH}")
        return
    scenario = {"workload.trace": Path(folder, KTH), "scheduler.dispatch": "easy"}
    jobs = plain_easy.read_jobs(Path(folder, KTH))
    wait = simulate(scenario).summary["total_delay"]
    expect("The total wait on KTH", wait, plain_easy.total_wait(jobs, 100))
    engine, peer = in_turns(
        ROUNDS,
        lambda: simulate(scenario).summary["engine_seconds"],
        lambda: timed(lambda: plain_easy.total_wait(jobs, 100)),
    )
    yield speedup("EASY on KTH: engine against plain Python", engine, peer, 20)


def start_up() -> Iterator[Finding]:
    command = [sys.executable, "-m", "pipeline", "run", "network-bound"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"GPUACS_CACHE_DIR": folder}

        def run(*more: str) -> float:
            arguments = [*command, *more]
            return timed(
                lambda: subprocess.run(arguments, env=environment, check=True, capture_output=True)
            )

        yield duration("First run, which compiles", run(), 60)
        plain, saving = in_turns(3, run, lambda: run("--out", f"{folder}/out"))
        yield duration("A small run afterwards, start to finish", plain, 2)
        yield duration("  the same, writing its tables", saving, 2)


CASES = {"topsis": topsis, "easy": easy, "start-up": start_up}
