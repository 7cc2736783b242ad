"""The shipped search of AHP's weights, from the command's start to its end."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import polars as pl

from benchmarks.cases.commands import GPUACS
from benchmarks.measure import ResultLine, at_most, expect, timed
from gpuacs import simulate
from gpuacs.scenario.scheduler import NAMED_WEIGHTS
from gpuacs.scenario.sources import as_scenario

UNSEEN = range(4, 14)  # the search has seeds 1 to 3


def weights() -> Iterator[ResultLine]:
    """Time the search, and compare its winner with the best preset on unseen seeds."""
    simulate({"workload.requests": 1})
    command = [*GPUACS, "tune", "tune-weights", "--out", "out", "--backend", "cpu"]
    command += ["--tracking-uri", "sqlite:///mlflow.db"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = timed(
            lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)
        )
        best = as_scenario(Path(folder, "out/best.yaml")).settings()
        reported = pl.read_parquet(Path(folder, "out/summary.parquet"))["acceptance_ratio_mean"][0]

    def accepted(given: object) -> float:
        scheduler = best["scheduler"] | {"weights": given}
        results = (simulate(best | {"seed": seed, "scheduler": scheduler}) for seed in UNSEEN)
        return fmean(result.summary["acceptance_ratio"] for result in results)

    ours, preset = accepted(best["scheduler"]["weights"]), max(map(accepted, NAMED_WEIGHTS))
    expect("The winner's acceptance", round(reported, 9), round(ours, 9))
    measured = f"{ours:.1%} against {preset:.1%}: {100 * (ours - preset):+.1f} points"
    what = "tuned weights against the best preset, on unseen seeds"
    yield ResultLine(what, measured, "+10", ours - preset >= 0.1)
    yield at_most("  200 trials, with Ray, report and MLflow", seconds, " s", 120)
