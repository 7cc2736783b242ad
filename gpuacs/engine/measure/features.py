"""The totals that only some runs have: energy, rewards, slowdowns and virtualization."""

import numpy as np

from gpuacs.engine.codes import GAUGES, NEVER, Cause, Gauge, Status, ThreadGroup
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.measure.row import LEVELS, Curve, HostTotal, Total
from gpuacs.engine.measure.statistics import percentile, record, span_of, sum_times
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys, sum_terms
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.engine.threads import is_leader, share, total
from gpuacs.engine.world import World


@compiled
def add_holding(world: World, server: int, cpu: int, attempt: int) -> None:
    """Add the CPU that a pod held in an attempt to its server's use. Later ends must come first."""
    measures, log = world.measures, world.logs.attempts
    start, end = int(log.start[attempt]), int(log.end[attempt])
    measures.cpu_time[server] += cpu * np.float64(end - start)
    measures.busy_time[server] += max(0, min(end, int(measures.busy_from[server])) - start)
    measures.busy_from[server] = min(int(measures.busy_from[server]), start)


@compiled
def sum_holdings(world: World) -> None:
    """Find how much CPU each server granted over time, and for how long it held any pod."""
    log, earlier, first_pod = world.logs.attempts, world.logs.allocations, world.requests.first_pod
    row = earlier.count - 1
    for server in range(world.cluster.servers):
        world.measures.busy_from[server] = NEVER
    for attempt in range(log.count - 1, -1, -1):
        while row >= 0 and earlier.attempt[row] == attempt:
            add_holding(world, earlier.server[row], earlier.cpu[row], attempt)
            row -= 1
        if log.cause[attempt] < Cause.PREEMPTED:
            for pod in range(first_pod[log.request[attempt]], first_pod[log.request[attempt] + 1]):
                add_holding(
                    world, world.allocations.server[pod], world.allocations.cpu[pod], attempt
                )


@hook(Part.ENERGY)
def measure_energy(world: World, makespan: int) -> None:
    """Measure the energy drawn during the makespan.

    Under virtualization, a host's power follows the CPU that is used on it, not what is granted.
    """
    measures, hosts = world.measures, world.provider.hosts
    if is_leader() and hosts == 0:
        sum_holdings(world)
    barrier()
    servers, watts = hosts if hosts > 0 else world.cluster.servers, measures.watts
    cpu_time = world.meter.work if hosts > 0 else measures.cpu_time
    busy_time = world.meter.busy_time if hosts > 0 else measures.busy_time
    for server in share(servers, ThreadGroup.ALL):
        idle, peak, empty = watts[3 * server], watts[3 * server + 1], watts[3 * server + 2]
        drawn = empty * makespan + (idle - empty) * busy_time[server]
        drawn += (peak - idle) * cpu_time[server] / max(measures.cpu[server], 1)
        world.scratch.reductions.terms[server] = drawn
    record(world, Total.ENERGY, max(0.0, sum_terms(world, servers)), 1)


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
