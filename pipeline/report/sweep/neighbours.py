"""Plots of total times, packing and migrations, for sweeps with interference or virtualization."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.results.distributions import LEVELS, OF_NEIGHBOURS
from pipeline.report import drawing
from pipeline.report.drawing import COLOURS, DASHES, MOST_SERIES
from pipeline.report.page import Plot
from pipeline.report.sweep import cdfs
from pipeline.report.sweep.ranking import Comparison, Group

MOST_GROUPS = 6
OVER_TIME = {
    "packing_over_time": ("Packing (%)", 100),
    "migrations_over_time": ("Migrations so far", 1),
}


def plot(
    comparison: Comparison, group: Group, distributions: pl.DataFrame, name: str
) -> Iterator[Plot]:
    """Plot one condition's total times, and any packing and migrations over time."""
    entries = cdfs.chosen(group)
    runs = distributions.filter(pl.col("configuration").is_in([entry.name for entry in entries]))
    total = {e.policy: q for e in entries if (q := cdfs.pooled(runs, e, "total_time")) is not None}
    if not total:
        return
    series = [column for column in OVER_TIME if runs[column].count()]
    few = len(comparison.policies) <= MOST_SERIES
    order = comparison.policies if few else [entry.policy for entry in entries]
    figure, (left, *others) = drawing.panels(1 + len(series), 2.9)
    unit, size = drawing.time_unit(max(np.quantile(values, 0.9) for values in total.values()))
    marks = {}
    for entry in (entry for entry in entries if entry.policy in total):
        dashes, colour = (kind[order.index(entry.policy)] for kind in (DASHES, COLOURS))
        x = total[entry.policy] / size
        (marks[entry.policy],) = left.plot(x, 100 * cdfs.LEVELS, ls=dashes, color=colour)
        for axes, column in zip(others, series, strict=True):
            if len(own := runs.filter(configuration=entry.name)[column].drop_nulls()):
                title, scale = OVER_TIME[column]
                axes.plot(
                    100 * LEVELS, scale * own.to_numpy().mean(axis=0), ls=dashes, color=colour
                )
                axes.set(xlabel="Time (% of the steady state)", ylabel=title)
    drawing.log_if_wide(left, "x", [values[10:-10] for values in total.values()])
    left.set(xlabel=f"Total time ({unit})", ylabel="Requests at or below (%)")
    drawing.legend(figure, marks)
    caption = "Total time is finish − submit, pooled over all repetitions."
    caption += " Packing and migrations are their means." if series else ""
    if len(comparison.groups) > MOST_GROUPS:
        caption += f" Of the {len(comparison.groups):,} conditions, this is one of the"
        caption += f" {MOST_GROUPS} in which policies differ most."
    title = "Total time, packing and migrations" if series else "Total time"
    yield drawing.to_plot(figure, name, ": ".join(filter(None, [title, group.label])), caption)


def plots(comparison: Comparison, distributions: pl.DataFrame) -> Iterator[Plot]:
    """Plot each of the conditions in which policies differ most."""

    def difference(group: Group) -> float:
        means = [mean for each in group.entries if (mean := each.mean(comparison.metric))]
        return max(means) / min(means) if means else 0

    if not distributions[OF_NEIGHBOURS[0]].count():
        return
    widest = sorted(comparison.groups, key=difference)[-MOST_GROUPS:]
    for number, group in enumerate((each for each in comparison.groups if each in widest), 1):
        yield from plot(comparison, group, distributions, f"total-time-{number}")
