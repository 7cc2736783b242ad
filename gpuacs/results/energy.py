"""The energy that the servers draw over a run, from its schedule."""

import numpy as np

from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.results.run import Run
from gpuacs.workload.table import owners

WATT_MICROSECONDS_PER_KWH = 3.6e12


def time_in_use(server: Int32s, start: Int64s, finish: Int64s, servers: int) -> Float64s:
    """For how long each server holds at least one of these pods."""
    on, time = np.tile(server, 2), np.concatenate((start, finish))
    order = np.lexsort((time, on))
    pods = np.cumsum(np.where(order < len(start), 1, -1))  # back at 0 after each server's last
    spans = np.where(pods[:-1] > 0, np.diff(time[order]), 0)
    return np.bincount(on[order][:-1], spans, servers).astype(np.float64)


def energy_kwh(run: Run) -> float | None:
    """From the first submit to the last finish. None without watts, or if nothing started."""
    datacenter, workload, embedding = run.datacenter, run.workload, run.world.allocations
    if datacenter.watts is None or not run.accepted.any():
        return None
    idle, peak, empty = datacenter.watts.T
    start = run.world.schedule.decided_at
    finish = start + run.duration
    makespan = finish[run.accepted].max() - workload.submit[0]
    request = owners(workload.first_pod)
    pods = np.flatnonzero(run.accepted[request])
    request, server = request[pods], embedding.server[pods]
    share = embedding.cpu[pods] / np.maximum(datacenter.cpu[server], 1)
    energy = empty.sum() * makespan
    energy += ((peak - idle)[server] * share * run.duration[request]).sum()
    if (idle != empty).any():
        in_use = time_in_use(server, start[request], finish[request], datacenter.servers)
        energy += ((idle - empty) * in_use).sum()
    return max(0.0, float(energy)) / WATT_MICROSECONDS_PER_KWH
