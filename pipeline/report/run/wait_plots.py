"""Plots of a run's waits, beside any that its log records."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.results.distributions import LEVELS, TAIL_LEVELS
from pipeline.report import charts, groups, percentiles
from pipeline.report.charts import Axis
from pipeline.report.formatting import duration
from pipeline.report.page import Plot
from pipeline.report.run.gantt import MOST_ROWS
from pipeline.report.run.waits import WEEK, Waits

MOST_SPANS = 120
SPANS = {1: "second", 10: "10 seconds", 60: "minute", 600: "10 minutes", 3600: "hour"}
SPANS |= {21_600: "6 hours", 86_400: "day", WEEK: "week"}


def sides(waits: Waits) -> list[str]:
    return ["simulated", "recorded"] if waits.has_record else ["simulated"]


def distribution(waits: Waits) -> Plot:
    curves = {}
    for side in sides(waits):
        values = waits.jobs[side].drop_nulls().to_numpy()
        levels = sorted({*LEVELS.round(2).tolist(), *TAIL_LEVELS.tolist()})
        levels = [level for level in levels if percentiles.has_level(level, len(values))]
        curves[side] = dict(zip(levels, np.quantile(values, levels).tolist(), strict=True))
    return percentiles.plot("waits", "The distribution of waits", curves)


def span_of(length: float) -> tuple[int, str]:
    """Return the seconds and the name of a round span that cuts a run into few enough parts."""
    weeks = int(length // (MOST_SPANS * WEEK)) + 1
    fitting = (span for span in SPANS.items() if length < MOST_SPANS * span[0])
    return next(fitting, (weeks * WEEK, f"{weeks:,} weeks"))


def by_arrival(waits: Waits) -> Plot:
    """Plot the mean and the longest wait of the requests that arrived in each span of time."""
    first, last = waits.jobs.select(pl.col("submit").min(), last=pl.col("submit").max()).row(0)
    (span, span_name), x = span_of(last - first), Axis.of_clock("Arrival", last - first)
    spans = waits.jobs.group_by(at=(pl.col("submit") - first) // span * span + first)
    series, panels = sides(waits) if waits.has_record else [], []
    for title, reduce in (("Mean wait", pl.mean), ("Longest wait", pl.max)):
        table = spans.agg(reduce(*sides(waits))).sort("at").unpivot(index="at").drop_nulls()
        y = Axis.of_clock(title, table["value"].to_numpy().max())
        rows = [
            {"series": side, "x": x.at(at), "y": y.at(wait), "tip": f"{side}: {duration(wait)}"}
            for at, side, wait in table.iter_rows()
        ]
        on_y = y.on("y", minExtent=36) | {"scale": {"zero": True}}
        layers = charts.curves(series, dots=True)
        panels.append(charts.panel(rows, layers, 150, zoom=True, x=x.on("x"), y=on_y))
    caption = f"A point for the requests that arrived in each {span_name}."
    return Plot("waits-by-arrival", "Waits over time", caption, panels, series, is_stacked=True)


def plots(waits: Waits) -> Iterator[Plot]:
    if not any(waits.jobs[side].max() for side in sides(waits)):
        return
    yield distribution(waits)
    if len(waits.jobs) > MOST_ROWS and waits.jobs["submit"].n_unique() > 1:
        yield by_arrival(waits)
    if len(sizes := waits.groups.filter(by="size")) > 1:
        columns = {"simulated": "mean_delay", "recorded": "recorded_mean_delay"}
        lines = {side: sizes.select("group", wait=columns[side]) for side in sides(waits)}
        yield groups.plot("size", lines)
