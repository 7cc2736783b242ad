"""Recomputing the metrics of the summary from the tables."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit import energy, restarts
from gpuacs.audit.amounts import (
    MBPS,
    SECONDS,
    Floats,
    Ints,
    max_error,
    max_error_of,
)
from gpuacs.audit.attempts import WAS_PREEMPTED
from gpuacs.audit.expected import NOTHING, ROUNDING, Expected, ExpectedMetrics, p90, ratio, unknown
from gpuacs.audit.files import LATER_SHARES, SHARES, Files
from gpuacs.audit.findings import Violations
from gpuacs.audit.host_metrics import host_figures, steady_figures
from gpuacs.audit.progress import FULL
from gpuacs.audit.replay import Replay
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, StoredSchedule, ints
from gpuacs.audit.timeline import Gauges, StepFunction
from gpuacs.errors import quoted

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


def counts(requests: pl.DataFrame) -> ExpectedMetrics:
    accepted = int(requests["accepted"].sum())
    return {
        "requests": Expected(requests.height),
        "accepted": Expected(accepted),
        "rejected": Expected(requests.height - accepted),
        "killed": Expected(int((requests["status"] == "killed").sum())),
        "acceptance_ratio": Expected(accepted / requests.height) if requests.height else NOTHING,
    }


def earlier_pieces(stated: StoredSchedule) -> Floats:
    """Return the seconds that each request's job ran before it, or NaN if more of it follows."""
    column = stated.requests.get_column("earlier_pieces", default=None)
    if column is None or not column.count() or "upgraded_from" in stated.files.summary:
        return np.zeros(stated.requests.height)
    return np.asarray(column.to_numpy(), np.float64)


def waits(stated: StoredSchedule) -> ExpectedMetrics:
    """Return the metrics of delay and total time."""
    started = stated.requests.filter(ACCEPTED)
    earlier = earlier_pieces(stated)[stated.requests["accepted"].to_numpy()]
    submit, start, finish = (ints(started, name) for name in ("submit", "start", "finish"))
    delay, total = (start - submit) / SECONDS.steps, (finish - submit) / SECONDS.steps
    delay, total = delay[~np.isnan(earlier)], (earlier + total)[~np.isnan(earlier)]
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
    earlier = earlier_pieces(stated)[accepted] * SECONDS.steps
    if np.isnan(earlier).all():
        return NOTHING
    submit, start, finish = (ints(last.filter(ACCEPTED), n) for n in ("submit", "start", "finish"))
    by_work = (
        (ran > 0) & ~last["elastic"].to_numpy() & ("upgraded_from" not in stated.files.summary)
    )
    length = np.where(by_work[accepted], ran[accepted], finish - start)
    each = (earlier + finish - submit) / np.maximum(earlier + length, SLOWDOWN_FLOOR)
    each = np.maximum(1, each[~np.isnan(earlier)])
    error = (2 * max_error(finish).max() + unsure.max()) / SECONDS.steps
    return Expected(float(each.mean()), error * each.max())


def work_ratio(stated: StoredSchedule, ran: Floats, unsure: Floats) -> Expected:
    """Return the share of the work that ran."""
    requests, totals = stated.requests, stated.totals
    if requests["elastic"].any():
        return NOTHING
    runtime = requests["runtime"].cast(pl.Float64).to_numpy()
    computes, shares = any(totals[name].sum() for name in ("cpu_min", "gpu")), []
    for minimum in ("cpu_min", "gpu") if computes else ("ram_min_gb",):
        size = totals[minimum].to_numpy()
        if asked := (size * runtime).sum():
            shares.append(((size * ran).sum() / asked, (size * unsure).sum() / asked))
    return Expected(*np.mean(shares, axis=0).tolist()) if shares else NOTHING


def utility(stated: StoredSchedule, maximums: dict[str, str]) -> Expected:
    """Return the mean utility. `maximums` names the column that limits each column of grants."""
    requests = stated.requests
    shares, asked = np.zeros(requests.height), np.zeros(requests.height)
    for grant, maximum in maximums.items():
        got, most = (stated.totals[name].to_numpy() for name in (grant, maximum))
        shares += got / np.maximum(most, 1)
        asked += most > 0
    counted = requests["accepted"].to_numpy() & (asked > 0)
    return Expected(float(np.mean(shares[counted] / asked[counted]))) if counted.any() else NOTHING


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
    gpus = "whole_gpus" if stated.whole_gpu > 1 else "gpu"
    figures = {
        **counts(requests),
        **waits(stated),
        "mean_bounded_slowdown": slowdown(stated, schedule.requests.head(requests.height), *work),
        "preemptions": Expected(preemptions),
        "work_ratio": work_ratio(stated, *work),
        "utility": utility(stated, resources | {gpus: gpus}),
        "link_utility": utility(stated, {"bandwidth_mbps": link_maximum}),
        **mean_shares(schedule, gauges, first, last),
        **dict.fromkeys(("makespan", "energy_kwh"), NOTHING),
    }
    if started.height:
        figures["makespan"] = Expected((last - first) / SECONDS.steps, 2 * unsure / SECONDS.steps)
        figures |= energy.figures(schedule, busy, replay.hosts, first, last)
    if "restarts" in stated.features:
        figures |= restarts.figures(stated, figures["down_share"], last - first)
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
        figures |= steady_figures(stated, replay.hosts, first)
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
        is_right = figure.allows(stated[name]) if name in stated else figure.value is None
        if name not in skipped and not is_right:
            shown = quoted(stated[name]) if name in stated else "missing"
            words = f"the summary's {name} is {shown}, but the tables give {quoted(figure.value)}"
            yield Violations(1, [words])
