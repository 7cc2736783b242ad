"""The cause of a request's waiting at a moment, and the sum of waiting by cause.

The tables record what happened, and not what the scheduler thought. So the cause is the first
obstacle, in the order of `CAUSES`, that the tables show at that moment.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s
from pipeline.explain.history import LAST, History, PodKind
from pipeline.explain.limits import Breach, Limits
from pipeline.explain.room import WHOLE_NODES, Request, Room, Shortage
from pipeline.report.settings import section
from pipeline.report.stored import StoredRun, floats

CAUSES = {
    "held": "Held until it was eligible",
    "waking": "Its servers were waking",
    "limit": "At a limit",
    "cpu": "Too few free cores",
    "ram_gb": "Too little free memory",
    "gpu": "Too few free GPUs",
    WHOLE_NODES: "Too few free nodes",
    "down": "Servers were down",
    "closed": "A reservation or a planned outage",
    "queue": "Behind others in the queue",
    "bandwidth": "No path with enough bandwidth",
    "pass": "Until the scheduler's next pass",
    "other": "A rule that the tables do not show",
}
MOMENTS = 500  # the most that are looked at, for a request or for a whole run
IN_ANY_ORDER = ("greedy", "immediate")  # the dispatches that keep no room for a request ahead


@dataclass(frozen=True)
class Obstacle:
    cause: str
    time: float
    breach: Breach | None = None
    shortage: Shortage | None = None
    servers: int = 0  # how many were down, or closed


class Explainer:
    def __init__(self, run: StoredRun) -> None:
        self.history = History(run)
        self.room, self.limits = Room(self.history), Limits(self.history)
        self.scheduler = section(run.settings, "scheduler")
        self.every = np.ones(len(run.servers), np.bool_)
        self.has_holds = bool(self.history.requests["released"].count())
        # Under virtualization, pods fit in tenants' nodes, whose past the tables do not keep.
        self.knows_room = "virtualization" not in run.summary["features"]

    @cached_property
    def linked(self) -> set[str]:
        """The requests that need bandwidth to be reserved."""
        if section(self.history.run.settings, "datacenter").get("sharing") == "max_min":
            return set()
        links = self.history.run.columns(
            "links", {"request": pl.String} | floats("bandwidth_min_mbps")
        )
        return set(links.filter(pl.col("bandwidth_min_mbps") > 0)["request"].unique())

    @cached_property
    def booked(self) -> Float64s:
        """When each request's servers were first booked."""
        times, first = np.full(len(self.history.requests), np.inf), self.history.attempts
        np.minimum.at(times, first["index"].to_numpy(), first["start"].to_numpy())
        return times

    def ahead(self, request: Request, time: float) -> pl.DataFrame:
        """Return the requests in its partition's queue that were ahead of it.

        The queue's order is not stored. So except under fcfs, these are those that started first.
        """
        is_before = pl.col("decided") <= request["decided"]
        if self.scheduler.get("queue") == "fcfs":
            is_before = pl.col("index") < request["index"]
        is_waiting = (pl.col("queued") <= time) & (pl.col("decided") > time)
        found = self.history.waiters.filter(
            is_waiting, is_before, pl.col("index") != request["index"]
        )
        if request["ran_in"] is None:
            return found
        return found.filter(pl.col("ran_in").is_in(self.room.sharing_with(request["ran_in"])))

    def lack_of_room(
        self, request: Request, kinds: list[PodKind], time: float, before: int
    ) -> Obstacle | None:
        """Return what was short, or else the servers that it would have fitted on but for."""
        if shortage := self.room.shortage(request, kinds, time, self.every, before):
            return Obstacle(shortage.resource, time, shortage=shortage)
        usable = self.every
        for cause, out in (
            ("down", self.room.down(time)),
            ("closed", self.room.closed(request, time)),
        ):
            usable = usable & ~out
            if out.any() and self.room.shortage(request, kinds, time, usable, before):
                return Obstacle(cause, time, servers=int(out.sum()))
        return None

    def obstacle(
        self, request: Request, kinds: list[PodKind], time: float, before: int = LAST
    ) -> Obstacle:
        """Return what kept a request from starting at a time."""
        if self.has_holds and (request["released"] is None or time < request["released"]):
            return Obstacle("held", time)
        if time >= self.booked[request["index"]]:
            return Obstacle("waking", time)
        if breach := self.limits.breach(request, kinds, time, before):
            return Obstacle("limit", time, breach=breach)
        if self.knows_room and (found := self.lack_of_room(request, kinds, time, before)):
            return found
        dispatch = self.scheduler.get("dispatch")
        if dispatch not in IN_ANY_ORDER and len(self.ahead(request, time)):
            return Obstacle("queue", time)
        if request["request"] in self.linked:
            return Obstacle("bandwidth", time)
        return Obstacle("pass" if dispatch == "slurm" else "other", time)

    def changes(self, request: Request) -> Float64s:
        """Return the times, from a request's arrival to its start, at which anything changed."""
        history, first, last = self.history, request["submit"], request["decided"]
        start, end, _ = self.room.periods
        reach = (request["walltime"] or 0) + (request["overtime"] or 0)
        times = np.concatenate(
            [
                history.attempts["start", "end"].to_numpy().ravel(),
                history.waiters["queued", "decided"].to_numpy().ravel(),
                self.room.outages["down", "up"].to_numpy().ravel(),
                [*start, *(start - reach), *end, first, last, request["released"] or first],
            ]
        )
        return np.unique(times[(times >= first) & (times <= last)])

    def stretches(self, request: Request) -> tuple[list[tuple[Obstacle, float]], bool]:
        """Return each part of a wait, as its obstacle and seconds, and whether those are exact."""
        edges, kinds = self.changes(request), self.history.pod_kinds(request["index"])
        if not (is_exact := len(edges) <= MOMENTS):
            edges = np.linspace(edges[0], edges[-1], MOMENTS + 1)
        middles = ((edges[:-1] + edges[1:]) / 2).tolist()
        found = [self.obstacle(request, kinds, time) for time in middles]
        return [*zip(found, np.diff(edges).tolist(), strict=True)], is_exact

    def shares(self) -> dict[str, float]:
        """Return each cause's share of the accepted requests' total delay, the largest first.

        All the waits are laid end to end, and the cause is found at evenly spaced moments.
        """
        requests = self.history.requests
        waits = (requests["start"] - requests["submit"]).fill_null(0).to_numpy()
        if not len(waits) or not (total := (ends := waits.cumsum())[-1]):
            return {}
        places = (np.arange(MOMENTS) + 0.5) * total / MOMENTS
        indices = np.searchsorted(ends, places)
        times = requests["start"].to_numpy()[indices] - (ends[indices] - places)
        known = {
            i: (self.history.request(i), self.history.pod_kinds(i)) for i in {*indices.tolist()}
        }
        moments = sorted(zip(times.tolist(), indices.tolist(), strict=True))
        counts = Counter(self.obstacle(*known[index], time).cause for time, index in moments)
        return {cause: count / MOMENTS for cause, count in counts.most_common()}
