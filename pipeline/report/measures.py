"""How a report words a metric and its values."""

from gpuacs.results.metrics import REPORTED
from pipeline.report.formatting import NO_VALUE, figure, with_unit


def noun(name: str) -> str:
    return REPORTED[name].noun or REPORTED[name].label.lower()


def heading(name: str) -> str:
    return noun(name)[0].upper() + noun(name)[1:]


def sign(name: str) -> int:
    """Times this, more is better."""
    return 1 if REPORTED[name].more_is_better else -1


def titled(name: str) -> str:
    metric = REPORTED[name]
    return f"{metric.label} ({metric.unit})" if metric.unit else metric.label


def number(name: str, value: float) -> str:
    """Shares get two decimals, since rankings often turn on a tenth of a point."""
    if REPORTED[name].unit == "%":
        return f"{100 * value:.2f}"
    if 0 < value < 0.01:  # such as a tiny run's engine time, which would get an exponent
        return f"{float(f'{value:.2g}'):.9f}".rstrip("0").rstrip(".")
    return figure(value)


def estimate(name: str, mean: float | None, half_width: float | None = None) -> str:
    if mean is None:
        return NO_VALUE
    return number(name, mean) + ("" if half_width is None else f" ± {number(name, half_width)}")


def amount(name: str, mean: float | None, half_width: float | None = None) -> str:
    return with_unit(REPORTED[name], estimate(name, mean, half_width))


def gap_unit(name: str) -> str:
    return "points" if REPORTED[name].unit == "%" else REPORTED[name].unit
