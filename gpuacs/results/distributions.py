"""A run's distributions as percentiles: small enough to keep for every run of a sweep."""

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.codes import Gauge
from gpuacs.results.run import Run, areas_of
from gpuacs.scale import SECOND

LEVELS = np.linspace(0, 1, 101)
SHARES = ("server_fragmentation", "link_fragmentation", "cpu_footprint")
# Only runs with interference or virtualization have these. The last two are not percentiles, but
# values at each hundredth of the steady-state window.
OF_NEIGHBOURS = ("total_time", "packing_over_time", "migrations_over_time")
QUANTITIES = ("delay", *SHARES, *OF_NEIGHBOURS)

Percentiles = dict[str, NDArray[np.float32]]


def packing_over_time(run: Run) -> Percentiles:
    """Return, at 101 instants of the steady state, the mean packing and the migrations so far."""
    instants, end = run.instants, run.world.meter.steady_end
    if len(instants) < 2 or end == instants[0]:
        return {}
    times = instants[0] + LEVELS * (end - instants[0])
    edges = np.concatenate((times[:1], (times[1:] + times[:-1]) / 2, times[-1:]))
    used, log = areas_of(run.world.meter.timeline)[:, Gauge.CPU], run.world.logs.migrations
    work = np.interp(edges, instants, np.append(0, used.cumsum()))
    packing = np.diff(work) / np.diff(edges) / run.datacenter.cpu.sum()
    moves = np.searchsorted(log.time[: log.count], times, side="right")
    return {
        "packing_over_time": packing.astype(np.float32),
        "migrations_over_time": moves.astype(np.float32),
    }


def percentiles(run: Run) -> Percentiles:
    """Return the percentiles of delay over the accepted requests, and of each share over time.

    A quantity that has no values is left out.
    """
    found = packing_over_time(run) if run.problem.leases else {}
    if len(delay := run.delays):
        found["delay"] = (np.quantile(np.sort(delay), LEVELS) / SECOND).astype(np.float32)
    if len(delay) and run.is_slowed:
        total = np.sort(delay + run.duration[run.accepted])
        found["total_time"] = (np.quantile(total, LEVELS) / SECOND).astype(np.float32)
    shares, spans = run.shares(), np.diff(run.instants).astype(np.float64)
    for name in SHARES:
        gauge, capacity = shares[name]
        if capacity and len(spans):
            share = np.minimum(1, run.areas[:, gauge] / spans / capacity)
            over_time = np.quantile(share, LEVELS, weights=spans, method="inverted_cdf")
            found[name] = over_time.astype(np.float32)
    return found
