"""The percentiles of the delay that a study asks for, beyond those that every run has as metrics.

A run measures those that its own study asked for. For another study, it can still give any that
is a level of its stored distribution. Nothing is interpolated between two levels.
"""

from collections.abc import Sequence

import polars as pl

from gpuacs.engine.measure.row import LEVELS, TAIL
from gpuacs.results.metrics import asked_percent

ASKED = "asked_delays"  # the column of a part that has them
ASKED_FIELDS = ("percent", "delay")
STORED_LEVELS = {"delay_percentiles": tuple(range(LEVELS)), "delay_tail_percentiles": TAIL}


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
