"""The gauges and metrics of a virtualized run, from its replay."""

import math

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, EXACT_BITS, SECONDS
from gpuacs.audit.figure import NOTHING, Figure, ratio
from gpuacs.audit.files import WATTS
from gpuacs.audit.gauges import Gauge
from gpuacs.audit.neighbours.migrations import Replay
from gpuacs.audit.neighbours.work import makespan_of, totals
from gpuacs.audit.schedule import Schedule, ints
from gpuacs.audit.summary import JOULES_PER_KWH

Figures = dict[str, Figure]


def steps_of(schedule: Schedule, replay: Replay) -> tuple[int, int]:
    """Return how often a host's load changes, and the millicores of all those changes."""
    moves = schedule.extras["migrations"]
    cpu = sum(pod.demand for pod in replay.pods) + sum(moves["cpu"].to_list())
    return 2 * (len(replay.pods) + moves.height), 2 * cpu


def host_gauges(schedule: Schedule, replay: Replay) -> dict[str, Gauge | None]:
    times, used, busy = np.array(replay.changes, np.int64).reshape(-1, 3).T
    cores, hosts = max(1, sum(host.cpu for host in replay.hosts)), max(1, len(replay.hosts))
    steps, cpu = steps_of(schedule, replay)
    return {
        "packing": Gauge(times, used / cores, cpu / cores),
        "server_fragmentation": Gauge(times, busy / hosts, steps / hosts),
    }


def move_totals(schedule: Schedule, replay: Replay, last: int) -> dict[str, float]:
    moves = schedule.extras["migrations"].filter(col("time") <= last)
    outcomes = [shed for time, shed in replay.attempts if time <= last]
    return {
        "migrations": moves.height,
        "migration_successes": sum(outcomes),
        "migration_failures": len(outcomes) - sum(outcomes),
        "cpu_shed": sum(moves["cpu"].to_list()) / CORES.steps,
        "penalty_time": sum(moves["pause"].to_list()) / SECONDS.steps,
    }


def paper_figures(schedule: Schedule, replay: Replay, first: int, last: int, near: int) -> Figures:
    """What happens within `near` of `last` may have come before it or after."""
    least, most = (move_totals(schedule, replay, last + side * near) for side in (-1, 1))
    work = sum(used * (last - time) for time, used, _ in replay.changes if time < last)
    cores, doubt = sum(host.cpu for host in replay.hosts), schedule.time_doubt
    unsure = cores * (near + 2 * doubt)
    moved = unsure + doubt * steps_of(schedule, replay)[1]
    counts = {name: Figure(least[name], most[name] - least[name]) for name in least}
    return {"packing": ratio(work, cores * (last - first), moved, unsure), **counts}


def energy(schedule: Schedule, replay: Replay) -> Figure:
    if schedule.servers[WATTS[0]].has_nulls() or not schedule.requests["accepted"].any():
        return NOTHING
    span, watts = makespan_of(schedule), schedule.servers.select(WATTS).rows()
    drawn = sum(
        idle * host.busy_time
        + empty * (span - host.busy_time)
        + (peak - idle) * host.work / max(host.cpu, 1)
        for host, (idle, peak, empty) in zip(replay.hosts, watts, strict=True)
    )
    unsure = schedule.time_doubt * (steps_of(schedule, replay)[0] + 2 * len(watts))
    return ratio(drawn, SECONDS.steps * JOULES_PER_KWH, unsure * max(map(sum, watts)), 0)


def p90_total_time(requests: pl.DataFrame, end: int, near: int) -> Figure:
    """Of the requests that have finished by `end`."""
    ended = requests.filter(col("finish") <= end + near)
    if (ended["finish"] > end - near).any():
        return Figure(0, math.inf)  # the tables cannot tell which requests those are
    total_times = (ints(ended, "finish") - ints(ended, "submit")) / SECONDS.steps
    if not ended.height:
        return NOTHING
    return Figure(float(np.quantile(total_times, 0.9)), near / SECONDS.steps)


def figures_of(schedule: Schedule, replay: Replay) -> Figures:
    requests, first, end = schedule.requests, 0, 0
    if requests.height:
        submit = ints(requests, "submit")
        work = sum(requests.select(pl.min_horizontal("runtime", "walltime")).to_series().to_list())
        first, end = int(submit.min()), int(submit.max()) + work // (20 * requests.height)
    near = 3 * (end >> EXACT_BITS)
    steady = paper_figures(schedule, replay, first, end, near)
    steady["p90_total_time"] = p90_total_time(requests, end, near)
    return {
        **totals(schedule),
        **paper_figures(schedule, replay, first, first + makespan_of(schedule), 0),
        **{f"steady_{name}": value for name, value in steady.items()},
        **({"energy_kwh": energy(schedule, replay)} if WATTS[0] in schedule.servers else {}),
    }
