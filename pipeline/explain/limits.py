"""Which of a site's limits a request would have passed, had it started at a moment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s, Int64s
from pipeline.explain.history import (
    LAST,
    RESOURCES,
    UNIT,
    History,
    PodKind,
    RunningTotals,
    in_units,
)
from pipeline.explain.room import Request
from pipeline.report.stored import floats

COUNTED = ("jobs", *RESOURCES, "nodes")
LIMITS = {"limit": pl.String, "resource": pl.String, "classes": pl.List(pl.Int64)}
LIMITS |= floats("most", "most_ahead")


@dataclass(frozen=True)
class Breach:
    limit: str
    resource: str
    most: float
    held: float  # by the requests that the limit binds
    asked: float
    is_ahead: bool  # whether these are amounts × the seconds of walltime that are left


class Limits:
    def __init__(self, history: History) -> None:
        self.history, self.table = history, history.run.columns("limits", LIMITS)

    @cached_property
    def running(self) -> tuple[pl.DataFrame, Int64s]:
        """Each attempt with its class and the end of its walltime, and what limits count of it."""
        whole_gpus = pl.col("gpu").round(6).ceil().sum()
        held = pl.concat(
            part.group_by("index", "start", "end").agg(
                pl.col("cpu", "ram_gb").sum(), whole_gpus, jobs=1, nodes=pl.len()
            )
            for part in self.history.all_holdings()
        )
        bound = self.history.requests.select("index", "limit_class", "walltime").drop_nulls()
        return (held := held.join(bound, "index")), in_units(held, COUNTED)

    @cached_property
    def by_class(self) -> RunningTotals:
        held, amounts = self.running
        classes = int(self.history.requests["limit_class"].to_numpy().max()) + 1
        return RunningTotals.of_rows(held, held["limit_class"].to_numpy(), amounts, classes)

    def ahead(self, classes: list[int], time: float) -> Float64s:
        """Return what some classes hold, multiplied by the walltime that is left of it."""
        held, amounts = self.running
        is_running = (held["start"] <= time) & (held["end"] > time)
        counts = (is_running & held["limit_class"].is_in(classes)).to_numpy()
        left = np.maximum((held["start"] + held["walltime"]).to_numpy() - time, 0)
        total: Float64s = left[counts] @ (amounts[counts] / UNIT)
        return total

    def breach(
        self, request: Request, kinds: list[PodKind], time: float, before: int = LAST
    ) -> Breach | None:
        if self.table.is_empty() or request["limit_class"] is None:
            return None
        needs = np.array([pods.need / UNIT for pods in kinds]).reshape(-1, 3)
        needs[:, 2], counts = np.ceil(needs[:, 2]), np.array([pods.count for pods in kinds])
        asked, totals = [1, *(counts @ needs), counts.sum()], self.by_class.at(time, before)
        binding = self.table.filter(pl.col("classes").list.contains(request["limit_class"]))
        for limit in binding.iter_rows(named=True):
            at, named = COUNTED.index(limit["resource"]), (limit["limit"], limit["resource"])
            classes = [each for each in limit["classes"] if each < len(totals)]
            held = totals[classes, at].sum() / UNIT
            if limit["most"] is not None and round(held + asked[at] - limit["most"], 6) > 0:
                return Breach(*named, limit["most"], float(held), float(asked[at]), is_ahead=False)
            if limit["most_ahead"] is not None:
                held, own = self.ahead(classes, time)[at], asked[at] * request["walltime"]
                if held + own > limit["most_ahead"]:
                    return Breach(
                        *named, limit["most_ahead"], float(held), float(own), is_ahead=True
                    )
        return None
