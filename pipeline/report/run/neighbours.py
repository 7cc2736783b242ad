"""Plots of a run with interference or virtualization."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pipeline.report import drawing
from pipeline.report.drawing import BLUE, GREEN, ORANGE
from pipeline.report.page import Plot
from pipeline.report.stored import StoredRun

LEVELS = np.linspace(0, 1, 401)
POINTS = 500
SLOWDOWNS = {"interference", "virtualization"}


def total_times(run: StoredRun) -> Iterator[Plot]:
    """Plot the distribution of total times, beside that of the runtimes alone."""
    started = run.requests.drop_nulls("finish")
    if SLOWDOWNS.isdisjoint(run.summary["features"]) or started.is_empty():
        return
    total = (started["finish"] - started["submit"]).to_numpy()
    alone = started.select(pl.min_horizontal("runtime", "walltime")).to_series().to_numpy()
    unit, size = drawing.time_unit(float(np.quantile(total, 0.9)))
    figure, (axes,) = drawing.panels(1, 3.0)
    marks = {}
    for label, values, dashes, colour in (
        ("total time", total, "-", BLUE),
        ("with no wait, slowdown or pause", alone, "--", ORANGE),
    ):
        x = np.quantile(values, LEVELS, method="inverted_cdf") / size
        (marks[label],) = axes.plot(
            np.append(x[0], x), 100 * np.append(0, LEVELS), dashes, c=colour
        )
    drawing.log_if_wide(axes, "x", total)
    axes.set(xlabel=f"Total time ({unit})", ylabel="Requests at or below (%)")
    drawing.legend(figure, marks)
    caption = "Cumulative distribution of finish − submit, over accepted requests."
    yield drawing.to_plot(figure, "total-time", "Total time", caption)


def over_time(run: StoredRun) -> Iterator[Plot]:
    """Plot the packing, the migrations and their pauses over time."""
    if run.migrations is None or len(run.timeline) < 2:
        return
    time, moves = run.timeline["time"].to_numpy(), run.migrations
    unit, size = drawing.time_unit(time[-1] - time[0])
    figure, panels = drawing.panels(3 if len(moves) else 1, 1.9, 1, sharex=True)
    panels[0].step(time / size, 100 * run.timeline["packing"], where="post", c=GREEN, lw=1.2)
    panels[0].set(ylabel="Packing (%)", ylim=(0, 105))
    times = np.linspace(time[0], time[-1], POINTS)
    for kind, label, dashes, colour in (("pod", "pods", "-", BLUE), ("vm", "nodes", "--", ORANGE)):
        if len(some := moves.filter(kind=kind)):
            count = np.searchsorted(some["time"], times, side="right")
            paused = np.append(0, some["pause"].cum_sum())[count] / 3600
            for axes, values in zip(panels[1:], (count, paused), strict=True):
                axes.step(times / size, values, dashes, where="post", c=colour, label=label)
    for axes, title in zip(panels[1:], ("Migrations so far", "Penalty so far (h)"), strict=False):
        axes.set_ylabel(title)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    panels[-1].set_xlabel(f"Time ({unit})")
    caption = "Packing is the share of the hosts' real CPU that pods use."
    caption += "" if len(moves) else " Nothing migrated."
    yield drawing.to_plot(figure, "migrations", "Packing and migrations over time", caption)
