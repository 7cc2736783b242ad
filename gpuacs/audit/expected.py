"""The value that a metric should have, and how far from it the summary may be."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

RELATIVE_ERROR = 1e-9
ROUNDING = 1e-11  # of a long sum of floats, as a share of its terms' magnitudes


class Expected(NamedTuple):
    """A metric's value according to the tables, and how far from it the summary's may be."""

    value: float | None
    error: float = 0  # beyond RELATIVE_ERROR
    unknown: str = ""  # if the tables cannot give it, why

    def allows(self, stated: object) -> bool:
        if stated is None:
            return self.value is None or self.error == math.inf
        if self.value is None or isinstance(stated, bool) or not isinstance(stated, int | float):
            return False
        margin = self.error + (0 if type(self.value) is int else RELATIVE_ERROR * abs(self.value))
        return self.value - margin <= stated <= self.value + margin


ExpectedMetrics = dict[str, Expected]
NOTHING = Expected(None)
p90 = partial(np.percentile, q=90)


def unknown(reason: str) -> Expected:
    return Expected(None, unknown=reason)


def ratio(top: float, bottom: float, top_error: float, bottom_error: float) -> Expected:
    """Divide two amounts that each have an error. If the bottom may be 0, any value is allowed."""
    if bottom <= bottom_error:
        return Expected(0, math.inf) if bottom_error else NOTHING
    return Expected(
        top / bottom, (top_error + top / bottom * bottom_error) / (bottom - bottom_error)
    )
