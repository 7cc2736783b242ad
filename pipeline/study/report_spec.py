"""What a study asks of its report: a metric to rank by, a baseline, and published values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.fields import check_name
from gpuacs.text import units
from gpuacs.text.document import Place
from pipeline.study.names import NameIndex


@dataclass(frozen=True)
class Published:
    source: str
    values: dict[str, dict[str, float]]  # by configuration, then by metric


@dataclass(frozen=True)
class ReportSpec:
    metric: str | None = None
    baseline: str | None = None
    published: Published | None = None


def metric_name(value: object) -> str:
    return check_name(value, "metric", REPORTED)


def published_value(metric: str, value: object) -> float:
    number = units.plain_number(value, 0, 10**18)
    if metric in REPORTED and REPORTED[metric].unit == "%" and number > 1:
        raise ValueError(f"is a ratio from 0 to 1. For {number:g}%, write {number / 100:g}.")
    return float(number)


def entries(given: Any, place: Place, shape: str) -> Iterable[tuple[str, Any, Place]]:
    if not isinstance(given, Mapping) or not given:
        raise place.error(f"needs a mapping {shape}")
    return [(str(key), value, place.at(str(key))) for key, value in given.items()]


def read_values(given: Any, place: Place) -> dict[str, float]:
    values = {}
    for metric, value, at in entries(given, place, "from metrics to values, as in {utility: 0.9}"):
        try:
            values[metric] = published_value(metric_name(metric), value)
        except ValueError as error:
            raise at.error(str(error)) from None
    return values


def read_published(
    given: Any, place: Place, declared: NameIndex, running: NameIndex
) -> Published | None:
    """It is checked against the study as written, and kept for the configurations that run."""
    if given is None:
        return None
    for key, _, at in entries(given, place, "with the keys source and values"):
        if key not in ("source", "values"):
            raise at.error(f"unknown key. {suggestion(key, ('source', 'values'))}")
    if not isinstance(source := given.get("source"), str) or not source.strip():
        raise place.at("source").error("needs text that says where the values were published")
    kept, seen = {}, set()
    shape = "from configurations to their metrics"
    for pattern, metrics, at in entries(given.get("values"), place.at("values"), shape):
        name, *others = sorted(declared.require(pattern, at))
        if others:
            both = f"{quoted(name)} and {quoted(others[0])}"
            raise at.error(f"fits more than one configuration, such as {both}")
        if name in seen:
            raise at.error(f"gives {quoted(name)} values for the second time")
        seen.add(name)
        values = read_values(metrics, at)
        if name in running.known:
            kept[name] = values
    return Published(source.strip(), kept) if kept else None
