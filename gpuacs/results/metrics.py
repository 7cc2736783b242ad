"""Every metric, declared once. Tables, the terminal, reports, MLflow and the schema read this."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Int64s
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.results.energy import energy_kwh
from gpuacs.results.run import Grant, Metrics, Run
from gpuacs.scale import CORE, HOUR, SECOND

SLOWDOWN_BOUND = 10 * SECOND


class PercentileFinder:
    """Percentiles of some times, equal to those of `np.percentile` but quicker to find.

    Ask in rising order: each search then covers only the values above the one before.
    """

    def __init__(self, times: Int64s) -> None:
        self.times, self.split = times.copy(), 0  # no time before the split exceeds one after it

    def at(self, percent: int) -> float:
        place = (len(self.times) - 1) * (percent / 100)
        below, part = int(place), place % 1
        first, self.split = self.split if below >= self.split else 0, below
        self.times[first:].partition(below - first)
        low = int(self.times[below])
        high = int(self.times[below + 1 :].min()) if part else low
        return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


class Measurement:
    """A finished run, and the values that several metrics share, each computed once.

    Its arrays hold microseconds, and have an item for each accepted request.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.requests = run, run.workload.requests
        self.accepted = int(np.count_nonzero(run.accepted))

    @cached_property
    def duration(self) -> Int64s:
        return self.run.duration[self.run.accepted]

    @cached_property
    def total_time(self) -> Int64s:
        return self.run.delays + self.duration

    @cached_property
    def total_delay(self) -> int:
        return exact_sum(self.run.delays)

    @cached_property
    def delay_percentiles(self) -> PercentileFinder:
        return PercentileFinder(self.run.delays)

    @property
    def makespan(self) -> float | None:
        """The makespan in seconds, or None if nothing started."""
        return float(self.run.makespan) / SECOND if self.accepted else None

    @cached_property
    def killed(self) -> int:
        return int(np.count_nonzero(self.run.killed))

    @cached_property
    def utilities(self) -> tuple[float | None, float | None]:
        """The mean utility of the servers' resources, and that of bandwidth."""
        resources, bandwidth = self.run.grants()
        return utility(self.run, *resources), utility(self.run, bandwidth)

    @cached_property
    def mean_shares(self) -> Metrics:
        """Each gauge's share of its capacity, weighted by time over the makespan."""
        area, span = (self.run.areas.sum(axis=0) / SECOND).tolist(), self.makespan
        return {
            name: min(1.0, area[gauge] / (capacity * span)) if span and capacity else None
            for name, (gauge, capacity) in self.run.shares().items()
        }


Computation = Callable[[Measurement], float | None]


@dataclass(frozen=True)
class Metric:
    """A metric's name, its wording, and how to compute it."""

    name: str
    label: str  # for a table's row or column
    unit: str  # a metric in "%" is stored as a ratio from 0 to 1
    compute: Computation  # gives None if there is nothing to average
    _: KW_ONLY
    noun: str = ""  # for a sentence, if the label in lower case would not do
    more_is_better: bool = False
    dtype: type[int] | type[float] = float
    in_terminal: bool = True  # whether `gpuacs run` gives it a line

    def scaled(self, value: float) -> float:
        """Convert a stored value to the metric's unit."""
        return 100 * value if self.unit == "%" else value


def over(values: NDArray[Any], statistic: Callable[[Any], Any], unit: int = 1) -> float | None:
    """Return a statistic of the values in the given unit, or None if there are no values."""
    return float(statistic(values)) / unit if len(values) else None


def exact_sum(times: Int64s) -> int:
    """Sum the times without overflow. A long queue's waits can exceed 2^63 microseconds."""
    return (int((times >> 32).sum()) << 32) + int((times & 0xFFFFFFFF).sum())


def p90(times: Int64s) -> float:
    return PercentileFinder(times).at(90)


def delay_at(percent: int) -> Computation:
    return lambda m: m.delay_percentiles.at(percent) / SECOND if m.accepted else None


def mean_bounded_slowdown(m: Measurement) -> float | None:
    return over(np.maximum(1, m.total_time / np.maximum(m.duration, SLOWDOWN_BOUND)), np.mean)


def work_ratio(run: Run) -> float | None:
    """Return the share of the requested size × runtime that ran, averaged over CPU and GPUs.

    Memory counts only if nothing else is asked for, because a log's memory is often ignored, and
    runs with and without it must be comparable. The ratio is None if there is an elastic job, whose
    runtime is not fixed.
    """
    if run.problem.is_elastic.any():
        return None
    requests = run.world.requests
    runtime, ran = run.workload.runtime.astype(np.float64), run.work_done.astype(np.float64)
    sizes = [requests.cpu.request_min, requests.request_gpu]
    sizes = sizes if any(size.any() for size in sizes) else [requests.ram.request_min]
    shares = [(size * ran).sum() / asked for size in sizes if (asked := (size * runtime).sum())]
    return over(np.array(shares), np.mean)


