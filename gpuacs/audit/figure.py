"""A metric as the tables give it, and how far from that the stated one may be."""

import math
from typing import NamedTuple

import polars as pl
from polars import col

from gpuacs.audit.amounts import doubt_of

RELATIVE_ERROR = 1e-9

IS_LATE = (col("finish") > col("deadline")).fill_null(False)
# Rounding keeps order, so only a finish on the same float as its deadline may be on either side.
MAY_BE_LATE = ((col("finish") == col("deadline")) & (doubt_of(col("finish")) > 0)).fill_null(False)


class Figure(NamedTuple):
    value: float | None
    error: float = 0  # beyond RELATIVE_ERROR

    def allows(self, stated: object) -> bool:
        if stated is None:
            return self.value is None or self.error == math.inf
        if self.value is None or isinstance(stated, bool) or not isinstance(stated, int | float):
            return False
        margin = self.error + (0 if type(self.value) is int else RELATIVE_ERROR * abs(self.value))
        return self.value - margin <= stated <= self.value + margin


NOTHING = Figure(None)


def ratio(top: float, bottom: float, top_error: float, bottom_error: float) -> Figure:
    """Divide two amounts that rounded times may have moved. If the bottom may be 0, all passes."""
    if bottom <= bottom_error:
        return Figure(0, math.inf) if bottom_error else NOTHING
    return Figure(top / bottom, (top_error + top / bottom * bottom_error) / (bottom - bottom_error))


def deadline_misses(requests: pl.DataFrame) -> Figure:
    return Figure(*requests.select(late=IS_LATE.sum(), unsure=MAY_BE_LATE.sum()).row(0))
