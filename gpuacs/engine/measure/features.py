"""The totals that only some runs have: rewards, slowdowns and virtualization."""

import numpy as np

from gpuacs.engine.codes import GAUGES, Gauge, Status, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.measure.row import LEVELS, Curve, HostTotal, Total
from gpuacs.engine.measure.statistics import percentile, record, span_of, sum_times
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys, sum_terms
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.engine.threads import is_leader, share, total
from gpuacs.engine.world import World


@compiled
def sum_rewards(world: World, only_earned: bool) -> float:
    """Return the reward of all elastic jobs, or of those that ended by their deadlines."""
    requests = world.requests
    for request in share(requests.count, ThreadGroup.ALL):
        has_run = world.schedule.status[request] == Status.STARTED
        earns = has_run and world.measures.finish[request] <= requests.deadline[request]
        counts = is_elastic(world, request) and (earns or not only_earned)
        world.scratch.reductions.terms[request] = requests.reward[request] if counts else 0.0
    return sum_terms(world, requests.count)


@hook(Part.OUTCOMES)
def measure_outcomes(world: World) -> None:
    """Measure a run whose requests may end late: one with elastic jobs, or one that slows them."""
    measures, requests, late, completed = world.measures, world.requests, 0, 0
    for request in share(requests.count, ThreadGroup.ALL):
        if world.schedule.status[request] == Status.STARTED:
            late += int(measures.finish[request] > requests.deadline[request])
            completed += 1 - int(measures.killed[request])
    record(world, Total.DEADLINE_MISSES, total(late, ThreadGroup.ALL), 1)
    record(world, Total.SLOWED_COMPLETIONS, total(completed, ThreadGroup.ALL), measures.is_slowed)
    if world.options.jobs > 0:
        record(world, Total.REWARD_RATIO, sum_rewards(world, True), sum_rewards(world, False))
    if world.interference.classes > 0:
        affinities, whole = world.interference.areas[0], world.interference.areas[1] * FULL
        record(world, Total.AFFINITY, min(affinities, whole), whole)


@compiled
def moves_until(world: World, time: int) -> int:
    """Return how many migrations had begun by a time."""
    low, high = 0, world.logs.migrations.count
    while low < high:
        middle = (low + high) >> 1
        if world.logs.migrations.time[middle] <= time:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def measure_window(world: World, at: int, end: int, span: int, cpu_time: float) -> None:
    """Write each `HostTotal` of the period that has this end and length, and used so much CPU."""
    meter, log, successes, failures = world.meter, world.logs.migrations, 0, 0
    for request in share(world.requests.count, ThreadGroup.ALL):
        if world.measures.start[request] <= end:
            successes += int(meter.successes[request])
            failures += int(meter.failures[request])
    moves, whole = moves_until(world, end), world.measures.host_cpu * np.float64(span)
    record(world, at + HostTotal.PACKING, min(cpu_time, whole), whole)
    record(world, at + HostTotal.MIGRATIONS, moves, 1)
    record(world, at + HostTotal.SUCCESSES, total(successes, ThreadGroup.ALL), 1)
    record(world, at + HostTotal.FAILURES, total(failures, ThreadGroup.ALL), 1)
    record(world, at + HostTotal.CPU_SHED, sum_times(world, log.cpu, moves), 1)
    record(world, at + HostTotal.PENALTY, sum_times(world, log.pause, moves), 1)


@compiled
def record_packing_over_time(world: World) -> None:
    """Write the mean packing around each hundredth of the steady state, and the moves so far."""
    timeline, area, row = world.timeline, world.meter.timeline.area, world.measures.row
    step = (world.meter.steady_end - timeline.start[0]) / (LEVELS - 1)
    at, earlier_rows, used_before, edge_before = 0, 0.0, 0.0, 0.0
    for level in range(LEVELS if step > 0 else 0):
        edge = min(level + 0.5, LEVELS - 1.0) * step
        while at + 1 < timeline.rows and timeline.start[at + 1] - timeline.start[0] <= edge:
            earlier_rows, at = earlier_rows + area[at * GAUGES + Gauge.CPU], at + 1
        part = min(1.0, (edge - (timeline.start[at] - timeline.start[0])) / span_of(world, at))
        used = earlier_rows + part * area[at * GAUGES + Gauge.CPU]
        packing = (used - used_before) / (edge - edge_before) / world.measures.host_cpu
        row[Curve.PACKING_OVER_TIME + level], used_before, edge_before = packing, used, edge
        instant = int(timeline.start[0]) + round(level * step)
        row[Curve.MIGRATIONS_OVER_TIME + level] = moves_until(world, instant)


@hook(Part.HOST_TOTALS)
def measure_hosts(world: World, makespan: int) -> None:
    """Measure virtualization, over the whole run and over its steady state."""
    meter, requests, space = world.meter, world.requests, world.scratch.reductions
    for host in share(world.provider.hosts, ThreadGroup.ALL):
        space.terms[host] = meter.work[host]
    measure_window(world, Total.HOSTS, world.now, makespan, sum_terms(world, world.provider.hosts))
    end, ended = meter.steady_end, 0
    span = end - int(requests.submit[0]) if requests.count > 0 else 0
    measure_window(world, Total.STEADY_HOSTS, end, span, meter.steady_work[0])
    for request in share(requests.count, ThreadGroup.ALL):
        finish = int(world.measures.finish[request])
        counts = int(world.schedule.status[request] == Status.STARTED and finish <= end)
        space.keys[request], ended = counts * (finish - requests.submit[request]), ended + counts
    ended = total(ended, ThreadGroup.ALL)
    sort_keys(world, requests.count)
    if ended > 0:
        p90 = percentile(world, requests.count - ended, ended, 90.0)
        record(world, Total.STEADY_P90_TOTAL_TIME, p90, 1)
    if is_leader() and world.timeline.rows > 0:
        record_packing_over_time(world)
