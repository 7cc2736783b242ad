"""The percentiles of the delay that a study asks for, beyond those that every run has as metrics.

A run measures those that its own study asked for. For another study, it can still give any that
is a level of its stored distribution. Nothing is interpolated between two levels.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuacs.engine.measure.row import LEVELS, TAIL
from gpuacs.results.metrics import asked_percent

ASKED = "asked_delays"  # the column of a part that has them
ASKED_DELAYS = pl.List(pl.Struct({"percent": pl.Float64, "delay": pl.Float64}))
STORED_LEVELS = {"delay_percentiles": tuple(range(LEVELS)), "delay_tail_percentiles": TAIL}


def asked_column(of_runs: Sequence[bytes]) -> pl.Series:
    """Return a part's column, given each run's pairs of a percent and a delay."""
    if not any(of_runs):
        return pl.Series(ASKED, dtype=ASKED_DELAYS).clear(len(of_runs))
    pairs = pl.DataFrame(
        np.frombuffer(b"".join(of_runs)).reshape(-1, 2), ["percent", "delay"], orient="row"
    ).fill_nan(None)
    runs = pl.DataFrame({"run": np.arange(len(of_runs))})
    owners = np.repeat(np.arange(len(of_runs)), [len(each) // 16 for each in of_runs])
    lists = pairs.group_by(run=pl.Series(owners)).agg(pl.struct("percent", "delay").alias(ASKED))
    return runs.join(lists, "run", "left", maintain_order="left")[ASKED]


def delay_at(name: str) -> pl.Expr:
    """Return a percentile such as p75_delay from a part's rows. It is null if a run lacks it."""
    percent, pair = asked_percent(name), pl.element().struct
    found = [pl.col(ASKED).list.eval(pair["delay"].filter(pair["percent"] == percent)).list.first()]
    for column, levels in STORED_LEVELS.items():
        if percent in levels:  # by way of text, so that 0.1 does not become 0.10000000149
            found.append(pl.col(column).arr.get(levels.index(percent)).cast(str).cast(pl.Float64))
    return pl.coalesce(found).alias(name)


def has_delays(names: Sequence[str]) -> pl.Expr:
    """Return a filter for the finished runs that can give all these percentiles."""
    known = pl.all_horizontal(True, *(delay_at(name).is_not_null() for name in names))
    return known | (pl.col("accepted") == 0)