def utility(run: Run, *resources: Grant) -> float | None:
    """Return the mean share of its maximum that an accepted request got."""
    shares, asked_for = np.zeros(len(run.accepted)), np.zeros(len(run.accepted), np.int8)
    for got, most in resources:
        if most.any():
            shares += got / np.maximum(most, 1)
            asked_for += most > 0
    counted = run.accepted & (asked_for > 0)
    return over(shares[counted] / asked_for[counted], np.mean)


def reward_ratio(run: Run) -> float | None:
    """Return the share of the elastic jobs' reward that was earned by finishing in time."""
    if not run.workload.profiles:
        return None
    reward, is_elastic = run.workload.profiles.reward, run.problem.is_elastic
    earns = is_elastic & run.accepted & (run.finish <= run.workload.deadline)
    offered = math.fsum(reward[is_elastic].tolist())
    return math.fsum(reward[earns].tolist()) / offered if offered else None


def deadline_misses(run: Run) -> int | None:
    """Count the requests that ended late. Only elastic or slowed ones can; otherwise None."""
    if not (run.workload.profiles or run.is_slowed):
        return None
    return int(np.count_nonzero(run.accepted & (run.finish > run.workload.deadline)))


def throughput(m: Measurement) -> float | None:
    """Return the requests completed per hour, in a run with interference or virtualization."""
    return (
        (m.accepted - m.killed) * HOUR / m.run.makespan
        if m.run.is_slowed and m.run.makespan
        else None
    )


def mean_affinity(run: Run) -> float | None:
    """Return the mean affinity of the servers that hold containers with a class, over time."""
    affinities, occupied = run.world.interference.areas.tolist() or (0, 0)
    return min(1.0, affinities / occupied / FULL) if occupied else None


class HostWindow:
    """The period over which virtualization is measured: the whole run, or its steady state."""

    def __init__(self, m: Measurement, is_steady: bool) -> None:
        world, submit = m.run.world, m.run.workload.submit
        self.run, self.meter, self.moves = m.run, world.meter, world.logs.migrations
        self.end = world.meter.steady_end if is_steady else world.now
        self.span = self.end - int(submit[0]) if is_steady and len(submit) else m.run.makespan
        self.work = world.meter.steady_work if is_steady else world.meter.work

    def packing(self) -> float | None:
        """Return the share of the hosts' CPU that was used."""
        capacity = int(self.run.datacenter.cpu.sum()) * self.span
        return min(1.0, float(self.work.sum()) / capacity) if capacity else None

    def of_moves(self, column: Int64s) -> Int64s:
        """Return the part of a column of the migration log that lies within the window."""
        return column[: np.searchsorted(self.moves.time[: self.moves.count], self.end, "right")]

    def of_starts(self, counts: NDArray[Any]) -> int:
        """Sum a count over the requests that started within the window."""
        return int(counts[self.run.start <= self.end].sum())

    def p90_total_time(self) -> float | None:
        run = self.run
        has_ended = run.accepted & (run.finish <= self.end)
        return over((run.finish - run.workload.submit)[has_ended], p90, SECOND)


def in_window(compute: Callable[[HostWindow], float | None], is_steady: bool) -> Computation:
    """Turn a function of a window into a metric's computation, for runs with virtualization."""
    return lambda m: compute(HostWindow(m, is_steady)) if m.run.problem.leases else None


def count(name: str, label: str, compute: Computation, **traits: Any) -> Metric:
    """Declare a count of requests. `gpuacs run` words these in its own way."""
    noun = f"number of {label.lower()}"
    return Metric(name, label, "", compute, noun=noun, dtype=int, in_terminal=False, **traits)


def share(name: str, label: str, noun: str, **traits: Any) -> Metric:
    """Declare a gauge's mean share of its capacity."""
    return Metric(name, label, "%", lambda m: m.mean_shares[name], noun=noun, **traits)


