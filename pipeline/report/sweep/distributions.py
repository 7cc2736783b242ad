"""Plots of the distributions that a sweep keeps of each run."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s
from gpuacs.results.distributions import LEVELS, SHARES, TAIL_LEVELS
from pipeline.report import charts, fill, percentiles
from pipeline.report.charts import MOST_SERIES, Axis
from pipeline.report.formatting import OF_SERVERS, figure, titled
from pipeline.report.page import Plot, Spec
from pipeline.report.sweep.ranking import CLEAR, Comparison, Group, RankingEntry

MOST_GROUPS, MOST_SLOWED_GROUPS = 3, 6
OVER_TIME = {
    "packing_over_time": ("Packing (%)", 100),
    "migrations_over_time": ("Migrations so far", 1),
}


def has_any(comparison: Comparison, quantity: str) -> bool:
    """Return whether any run has this distribution."""
    return bool(comparison.sweep.distributions.select(pl.col(quantity).count()).collect().item())


def chosen(comparison: Comparison, group: Group) -> list[RankingEntry]:
    """Return all the entries that ran, or if they are too many, those that matter most.

    Those are the best three, the baseline, the one with the shortest tail, and the last.
    """
    entries = [entry for entry in group.entries if entry.row["runs_ok"]]
    if len(entries) <= MOST_SERIES:  # in the study's order, so that each keeps its colour
        return [entry for entry in comparison.entries if entry in entries]
    tail = min(entries, key=lambda entry: entry.mean("max_delay") or 0)
    some = entries[:3] if comparison.is_ranked else charts.evenly_spaced(entries, 4)
    return [e for e in entries if e in (*some, group.baseline, tail, entries[-1])]


class Curves:
    """The distributions of one condition's chosen entries, as means over their repetitions."""

    def __init__(self, comparison: Comparison, group: Group) -> None:
        self.comparison, self.group, self.entries = comparison, group, chosen(comparison, group)
        self.series = [entry.policy for entry in self.entries]

    def stored(self, entry: RankingEntry, quantity: str) -> pl.Series:
        """Read a quantity's distribution for each of an entry's runs that has it."""
        runs = self.comparison.sweep.distributions.filter(configuration=entry.name)
        return runs.select(quantity).collect().to_series().drop_nulls()

    def of(self, quantity: str) -> dict[str, Float64s]:
        return {
            entry.policy: runs.to_numpy().mean(axis=0, dtype=np.float64)
            for entry in self.entries
            if len(runs := self.stored(entry, quantity))
        }

    def titled(self, title: str) -> str:
        return ": ".join(filter(None, [title, self.group.label]))

    def note(self, most_groups: int) -> str:
        """Say how the curves are averaged, and what is left out."""
        is_mean = any(entry.row["runs"] > 1 and not entry.is_exact for entry in self.entries)
        text = " Each point is the mean over the repetitions." * is_mean
        if len(self.entries) < len(self.group.entries):
            text += f" It shows {len(self.entries)} of {len(self.group.entries):,} configurations."
        if len(groups := self.comparison.groups) > most_groups:
            text += f" Policies differ more here than in most of the {len(groups):,} conditions."
        return text


def waits(curves: Curves, name: str) -> Iterator[Plot]:
    """Plot the waits at the levels that were measured, and at no other."""
    body, tails, found = curves.of("delay"), curves.of("delay_tail"), {}
    if not any(values.any() for values in body.values()):
        return
    for entry in (entry for entry in curves.entries if entry.policy in body):
        levels = dict(zip(LEVELS.round(2).tolist(), body[entry.policy].tolist(), strict=True))
        if entry.policy in tails:
            levels |= zip(TAIL_LEVELS.tolist(), tails[entry.policy].tolist(), strict=True)
        count = entry.mean("accepted") or 0
        found[entry.policy] = {
            level: levels[level] for level in sorted(levels) if percentiles.has_level(level, count)
        }
    title = curves.titled("The distribution of waits")
    yield percentiles.plot(name, title, found, curves.note(MOST_GROUPS).strip())


def use(curves: Curves, name: str) -> Iterator[Plot]:
    """Plot for how much of the time the servers, the links and the CPU were in use."""
    panels = []
    for quantity in SHARES:
        is_moot = curves.comparison.sweep.is_on_pools and quantity in OF_SERVERS
        is_moot |= len(curves.entries) > 1 and curves.group.spread(quantity) < CLEAR
        found = {} if is_moot else curves.of(quantity)
        if any(each.any() for each in found.values()):
            x = Axis(titled(quantity), 100)
            panels.append(percentiles.cumulative(found, x, "Time at or below (%)", curves.series))
    if panels:
        caption = f"Cumulative distributions over time.{curves.note(1)}"
        yield Plot(name, curves.titled("Use of the data centre"), caption, panels, curves.series)


def over_steady_state(curves: Curves) -> Iterator[Spec]:
    for quantity, (title, factor) in OVER_TIME.items():
        x, y = Axis("Time (% of the steady state)"), Axis(title, factor)
        rows = [
            {
                "series": label,
                "x": at,
                "y": y.at(value),
                "tip": f"{label}\n{figure(value * factor)}",
            }
            for label, values in curves.of(quantity).items()
            for at, value in enumerate(values.tolist())
        ]
        if rows:
            yield charts.panel(rows, charts.curves(curves.series), 190, x=x.on("x"), y=y.on("y"))


def total_times(curves: Curves, name: str) -> Iterator[Plot]:
    """Plot the total times, and any packing and migrations over time."""
    if found := curves.of("total_time"):
        panels = [percentiles.of_total_times(found, curves.series), *over_steady_state(curves)]
        title = "Total time, packing and migrations" if panels[1:] else "Total time"
        caption = f"Total time is finish − submit.{curves.note(MOST_SLOWED_GROUPS)}"
        yield Plot(name, curves.titled(title), caption, panels, curves.series)


def fills(comparison: Comparison) -> Iterator[Plot]:
    """Plot the curves of a fill test, in the conditions where policies differ most."""
    if not has_any(comparison, "fill"):
        return
    for number, group in enumerate(comparison.widest(MOST_GROUPS), 1):
        curves, found = Curves(comparison, group), {}
        for entry in curves.entries:
            if len(runs := curves.stored(entry, "fill")):
                points = runs.explode().drop_nulls().struct.unnest()
                found[entry.policy] = points.group_by("offered").mean().sort("offered")
        if found:
            title = curves.titled("GPUs allocated against those offered")
            yield fill.plot(f"fill-{number}", title, found, curves.note(MOST_GROUPS))


def plots(comparison: Comparison) -> Iterator[Plot]:
    """Plot each condition's distributions; or if many, those where policies differ most."""
    if has_any(comparison, "total_time"):
        for number, group in enumerate(comparison.widest(MOST_SLOWED_GROUPS), 1):
            yield from total_times(Curves(comparison, group), f"total-time-{number}")
    groups = comparison.widest(MOST_GROUPS if len(comparison.groups) <= MOST_GROUPS else 1)
    for number, group in enumerate(groups, 1):
        yield from waits(Curves(comparison, group), f"waits-{number}")
    if not has_any(comparison, "fill"):  # in a fill test, time means nothing
        yield from use(Curves(comparison, *comparison.widest(1)), "use")
