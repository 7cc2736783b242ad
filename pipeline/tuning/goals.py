"""What a search is after: objectives, and bounds that must hold."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.fields import check_name
from gpuacs.text import units
from gpuacs.text.document import Place
from pipeline.report.sweep.work import OF_ACCEPTANCE, Shares
from pipeline.study.model import StudyFile
from pipeline.study.report_spec import entries, published_value
from pipeline.tuning.dimensions import as_number
from pipeline.tuning.space import Space

SERVERS = "servers"
SIGNS = {"maximize": 1, "minimize": -1}
ENDS = {"min": 1, "max": -1}
MOST_OBJECTIVES = 4
ROUNDING = 1e-12  # a mean of values that all equal a bound may differ from it by this share

Scores = Mapping[str, float]  # by the goals' names, and those of the shares of work


@dataclass(frozen=True)
class Objective:
    name: str  # a metric, SERVERS or a searched key
    sign: int  # times this, more is better
    place: Place


@dataclass(frozen=True)
class Bound:
    name: str
    sign: int  # 1 for a minimum, and -1 for a maximum
    limit: float
    place: Place

    def slack(self, scores: Scores) -> float:
        """As a share of the limit, so that bounds of any unit compare. Negative if it is broken."""
        return self.sign * (scores[self.name] - self.limit) / (abs(self.limit) or 1) + ROUNDING


@dataclass(frozen=True)
class Goals:
    objectives: list[Objective]
    bounds: list[Bound]
    floor: tuple[Bound, ...] = ()  # on the shares of work, once the base's are known

    @property
    def keeps_work(self) -> bool:
        """Whether trials must run as much as the base, as no goal says how much they should."""
        return self.places.keys().isdisjoint(OF_ACCEPTANCE)

    def with_floor(self, shares: Shares) -> "Goals":
        place = self.objectives[0].place
        return replace(self, floor=tuple(Bound(name, 1, s, place) for name, s in shares.items()))

    @property
    def places(self) -> dict[str, Place]:
        """Each name once, objectives first."""
        every: list[Objective | Bound] = [*self.objectives, *self.bounds]
        return {each.name: each.place for each in every}

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.places if name in REPORTED]

    def gains(self, scores: Scores) -> list[float]:
        return [each.sign * scores[each.name] for each in self.objectives]

    def broken(self, scores: Scores) -> list[Bound]:
        floor = (bound for bound in self.floor if bound.name in scores)
        return [bound for bound in (*self.bounds, *floor) if bound.slack(scores) < 0]

    def shortfall(self, scores: Scores) -> float:
        return -sum(bound.slack(scores) for bound in self.broken(scores))

    def slack(self, scores: Scores) -> float:
        return min((bound.slack(scores) for bound in self.bounds), default=0.0)

    def tightened(self, goals: "Goals", searched: Scores, unseen: Scores) -> "Goals":
        """Each of `goals`' bounds that unseen seeds broke moves in, by as much as they differed."""
        limits = {
            (each.name, each.sign): each.limit + searched[each.name] - unseen[each.name]
            for each in goals.broken(unseen)
        }

        def moved(own: Bound, most: float = math.inf) -> Bound:
            return replace(own, limit=min(most, limits.get((own.name, own.sign), own.limit)))

        floor = tuple(moved(each, most=1) for each in self.floor)
        return replace(self, bounds=list(map(moved, self.bounds)), floor=floor)

    def settings(self) -> dict[str, Any]:
        """As a study would write them."""
        constraints: dict[str, dict[str, float]] = {}
        for bound in self.bounds:
            constraints.setdefault(bound.name, {})["min" if bound.sign > 0 else "max"] = bound.limit
        aims = {w: [o.name for o in self.objectives if o.sign == sign] for w, sign in SIGNS.items()}
        return aims | {"constraints": constraints}


def read_objectives(file: StudyFile, space: Space) -> Iterator[Objective]:
    numeric = [d.name for d in space.dimensions if None not in map(as_number, d.domain.samples())]
    for word, sign in SIGNS.items():
        given, place = file.lookup("tune", word)
        for name in given if isinstance(given, list | tuple) else [given] * (given is not None):
            try:
                check_name(name, "metric, or a searched number", [*REPORTED, SERVERS, *numeric])
            except ValueError as error:
                raise place.error(str(error)) from None
            yield Objective(name, sign, place)


def limit_of(name: str, value: object) -> float:
    unit = REPORTED[name].unit if name in REPORTED else ""
    if unit == "s":
        return units.TIME.parse(value) / 10**6
    if unit == "%" and isinstance(value, str) and value.endswith("%"):
        return round(units.plain_number(value[:-1], 0, 100) / 100, 15)
    return published_value(name, value)


def read_bounds(given: Any, place: Place) -> Iterator[Bound]:
    shape = "from metrics to bounds, as in acceptance_ratio: {min: 0.99}"
    for name, ends, at in entries(given, place, shape) if given not in (None, {}) else ():
        if name not in (known := (*REPORTED, SERVERS)):
            raise at.error(f"{quoted(name)} is not a metric. {suggestion(name, known)}")
        limits = {}
        for end, value, origin in entries(ends, at, "with min, max or both, as in {min: 0.99}"):
            if end not in ENDS:
                raise origin.error(f"unknown key. {suggestion(end, ENDS)}")
            try:
                limits[end] = limit_of(name, value)
            except ValueError as error:
                raise origin.error(str(error)) from None
        if len(limits) == 2 and limits["min"] > limits["max"]:
            raise at.error("has a min above its max")
        yield from (Bound(name, ENDS[end], limit, at) for end, limit in limits.items())


def read_goals(file: StudyFile, space: Space) -> Goals:
    objectives, place = list(read_objectives(file, space)), file.place.at("tune")
    if not objectives:
        raise place.error("needs maximize or minimize, as in maximize: acceptance_ratio")
    if len(objectives) > MOST_OBJECTIVES:
        raise place.error(f"has {len(objectives)} objectives; the limit is {MOST_OBJECTIVES}")
    for index, each in enumerate(objectives):
        if any(each.name == other.name for other in objectives[:index]):
            raise each.place.error(f"{quoted(each.name)} is an objective already")
    return Goals(objectives, list(read_bounds(*file.lookup("tune", "constraints"))))
