"""Reducing a finished run to its row of totals, where it ran. `row.py` lists them."""

import math

import numpy as np

from gpuacs.engine.codes import GAUGES, NONE, Cause, Gauge, Status, ThreadGroup
from gpuacs.engine.language import Int64s, barrier, compiled
from gpuacs.engine.measure.capacity import measure_capacity
from gpuacs.engine.measure.energy import measure_energy
from gpuacs.engine.measure.features import measure_hosts, measure_outcomes
from gpuacs.engine.measure.row import ROW, Curve, Total
from gpuacs.engine.measure.statistics import (
    record,
    record_percentiles,
    record_share_percentiles,
    record_tail,
    sum_areas,
    sum_times,
)
from gpuacs.engine.measure.utility import measure_utility
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sum_terms
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.restarts import is_cut_short
from gpuacs.engine.stranding import FINER
from gpuacs.engine.threads import greatest_wide, is_leader, share, total
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

SLOWDOWN_BOUND = 10 * SECOND


@hook(Part.TOTALS)
def measure(world: World, _: int) -> None:
    """Fill `world.measures`. Every thread of the run executes this."""
    measures = world.measures
    for at in share(ROW, ThreadGroup.ALL):
        measures.row[at] = math.nan
    read_attempts(world)
    makespan = measure_times(world)
    measure_recorded(world)
    measure_work(world)
    measure_utility(world)
    for gauge in range(Gauge.CPU, GAUGES):
        whole = measures.capacity[gauge] * makespan
        record(world, Total.MEAN_SHARES + gauge, min(sum_areas(world, gauge), whole), whole)
    record_share_percentiles(world, Curve.SERVER_FRAGMENTATION, Gauge.BUSY_SERVERS)
    record_share_percentiles(world, Curve.LINK_FRAGMENTATION, Gauge.BUSY_LINKS)
    record_share_percentiles(world, Curve.CPU_FOOTPRINT, Gauge.CPU)
    if world.energy.is_used and world.schedule.starts > 0:
        measure_energy(world, makespan)
    if world.restarts.is_used:
        measure_capacity(world, makespan)
    if measures.is_fill:
        gpus = measures.capacity[Gauge.GPU]
        record(world, Total.GPU_WHEN_FULL, world.stranding.allocated_when_full, gpus)
        record(world, Total.STRANDED_WHEN_FULL, world.stranding.stranded_when_full / FINER, gpus)
    if measures.may_end_late:
        measure_outcomes(world)
    if world.provider.hosts > 0:
        measure_hosts(world, makespan)


@compiled
def read_attempts(world: World) -> None:
    """Find each request's first start and last end, and the work that it did."""
    measures, requests, log = world.measures, world.requests, world.logs.attempts
    preemptions = 0
    for request in share(requests.count, ThreadGroup.ALL):
        measures.start[request] = measures.finish[request] = world.schedule.decided_at[request]
    barrier()
    for row in share(log.count, ThreadGroup.ALL):
        is_cancelled = log.cause[row] == Cause.CANCELLED
        preemptions += int(is_cancelled or log.cause[row] == Cause.PREEMPTED)
        if log.cause[row] < Cause.PREEMPTED:  # a request has at most one such attempt
            request, overran = int(log.request[row]), log.cause[row] == Cause.OVERRUN
            undone = world.progress.left[request] if overran else 0
            measures.finish[request] = log.end[row]
            work = requests.duration[request] - undone
            work = world.restarts.saved[request] if world.restarts.is_used else work
            measures.work[request] = 0 if is_cancelled else work
            measures.killed[request] = overran or is_cancelled or is_cut_short(world, request)
    record(world, Total.PREEMPTIONS, total(preemptions, ThreadGroup.ALL), 1)
    for row in range(log.count - 1 if is_leader() and world.logs.may_fill else -1, -1, -1):
        measures.start[log.request[row]] = log.start[row]
    barrier()


@compiled
def earlier_pieces(world: World, request: int) -> int:
    """Return how long the request's job ran before it, or NONE if it does not stand for a job.

    A job that was cut into pieces is measured once, by the last.
    """
    given = world.measures.given
    if world.schedule.status[request] != Status.STARTED:
        return NONE
    return int(given.earlier_pieces[request]) if given.has_pieces else 0


