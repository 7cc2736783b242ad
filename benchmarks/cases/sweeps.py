"""What Ray, the store, the report and MLflow add to a sweep's runs."""

import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import ResultLine, at_most, expect, one_core, timed
from benchmarks.usage import COMMAND, DRIVER, WORKERS, Usage, sweep_in
from gpuacs import simulate
from gpuacs.inputs import Inputs
from gpuacs.results.metrics import by_name
from pipeline.execution.runner import BatchRunner
from pipeline.study.model import read_study

WEIGHTS = {"scheduler.weights.cpu": [n / 100 for n in range(1, 101)]}
MANY: dict[str, Any] = {
    "base": {"datacenter.k": 4, "workload.requests": 100},
    "grid": WEIGHTS | {"workload.arrival_window": list(range(10, 110, 10))},
    "repetitions": 100,
}
MILLION: dict[str, Any] = {
    "base": {"datacenter.k": 4, "workload.requests": 10},
    "grid": WEIGHTS | {"workload.arrival_window": [10, 20, 30, 40]},
    "repetitions": 2500,
}
EVERY = 7  # one configuration in so many is run bare, once before the sweep and once after
CORES = os.cpu_count() or 1

Utilities = dict[tuple[str, int], float | None]  # by configuration and seed


@contextmanager
def project(study: dict[str, Any]) -> Iterator[Path]:
    """Yield a new folder that has the study as study.json."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.json").write_text(json.dumps(study))
        yield Path(folder)


def warm_up(base: dict[str, Any]) -> None:
    """Fill the caches that a user's first sweep fills: the engine, MLflow's store and Vega."""
    with project({"base": base, "repetitions": 2}) as folder:
        sweep_in(folder, "study.json")


def bare(study: dict[str, Any], core: int) -> tuple[float, Utilities]:
    """Do one core's part of the sample directly. Return its runs a second, and their utilities."""
    read, runner = read_study(study, []), BatchRunner(Inputs(), None, False, 0)
    sample, seeds = read.configurations[::EVERY][core::CORES], range(read.repetitions)
    batches = {each.name: [*map(each.repetition, seeds)] for each in sample}
    runner.run([read.scenario(0)])
    began = perf_counter()
    outcomes = {name: runner.run(batch)[0] for name, batch in batches.items()}
    rate = len(sample) * len(seeds) / (perf_counter() - began)
    return rate, {
        (name, scenario.seed): by_name(np.frombuffer(outcome.metrics))["utility"]
        for name, batch in batches.items()
        for scenario, outcome in zip(batch, outcomes[name], strict=True)
    }


def bare_on_all_cores(study: dict[str, Any]) -> tuple[float, Utilities]:
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        rates, found = zip(*pool.map(partial(bare, study), range(CORES)), strict=True)
    return sum(rates), {key: value for each in found for key, value in each.items()}


def share(what: str, ours: float, theirs: float, target: float | None = None) -> ResultLine:
    measured = f"{ours:.0f} s against {theirs:.0f} s: {theirs / ours:.0%} of the rate"
    return ResultLine(
        what, measured, f"{target:.0%}" if target else "", theirs / ours >= (target or 0)
    )


def parts(usage: Usage) -> ResultLine:
    return ResultLine("  its processor time", usage.parts())


def memory(usage: Usage, most: float | None = None) -> ResultLine:
    what = "  peak memory of the command, driver and writer"
    return at_most(what, usage.peak_bytes / 1e9, " GB", most)


def driver_limit(usage: Usage, runs: int) -> ResultLine:
    """Every run passes through the driver and then the command, so the busier sets the limit."""
    driver, command = (usage.while_running(kind) / runs for kind in (DRIVER, COMMAND))
    costs = (
        f"a run costs the driver {driver * 1e6:,.0f} µs, and the command {command * 1e6:,.0f} µs"
    )
    limit = f"{1 / max(driver, command):,.0f} runs a second ({costs})"
    return ResultLine(f"  the driver's limit, as seen in {runs:,} runs", limit)


def quickstart() -> Iterator[ResultLine]:
    """Time `gpuacs sweep quickstart` in a new folder, after it has run in another."""
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            usage = sweep_in(Path(folder), "quickstart")
    yield at_most("A second quickstart, in a new folder", usage.seconds, " s", 10)
    yield parts(usage)


def default_runs() -> Iterator[ResultLine]:
    """Time a sweep of default runs, against perfect scaling over all cores."""
    runs, sample = 2000, 100

    def seconds_alone() -> float:
        with one_core():
            seconds = timed(lambda: [simulate({"seed": seed}).summary for seed in range(sample)])
        return seconds / sample

    warm_up({})
    simulate()
    before = seconds_alone()
    with project({"repetitions": runs}) as folder:
        usage = sweep_in(folder, "study.json")
    ideal = runs * (before + seconds_alone()) / 2 / CORES
    yield share(f"{runs:,} default runs, against {CORES} × one core", usage.seconds, ideal, 0.9)
    yield parts(usage)
    yield driver_limit(usage, runs)


def many_runs() -> Iterator[ResultLine]:
    """Time a sweep of tiny runs against bare processes that do the same runs and store nothing."""
    warm_up(MANY["base"])
    before, utilities = bare_on_all_cores(MANY)
    with project(MANY) as folder:
        first, again = sweep_in(folder, "study.json"), sweep_in(folder, "study.json")
        runs = pl.read_parquet(folder / "out/runs.parquet")["configuration", "seed", "utility"]
        with closing(sqlite3.connect(folder / "mlflow.db")) as store:
            logged = store.execute("select count(*) from runs where status = 'FINISHED'").fetchone()
    after, _ = bare_on_all_cores(MANY)
    swept = {(name, seed): value for name, seed, value in runs.rows()}
    expect("The number of runs", len(swept), 100_000)
    expect("Agreement with the bare runs", utilities.items() <= swept.items(), True)
    expect("The number of runs in MLflow", logged[0], 1001)
    expect("Ray's presence", [WORKERS in each.by_kind for each in (first, again)], [True, False])
    ideal = len(swept) / ((before + after) / 2)
    yield share(f"100,000 tiny runs, against {CORES} bare processes", first.seconds, ideal, 0.8)
    yield share("  until its report, while MLflow still catches up", first.report_seconds, ideal)
    yield parts(first)
    yield memory(first, 0.5)
    yield at_most("  again, with nothing to do", again.seconds, " s", 2)


def million_runs() -> Iterator[ResultLine]:
    """Sweep as many runs as a study may have, and find the rate that its driver could bear."""
    warm_up(MILLION["base"])
    with project(MILLION) as folder:
        usage = sweep_in(folder, "study.json")
        stored = pl.scan_parquet(folder / "out/distributions.parquet")
        found = stored.select(pl.col("run_id").n_unique(), pl.col("delay").count()).collect().row(0)
    expect("The number of runs, and of their distributions", found, (10**6, 10**6))
    yield at_most("A sweep of a million tiny runs", usage.seconds, " s")
    yield parts(usage)
    yield memory(usage)
    yield driver_limit(usage, 10**6)
