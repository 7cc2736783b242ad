"""Whether a configuration runs less of the work than another.

Delays, energy and most other metrics improve when work is rejected or killed, so they compare
only configurations that run as much of it.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from pipeline.report.sweep.paired import Difference, Pair, differences

COMPLETED = "completion_ratio"
# Counting requests shows the loss of many small ones, and weighing them the loss of a few huge
# ones. Elastic jobs have no fixed runtime, so they are weighed by reward.
SHARES = {COMPLETED: "the requests", "work_ratio": "the work", "reward_ratio": "the reward"}
OF_ACCEPTANCE = (  # these measure the work itself
    *("accepted", "rejected", "acceptance_ratio", "work_ratio", "reward_ratio", "gpu_allocation"),
)
MOST_BY_CHANCE = 0.005  # a wider gap counts even if the seeds are too few to prove it
MISLEADING_GAP = 0.02
ROUNDING = 1e-12

Shares = Mapping[str, float]  # by the names in SHARES; one without a value is left out


class Work:
    """How much of its workload each configuration of a table of runs gets done."""

    def __init__(self, runs: pl.DataFrame) -> None:
        completed = (pl.col("accepted") - pl.col("killed")) / pl.col("requests")
        self.runs = runs.with_columns(completed.fill_nan(None).alias(COMPLETED))

    @cached_property
    def shares(self) -> dict[str, Shares]:
        """Each configuration's mean shares."""
        means = self.runs.lazy().group_by("configuration").agg(pl.col(*SHARES).mean())
        return {
            row["configuration"]: {name: row[name] for name in SHARES if row[name] is not None}
            for row in means.collect(engine="in-memory").iter_rows(named=True)
        }

    def shortfalls(self, pairs: Iterable[Pair], names: Iterable[str] = SHARES) -> set[Pair]:
        """Return the pairs whose first runs less than their second, beyond the seeds' noise."""
        pairs, short = set(pairs), set()
        for name in names:
            gaps = {pair: gap for pair in pairs if (gap := self.gap(pair, name)) < -ROUNDING}
            paired = differences(self.runs, name, gaps) if gaps else {}
            short |= {pair for pair, gap in gaps.items() if not is_noise(gap, paired.get(pair))}
        return short

    def gap(self, pair: Pair, name: str) -> float:
        one, other = (self.shares[configuration].get(name) for configuration in pair)
        return 0 if one is None or other is None else one - other

    def behind(self, groups: Iterable[list[str]]) -> dict[str, str]:
        """Map each configuration that runs less than another of its group to that other one."""
        groups, found = list(groups), dict[str, str]()
        for name in SHARES:
            pairs: list[Pair] = []
            for group in filter(None, groups):
                most = max(group, key=lambda each: self.shares[each].get(name, 0))
                pairs += ((each, most) for each in group)
            found = dict(self.shortfalls(pairs, [name])) | found
        return found

    def contrast(self, pair: Pair) -> str:
        """Describe the shares in which the first configuration is below the second."""
        one, other = (self.shares[configuration] for configuration in pair)
        lower = [name for name in SHARES if self.gap(pair, name) < -ROUNDING]
        digits = 2
        while any(percent(one[name], digits) == percent(other[name], digits) for name in lower):
            digits += 1
        theirs = " and ".join(percent(other[name], digits) for name in lower)
        return f"{in_words({name: one[name] for name in lower}, digits)}, against {theirs}"


def work_tells_more(summaries: Iterable[Mapping[str, Any]]) -> bool:
    """Return whether some configuration's acceptance is far from the share of work it runs."""
    return any(
        abs(row["work_ratio_mean"] - row["acceptance_ratio_mean"]) > MISLEADING_GAP
        for row in summaries
        if row["work_ratio_mean"] is not None
    )


def is_noise(gap: float, paired: Difference | None) -> bool:
    """Return whether a shortfall is small, and within the interval of the paired difference."""
    explained = paired.half_width if paired and paired.half_width else 0
    return -gap <= min(explained, MOST_BY_CHANCE)


def percent(share: float, digits: int) -> str:
    return f"{share:.{digits}%}"


def in_words(shares: Shares, digits: int = 2) -> str:
    return " and ".join(f"{percent(share, digits)} of {SHARES[n]}" for n, share in shares.items())
