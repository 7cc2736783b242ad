"""Every metric, declared once. Tables, the terminal, reports, MLflow and the schema read this.

The engine reduces each run to a row of totals (`engine/measure/row.py`). A metric is computed from
those rows, for many runs at once.
"""

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gpuacs.engine.codes import Gauge
from gpuacs.engine.language import Float64s
from gpuacs.engine.measure.row import Curve, HostTotal, Total
from gpuacs.scale import CORE, HOUR, SECOND

KWH = 3.6e12  # in watt-microseconds
# A percentile has one spelling, without needless zeros.
PERCENTILE_NAME = re.compile(r"p(100|[1-9]?[0-9](?:\.[0-9]{0,3}[1-9])?)_delay")

Metrics = dict[str, float | None]
Computation = Callable[[Float64s], Float64s]  # from the totals, with a column for each run


@dataclass(frozen=True)
class Metric:
    """A metric's name, its wording, and how to compute it."""

    name: str
    label: str  # for a table's row or column
    unit: str  # a metric in "%" is stored as a ratio from 0 to 1
    compute: Computation  # gives NaN if there is nothing to average
    _: KW_ONLY
    noun: str = ""  # for a sentence, if the label in lower case would not do
    more_is_better: bool = False
    dtype: type[int] | type[float] = float
    in_terminal: bool = True  # whether `gpuacs run` gives it a line

    def scaled(self, value: float) -> float:
        """Convert a stored value to the metric's unit."""
        return 100 * value if self.unit == "%" else value


def total(at: int, unit: float = 1) -> Computation:
    """Return the computation of a metric that is one of the totals, in a unit."""
    return lambda totals: totals[at] / unit


def delay_at(percent: int) -> Computation:
    return total(Curve.DELAY + percent, SECOND)


def count(name: str, label: str, compute: Computation, **traits: Any) -> Metric:
    """Declare a count of requests. `gpuacs run` words these in its own way."""
    noun = f"number of {label.lower()}"
    return Metric(name, label, "", compute, noun=noun, dtype=int, in_terminal=False, **traits)


SHARES = {  # the metrics that are a gauge's mean share of its capacity
    "server_fragmentation": Gauge.BUSY_SERVERS,
    "link_fragmentation": Gauge.BUSY_LINKS,
    "cpu_footprint": Gauge.CPU,
    "ram_footprint": Gauge.RAM,
    "bandwidth_footprint": Gauge.BANDWIDTH,
    "gpu_footprint": Gauge.GPU,
    "gpu_fragmentation": Gauge.STRANDED_GPU,
    "down_share": Gauge.DOWN,
}


def share(name: str, label: str, noun: str, **traits: Any) -> Metric:
    """Declare one of the `SHARES`."""
    return Metric(name, label, "%", total(Total.MEAN_SHARES + SHARES[name]), noun=noun, **traits)


def stranded(totals: Float64s) -> Float64s:
    """Return the share of GPUs stranded at the end of a fill test, or else its mean over time."""
    at_end, mean = totals[Total.STRANDED_WHEN_FULL], totals[Total.MEAN_SHARES + Gauge.STRANDED_GPU]
    return np.asarray(np.where(np.isnan(at_end), mean, at_end))


def idle(totals: Float64s) -> Float64s:
    busy = totals[Total.GOODPUT : Total.REDONE + 1].sum(axis=0)
    return np.asarray(np.maximum(1 - busy - totals[Total.MEAN_SHARES + Gauge.DOWN], 0.0))


