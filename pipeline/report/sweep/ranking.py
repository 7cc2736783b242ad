"""Ranking the configurations that run the same workload on the same data centre."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from pipeline.report.formatting import sign
from pipeline.report.stored import StoredSweep
from pipeline.report.sweep.paired import Difference, Pair, differences
from pipeline.report.sweep.work import OF_ACCEPTANCE, Work
from pipeline.store.statistics import label_columns, summarise
from pipeline.study.conditions import Condition
from pipeline.study.labels import configuration_name, parts
from pipeline.study.names import NameIndex

# By default, the ranking is by the first of these that differs. They also order any ties.
PREFERRED = (
    *("reward_ratio", "acceptance_ratio", "work_ratio", "mean_delay", "utility", "link_utility"),
    *("energy_kwh", "server_fragmentation", "link_fragmentation"),
)
OF_GPUS = ("gpu_allocation", "gpu_footprint", "gpu_fragmentation")
NOTICEABLE = 0.001  # the least difference that counts, as a share of the largest mean
CLEAR = 0.01  # the same, for a metric that is to displace the usual ones


@dataclass(eq=False)
class RankingEntry:
    """A configuration's summary, and its place in the ranking."""

    row: dict[str, Any]  # of the summary
    policy: str  # its name, less what the whole group shares
    rank: int | None = None
    outdone_by: str | None = None  # a configuration that runs more of the work
    is_exact: bool = False  # whether it does not depend on the seed

    @property
    def name(self) -> str:
        return str(self.row["configuration"])

    @property
    def is_complete(self) -> bool:
        return bool(self.row["runs_ok"] == self.row["runs"])

    def mean(self, metric: str) -> float | None:
        mean: float | None = self.row.get(f"{metric}_mean")
        return mean

    def half_width(self, metric: str) -> float | None:
        high = None if self.is_exact else self.row.get(f"{metric}_ci_high")
        return None if high is None else float(high - self.row[f"{metric}_mean"])

    def label(self, columns: list[str]) -> str:
        """Name the configuration by these columns alone."""
        grid = {column: self.row[column] for column in columns if column != "variant"}
        return configuration_name(self.row["variant"] if "variant" in columns else None, grid)


@dataclass(frozen=True)
class Group:
    """The configurations that share one condition, which is a workload on a data centre."""

    label: str
    entries: list[RankingEntry]  # best first, if they are ranked
    baseline: RankingEntry | None

    @property
    def winners(self) -> list[RankingEntry]:
        return [entry for entry in self.entries if entry.rank == 1]

    @property
    def runner_up(self) -> RankingEntry | None:
        return next((entry for entry in self.entries if (entry.rank or 0) > 1), None)

    def spread(self, metric: str) -> float:
        """Return how far the entries' means differ, as a share of the largest."""
        return spread(self.entries, metric)

    def pairs(self) -> list[Pair]:
        """Return the pairs to test: each entry with the baseline, and the first two places."""
        base = self.baseline
        pairs = [(entry.name, base.name) for entry in self.entries if base and entry is not base]
        if (second := self.runner_up) and base is not self.entries[0]:
            pairs.append((self.entries[0].name, second.name))
        return pairs


@dataclass(frozen=True)
class Comparison:
    """A sweep's ranking and tests, from which its report is written."""

    sweep: StoredSweep
    summary: pl.DataFrame
    metric: str
    is_ranked: bool  # False if no two configurations share a workload and a data centre
    entries: list[RankingEntry]  # in the study's order
    groups: list[Group]
    differences: dict[Pair, Difference]
    columns: list[str]  # the variant and the grid's keys
    work: Work
    uneven: set[Pair]  # the compared pairs in which the first runs less of the work

    def from_baseline(self, entry: RankingEntry, group: Group) -> Difference | None:
        return self.differences.get((entry.name, group.baseline.name)) if group.baseline else None

    def is_unfair(self, entry: RankingEntry, group: Group) -> bool:
        """Whether the better of an entry and its baseline is the one that runs less work."""
        if not group.baseline or not (difference := self.from_baseline(entry, group)):
            return False
        gain, pair = sign(self.metric) * difference.mean, (entry.name, group.baseline.name)
        return gain != 0 and (pair if gain > 0 else pair[::-1]) in self.uneven

    def varies(self, metric: str, least: float = NOTICEABLE) -> bool:
        return spread(self.entries, metric) > least

    def widest(self, most: int) -> list[Group]:
        """Return the conditions in which the ranked metric differs most, in their own order."""
        order = sorted(range(len(self.groups)), key=lambda at: -self.groups[at].spread(self.metric))
        return [self.groups[at] for at in sorted(order[:most])]

    @cached_property
    def factors(self) -> dict[str, list[Any]]:
        """The columns that take several values, and those values."""
        levels = {c: list(dict.fromkeys(e.row[c] for e in self.entries)) for c in self.columns}
        return {column: values for column, values in levels.items() if len(values) > 1}

    @cached_property
    def policies(self) -> list[str]:
        return list(dict.fromkeys(entry.policy for entry in self.entries))


