"""Every metric of the summary, worked out again from the tables."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import SECONDS, Floats, Ints, doubt
from gpuacs.audit.elastic.jobs import rewards
from gpuacs.audit.figure import NOTHING, Figure
from gpuacs.audit.files import SHARES, WATTS
from gpuacs.audit.findings import Violations
from gpuacs.audit.gauges import Gauge, summed
from gpuacs.audit.schedule import Schedule, ints
from gpuacs.errors import quoted

JOULES_PER_KWH = 3.6e6
SLOWDOWN_FLOOR = 10  # seconds
OF_HOSTS = (
    *("packing", "migrations", "migration_successes", "migration_failures"),
    *("cpu_shed", "penalty_time"),
)
OF_MODELS = (
    *("reward_ratio", "deadline_misses", "throughput", "mean_affinity", *OF_HOSTS),
    *(f"steady_{name}" for name in ("p90_total_time", *OF_HOSTS)),
)


def counts(requests: pl.DataFrame) -> dict[str, Figure]:
    accepted = int(requests["accepted"].sum())
    return {
        "requests": Figure(requests.height),
        "accepted": Figure(accepted),
        "rejected": Figure(requests.height - accepted),
        "killed": Figure(int((requests["status"] == "killed").sum())),
        "acceptance_ratio": Figure(accepted / requests.height) if requests.height else NOTHING,
    }


def waits(started: pl.DataFrame) -> dict[str, Figure]:
    submit, start, finish = (ints(started, name) for name in ("submit", "start", "finish"))
    delay, total = (start - submit) / SECONDS.steps, (finish - submit) / SECONDS.steps
    slowdown = np.maximum(1, total / np.maximum((finish - start) / SECONDS.steps, SLOWDOWN_FLOOR))
    error = 2 * doubt(finish).max(initial=0) / SECONDS.steps

    def figure(values: Floats, statistic: Callable[[Floats], Any], scale: float = 1) -> Figure:
        return Figure(float(statistic(values)), error * scale) if len(values) else NOTHING

    def p90(values: Floats) -> Any:
        return np.quantile(values, 0.9)

    return {
        "mean_delay": figure(delay, np.mean),
        "p90_delay": figure(delay, p90),
        "max_delay": figure(delay, np.max),
        "total_delay": figure(delay, np.sum, len(delay)),
        "mean_bounded_slowdown": figure(slowdown, np.mean, slowdown.max(initial=1)),
        "p90_total_time": figure(total, p90),
    }


def work(schedule: Schedule) -> Figure:
    requests, shares = schedule.requests, []
    runtime = requests["runtime"].cast(pl.Float64).to_numpy()
    ran = np.minimum(runtime, requests["walltime"].to_numpy()) * requests["accepted"].to_numpy()
    if schedule.is_elastic:
        return NOTHING
    computes = any(schedule.containers[name].sum() for name in ("cpu_min", "gpu"))
    for minimum in ("cpu_min", "gpu") if computes else ("ram_min_gb",):
        size = summed(schedule.containers, col(minimum), requests.height)
        if asked := (size * runtime).sum():
            shares.append((size * ran).sum() / asked)
    return Figure(float(np.mean(shares))) if shares else NOTHING


def utility(requests: pl.DataFrame, members: pl.DataFrame, maximums: dict[str, str]) -> Figure:
    """`maximums` names the column that limits each column of grants."""
    shares, asked = np.zeros(requests.height), np.zeros(requests.height)
    for grant, maximum in maximums.items():
        got, most = (summed(members, col(name), requests.height) for name in (grant, maximum))
        shares += got / np.maximum(most, 1)
        asked += most > 0
    counted = requests["accepted"].to_numpy() & (asked > 0)
    return Figure(float(np.mean(shares[counted] / asked[counted]))) if counted.any() else NOTHING


def energy(schedule: Schedule, busy: Ints, first: int, last: int) -> Figure:
    servers, requests = schedule.servers, schedule.requests
    if servers["idle_watts"].has_nulls():
        return NOTHING
    idle, peak, empty = (servers[name].to_numpy() for name in WATTS)
    placed = schedule.containers.select("server", "row", "cpu").drop_nulls()
    duration = (requests["finish"] - requests["start"]).gather(placed["row"]).to_numpy()
    work = placed["cpu"].cast(pl.Float64).to_numpy() * duration
    worked = np.bincount(ints(placed, "server"), work, servers.height)
    at_peak = worked / np.maximum(ints(servers, "cpu"), 1)
    drawn = idle * busy + (peak - idle) * at_peak + empty * (last - first - busy)
    unsure = 4 * int(doubt(np.array(last))) * (placed.height + servers.height)
    error = unsure * (idle + peak + empty).max(initial=0)
    per_kwh = SECONDS.steps * JOULES_PER_KWH
    return Figure(float(drawn.sum()) / per_kwh, error / per_kwh)


def over_makespan(
    schedule: Schedule, gauges: dict[str, Gauge | None], busy: Ints
) -> dict[str, Figure]:
    figures = dict.fromkeys(("makespan", *SHARES, "energy_kwh"), NOTHING)
    finish = ints(schedule.requests.filter("accepted"), "finish")
    if not len(finish):
        return figures
    first, last = int(ints(schedule.requests, "submit").min()), int(finish.max())
    unsure = 2 * int(doubt(finish).max())
    figures["makespan"] = Figure((last - first) / SECONDS.steps, unsure / SECONDS.steps)
    if WATTS[0] in schedule.servers.columns:
        figures["energy_kwh"] = energy(schedule, busy, first, last)
    else:
        del figures["energy_kwh"]
    # At vast times a short run may begin and end on the same float.
    lasted = schedule.requests.select(
        (col("accepted") & (col("runtime") > 0) & (col("walltime") > 0)).any()
    ).item()
    for name in SHARES:
        if (gauge := gauges[name]) and (last > first or (lasted and last == first)):
            means, errors = gauge.means(np.array([first, last]))
            figures[name] = Figure(float(means[0]), float(errors[0]))
    return figures


def check(
    stated: dict[str, Any],
    schedule: Schedule,
    gauges: dict[str, Gauge | None],
    busy: Ints,
    replayed: dict[str, Figure],
) -> Iterator[Violations]:
    requests, resources = schedule.requests, {"cpu": "cpu_max", "ram_gb": "ram_max_gb"}
    figures = {
        **counts(requests),
        **waits(requests.filter("accepted")),
        "utility": utility(requests, schedule.containers, resources | {"gpu": "gpu"}),
        "link_utility": utility(requests, schedule.links, {"bandwidth_mbps": "bandwidth_max_mbps"}),
        **over_makespan(schedule, gauges, busy),
    }
    if "work_ratio" in stated:  # older results lack it
        figures["work_ratio"] = work(schedule)
    figures |= {name: NOTHING for name in OF_MODELS if name in stated}  # older results have none
    figures |= rewards(requests) if schedule.is_elastic else replayed
    for name, figure in figures.items():
        if name not in stated or not figure.allows(stated[name]):
            shown = quoted(stated[name]) if name in stated else "missing"
            words = f"the summary's {name} is {shown}, but the tables give {quoted(figure.value)}"
            yield Violations(1, [words])
