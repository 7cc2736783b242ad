"""A run's distributions as percentiles: small enough to keep for every run of a sweep."""

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Float64s
from gpuacs.engine.measure import row
from gpuacs.engine.measure.row import Curve, Total
from gpuacs.scale import SECOND

LEVELS = np.linspace(0, 1, row.LEVELS)
TAIL_LEVELS = np.round(np.array(row.TAIL) / 100, 5)
SHARES = ("server_fragmentation", "link_fragmentation", "cpu_footprint")
# Only runs with interference or virtualization have these. The last two are not percentiles, but
# values at each hundredth of the steady state.
OF_NEIGHBOURS = ("total_time", "packing_over_time", "migrations_over_time")
QUANTITIES = ("delay", *SHARES, *OF_NEIGHBOURS)
UNITS = np.array([[SECOND if name in ("delay", "total_time") else 1] for name in QUANTITIES])
COLUMNS = np.add.outer([Curve[name.upper()] for name in QUANTITIES], np.arange(row.LEVELS))


def percentiles(rows: Float64s) -> NDArray[np.float32]:
    """Return the values of each run's `QUANTITIES`, from its totals. Those it lacks are NaNs."""
    found = rows.take(COLUMNS, axis=1) / UNITS
    found[np.isnan(rows[:, Total.SLOWED_COMPLETIONS]), QUANTITIES.index("total_time")] = np.nan
    return np.asarray(found, np.float32)


def tails(rows: Float64s) -> NDArray[np.float32]:
    """Return each run's delay at the `TAIL_LEVELS`, in seconds."""
    return np.asarray(rows[:, row.DELAY_TAIL : row.ASKED_DELAYS] / SECOND, np.float32)


def asked_delays(rows: Float64s, percents: tuple[float, ...]) -> Float64s:
    """Return, for each run, a pair for each percentile that it was asked: that, and its seconds."""
    pairs = np.empty((len(rows), len(percents), 2))
    pairs[..., 0], pairs[..., 1] = (
        percents,
        rows[:, row.ASKED_DELAYS :][:, : len(percents)] / SECOND,
    )
    return pairs