def of_hosts(prefix: str) -> list[Metric]:
    """Declare the metrics of virtualization, over the whole run or over its steady state."""

    def metric(
        name: str, label: str, unit: str, at: HostTotal, per: int = 1, noun: str = "", **traits: Any
    ) -> Metric:
        if prefix:
            name, label = prefix + name, f"Steady {label.lower()}"
            noun = noun and f"{noun} in the steady state"
        first = Total.STEADY_HOSTS if prefix else Total.HOSTS
        return Metric(name, label, unit, total(first + at, per), noun=noun, **traits)

    # fmt: off
    return [
        metric("packing", "Packing", "%", HostTotal.PACKING, more_is_better=True),
        metric("migrations", "Migrations", "", HostTotal.MIGRATIONS,
               noun="number of migrations", dtype=int),
        metric("migration_successes", "Overloads shed", "", HostTotal.SUCCESSES,
               more_is_better=True, dtype=int),
        metric("migration_failures", "Overloads not shed", "", HostTotal.FAILURES, dtype=int),
        metric("cpu_shed", "Cores shed", "", HostTotal.CPU_SHED, CORE),
        metric("penalty_time", "Penalty time", "s", HostTotal.PENALTY, SECOND),
    ]
    # fmt: on


# fmt: off
DECLARED = [  # in the order in which they are stored and shown
    count("requests", "Requests", total(Total.REQUESTS), more_is_better=True),
    count("accepted", "Requests accepted", total(Total.ACCEPTED), more_is_better=True),
    count("rejected", "Requests rejected", lambda t: t[Total.REQUESTS] - t[Total.ACCEPTED]),
    count("killed", "Requests killed", total(Total.KILLED)),
    count("preemptions", "Preemptions", total(Total.PREEMPTIONS)),
    Metric("reward_ratio", "Reward earned", "%", total(Total.REWARD_RATIO),
           noun="share of reward earned", more_is_better=True),
    Metric("deadline_misses", "Ended after the deadline", "", total(Total.DEADLINE_MISSES),
           noun="number of missed deadlines", dtype=int),
    Metric("acceptance_ratio", "Accepted", "%",
           lambda t: t[Total.ACCEPTED] / t[Total.REQUESTS],
           noun="acceptance", more_is_better=True),
    Metric("work_ratio", "Work run", "%", total(Total.WORK_RATIO),
           noun="share of the work run", more_is_better=True),
    Metric("utility", "Utility", "%", total(Total.UTILITY), more_is_better=True),
    Metric("link_utility", "Link utility", "%", total(Total.LINK_UTILITY), more_is_better=True),
    Metric("mean_delay", "Mean delay", "s",
           lambda t: t[Total.DELAY] / (t[Total.JOBS] * SECOND)),
    Metric("recorded_mean_delay", "Recorded mean delay", "s", total(Total.RECORDED_DELAY, SECOND),
           in_terminal=False),
    Metric("p50_delay", "Median delay", "s", delay_at(50), in_terminal=False),
    Metric("p90_delay", "90th percentile delay", "s", delay_at(90)),
    Metric("p95_delay", "95th percentile delay", "s", delay_at(95), in_terminal=False),
    Metric("p99_delay", "99th percentile delay", "s", delay_at(99), in_terminal=False),
    Metric("max_delay", "Longest delay", "s", delay_at(100)),
    Metric("total_delay", "Total delay", "s", total(Total.DELAY, SECOND)),
    Metric("mean_bounded_slowdown", "Mean bounded slowdown", "", total(Total.BOUNDED_SLOWDOWN)),
    Metric("mean_total_time", "Mean total time", "s",
           lambda t: t[Total.TOTAL_TIME] / (t[Total.JOBS] * SECOND), in_terminal=False),
    Metric("p90_total_time", "90th percentile total time", "s",
           total(Curve.TOTAL_TIME + 90, SECOND)),
    Metric("makespan", "Makespan", "s", total(Total.MAKESPAN, SECOND)),
    share("cpu_footprint", "CPU granted", "share of CPU granted", more_is_better=True),
    share("ram_footprint", "Memory granted", "share of memory granted", more_is_better=True),
    share("gpu_footprint", "GPUs granted", "share of GPUs granted", more_is_better=True),
    Metric("gpu_allocation", "GPUs allocated when full", "%", total(Total.GPU_WHEN_FULL),
           noun="share of GPUs allocated when full", more_is_better=True),
    Metric("gpu_fragmentation", "GPUs stranded", "%", stranded, noun="share of GPUs stranded"),
    share("bandwidth_footprint", "Bandwidth granted", "share of bandwidth granted"),
    share("server_fragmentation", "Servers in use", "share of servers in use"),
    share("link_fragmentation", "Links in use", "share of links in use"),
    Metric("energy_kwh", "Energy", "kWh", total(Total.ENERGY, KWH)),
    Metric("carbon_kg", "Carbon", "kg", total(Total.CARBON, 1000 * KWH)),
    Metric("energy_cost", "Cost of energy", "", total(Total.ENERGY_COST, KWH)),
    Metric("interruptions", "Interruptions", "", total(Total.INTERRUPTIONS),
           noun="number of interruptions", dtype=int),
    Metric("goodput", "Goodput", "%", total(Total.GOODPUT), more_is_better=True),
    Metric("idle_share", "Capacity idle", "%", idle, noun="share of the capacity idle"),
    share("down_share", "Capacity down", "share of the capacity down"),
    Metric("checkpoint_share", "Capacity checkpointing", "%", total(Total.CHECKPOINTING),
           noun="share of the capacity spent on checkpoints"),
    Metric("restart_share", "Capacity restarting", "%", total(Total.RESTARTING),
           noun="share of the capacity spent on restarts"),
    Metric("redone_share", "Capacity lost", "%", total(Total.REDONE),
           noun="share of the capacity spent on work that was lost"),
    Metric("throughput", "Throughput", "an hour",
           lambda t: t[Total.SLOWED_COMPLETIONS] * HOUR / t[Total.MAKESPAN], more_is_better=True),
    Metric("mean_affinity", "Mean affinity", "%", total(Total.AFFINITY), more_is_better=True),
    *of_hosts(""),
    Metric("steady_p90_total_time", "Steady P90 total time", "s",
           total(Total.STEADY_P90_TOTAL_TIME, SECOND),
           noun="90th percentile total time in the steady state"),
    *of_hosts("steady_"),
]
# fmt: on
METRICS = {metric.name: metric for metric in DECLARED}


