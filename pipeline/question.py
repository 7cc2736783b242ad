"""What a study asks of its report: a metric to rank by, a baseline, and published values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.scenario.fields import check_name
from gpuacs.text import units
from gpuacs.text.document import Place, as_name
from pipeline.labels import parts
from pipeline.statistics import AVERAGED
from pipeline.wording import METRICS

MOST_CHOICES = 30  # that an error lists


@dataclass(frozen=True)
class Published:
    source: str
    values: dict[str, dict[str, float]]  # by configuration, then by metric


@dataclass(frozen=True)
class Question:
    metric: str | None = None
    baseline: str | None = None
    published: Published | None = None


class Names:
    """Finds configurations by their whole name, or by some of its parts in any order."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.known = names, set(names)

    @cached_property
    def by_part(self) -> dict[str, set[str]]:
        """A grid's value may stand without its key, unless a variant has that name."""
        whole, bare = defaultdict(set), defaultdict(set)
        for name in self.names:
            for part in parts(name):
                whole[part].add(name)
                bare[part.partition("=")[2] or part].add(name)
        return dict(bare | whole)

    def matching(self, pattern: str) -> set[str]:
        if pattern in self.known:
            return {pattern}
        return set.intersection(*(self.by_part.get(part, set()) for part in parts(pattern)))

    def require(self, pattern: str, place: Place) -> set[str]:
        if found := self.matching(pattern):
            return found
        for part in parts(pattern):
            if part not in self.by_part:
                whole = dict.fromkeys(each for name in self.names for each in parts(name))
                advice = suggestion(part, self.by_part)
                if advice.startswith("Choose"):
                    advice = f"Choose from: {', '.join(list(whole)[:MOST_CHOICES])}."
                raise place.error(f"{quoted(part)} is in no configuration's name. {advice}")
        raise place.error(f"no configuration has all of {quoted(pattern)} in its name")


def metric_name(value: object) -> str:
    return check_name(value, "metric", AVERAGED)


def baseline_name(value: object) -> str:
    if isinstance(value, Mapping | list):
        raise ValueError('needs a configuration\'s name or a part of it, as in "placement=ahp"')
    return as_name(value)


def published_value(metric: str, value: object) -> float:
    number = units.plain_number(value, 0, 10**18)
    if metric in METRICS and METRICS[metric].unit == "%" and number > 1:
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


def read_published(given: Any, place: Place, declared: Names, running: Names) -> Published | None:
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
