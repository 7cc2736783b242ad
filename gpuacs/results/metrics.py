"""The metrics of a finished run. One with nothing to average is None."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Int64s
from gpuacs.results.energy import energy_kwh
from gpuacs.results.run import Grant, Metrics, Run
from gpuacs.scale import SECOND

SLOWDOWN_BOUND = 10 * SECOND

COUNTS = ("requests", "accepted", "rejected", "killed")
OF_HOSTS = (
    *("packing", "migrations", "migration_successes", "migration_failures"),
    *("cpu_shed", "penalty_time"),
)
OF_MODELS = (  # null in other runs, and absent in older results
    *("reward_ratio", "deadline_misses", "throughput", "mean_affinity"),
    *OF_HOSTS,
    *(f"steady_{name}" for name in ("p90_total_time", *OF_HOSTS)),
)
LATER = ("work_ratio", *OF_MODELS)  # absent in older results
METRICS = (
    *COUNTS,
    *("acceptance_ratio", "work_ratio", "mean_delay", "p90_delay", "max_delay", "total_delay"),
    *("mean_bounded_slowdown", "p90_total_time", "makespan", "utility", "link_utility"),
    *("server_fragmentation", "link_fragmentation"),
    *("cpu_footprint", "ram_footprint", "bandwidth_footprint", "energy_kwh"),
    *OF_MODELS,
)

p90 = partial(np.percentile, q=90)


def over(values: NDArray[Any], statistic: Callable[[Any], Any], unit: int = 1) -> float | None:
    return float(statistic(values)) / unit if len(values) else None


def exact_sum(times: Int64s) -> int:
    """Summed in halves, since a long queue's waits can add up past 2^63 microseconds."""
    return (int((times >> 32).sum()) << 32) + int((times & 0xFFFFFFFF).sum())


def time_metrics(run: Run) -> Metrics:
    workload, accepted = run.workload, run.accepted
    start, duration = run.world.schedule.decided_at[accepted], run.duration[accepted]
    delay = start - workload.submit[accepted]
    total_time = delay + duration
    slowdown = np.maximum(1, total_time / np.maximum(duration, SLOWDOWN_BOUND))
    return {
        "mean_delay": exact_sum(delay) / (len(delay) * SECOND) if len(delay) else None,
        "p90_delay": over(delay, p90, SECOND),
        "max_delay": over(delay, np.max, SECOND),
        "total_delay": exact_sum(delay) / SECOND if len(delay) else None,
        "mean_bounded_slowdown": over(slowdown, np.mean),
        "p90_total_time": over(total_time, p90, SECOND),
        "makespan": over(start + duration, lambda ends: ends.max() - workload.submit[0], SECOND),
    }


def work_ratio(run: Run) -> float | None:
    """The share of the requests' size × runtime that ran, averaged over CPU and GPUs.

    Memory counts only where nothing else is asked for. A log's is often ignored, and runs with and
    without it must compare.
    """
    demand, runtime = run.world.requests, run.runtime.astype(np.float64)
    ran = np.minimum(runtime, run.walltime) * run.accepted
    sizes = [demand.cpu.request_min, demand.request_gpu]
    sizes = sizes if any(size.any() for size in sizes) else [demand.ram.request_min]
    shares = [(size * ran).sum() / asked for size in sizes if (asked := (size * runtime).sum())]
    return over(np.array(shares), np.mean)


def utility(run: Run, *resources: Grant) -> float | None:
    """The mean share of its maximum that an accepted request got."""
    shares = np.sum([got / np.maximum(most, 1) for got, most in resources], axis=0)
    asked_for = np.sum([most > 0 for _, most in resources], axis=0)
    counted = run.accepted & (asked_for > 0)
    return over(shares[counted] / asked_for[counted], np.mean)


def utility_metrics(run: Run) -> Metrics:
    resources, bandwidth = run.grants()
    return {"utility": utility(run, *resources), "link_utility": utility(run, bandwidth)}


def use_metrics(run: Run, makespan: float | None) -> Metrics:
    area = (run.areas.sum(axis=0) / SECOND).tolist()
    return {
        name: min(1.0, area[gauge] / (capacity * makespan)) if makespan and capacity else None
        for name, (gauge, capacity) in run.shares().items()
    }


def measure(run: Run) -> Metrics:
    """Every metric, in the order of METRICS."""
    workload, schedule = run.workload, run.world.schedule
    times, own = time_metrics(run), run.own_metrics()
    return {
        "requests": workload.requests,
        "accepted": int(schedule.started),
        "rejected": int(schedule.rejected),
        "killed": int(np.count_nonzero(run.accepted & (run.runtime > run.walltime))),
        "acceptance_ratio": int(schedule.started) / workload.requests
        if workload.requests
        else None,
        "work_ratio": None if "work_ratio" in own else work_ratio(run),
        **times,
        **utility_metrics(run),
        **use_metrics(run, times["makespan"]),
        "energy_kwh": None if "energy_kwh" in own else energy_kwh(run),
        **dict.fromkeys(OF_MODELS),
        **own,
    }
