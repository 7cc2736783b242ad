"""The energy that the servers draw over a run, from its schedule."""

import numpy as np

from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.results.run import Run

WATT_MICROSECONDS_PER_KWH = 3.6e12


def time_in_use(server: Int32s, start: Int64s, finish: Int64s, servers: int) -> Float64s:
    """Return for how long each server holds at least one of these pods."""
    on, time = np.tile(server, 2), np.concatenate((start, finish))
    order = np.lexsort((time, on))
    pods = np.cumsum(np.where(order < len(start), 1, -1))  # back at 0 after each server's last
    spans = np.where(pods[:-1] > 0, np.diff(time[order]), 0)
    return np.bincount(on[order][:-1], spans, servers).astype(np.float64)


def energy_kwh(run: Run) -> float | None:
    """Return the energy drawn during the makespan, or None without watts or if nothing started.

    Under virtualization, a host's power follows the CPU that is used on it, not what is granted.
    """
    datacenter = run.datacenter
    if datacenter.watts is None or not run.accepted.any():
        return None
    idle, peak, empty = datacenter.watts.T
    if run.problem.leases:
        work, in_use = run.world.meter.work, run.world.meter.busy_time.astype(np.float64)
    else:
        server, cpu, start, end = run.holdings
        each = cpu * (end - start).astype(np.float64)
        work = np.bincount(server, each, datacenter.servers).astype(np.float64)
        in_use = np.zeros(datacenter.servers)
        if (idle != empty).any():
            in_use = time_in_use(server, start, end, datacenter.servers)
    drawn = empty * run.makespan + (idle - empty) * in_use
    drawn += (peak - idle) * work / np.maximum(datacenter.cpu, 1)
    return max(0.0, float(drawn.sum())) / WATT_MICROSECONDS_PER_KWH