@compiled
def measure_times(world: World) -> int:
    """Count the outcomes, and measure the delays and total times. Return the makespan.

    A slowdown is relative to the request's work at full speed, or if it has none to its last
    attempt. The makespan covers every attempt, even of a request that was rejected afterwards.
    """
    measures, submit, count = world.measures, world.requests.submit, world.requests.count
    space, status, log = world.scratch.reductions, world.schedule.status, world.logs.attempts
    accepted, jobs, killed, makespan = 0, 0, 0, 0
    for request in share(count, ThreadGroup.ALL):
        earlier = earlier_pieces(world, request)
        is_job = int(earlier != NONE)
        start, finish = int(measures.start[request]), int(measures.finish[request])
        undisturbed = int(measures.work[request])
        if undisturbed == 0 or is_elastic(world, request):
            undisturbed = finish - int(world.schedule.decided_at[request])
        slowdown = (earlier + finish - submit[request]) / max(earlier + undisturbed, SLOWDOWN_BOUND)
        space.keys[request] = is_job * (start - submit[request])
        space.terms[request] = is_job * max(1.0, slowdown)
        accepted += int(status[request] == Status.STARTED)
        jobs, killed = jobs + is_job, killed + int(measures.killed[request])
    for row in share(log.count, ThreadGroup.ALL):
        makespan = max(makespan, int(log.end[row]) - int(submit[0]))
    jobs, makespan = total(jobs, ThreadGroup.ALL), greatest_wide(makespan, ThreadGroup.ALL)
    record(world, Total.REQUESTS, count, 1)
    record(world, Total.ACCEPTED, total(accepted, ThreadGroup.ALL), 1)
    record(world, Total.JOBS, jobs, 1)
    record(world, Total.KILLED, total(killed, ThreadGroup.ALL), 1)
    record(world, Total.MAKESPAN, makespan, min(log.count, 1))
    record(world, Total.DELAY, sum_times(world, space.keys, count), min(jobs, 1))
    record(world, Total.BOUNDED_SLOWDOWN, sum_terms(world, count), jobs)
    record_percentiles(world, Curve.DELAY, count, jobs)
    record_tail(world, count, jobs)
    for request in share(count, ThreadGroup.ALL):
        earlier = earlier_pieces(world, request)
        total_time = earlier + measures.finish[request] - submit[request]
        space.keys[request] = int(earlier != NONE) * total_time
    record(world, Total.TOTAL_TIME, sum_times(world, space.keys, count), min(jobs, 1))
    record_percentiles(world, Curve.TOTAL_TIME, count, jobs)
    return makespan


@compiled
def measure_recorded(world: World) -> None:
    """Measure the mean delay that the log records, for the requests that were accepted here."""
    given, keys, known = world.measures.given, world.scratch.reductions.keys, 0
    count = world.requests.count if given.has_recorded else 0
    for request in share(count, ThreadGroup.ALL):
        start = int(given.recorded_start[request])
        counts = int(world.schedule.status[request] == Status.STARTED and start != NONE)
        keys[request], known = counts * (start - world.requests.submit[request]), known + counts
    known = total(known, ThreadGroup.ALL)
    record(world, Total.RECORDED_DELAY, sum_times(world, keys, count), known)


@compiled
def sum_products(world: World, sizes: Int64s, times: Int64s) -> float:
    """Return the sum of size × time over the requests."""
    for request in share(world.requests.count, ThreadGroup.ALL):
        world.scratch.reductions.terms[request] = np.float64(sizes[request]) * times[request]
    return sum_terms(world, world.requests.count)


@compiled
def measure_work(world: World) -> None:
    """Measure the share of the requested size × runtime that ran, averaged over CPU and GPUs.

    Memory counts only if nothing else is asked for, because a log's memory is often ignored, and
    runs with and without it must be comparable. An elastic job has no fixed runtime.
    """
    requests, shares, counted, computing = world.requests, 0.0, 0, 0
    for request in share(requests.count, ThreadGroup.ALL):
        computing += int(requests.cpu.request_min[request] + requests.request_gpu[request] > 0)
    has_only_memory = total(computing, ThreadGroup.ALL) == 0
    first = requests.ram.request_min if has_only_memory else requests.cpu.request_min
    for resource in range(0 if world.options.jobs > 0 else 2):
        gpus = world.devices.request_gpu if world.devices.count > 0 else requests.request_gpu
        sizes = first if resource == 0 else gpus
        asked = sum_products(world, sizes, requests.runtime)
        if asked > 0:
            shares += sum_products(world, sizes, world.measures.work) / asked
            counted += 1
    record(world, Total.WORK_RATIO, shares, counted)
