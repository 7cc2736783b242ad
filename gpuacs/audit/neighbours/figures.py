"""The gauges and metrics of a virtualized run, from its replay."""

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, SECONDS
from gpuacs.audit.files import WATTS
from gpuacs.audit.gauges import Gauge
from gpuacs.audit.neighbours.migrations import Replay
from gpuacs.audit.neighbours.work import makespan_of, totals
from gpuacs.audit.schedule import Schedule, ints
from gpuacs.audit.summary import JOULES_PER_KWH

Figures = dict[str, float | None]


def host_gauges(replay: Replay) -> dict[str, Gauge | None]:
    times, used, busy = np.array(replay.changes, np.int64).reshape(-1, 3).T
    return {
        "packing": Gauge(times, used / max(1, sum(host.cpu for host in replay.hosts))),
        "server_fragmentation": Gauge(times, busy / max(1, len(replay.hosts))),
    }


def paper_figures(schedule: Schedule, replay: Replay, first: int, last: int) -> Figures:
    moves = schedule.extras["migrations"].filter(col("time") <= last)
    outcomes = [shed for time, shed in replay.attempts if time <= last]
    work = sum(used * (last - time) for time, used, _ in replay.changes if time < last)
    offered = sum(host.cpu for host in replay.hosts) * (last - first)
    return {
        "packing": work / offered if offered else None,
        "migrations": moves.height,
        "migration_successes": sum(outcomes),
        "migration_failures": len(outcomes) - sum(outcomes),
        "cpu_shed": sum(moves["cpu"].to_list()) / CORES.steps,
        "penalty_time": sum(moves["pause"].to_list()) / SECONDS.steps,
    }


def energy(schedule: Schedule, replay: Replay) -> float | None:
    if schedule.servers[WATTS[0]].has_nulls() or not schedule.requests["accepted"].any():
        return None
    span, watts = makespan_of(schedule), schedule.servers.select(WATTS).iter_rows()
    drawn = sum(
        idle * host.busy_time
        + empty * (span - host.busy_time)
        + (peak - idle) * host.work / max(host.cpu, 1)
        for host, (idle, peak, empty) in zip(replay.hosts, watts, strict=True)
    )
    return float(drawn) / SECONDS.steps / JOULES_PER_KWH


def figures_of(schedule: Schedule, replay: Replay) -> Figures:
    requests, first, end = schedule.requests, 0, 0
    if requests.height:
        submit = ints(requests, "submit")
        work = sum(requests.select(pl.min_horizontal("runtime", "walltime")).to_series().to_list())
        first, end = int(submit.min()), int(submit.max()) + work // (20 * requests.height)
    ended = requests.filter(col("finish") <= end)
    total_times = (ints(ended, "finish") - ints(ended, "submit")) / SECONDS.steps
    steady = paper_figures(schedule, replay, first, end)
    steady["p90_total_time"] = float(np.quantile(total_times, 0.9)) if ended.height else None
    return {
        **totals(schedule),
        **paper_figures(schedule, replay, first, first + makespan_of(schedule)),
        **{f"steady_{name}": value for name, value in steady.items()},
        **({"energy_kwh": energy(schedule, replay)} if WATTS[0] in schedule.servers else {}),
    }
