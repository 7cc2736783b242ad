"""Holding requests that have slack until electricity is cleaner or cheaper.

A request takes the start with the lowest mean over its walltime, as in Wiesner et al., "Let's Wait
Awhile" (Middleware 2021). There the capacity is endless. Here all would rush for the same hour and
miss their deadlines, so each moves only to a time at which the others' load leaves room.
"""

from dataclasses import replace

import numpy as np

from gpuacs.build.problem import Problem
from gpuacs.build.step_series import StepSeries
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.scale import HOUR
from gpuacs.workload.arrays import NO_DEADLINE, group_sums

LONGEST_WAIT = 7 * 24 * HOUR
CHOICES = 200  # the plan's slots are long enough for a usual request to have no more starts
PARTS = 10  # of a usual walltime, since a request is booked for all of each slot that it touches
MOST_SLOTS = 10**6
LEAST_GAIN = 1e-6  # as a share of the series' largest value; less may be rounding


def dominant_shares(problem: Problem) -> Float64s:
    """Return the largest share that each request takes of all the cores, memory or GPUs."""
    workload, servers = problem.workload, problem.packed.datacenter
    gpu = workload.gpu * WHOLE_GPU + (0 if workload.gpu_share is None else workload.gpu_share)
    asked = workload.cpu_min, workload.ram_min, gpu
    totals = servers.cpu.sum(), servers.ram.sum(), servers.gpu.sum() * WHOLE_GPU
    shares = [
        group_sums(amounts, workload.first_container) / max(total, 1)
        for amounts, total in zip(asked, totals, strict=True)
    ]
    return np.asarray(np.max(shares, axis=0))


def longest_waits(problem: Problem, ready: Int64s, series: StepSeries, margin: float) -> Int64s:
    """Return how long each request may be held. None is, if it is in a chain of dependencies."""
    workload = problem.workload
    may_wait = (workload.deadline != NO_DEADLINE) & ~problem.is_elastic & (ready >= series.time[0])
    if rows := workload.dependencies:
        may_wait[rows.request] = may_wait[rows.other] = False
    end = ready + workload.walltime
    slack = np.minimum((workload.deadline - end) * (1 - margin), series.time[-1] - end)
    return np.where(may_wait, np.clip(slack, 0, LONGEST_WAIT), 0).astype(np.int64)


def slot_length(series: StepSeries, walltimes: Int64s, waits: Int64s, span: int) -> int:
    """Return a whole fraction of the series' step, as the unit in which load is planned."""
    step = int(np.median(np.diff(series.time)))
    wanted = max(float(np.median(walltimes)) / PARTS, float(np.median(waits)) / CHOICES, 1)
    return max(step // max(int(step / wanted), 1), span // MOST_SLOTS, 1)


def shifted(problem: Problem, series: StepSeries, margin: float) -> Problem:
    """Return the problem with each request held until its best start.

    Args:
        problem: The problem, whose requests plan in the order of their arrival.
        series: What to keep low. It is known in advance, and so is the load that will arrive.
        margin: The share of a request's slack, and of the capacity, that is left free.
    """
    workload, origin = problem.workload, int(series.time[0])
    holds = [each for each in (workload.eligible, workload.not_before) if each is not None]
    ready = np.max([workload.submit, *holds], axis=0)
    waits, walltimes = longest_waits(problem, ready, series, margin), workload.walltime
    if not (may_wait := (waits > 0) & (walltimes > 0)).any():
        return problem
    span = int((ready + waits + walltimes)[may_wait].max()) - origin
    slot = slot_length(series, walltimes[may_wait], waits[may_wait], span)
    load, times = np.zeros(span // slot + 2), (series.time - origin).astype(np.float64)
    least_gain, starts = LEAST_GAIN * np.abs(series.value).max(), ready - origin
    shares = dominant_shares(problem)
    shares[shares > 1] = 0  # it will be rejected

    def book(start: int, walltime: int, share: float) -> None:
        load[max(start // slot, 0) : max(-(-(start + walltime) // slot), 0)] += share

    columns = starts, waits * may_wait, walltimes, shares
    rows = list(zip(*(each.tolist() for each in columns), strict=True))
    for start, _, walltime, share in rows:
        book(start, walltime, share)
    for request, (start, wait, walltime, share) in enumerate(rows):
        first, last, length = start // slot + 1, (start + wait) // slot, -(-walltime // slot)
        if last >= first:
            book(start, walltime, -share)
            is_full = load[first : last + length] > max(1 - margin - share, 0) + 1e-9
            full = np.append(0, np.cumsum(is_full))
            choices = np.append(
                start, (first + np.flatnonzero(full[length:] == full[:-length])) * slot
            )
            ends, begins = np.interp([choices + walltime, choices], times, series.area)
            means = (ends - begins) / walltime
            starts[request] = start = int(choices[np.argmax(means <= means.min() + least_gain)])
            book(start, walltime, share)
    before = workload.submit if workload.not_before is None else workload.not_before
    not_before = np.where(starts + origin > ready, starts + origin, before)
    return replace(problem, workload=replace(workload, not_before=not_before))
