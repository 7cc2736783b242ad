"""Cumulative distributions of delay and of use."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s
from gpuacs.results.distributions import SHARES
from pipeline.report import drawing
from pipeline.report.drawing import COLOURS, DASHES, MOST_SERIES, evenly_spaced
from pipeline.report.formatting import titled
from pipeline.report.page import Plot
from pipeline.report.sweep.ranking import Comparison, Group, RankingEntry

MOST_GROUPS = 3
QUANTITIES = ("delay", *SHARES)
LEVELS = np.linspace(0, 1, 201)


def pooled(distributions: pl.DataFrame, entry: RankingEntry, quantity: str) -> Float64s | None:
    """Return the quantiles of all a configuration's runs together, each with the same weight."""
    runs = distributions.filter(configuration=entry.name)[quantity].drop_nulls()
    return np.quantile(runs.to_numpy(), LEVELS).astype(np.float64) if len(runs) else None


def chosen(group: Group) -> list[RankingEntry]:
    """Return the entries to draw: all that ran, or an even sample and the baseline if too many."""
    entries = [entry for entry in group.entries if entry.row["runs_ok"]]
    if len(entries) <= MOST_SERIES:
        return entries
    some = [*evenly_spaced(entries, 5), group.baseline]
    return [entry for entry in entries if entry in some]


def cdf_plot(
    comparison: Comparison, group: Group, distributions: pl.DataFrame, name: str
) -> Iterator[Plot]:
    """Plot one condition's distributions: a panel for each quantity, and a line for each policy."""
    entries = chosen(group)
    curves = {
        quantity: {
            e.policy: q for e in entries if (q := pooled(distributions, e, quantity)) is not None
        }
        for quantity in QUANTITIES
    }
    if not (shown := [q for q in QUANTITIES if any(c.any() for c in curves[q].values())]):
        return
    # A policy keeps its colour from plot to plot, where there are colours enough.
    few = len(comparison.policies) <= MOST_SERIES
    order = comparison.policies if few else [entry.policy for entry in entries]
    figure, panels = drawing.panels(len(shown), 2.7, 2 if len(shown) == 4 else 3)
    marks = {}
    for axes, quantity in zip(panels, shown, strict=True):
        is_delay = quantity == "delay"
        for policy, values in curves[quantity].items():
            index = order.index(policy)
            x, y = np.append(values[0], values) * (1 if is_delay else 100), np.append(0, LEVELS)
            (marks[policy],) = axes.plot(x, 100 * y, ls=DASHES[index], color=COLOURS[index])
        axes.set_xlabel("Delay (s)" if is_delay else titled(quantity))
        axes.set_ylabel(f"{'Requests' if is_delay else 'Time'} at or below (%)")
        if is_delay and drawing.is_wide(
            [values[-1] for values in curves[quantity].values() if values[-1] > 1]
        ):
            axes.set_xscale("symlog", linthresh=1)
            drawing.plain_ticks(axes.xaxis)
    drawing.legend(figure, marks)
    caption = "Cumulative distributions over all repetitions; delay is of accepted requests."
    if "delay" not in shown:
        caption = "Cumulative distributions over all repetitions. No accepted request waited."
    if len(entries) < len(group.entries):
        caption += f" It shows {len(entries)} of the {len(group.entries):,} configurations."
    if len(comparison.groups) > MOST_GROUPS:
        caption += (
            f" Of the {len(comparison.groups):,} conditions, policies differ most in this one."
        )
    title = "Delay and fragmentation" if "delay" in shown else "Fragmentation and CPU granted"
    yield drawing.to_plot(figure, name, ": ".join(filter(None, [title, group.label])), caption)


def cdfs(comparison: Comparison, distributions: pl.DataFrame) -> Iterator[Plot]:
    """Plot each condition's distributions; or if many, those where policies differ most."""

    def range_of_means(group: Group) -> float:
        means = [m for e in group.entries if (m := e.mean(comparison.metric)) is not None]
        return max(means) - min(means) if means else -1

    groups = comparison.groups
    shown = groups if len(groups) <= MOST_GROUPS else [max(groups, key=range_of_means)]
    for number, group in enumerate(shown, 1):
        yield from cdf_plot(comparison, group, distributions, f"distributions-{number}")
