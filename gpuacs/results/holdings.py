"""What each pod held in each attempt, and the tables' columns that are sums over that."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import WHOLE_GPU, Cause
from gpuacs.engine.language import Int64s
from gpuacs.results.run import Run
from gpuacs.workload.arrays import firsts_of, owners


class Holdings(NamedTuple):
    """A row for each pod of each attempt."""

    request: Int64s
    server: Int64s  # a physical one. Under virtualization, the host on which the pod started.
    cpu: Int64s
    gpu: Int64s  # in thousandths
    booked: Int64s
    start: Int64s
    end: Int64s


def pod_thousandths(run: Run) -> Int64s:
    """Return the GPU that each pod takes."""
    devices = run.world.devices
    return run.world.requests.pod_gpu * WHOLE_GPU + (devices.share if devices.count else 0)


def holdings(run: Run) -> Holdings:
    world, attempts, first_pod = run.world, run.attempts, run.workload.first_pod
    first = firsts_of(np.diff(first_pod)[attempts.request])
    attempt = owners(first)
    request = attempts.request[attempt].astype(np.int64)
    pod = first_pod[request] + np.arange(len(attempt)) - first[attempt]
    server, cpu = world.allocations.server[pod].astype(np.int64), world.allocations.cpu[pod]
    earlier, is_earlier = world.logs.allocations, attempts.cause[attempt] >= Cause.PREEMPTED.value
    server[is_earlier], cpu[is_earlier] = (
        earlier.server[: earlier.count],
        earlier.cpu[: earlier.count],
    )
    if run.problem.leases:
        server = world.meter.first_host[pod].astype(np.int64)
    booked = world.logs.details.booked if world.restarts.is_used else attempts.start
    times = booked[attempt], attempts.start[attempt], attempts.end[attempt]
    return Holdings(request, server, cpu, pod_thousandths(run)[pod], *times)
