"""What Ray, the store, the report and MLflow add to a sweep of very many tiny runs."""

import json
import os
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, process_time, sleep

import numpy as np
import polars as pl
import psutil

from benchmarks.cases.commands import GPUACS
from benchmarks.measure import ResultLine, at_most, expect
from gpuacs import simulate
from gpuacs.inputs import Inputs
from gpuacs.results.metrics import by_name
from pipeline.execution.runner import BatchRunner
from pipeline.study.model import read_study

STUDY = {
    "base": {"datacenter.k": 4, "workload.requests": 100},
    "grid": {
        "scheduler.weights.cpu": [n / 100 for n in range(1, 101)],
        "workload.arrival_window": list(range(10, 110, 10)),
    },
    "repetitions": 100,
}
CONFIGURATIONS, RUNS = 1000, 100_000
SAMPLE = 10  # repetitions that are run bare, once before the sweep and once after
HELPERS = {"pipeline.tracking.writer", "pipeline.execution.driver"}
CORES = os.cpu_count() or 1


def bare(repetitions: range) -> tuple[float, float, dict[tuple[str, int], float]]:
    """Do some runs directly. Return the wall and processor seconds, and each run's utility."""
    study, worker = read_study(STUDY, []), BatchRunner(Inputs(), None, False, 0)
    runs = [(each.name, each.repetition(n)) for each in study.configurations for n in repetitions]
    worker.run([runs[0][1]])
    began, used = perf_counter(), process_time()
    outcomes, _ = worker.run([scenario for _, scenario in runs])
    seconds = perf_counter() - began, process_time() - used
    keys = [(name, scenario.seed) for name, scenario in runs]
    return *seconds, {
        key: by_name(np.frombuffer(o.metrics))["utility"]
        for key, o in zip(keys, outcomes, strict=True)
    }


def bare_on_all_cores() -> tuple[float, float, dict[tuple[str, int], float]]:
    """Call `bare` on every core, and scale its seconds to the whole study."""
    shares = [range(core, max(SAMPLE, CORES), CORES) for core in range(CORES)]
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        walls, used, found = zip(*pool.map(bare, shares), strict=True)
    utilities = {key: value for each in found for key, value in each.items()}
    scale = RUNS / len(utilities)
    return scale * sum(walls) / CORES, scale * sum(used), utilities


@dataclass
class ProcessUsage:
    seconds: float = 0.0
    peak_bytes: int = 0  # of the command, its Ray driver and its MLflow writer together
    used: dict[int, float] = field(default_factory=dict)  # processor seconds, by process
    started_ray: bool = False

    def sample(self, driver: psutil.Process) -> None:
        held = 0
        for each in (driver, *driver.children(recursive=True)):
            with suppress(psutil.Error):
                self.used[each.pid] = sum(each.cpu_times()[:2])
                self.started_ray |= each.name() == "raylet"
                if each is driver or HELPERS.intersection(each.cmdline()):
                    held += each.memory_info().rss
        self.peak_bytes = max(self.peak_bytes, held)


def sweep_in(folder: str) -> ProcessUsage:
    command = [*GPUACS, "sweep", "study.json", "--backend", "cpu"]
    command += ["--tracking-uri", "sqlite:///mlflow.db"]
    usage, began = ProcessUsage(), perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    as_the_peer = os.environ | {"RAY_worker_niceness": "0"}  # or other programs would come first
    driver = psutil.Popen(command, cwd=folder, env=as_the_peer, **quiet)
    while driver.poll() is None:
        with suppress(psutil.Error):
            usage.sample(driver)
        sleep(0.2)
    usage.seconds = perf_counter() - began
    expect("The sweep's exit status", driver.poll(), 0)
    return usage


def many_runs() -> Iterator[ResultLine]:
    """Time a sweep of tiny runs against bare processes that do the same runs and store nothing."""
    simulate({"workload.requests": 1})
    before = bare_on_all_cores()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.json").write_text(json.dumps(STUDY))
        first, again = sweep_in(folder), sweep_in(folder)
        runs = pl.read_parquet(Path(folder, "results/study/runs.parquet"))
        with closing(sqlite3.connect(Path(folder, "mlflow.db"))) as store:
            logged = store.execute("select count(*) from runs where status = 'FINISHED'").fetchone()
    after = bare_on_all_cores()
    swept = {
        (name, seed): value for name, seed, value in runs["configuration", "seed", "utility"].rows()
    }
    expect("The number of runs", len(swept), RUNS)
    expect("Agreement with the bare runs", before[2].items() <= swept.items(), True)
    expect("The number of runs in MLflow", logged[0], CONFIGURATIONS + 1)
    expect(
        "Ray's presence in the two sweeps", (first.started_ray, again.started_ray), (True, False)
    )

    wall, used = ((before[kind] + after[kind]) / 2 for kind in (0, 1))
    for what, ours, theirs in (
        (f"{RUNS:,} tiny runs, against {CORES} bare processes", first.seconds, wall),
        ("  the same in processor time", sum(first.used.values()), used),
    ):
        measured = f"{ours:.0f} s against {theirs:.0f} s: {theirs / ours:.0%} of the rate"
        yield ResultLine(what, measured, "50%", theirs / ours >= 0.5)
    yield at_most(
        "  peak memory of the command and its helpers", first.peak_bytes / 1e9, " GB", 1.5
    )
    yield at_most("  again, with nothing to do and no Ray", again.seconds, " s")
