"""Recomputing the metrics of the summary from the tables."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit import restarts
from gpuacs.audit.amounts import (
    CORES,
    EXACT_BITS,
    MBPS,
    SECONDS,
    Floats,
    Ints,
    max_error,
    max_error_of,
)
from gpuacs.audit.attempts import WAS_PREEMPTED
from gpuacs.audit.energy import WATT_MICROSECONDS_PER_KWH, PowerModel
from gpuacs.audit.files import LATER_SHARES, SHARES, WATTS, Files
from gpuacs.audit.findings import Violations
from gpuacs.audit.progress import FULL
from gpuacs.audit.replay import Replay
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, StoredSchedule, ints, summed
from gpuacs.audit.timeline import ROUNDING, Gauges, StepFunction
from gpuacs.audit.virtualization import HostReplay
from gpuacs.errors import quoted

RELATIVE_ERROR = 1e-9
HOUR = 3600 * SECONDS.steps
SLOWDOWN_FLOOR = 10 * SECONDS.steps

OF_RESTARTS = (
    "interruptions",
    "goodput",
    "idle_share",
    "checkpoint_share",
    "restart_share",
    "redone_share",
)
VERSIONS = ("format_version", "upgraded_from", "gpuacs_version")
NOT_METRICS = (*VERSIONS, "features", "input_hash", "backend", "engine_seconds")
ADDED_LATER = (  # an older format may lack them
    *("work_ratio", "p50_delay", "p95_delay", "p99_delay", "recorded_mean_delay", "preemptions"),
    *("mean_total_time", *LATER_SHARES, *OF_RESTARTS, "carbon_kg", "energy_cost", "gpu_allocation"),
)
OF_HOSTS = (
    *("packing", "migrations", "migration_successes", "migration_failures"),
    *("cpu_shed", "penalty_time"),
)
OF_FEATURES = (  # null or absent in a run without their features
    *("reward_ratio", "deadline_misses", "throughput", "mean_affinity", *OF_HOSTS),
    *(*OF_RESTARTS, "carbon_kg", "energy_cost", "gpu_allocation"),
    *(f"steady_{name}" for name in ("p90_total_time", *OF_HOSTS)),
)

IS_LATE = (col("finish") > col("deadline")).fill_null(False)
# Rounding keeps order, so only a finish on the same float as its deadline may be on either side.
MAY_BE_LATE = ((col("finish") == col("deadline")) & (max_error_of(col("finish")) > 0)).fill_null(
    False
)


class Expected(NamedTuple):
    """A metric's value according to the tables, and how far from it the summary's may be."""

    value: float | None
    error: float = 0  # beyond RELATIVE_ERROR
    unknown: str = ""  # if the tables cannot give it, why

    def allows(self, stated: object) -> bool:
        if stated is None:
            return self.value is None or self.error == math.inf
        if self.value is None or isinstance(stated, bool) or not isinstance(stated, int | float):
            return False
        margin = self.error + (0 if type(self.value) is int else RELATIVE_ERROR * abs(self.value))
        return self.value - margin <= stated <= self.value + margin


ExpectedMetrics = dict[str, Expected]
NOTHING = Expected(None)
p90 = partial(np.percentile, q=90)


def unknown(reason: str) -> Expected:
    return Expected(None, unknown=reason)


def ratio(top: float, bottom: float, top_error: float, bottom_error: float) -> Expected:
    """Divide two amounts that each have an error. If the bottom may be 0, any value is allowed."""
    if bottom <= bottom_error:
        return Expected(0, math.inf) if bottom_error else NOTHING
    return Expected(
        top / bottom, (top_error + top / bottom * bottom_error) / (bottom - bottom_error)
    )


def counts(requests: pl.DataFrame) -> ExpectedMetrics:
    accepted = int(requests["accepted"].sum())
    return {
        "requests": Expected(requests.height),
        "accepted": Expected(accepted),
        "rejected": Expected(requests.height - accepted),
        "killed": Expected(int((requests["status"] == "killed").sum())),
        "acceptance_ratio": Expected(accepted / requests.height) if requests.height else NOTHING,
    }


def waits(started: pl.DataFrame) -> ExpectedMetrics:
    """Return the metrics of delay and total time."""
    submit, start, finish = (ints(started, name) for name in ("submit", "start", "finish"))
    delay, total = (start - submit) / SECONDS.steps, (finish - submit) / SECONDS.steps
    logged = (
        started["recorded_start"].to_numpy() if "recorded_start" in started else submit * np.nan
    )
    recorded = (logged - submit / SECONDS.steps)[~np.isnan(logged)]
    error = 2 * max_error(finish).max(initial=0) / SECONDS.steps

    def figure(values: Floats, statistic: Callable[[Floats], Any], scale: float = 1) -> Expected:
        return Expected(float(statistic(values)), error * scale) if len(values) else NOTHING

    return {
        "mean_delay": figure(delay, np.mean),
        **{f"p{q}_delay": figure(delay, partial(np.percentile, q=q)) for q in (50, 90, 95, 99)},
        "recorded_mean_delay": figure(recorded, np.mean),
        "max_delay": figure(delay, np.max),
        "total_delay": figure(delay, np.sum, len(delay)),
        "mean_total_time": figure(total, np.mean),
        "p90_total_time": figure(total, p90),
    }


def work_done(stated: StoredSchedule, replay: Replay) -> tuple[Floats, Floats]:
    """Return the work that each request did, and how far that may be off.

    A request that is killed on overrun counts what it did, and one that is cancelled nothing.
    """
    if "restarts" in stated.features:
        return (ran := restarts.work_done(stated)), np.full(len(ran), 4.0 * stated.time_error)
    schedule, requests = stated, replay.requests
    is_done = requests["accepted"].to_numpy()
    ran = np.minimum(ints(requests, "runtime"), ints(requests, "allowed")) * is_done * 1.0
    unsure = np.zeros_like(ran)
    killed = (requests["status"] == "killed").to_numpy()
    if schedule.kills_overruns and "max_min" in schedule.features:
        listed = requests.select((col("finish") - col("start")) / col("slowdown")).to_series()
        ran = np.where(killed, listed.fill_null(0).to_numpy(), ran)
    elif schedule.kills_overruns:
        ran -= ints(requests, "left") * killed
        unsure += 4 * schedule.time_error * requests.height * killed  # any event may change a rate
    return ran, unsure


def slowdown(stated: StoredSchedule, last: pl.DataFrame, ran: Floats, unsure: Floats) -> Expected:
    """Return the mean bounded slowdown. It is relative to the work, or else to the last attempt."""
    accepted = stated.requests["accepted"].to_numpy()
    if not accepted.any():
        return NOTHING
    submit, start, finish = (ints(last.filter(ACCEPTED), n) for n in ("submit", "start", "finish"))
    by_work = (
        (ran > 0) & ~last["elastic"].to_numpy() & ("upgraded_from" not in stated.files.summary)
    )
    length = np.where(by_work[accepted], ran[accepted], finish - start)
    each = np.maximum(1, (finish - submit) / np.maximum(length, SLOWDOWN_FLOOR))
    error = (2 * max_error(finish).max() + unsure.max()) / SECONDS.steps
    return Expected(float(each.mean()), error * each.max())


def work_ratio(stated: StoredSchedule, ran: Floats, unsure: Floats) -> Expected:
    """Return the share of the work that ran."""
    requests, containers = stated.requests, stated.containers
    if requests["elastic"].any():
        return NOTHING
    runtime = requests["runtime"].cast(pl.Float64).to_numpy()
    computes, shares = any(containers[name].sum() for name in ("cpu_min", "gpu")), []
    for minimum in ("cpu_min", "gpu") if computes else ("ram_min_gb",):
        size = summed(containers, col(minimum), requests.height)
        if asked := (size * runtime).sum():
            shares.append(((size * ran).sum() / asked, (size * unsure).sum() / asked))
    return Expected(*np.mean(shares, axis=0).tolist()) if shares else NOTHING


def with_whole_gpus(stated: StoredSchedule) -> pl.DataFrame:
    """Return the containers, without the GPUs of pods that have only a part of one."""
    if stated.whole_gpu == 1:
        return stated.containers
    is_whole = col("gpu").sum().over("row", "pod") >= stated.whole_gpu
    return stated.containers.with_columns(gpu=col("gpu") * is_whole)


def utility(requests: pl.DataFrame, members: pl.DataFrame, maximums: dict[str, str]) -> Expected:
    """Return the mean utility. `maximums` names the column that limits each column of grants."""
    shares, asked = np.zeros(requests.height), np.zeros(requests.height)
    for grant, maximum in maximums.items():
        got, most = (summed(members, col(name), requests.height) for name in (grant, maximum))
        shares += got / np.maximum(most, 1)
        asked += most > 0
    counted = requests["accepted"].to_numpy() & (asked > 0)
    return Expected(float(np.mean(shares[counted] / asked[counted]))) if counted.any() else NOTHING


def energy(
    schedule: StoredSchedule, busy: Ints, hosts: HostReplay | None, first: int, last: int
) -> ExpectedMetrics:
    """Return the energy drawn, and its carbon and cost."""
    servers, features = schedule.servers, schedule.features
    if WATTS[0] not in servers or servers[WATTS[0]].has_nulls():
        return {}
    model = PowerModel(schedule)
    steps = (
        hosts.steps + 2 * servers.height
        if hosts
        else 4 * (schedule.containers.height + servers.height)
    )
    error = schedule.time_error * steps * model.most + ROUNDING * model.most * servers.height * (
        last - first
    )
    drawn = model.energy_of_hosts(hosts, busy, last - first) if hosts else model.energy(first, last)
    figures = {"energy_kwh": ratio(drawn, WATT_MICROSECONDS_PER_KWH, error, 0)}
    if hosts and ("failures" in features or model.per_gpu.any()):
        figures["energy_kwh"] = unknown("the tables do not give all that hosts drew")
    for (series,), table in (
        schedule.table("energy_series").group_by("series") if "energy" in features else ()
    ):
        name, unit = ("carbon_kg", 1000) if series == "carbon" else ("energy_cost", 1)
        whole, most = (
            unit * WATT_MICROSECONDS_PER_KWH,
            float(table.select(col("value").abs().max()).item()),
        )
        figures[name] = unknown("the tables do not say when each server was on")
        if not hosts and "power_down" not in features:
            figures[name] = ratio(
                model.weighted(table.sort("start"), first, last), whole, error * most, 0
            )
    return figures


def of_restarts(stated: StoredSchedule, down: Expected, makespan: int) -> ExpectedMetrics:
    """Return the number of failed attempts, and what became of the capacity."""
    failed = int((stated.files.tables["attempts"]["cause"] == "failed").sum())
    granting = stated.table("nodes" if "virtualization" in stated.features else "servers")
    size = float(
        granting["gpu" if restarts.is_about_gpus(stated) else "cpu"].cast(pl.Float64).sum()
    )
    error = 4.0 * stated.time_error * size * stated.files.tables["attempts"].height
    spent = restarts.capacity_spent(stated)
    figures = {name: ratio(area, size * makespan, error, 0) for name, area in spent.items()}
    idle = down
    if down.value is not None and size * makespan:
        left = 1 - sum(spent.values()) / (size * makespan) - down.value
        idle = Expected(max(left, 0.0), down.error + ROUNDING + 4 * error / (size * makespan))
    return figures | {"interruptions": Expected(failed), "idle_share": idle}


def gpu_allocation(schedule: StoredSchedule, gauge: StepFunction | None) -> Expected:
    """Return the share of the GPUs that is held once the last request has arrived."""
    last = int(ints(schedule.requests, "submit").max(initial=0))
    return Expected(float(gauge.changes[gauge.times <= last].sum()), ROUNDING) if gauge else NOTHING


def mean_shares(schedule: StoredSchedule, gauges: Gauges, first: int, last: int) -> ExpectedMetrics:
    """Return the mean of each footprint and fragmentation between two times."""
    # At vast times a short run may begin and end on the same float.
    lasts = ACCEPTED & (col("runtime") > 0) & (col("walltime") > 0)
    lasted = schedule.requests.select(lasts.any()).item()
    names = [*SHARES, *LATER_SHARES]
    figures = {n: NOTHING if n in gauges else unknown("the tables do not give it") for n in names}
    for name in names:
        if (gauge := gauges.get(name)) and (last > first or (lasted and last == first)):
            means, errors = gauge.means(np.array([first, last]))
            figures[name] = Expected(float(means[0]), float(errors[0]))
    return figures


def reward_ratio(jobs: pl.DataFrame) -> Expected:
    earned, offered, unsure = jobs.select(
        earned=col("reward").filter(ACCEPTED & ~IS_LATE).sum(),
        offered=col("reward").sum(),
        unsure=col("reward").filter(MAY_BE_LATE).sum(),
    ).row(0)
    return ratio(earned, offered, unsure, 0)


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


def figures_of(
    stated: StoredSchedule, schedule: StoredSchedule, replay: Replay, gauges: Gauges, busy: Ints
) -> ExpectedMetrics:
    """Return each metric that the run's features call for.

    In `schedule`, each attempt is a request. `busy` is each server's busy time.
    """
    requests, unsure = stated.requests, schedule.time_error
    work = work_done(stated, replay)
    preemptions = stated.files.tables["attempts"].select(WAS_PREEMPTED.sum()).item()
    started, resources = (
        schedule.requests.filter(ACCEPTED),
        {"cpu": "cpu_max", "ram_gb": "ram_max_gb"},
    )
    first = int(ints(requests, "submit").min()) if requests.height else 0
    last = int(ints(started, "finish").max()) if started.height else first
    link_maximum = "bandwidth_mbps" if "max_min" in stated.features else "bandwidth_max_mbps"
    figures = {
        **counts(requests),
        **waits(requests.filter(ACCEPTED)),
        "mean_bounded_slowdown": slowdown(stated, schedule.requests.head(requests.height), *work),
        "preemptions": Expected(preemptions),
        "work_ratio": work_ratio(stated, *work),
        "utility": utility(requests, with_whole_gpus(stated), resources | {"gpu": "gpu"}),
        "link_utility": utility(requests, stated.links, {"bandwidth_mbps": link_maximum}),
        **mean_shares(schedule, gauges, first, last),
        **dict.fromkeys(("makespan", "energy_kwh"), NOTHING),
    }
    if started.height:
        figures["makespan"] = Expected((last - first) / SECONDS.steps, 2 * unsure / SECONDS.steps)
        figures |= energy(schedule, busy, replay.hosts, first, last)
    if "restarts" in stated.features:
        figures |= of_restarts(stated, figures["down_share"], last - first)
    if "fill" in stated.features:
        figures["gpu_allocation"] = gpu_allocation(stated, gauges["gpu_footprint"])
    if stated.files.summary.get("gpu_fragmentation") is not None:
        figures["gpu_fragmentation"] = unknown("the typical pods are not stored")
    if "max_min" in stated.features:
        carried = stated.network.select((col("forward_mbps") + col("backward_mbps")).sum()).item()
        whole = 2 * float(stated.network["bandwidth_mbps"].cast(pl.Float64).sum()) / MBPS.steps
        figures["bandwidth_footprint"] = (
            ratio(carried, whole, 1e-6 * whole, 0) if last > first else NOTHING
        )
    if "elastic" in schedule.features:
        figures["reward_ratio"] = reward_ratio(requests.filter(ELASTIC))
    if "elastic" in schedule.features or schedule.is_slowed:
        late = requests.select(late=IS_LATE.sum(), unsure=MAY_BE_LATE.sum())
        figures["deadline_misses"] = Expected(*late.row(0))
    if schedule.is_slowed:
        completed = int((requests["status"] == "completed").sum())
        figures["throughput"] = ratio(completed * HOUR, last - first, 0, 2 * unsure)
    if each := replay.interference:
        error = unsure * each.changes
        figures["mean_affinity"] = ratio(each.affinity_time / FULL, each.busy_time, error, error)
    if replay.hosts:
        figures |= host_figures(schedule, replay.hosts, first, last, 0)
        figures |= steady_figures(schedule, replay.hosts, first)
    return figures


def unchecked(files: Files, figures: ExpectedMetrics) -> dict[str, str]:
    """Return the summary's metrics that the audit cannot check, each with the reason."""
    known = {*NOT_METRICS, "gpu_fragmentation", *OF_FEATURES, *figures}
    reasons = {name: "the audit does not know it" for name in files.summary if name not in known}
    reasons |= {
        name: each.unknown
        for name, each in figures.items()
        if each.unknown and name in files.summary
    }
    if not files.lists_watts:
        reasons["energy_kwh"] = "servers.parquet has no watts"
    return reasons


def check(schedule: StoredSchedule, figures: ExpectedMetrics) -> Iterator[Violations]:
    """Check each metric of the summary against its expected value."""
    stated, skipped = schedule.files.summary, {*unchecked(schedule.files, figures)}
    if "upgraded_from" in stated:
        skipped |= {name for name in ADDED_LATER if name not in stated}
    for name, figure in ({n: NOTHING for n in OF_FEATURES if n in stated} | figures).items():
        if name not in skipped and not (name in stated and figure.allows(stated[name])):
            shown = quoted(stated[name]) if name in stated else "missing"
            words = f"the summary's {name} is {shown}, but the tables give {quoted(figure.value)}"
            yield Violations(1, [words])
