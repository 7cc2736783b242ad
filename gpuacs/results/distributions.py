"""A run's distributions as percentiles: small enough to keep for every run of a sweep."""

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Float64s
from gpuacs.engine.measure import row
from gpuacs.engine.measure.row import Curve, Total
from gpuacs.scale import SECOND

LEVELS = np.linspace(0, 1, row.LEVELS)
SHARES = ("server_fragmentation", "link_fragmentation", "cpu_footprint")
# Only runs with interference or virtualization have these. The last two are not percentiles, but
# values at each hundredth of the steady state.
OF_NEIGHBOURS = ("total_time", "packing_over_time", "migrations_over_time")
QUANTITIES = ("delay", *SHARES, *OF_NEIGHBOURS)


def percentiles(rows: Float64s) -> dict[str, NDArray[np.float32]]:
    """Return each quantity's values, with a row for each run. A run without them has NaNs."""
    found = {name: rows[:, Curve[name.upper()] :][:, : row.LEVELS] for name in QUANTITIES}
    is_slowed = ~np.isnan(rows[:, Total.SLOWED_COMPLETIONS, None])
    found["delay"] = found["delay"] / SECOND
    found["total_time"] = np.where(is_slowed, found["total_time"] / SECOND, np.nan)
    return {name: values.astype(np.float32) for name, values in found.items()}
