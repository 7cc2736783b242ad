"""Differences between configurations, paired by seed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from gpuacs.engine.language import Float64s

LEVEL = 0.05

Pair = tuple[str, str]  # a configuration, and the one that it is measured from


@dataclass(frozen=True)
class Difference:
    """The mean difference between two configurations, and its statistical test."""

    mean: float
    seeds: int
    identical: bool
    half_width: float | None  # of its own 95% interval; None for one seed
    p: float | None  # after Holm's correction
    is_exact: bool = False  # neither depends on the seed, so there is no interval and no test

    @property
    def is_real(self) -> bool:
        return self.p is not None and self.p < LEVEL

    @property
    def is_unconfirmed(self) -> bool:
        """Whether it fails the corrected test, but would pass if it were the only one tested."""
        return not self.is_real and self.half_width is not None and abs(self.mean) > self.half_width


def holm(p: Float64s) -> Float64s:
    """Adjust p-values by Holm's method, so that LEVEL bounds the chance of any false finding."""
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def differences(
    runs: pl.DataFrame, metric: str, pairs: Iterable[Pair], exact: Collection[str] = ()
) -> dict[Pair, Difference]:
    """Run Student's paired test on each pair, over the seeds for which both have a value.

    Two configurations of those in `exact`, which do not depend on the seed, are not tested.
    """
    values = runs.lazy().select("configuration", "seed", pl.col(metric).cast(pl.Float64))
    gap = pl.col(metric) - pl.col(f"{metric}_right")
    table = (
        pl.LazyFrame(sorted(set(pairs)), {"one": pl.String, "other": pl.String}, orient="row")
        .join(values, left_on="one", right_on="configuration")
        .join(values, left_on=["other", "seed"], right_on=["configuration", "seed"])
        .drop_nulls()
        .sort("one", "other", "seed")
        .group_by("one", "other", maintain_order=True)
        .agg(mean=gap.mean(), deviation=gap.std(), seeds=pl.len(), identical=(gap == 0).all())
        .collect(engine="in-memory")
    )
    mean, seeds = table["mean"].to_numpy(), table["seeds"].to_numpy().astype(float)
    known = pl.Series([*exact], dtype=pl.String).implode()
    is_exact = (table["one"].is_in(known) & table["other"].is_in(known)).to_numpy()
    error, tested = table["deviation"].to_numpy() / np.sqrt(seeds), (seeds > 1) & ~is_exact
    with np.errstate(divide="ignore", invalid="ignore"):
        p = np.where(mean == 0, 1.0, 2 * stdtr(seeds - 1, -np.abs(mean / error)))
    p[tested] = holm(p[tested])
    half = stdtrit(seeds - 1, 0.975) * error
    rows = table.select("one", "other", "mean", "seeds", "identical").iter_rows()
    return {
        (one, other): Difference(gap, n, same, float(half[i]), float(p[i]))
        if tested[i]
        else Difference(gap, n, same, None, None, bool(is_exact[i]))
        for i, (one, other, gap, n, same) in enumerate(rows)
    }
