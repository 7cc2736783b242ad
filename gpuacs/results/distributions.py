"""A run's distributions as percentiles: small enough to keep for every run of a sweep."""

import numpy as np
from numpy.typing import NDArray

from gpuacs.results.metrics import SECOND
from gpuacs.results.run import Run

LEVELS = np.linspace(0, 1, 101)
SHARES = ("server_fragmentation", "link_fragmentation", "cpu_footprint")
QUANTITIES = ("delay", *SHARES)

Percentiles = dict[str, NDArray[np.float32]]


def percentiles(run: Run) -> Percentiles:
    """Delay over accepted requests, and shares over time. One with no values is left out."""
    found: Percentiles = {}
    delay = (run.world.schedule.decided_at - run.workload.submit)[run.accepted]
    if len(delay):
        found["delay"] = (np.quantile(np.sort(delay), LEVELS) / SECOND).astype(np.float32)
    shares, spans = run.shares(), np.diff(run.instants).astype(np.float64)
    for name in SHARES:
        gauge, capacity = shares[name]
        if capacity and len(spans):
            share = np.minimum(1, run.areas[:, gauge] / spans / capacity)
            over_time = np.quantile(share, LEVELS, weights=spans, method="inverted_cdf")
            found[name] = over_time.astype(np.float32)
    return found
