"""The goals of a search: objectives to improve, and bounds that must hold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuacs.errors import quoted
from gpuacs.results.metrics import REPORTED
from gpuacs.text.document import Place
from pipeline.report.sweep.work import OF_ACCEPTANCE, Shares
from pipeline.study.model import StudyFile
from pipeline.study.settings import SERVERS, TuneSettings, metric_name
from pipeline.tuning.dimensions import as_number
from pipeline.tuning.space import Space

SIGNS = {"maximize": 1, "minimize": -1}
ENDS = {"min": 1, "max": -1}
ROUNDING = 1e-12  # a mean of values that all equal a bound may differ from it by this share

Scores = Mapping[str, float]  # by the goals' names, and those of the shares of work


@dataclass(frozen=True)
class Objective:
    name: str  # a metric, SERVERS or a searched key
    sign: int  # 1 to maximize, and -1 to minimize
    place: Place


@dataclass(frozen=True)
class Bound:
    name: str
    sign: int  # 1 for a minimum, and -1 for a maximum
    limit: float
    place: Place

    def slack(self, scores: Scores) -> float:
        """Return the room that is left, as a share of the limit. It is negative if broken."""
        return self.sign * (scores[self.name] - self.limit) / (abs(self.limit) or 1) + ROUNDING


@dataclass(frozen=True)
class Goals:
    objectives: list[Objective]
    bounds: list[Bound]
    floor: tuple[Bound, ...] = ()  # that trials run as much work as the base; set once it has run

    @property
    def keeps_work(self) -> bool:
        """Whether trials must run as much work as the base, because no goal is about that."""
        return self.places.keys().isdisjoint(OF_ACCEPTANCE)

    def with_floor(self, shares: Shares) -> "Goals":
        place = self.objectives[0].place
        return replace(self, floor=tuple(Bound(name, 1, s, place) for name, s in shares.items()))

    @property
    def places(self) -> dict[str, Place]:
        """Where each goal was set, by its name, with the objectives first."""
        every: list[Objective | Bound] = [*self.objectives, *self.bounds]
        return {each.name: each.place for each in every}

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.places if name in REPORTED]

    def gains(self, scores: Scores) -> list[float]:
        """Return the objectives' scores, with signs such that more is better."""
        return [each.sign * scores[each.name] for each in self.objectives]

    def broken(self, scores: Scores) -> list[Bound]:
        floor = (bound for bound in self.floor if bound.name in scores)
        return [bound for bound in (*self.bounds, *floor) if bound.slack(scores) < 0]

    def shortfall(self, scores: Scores) -> float:
        """Return by how much the bounds are broken, as a sum of shares of their limits."""
        return -sum(bound.slack(scores) for bound in self.broken(scores))

    def slack(self, scores: Scores) -> float:
        return min((bound.slack(scores) for bound in self.bounds), default=0.0)

    def tightened(self, goals: "Goals", searched: Scores, unseen: Scores) -> "Goals":
        """Return these goals, with a tighter limit for each bound that failed its confirmation.

        Args:
            goals: The goals as the user set them.
            searched: A trial's scores on the seeds of the search.
            unseen: Its scores on unseen seeds. A limit moves by the difference of the two.
        """
        limits = {
            (each.name, each.sign): each.limit + searched[each.name] - unseen[each.name]
            for each in goals.broken(unseen)
        }

        def moved(own: Bound, most: float = math.inf) -> Bound:
            return replace(own, limit=min(most, limits.get((own.name, own.sign), own.limit)))

        floor = tuple(moved(each, most=1) for each in self.floor)
        return replace(self, bounds=list(map(moved, self.bounds)), floor=floor)

    def settings(self) -> dict[str, Any]:
        """Return the goals as a study would write them."""
        constraints: dict[str, dict[str, float]] = {}
        for bound in self.bounds:
            constraints.setdefault(bound.name, {})["min" if bound.sign > 0 else "max"] = bound.limit
        aims = {w: [o.name for o in self.objectives if o.sign == sign] for w, sign in SIGNS.items()}
        return aims | {"constraints": constraints}


def goals_of(tune: TuneSettings, space: Space, file: StudyFile) -> Goals:
    """Return the goals of a `tune` section, and refuse objectives that cannot be measured."""
    numeric = [d.name for d in space.dimensions if None not in map(as_number, d.domain.samples())]
    objectives: dict[str, Objective] = {}
    for word, sign in SIGNS.items():
        place = file.place_of("tune", word)
        for name in getattr(tune, word):
            try:
                metric_name(name, SERVERS, *numeric, kind="metric, or a searched number")
            except ValueError as error:
                raise place.error(str(error)) from None
            if name in objectives:
                raise place.error(f"{quoted(name)} is an objective already")
            objectives[name] = Objective(name, sign, place)
    bounds = [
        Bound(name, ENDS[end], limit, file.place_of("tune", "constraints", name))
        for name, limits in tune.constraints.items()
        for end, limit in limits.model_dump(exclude_unset=True).items()
    ]
    return Goals(list(objectives.values()), bounds)
