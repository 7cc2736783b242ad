"""How a report words each metric, and which way is better."""

from gpuacs.results.metrics import COUNTS
from pipeline.wording import METRICS as SHOWN_BY_RUN
from pipeline.wording import NO_VALUE, Metric

METRICS = {name: Metric(f"Requests {name}".removesuffix(" requests")) for name in COUNTS}
METRICS |= SHOWN_BY_RUN
HIGHER_IS_BETTER = {
    *("requests", "accepted", "acceptance_ratio", "work_ratio", "utility", "link_utility"),
    *("cpu_footprint", "ram_footprint", "reward_ratio", "throughput", "mean_affinity"),
    *("packing", "steady_packing", "migration_successes", "steady_migration_successes"),
}
NOUNS = {
    **{name: f"number of {METRICS[name].label.lower()}" for name in COUNTS},
    "acceptance_ratio": "acceptance",
    "work_ratio": "share of the work run",
    "reward_ratio": "share of reward earned",
    "deadline_misses": "number of missed deadlines",
    "migrations": "number of migrations",
    "steady_p90_total_time": "90th percentile total time in the steady state",
    "cpu_footprint": "share of CPU granted",
    "ram_footprint": "share of memory granted",
    "bandwidth_footprint": "share of bandwidth granted",
    "server_fragmentation": "share of servers in use",
    "link_fragmentation": "share of links in use",
}


def noun(name: str) -> str:
    return NOUNS.get(name, METRICS[name].label.lower())


def heading(name: str) -> str:
    return noun(name)[0].upper() + noun(name)[1:]


def sign(name: str) -> int:
    """Times this, more is better."""
    return 1 if name in HIGHER_IS_BETTER else -1


def titled(name: str) -> str:
    metric = METRICS[name]
    return f"{metric.label} ({metric.unit})" if metric.unit else metric.label


def number(name: str, value: float) -> str:
    """Shares get two decimals, since rankings often turn on a tenth of a point."""
    if METRICS[name].unit == "%":
        return f"{100 * value:.2f}"
    if 0 < value < 0.01:  # such as a tiny run's engine time, which would get an exponent
        return f"{float(f'{value:.2g}'):.9f}".rstrip("0").rstrip(".")
    return METRICS[name].number(value)


def estimate(name: str, mean: float | None, half_width: float | None = None) -> str:
    if mean is None:
        return NO_VALUE
    return number(name, mean) + ("" if half_width is None else f" ± {number(name, half_width)}")


def amount(name: str, mean: float | None, half_width: float | None = None) -> str:
    unit = METRICS[name].unit
    return estimate(name, mean, half_width) + (unit if unit in ("", "%") else f" {unit}")


def gap_unit(name: str) -> str:
    return "points" if METRICS[name].unit == "%" else METRICS[name].unit
