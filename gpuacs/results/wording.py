"""Numbers and times as people write them."""

import math

from gpuacs.results.metrics import Metric

NO_VALUE = "-"
# Each unit of time, its seconds, and the least time that is written in it.
TIME_UNITS = (("days", 86400, 2 * 86400), ("h", 3600, 5400), ("min", 60, 120))


def figure(value: float) -> str:
    """Format a number with three significant digits, or with all its whole digits."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def time_unit(seconds: float) -> tuple[str, int]:
    """Return the name and the seconds of the unit in which a time reads best."""
    return next(((name, size) for name, size, least in TIME_UNITS if seconds >= least), ("s", 1))


def duration(seconds: float | None, half_width: float | None = None) -> str:
    """Format a time in a unit that suits it, as in "7.9 days" or "12.5 ± 0.3 min"."""
    if seconds is None:
        return NO_VALUE
    unit, size = time_unit(abs(seconds))
    if size == 1:
        return f"{small(seconds)}{spread(half_width, decimals_of(seconds))} s"
    return f"{seconds / size:,.1f}{spread(half_width and half_width / size, 1)} {unit}"


def decimals_of(value: float) -> int:
    """Return how many decimals give a number three significant digits."""
    return max(0, 2 - math.floor(math.log10(abs(value)))) if value else 2


def spread(half_width: float | None, decimals: int) -> str:
    """Format an interval's half width at its mean's precision, or not at all if that shows none."""
    return f" ± {half_width:,.{decimals}f}" if half_width and round(half_width, decimals) else ""


def small(value: float) -> str:
    """Format a number as `figure` does, but a tiny one without an exponent."""
    if 0 < value < 0.01:
        return f"{float(f'{value:.2g}'):.9f}".rstrip("0").rstrip(".")
    return figure(value)


def rounded(metric: Metric, value: float) -> str:
    return f"{metric.scaled(value):.1f}" if metric.unit == "%" else figure(value)


def with_unit(metric: Metric, number: str) -> str:
    return number + (metric.unit if metric.unit in ("", "%") else f" {metric.unit}")


def quantity(metric: Metric, value: float | None, half_width: float | None = None) -> str:
    """Format a metric's value for the terminal, as in "12.5 ± 0.3 s"."""
    if value is None:
        return NO_VALUE
    if metric.unit == "s":
        return duration(value, half_width)
    decimals = 1 if metric.unit == "%" else decimals_of(value)
    interval = spread(half_width and metric.scaled(half_width), decimals)
    return with_unit(metric, rounded(metric, value) + interval)