def of_hosts(prefix: str) -> list[Metric]:
    """Declare the metrics of virtualization, over the whole run or over its steady state."""

    def metric(
        name: str,
        label: str,
        unit: str,
        compute: Callable[[HostWindow], float | None],
        noun: str = "",
        **traits: Any,
    ) -> Metric:
        if prefix:
            name, label = prefix + name, f"Steady {label.lower()}"
            noun = noun and f"{noun} in the steady state"
        return Metric(name, label, unit, in_window(compute, bool(prefix)), noun=noun, **traits)

    # fmt: off
    return [
        metric("packing", "Packing", "%", HostWindow.packing, more_is_better=True),
        metric("migrations", "Migrations", "", lambda w: len(w.of_moves(w.moves.time)),
               noun="number of migrations", dtype=int),
        metric("migration_successes", "Overloads shed", "",
               lambda w: w.of_starts(w.meter.successes), more_is_better=True, dtype=int),
        metric("migration_failures", "Overloads not shed", "",
               lambda w: w.of_starts(w.meter.failures), dtype=int),
        metric("cpu_shed", "Cores shed", "", lambda w: int(w.of_moves(w.moves.cpu).sum()) / CORE),
        metric("penalty_time", "Penalty time", "s",
               lambda w: exact_sum(w.of_moves(w.moves.pause)) / SECOND),
    ]
    # fmt: on


# fmt: off
DECLARED = [  # in the order in which they are stored and shown
    count("requests", "Requests", lambda m: m.requests, more_is_better=True),
    count("accepted", "Requests accepted", lambda m: m.accepted, more_is_better=True),
    count("rejected", "Requests rejected", lambda m: m.requests - m.accepted),
    count("killed", "Requests killed", lambda m: m.killed),
    Metric("reward_ratio", "Reward earned", "%", lambda m: reward_ratio(m.run),
           noun="share of reward earned", more_is_better=True),
    Metric("deadline_misses", "Ended after the deadline", "", lambda m: deadline_misses(m.run),
           noun="number of missed deadlines", dtype=int),
    Metric("acceptance_ratio", "Accepted", "%",
           lambda m: m.accepted / m.requests if m.requests else None,
           noun="acceptance", more_is_better=True),
    Metric("work_ratio", "Work run", "%", lambda m: work_ratio(m.run),
           noun="share of the work run", more_is_better=True),
    Metric("utility", "Utility", "%", lambda m: m.utilities[0], more_is_better=True),
    Metric("link_utility", "Link utility", "%", lambda m: m.utilities[1], more_is_better=True),
    Metric("mean_delay", "Mean delay", "s",
           lambda m: m.total_delay / (m.accepted * SECOND) if m.accepted else None),
    Metric("p50_delay", "Median delay", "s", delay_at(50), in_terminal=False),
    Metric("p90_delay", "90th percentile delay", "s", delay_at(90)),
    Metric("p95_delay", "95th percentile delay", "s", delay_at(95), in_terminal=False),
    Metric("p99_delay", "99th percentile delay", "s", delay_at(99), in_terminal=False),
    Metric("max_delay", "Longest delay", "s", lambda m: over(m.run.delays, np.max, SECOND)),
    Metric("total_delay", "Total delay", "s",
           lambda m: m.total_delay / SECOND if m.accepted else None),
    Metric("mean_bounded_slowdown", "Mean bounded slowdown", "", mean_bounded_slowdown),
    Metric("p90_total_time", "90th percentile total time", "s",
           lambda m: over(m.total_time, p90, SECOND)),
    Metric("makespan", "Makespan", "s", lambda m: m.makespan),
    share("cpu_footprint", "CPU granted", "share of CPU granted", more_is_better=True),
    share("ram_footprint", "Memory granted", "share of memory granted", more_is_better=True),
    share("bandwidth_footprint", "Bandwidth granted", "share of bandwidth granted"),
    share("server_fragmentation", "Servers in use", "share of servers in use"),
    share("link_fragmentation", "Links in use", "share of links in use"),
    Metric("energy_kwh", "Energy", "kWh", lambda m: energy_kwh(m.run)),
    Metric("throughput", "Throughput", "an hour", throughput, more_is_better=True),
    Metric("mean_affinity", "Mean affinity", "%", lambda m: mean_affinity(m.run),
           more_is_better=True),
    *of_hosts(""),
    Metric("steady_p90_total_time", "Steady P90 total time", "s",
           in_window(HostWindow.p90_total_time, is_steady=True),
           noun="90th percentile total time in the steady state"),
    *of_hosts("steady_"),
]
# fmt: on
METRICS = {metric.name: metric for metric in DECLARED}
# The engine's time is averaged, shown and tuned like a metric, but the back end measures it.
REPORTED = METRICS | {
    "engine_seconds": Metric("engine_seconds", "Engine time", "s", lambda m: None)
}


def measure(run: Run) -> Metrics:
    """Compute every metric of a finished run."""
    measurement = Measurement(run)
    return {name: metric.compute(measurement) for name, metric in METRICS.items()}
