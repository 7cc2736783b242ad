"""Plots of a run with interference or virtualization."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.results.distributions import LEVELS
from pipeline.report import percentiles
from pipeline.report.page import Plot
from pipeline.report.run import load
from pipeline.report.run.plots import steps, timeline_steps
from pipeline.report.stored import StoredRun

SLOWDOWNS = {"interference", "virtualization"}
MOVED = {"pod": "pods", "vm": "nodes"}


def total_times(run: StoredRun) -> Iterator[Plot]:
    """Plot the distribution of total times, beside that of the runtimes alone."""
    started = run.requests.drop_nulls("finish")
    if SLOWDOWNS.isdisjoint(run.summary["features"]) or started.is_empty():
        return
    times = {
        "total time": started["finish"] - started["submit"],
        "with no wait, slowdown or pause": started["runtime", "walltime"].min_horizontal(),
    }
    curves = {label: np.quantile(values.to_numpy(), LEVELS) for label, values in times.items()}
    caption = "Cumulative distribution of finish − submit, over accepted requests."
    panel = percentiles.of_total_times(curves, [*curves])
    yield Plot("total-time", "Total time", caption, [panel], [*curves])


def over_time(run: StoredRun) -> Iterator[Plot]:
    """Plot the packing, the migrations and their pauses over time."""
    if run.migrations is None or len(run.timeline) < 2:
        return
    times, packing = timeline_steps(run.timeline, "packing")
    panels = [steps(times, {"Packing": 100 * packing}, "Packing (%)", [])]
    times, counts, pauses = np.linspace(times[0], times[-1], load.BINS), {}, {}
    for kind, label in MOVED.items():
        if len(some := run.migrations.filter(pl.col("kind") == kind)):
            count = np.searchsorted(some["time"], times, side="right")
            counts[label] = count.astype(np.float64)
            pauses[label] = np.append(0, some["pause"].cum_sum())[count] / 3600
    if series := [*counts]:
        panels.append(steps(times, counts, "Migrations so far", series))
        panels.append(steps(times, pauses, "Penalty so far (h)", series))
    caption = "Packing is the share of the hosts' real CPU that pods use."
    caption += "" if series else " Nothing migrated."
    title = "Packing and migrations over time"
    yield Plot("migrations", title, caption, panels, series, is_stacked=True)
