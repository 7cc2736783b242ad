"""Reducing a finished run to its row of totals, where it ran. `row.py` lists them."""

import math

import numpy as np

from gpuacs.engine.codes import GAUGES, Cause, Gauge, Status, ThreadGroup
from gpuacs.engine.language import Int64s, barrier, compiled
from gpuacs.engine.measure.features import measure_energy, measure_hosts, measure_outcomes
from gpuacs.engine.measure.row import ROW, Curve, Total
from gpuacs.engine.measure.statistics import (
    record,
    record_percentiles,
    record_share_percentiles,
    sum_areas,
    sum_times,
)
from gpuacs.engine.measure.utility import measure_utility
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sum_terms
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
    measure_work(world)
    measure_utility(world)
    for gauge in range(Gauge.CPU, GAUGES):
        whole = measures.capacity[gauge] * makespan
        record(world, Total.MEAN_SHARES + gauge, min(sum_areas(world, gauge), whole), whole)
    record_share_percentiles(world, Curve.SERVER_FRAGMENTATION, Gauge.BUSY_SERVERS)
    record_share_percentiles(world, Curve.LINK_FRAGMENTATION, Gauge.BUSY_LINKS)
    record_share_percentiles(world, Curve.CPU_FOOTPRINT, Gauge.CPU)
    if measures.has_watts and world.schedule.starts > 0:
        measure_energy(world, makespan)
    if measures.may_end_late:
        measure_outcomes(world)
    if world.provider.hosts > 0:
        measure_hosts(world, makespan)


@compiled
def read_attempts(world: World) -> None:
    """Find each request's first start and last end, and the work that it did."""
    measures, requests, log = world.measures, world.requests, world.logs.attempts
    for request in share(requests.count, ThreadGroup.ALL):
        measures.start[request] = measures.finish[request] = world.schedule.decided_at[request]
    barrier()
    for row in share(log.count, ThreadGroup.ALL):
        if log.cause[row] < Cause.PREEMPTED:  # a request has at most one such attempt
            request, overran = int(log.request[row]), log.cause[row] == Cause.OVERRUN
            undone = world.progress.left[request] if overran else 0
            measures.finish[request] = log.end[row]
            measures.work[request] = requests.duration[request] - undone
            is_cut_short = requests.runtime[request] > requests.walltime[request]
            measures.killed[request] = overran or is_cut_short
    for row in range(log.count if is_leader() and world.logs.may_fill else 0):
        request = int(log.request[row])
        measures.start[request] = min(measures.start[request], log.start[row])
    barrier()


@compiled
def measure_times(world: World) -> int:
    """Count the outcomes, and measure the delays and total times. Return the makespan."""
    measures, submit, count = world.measures, world.requests.submit, world.requests.count
    space, status = world.scratch.reductions, world.schedule.status
    accepted, killed, makespan = 0, 0, 0
    for request in share(count, ThreadGroup.ALL):
        has_run = int(status[request] == Status.STARTED)
        start, finish = int(measures.start[request]), int(measures.finish[request])
        slowdown = (finish - submit[request]) / max(finish - start, SLOWDOWN_BOUND)
        space.keys[request] = has_run * (start - submit[request])
        space.terms[request] = has_run * max(1.0, slowdown)
        accepted, killed = accepted + has_run, killed + int(measures.killed[request])
        makespan = max(makespan, has_run * (finish - int(submit[0])))
    accepted, makespan = total(accepted, ThreadGroup.ALL), greatest_wide(makespan, ThreadGroup.ALL)
    record(world, Total.REQUESTS, count, 1)
    record(world, Total.ACCEPTED, accepted, 1)
    record(world, Total.KILLED, total(killed, ThreadGroup.ALL), 1)
    record(world, Total.MAKESPAN, makespan, min(accepted, 1))
    record(world, Total.DELAY, sum_times(world, space.keys, count), min(accepted, 1))
    record(world, Total.BOUNDED_SLOWDOWN, sum_terms(world, count), accepted)
    record_percentiles(world, Curve.DELAY, count, accepted)
    for request in share(count, ThreadGroup.ALL):
        has_run = int(status[request] == Status.STARTED)
        space.keys[request] = has_run * (measures.finish[request] - submit[request])
    record_percentiles(world, Curve.TOTAL_TIME, count, accepted)
    return makespan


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
        sizes = first if resource == 0 else requests.request_gpu
        asked = sum_products(world, sizes, requests.runtime)
        if asked > 0:
            shares += sum_products(world, sizes, world.measures.work) / asked
            counted += 1
    record(world, Total.WORK_RATIO, shares, counted)