def spread(entries: list[RankingEntry], metric: str) -> float:
    """Return the range of the entries' means of a metric, as a share of the largest."""
    means = [mean for entry in entries if (mean := entry.mean(metric)) is not None]
    return (max(means) - min(means)) / max(map(abs, means)) if any(means) else 0


def is_of_gpus(entry: RankingEntry) -> bool:
    """Return whether a run is a fill test, or uses its GPUs at least half as fully as its cores."""
    gpus, cores = entry.mean("gpu_footprint"), entry.mean("cpu_footprint") or 0
    return entry.mean("gpu_allocation") is not None or bool(gpus and 2 * gpus >= cores)


def choose_metric(groups: list[list[RankingEntry]]) -> str:
    """Return the first of the preferred metrics that differs within a condition."""
    least = dict.fromkeys(PREFERRED, NOTICEABLE)
    entries = [entry for group in groups for entry in group]
    if any(entry.mean("interruptions") for entry in entries):
        least = {name: least[name] for name in PREFERRED[:3]} | {"goodput": CLEAR} | least
    if any(entry.mean("gpu_allocation") is not None for entry in entries):
        least = {"gpu_allocation": 0.0, "gpu_fragmentation": 0.0} | least
    elif any(map(is_of_gpus, entries)):
        least = {"gpu_footprint": CLEAR} | least
    differing = (name for name in least if any(spread(g, name) > least[name] for g in groups))
    return next(differing, "acceptance_ratio")


def ranked(entries: list[RankingEntry], metric: str) -> list[RankingEntry]:
    """Sort the entries, best first, and set their ranks.

    Those that run less of the work come next, with no rank. Last come those with unfinished runs,
    whose means are over other seeds.
    """

    def badness(entry: RankingEntry, name: str) -> float:
        mean = entry.mean(name)  # rounded, so that the order of a sum cannot break a tie
        return float("inf") if mean is None else -sign(name) * float(f"{mean:.12g}")

    def key(entry: RankingEntry) -> tuple[float, ...]:
        names = PREFERRED if entry.outdone_by else (metric, *PREFERRED)
        return not entry.is_complete, bool(entry.outdone_by), *(badness(entry, n) for n in names)

    order = sorted(entries, key=key)
    first_with: dict[float, int] = {}
    for place, entry in enumerate(order, 1):
        if entry.is_complete and not entry.outdone_by and entry.mean(metric) is not None:
            entry.rank = first_with.setdefault(badness(entry, metric), place)
    return order


def members(condition: Condition, rows: dict[str, dict[str, Any]]) -> list[RankingEntry]:
    """Return a condition's entries, each named without the words that they all share."""
    shared = set(parts(condition.label))
    return [
        RankingEntry(
            rows[name], ", ".join(part for part in parts(name) if part not in shared) or name
        )
        for name in condition.configurations
    ]


def compare(sweep: StoredSweep) -> Comparison:
    """Rank a sweep's configurations within each condition, and test their differences."""
    summary = summarise(sweep.runs)
    rows = {row["configuration"]: row for row in summary.iter_rows(named=True)}
    question, conditions = sweep.manifest.question, sweep.manifest.conditions
    if not (is_ranked := len(conditions) < len(rows)):
        conditions = [Condition("", list(rows))]
    grouped = [members(condition, rows) for condition in conditions]
    metric = question.metric or choose_metric(grouped)
    by_name, work = (
        {entry.name: entry for each in grouped for entry in each},
        Work(sweep.runs),
    )
    for name in sweep.exact:
        by_name[name].is_exact = True
    is_fill = bool(sweep.runs["gpu_allocation"].count())  # which rejects by design
    if needs_equal_work := metric not in (*OF_ACCEPTANCE, *OF_GPUS[: 2 + is_fill]):
        complete = ([entry.name for entry in each if entry.is_complete] for each in grouped)
        for name, other in work.behind(complete).items():
            by_name[name].outdone_by = other
    named = NameIndex(list(rows)).matching(question.baseline) if question.baseline else set()
    groups = []
    for condition, entries in zip(conditions, grouped, strict=True):
        usable = [entry for entry in entries if entry.mean(metric) is not None]
        candidates = [e for e in entries if e.name in named] or (usable if is_ranked else [])
        baseline = candidates[0] if candidates and len(entries) > 1 else None
        order = ranked(entries, metric) if is_ranked and len(entries) > 1 else entries
        groups.append(Group(condition.label, order, baseline))
    pairs = (pair for group in groups for pair in group.pairs())
    found = differences(sweep.runs, metric, pairs, sweep.exact)
    both_ways = [*found, *((other, one) for one, other in found)]
    uneven = work.shortfalls(both_ways) if needs_equal_work else set()
    entries, columns = [by_name[name] for name in rows], label_columns(sweep.runs)[1:]
    return Comparison(
        sweep, summary, metric, is_ranked, entries, groups, found, columns, work, uneven
    )
