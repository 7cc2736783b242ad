"""Recomputing the metrics of virtualization: packing, migrations and the steady state."""

import math

import polars as pl
from polars import col

from gpuacs.audit.amounts import (
    CORES,
    EXACT_BITS,
    SECONDS,
)
from gpuacs.audit.expected import NOTHING, Expected, ExpectedMetrics, p90, ratio
from gpuacs.audit.schedule import StoredSchedule, ints
from gpuacs.audit.virtualization import HostReplay


def move_totals(schedule: StoredSchedule, hosts: HostReplay, last: int) -> dict[str, float]:
    """Return the totals of the migrations up to the time `last`."""
    moves = schedule.table("migrations").filter(col("time") <= last)
    outcomes = [shed for time, shed in hosts.outcomes if time <= last]
    return {
        "migrations": moves.height,
        "migration_successes": sum(outcomes),
        "migration_failures": len(outcomes) - sum(outcomes),
        "cpu_shed": sum(moves["cpu"].to_list()) / CORES.steps,
        "penalty_time": sum(moves["pause"].to_list()) / SECONDS.steps,
    }


def host_figures(
    schedule: StoredSchedule, hosts: HostReplay, first: int, last: int, near: int
) -> ExpectedMetrics:
    """Return the metrics of hosts up to `last`. An event within `near` of it may count or not."""
    least, most = (move_totals(schedule, hosts, last + side * near) for side in (-1, 1))
    cpu_time = sum(used * (last - time) for time, used, _ in hosts.changes if time < last)
    cores, max_error = sum(host.cpu for host in hosts.hosts), schedule.time_error
    unsure = cores * (near + 2 * max_error)
    moved = unsure + max_error * hosts.stepped_cpu
    counts = {name: Expected(least[name], most[name] - least[name]) for name in least}
    return {"packing": ratio(cpu_time, cores * (last - first), moved, unsure), **counts}


def p90_total_time(requests: pl.DataFrame, end: int, near: int) -> Expected:
    """Return the 90th percentile total time of the requests that have finished by `end`."""
    ended = requests.filter(col("finish") <= end + near)
    if (ended["finish"] > end - near).any():
        return Expected(0, math.inf)  # the tables cannot tell which requests those are
    total_times = (ints(ended, "finish") - ints(ended, "submit")) / SECONDS.steps
    return Expected(float(p90(total_times)), near / SECONDS.steps) if ended.height else NOTHING


def steady_figures(schedule: StoredSchedule, hosts: HostReplay, first: int) -> ExpectedMetrics:
    """Return the metrics of the steady state.

    It ends 5% of the mean runtime after the last submit.
    """
    requests = schedule.requests
    work = sum(requests.select("runtime", "walltime").min_horizontal().to_list())
    end = int(ints(requests, "submit").max(initial=0)) + work // (20 * max(1, requests.height))
    near = 3 * (end >> EXACT_BITS)
    steady = host_figures(schedule, hosts, first, end, near)
    steady["p90_total_time"] = p90_total_time(requests, end, near)
    return {f"steady_{name}": figure for name, figure in steady.items()}