def not_in_totals(totals: Float64s) -> Float64s:
    return np.full(totals.shape[1:], np.nan)


def asked_percent(name: object) -> float | None:
    """Return the percent in a name such as p99.5_delay, unless it is a declared metric's."""
    match = isinstance(name, str) and name not in METRICS and PERCENTILE_NAME.fullmatch(name)
    return float(match[1]) if match else None


def ordinal(percent: float) -> str:
    text = f"{percent:g}"
    ending = "th" if text[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(text[-1], "th")
    return text + ending


class MetricTable(dict[str, Metric]):
    """Metrics by name. It also knows every percentile of the delay, though it does not list them.

    Such a percentile is measured only in a study that asks for it.
    """

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or asked_percent(name) is not None

    def __missing__(self, name: str) -> Metric:
        if (percent := asked_percent(name)) is None:
            raise KeyError(name)
        return Metric(name, f"{ordinal(percent)} percentile delay", "s", not_in_totals)


# The engine's time is averaged, shown and tuned like a metric, but the back end measures it.
REPORTED = MetricTable(
    METRICS, engine_seconds=Metric("engine_seconds", "Engine time", "s", not_in_totals)
)


def measure(rows: Float64s) -> Float64s:
    """Compute the metrics of some runs from their totals, as a row for each. NaN is no value."""
    with np.errstate(all="ignore"):
        values = np.array([metric.compute(rows.T) for metric in METRICS.values()]).T
    return np.where(np.isinf(values), np.nan, values)  # such a value was divided by a total of 0


def by_name(values: Float64s) -> Metrics:
    """Return one run's metrics by their names, as Python numbers or None."""
    pairs = zip(METRICS.values(), values.tolist(), strict=True)
    return {each.name: None if math.isnan(value) else each.dtype(value) for each, value in pairs}
