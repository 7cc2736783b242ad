"""Whether a request's pods fitted on the servers at a moment, and if not, what was short."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s, Int64s
from pipeline.explain.history import LAST, RESOURCES, UNIT, History, Mask, PodKind
from pipeline.report.stored import floats

MOST_KINDS = 32  # of a request's pods. Its smallest are not tried.
MANY = 2**31  # pods, which fit where a resource does not matter
CLOSURES = floats("start", "end") | {"drains": pl.Boolean, "servers": pl.List(pl.Int64)}
OUTAGES = {"kind": pl.String, "node": pl.Int64} | floats("down", "up")
WHOLE_NODES = "whole_nodes"

Request = Mapping[str, Any]


@dataclass(frozen=True)
class Shortage:
    """Why some pods of a request found too little room."""

    pods: PodKind
    resource: str  # the one that by itself left room for the fewest, or WHOLE_NODES
    short: dict[str, int]  # for each resource, how many of the usable servers had too little
    usable: int
    room: int  # for how many of the pods
    free: Float64s  # of each resource, on all the usable servers together


class Room:
    """The servers that a request may use, and the room on them."""

    def __init__(self, history: History) -> None:
        self.history, run = history, history.run
        self.count = len(history.servers)
        self.closures = run.columns("closures", CLOSURES)
        self.outages = run.columns("outages", OUTAGES).filter(kind="server")
        self.sets = run.columns("server_sets", {"servers": pl.List(pl.Int64)})["servers"]
        listed = history.servers.select("partitions").with_row_index().explode("partitions")
        members = listed.drop_nulls().group_by("partitions")
        self.partitions = {str(name): self.mask(own["index"]) for (name,), own in members}

    def mask(self, servers: pl.Series) -> Mask:
        found = np.zeros(self.count, np.bool_)
        found[servers.drop_nulls().to_numpy()] = True
        return found

    def allowed(self, request: Request, pods: PodKind) -> Mask:
        """Return the servers that its partition, its filters and its reservation leave a pod."""
        found = np.ones(self.count, np.bool_)
        if pods.server_set is not None and len(self.sets):
            found = self.mask(self.sets[pods.server_set])
        else:
            found = self.partitions.get(request["ran_in"], found)
        if request["closure"] is not None and len(self.closures):
            found = found & self.mask(self.closures["servers"][request["closure"]])
        return found

    def sharing_with(self, partition: str) -> list[str]:
        """Return the partitions that have a server in common with this one, which share a queue."""
        own = self.partitions.get(partition)
        sharing = (
            [] if own is None else [n for n, each in self.partitions.items() if (each & own).any()]
        )
        return [partition, *sharing]

    def down(self, time: float) -> Mask:
        if self.outages.is_empty():
            return np.zeros(self.count, np.bool_)
        is_down = (pl.col("down") <= time) & (pl.col("up").fill_null(np.inf) > time)
        return self.mask(self.outages.filter(is_down)["node"])

    def closed(self, request: Request, time: float) -> Mask:
        """Return the servers that reservations and planned outages keep from a request."""
        found = np.zeros(self.count, np.bool_)
        if self.closures.is_empty():
            return found
        start, end, drains = self.periods
        until = time + (request["walltime"] or 0) + (request["overtime"] or 0)
        for closure in np.flatnonzero(
            (end > time) & ((start <= time) | (drains & (start < until)))
        ):
            if closure != request["closure"]:
                found |= self.mask(self.closures["servers"][int(closure)])
        return found

    @cached_property
    def periods(self) -> list[Any]:
        return [self.closures[name].to_numpy() for name in ("start", "end", "drains")]

    def gpu_slots(self, need: int, time: float, before: int) -> Int64s | None:
        """Return how many pods' GPUs each server has room for, given that no share spans two."""
        if not need or not (totals := self.history.on_devices):
            return None
        free = UNIT - totals.at(time, before).reshape(self.count, -1)
        free *= np.arange(free.shape[1]) < self.history.capacity[:, 2:] // UNIT
        slots: Int64s = (free // min(need, UNIT)).sum(axis=1) // -(-need // UNIT)
        return slots

    def shortage(
        self, request: Request, kinds: list[PodKind], time: float, usable: Mask, before: int = LAST
    ) -> Shortage | None:
        """Pack the pods, largest first, on the usable servers. Return the first that do not fit."""
        used = self.history.on_servers.at(time, before)
        free = self.history.capacity - used[:, :3]
        is_open = (used[:, 4] == 0) & ((used[:, 3] == 0) | (not request["whole_nodes"]))
        left = np.where(is_open, 1 if request["spread"] else MANY, 0)
        for pods in kinds[:MOST_KINDS]:
            among = usable & self.allowed(request, pods)
            slots = np.where(pods.need > 0, np.maximum(free, 0) // np.maximum(pods.need, 1), MANY)
            if (by_device := self.gpu_slots(int(pods.need[2]), time, before)) is not None:
                slots[:, 2] = np.minimum(slots[:, 2], by_device)
            slots = np.minimum(np.column_stack([slots, left]), np.where(left, left, MANY)[:, None])
            fitting = slots.min(axis=1) * among
            if fitting.sum() < pods.count:
                names, own = (*RESOURCES, WHOLE_NODES), slots[among]
                short = dict(zip(names, (own == 0).sum(axis=0).tolist(), strict=True))
                scarce = names[int(own.sum(axis=0).argmin())]
                total = np.maximum(free[among], 0).sum(axis=0, dtype=np.float64)
                return Shortage(pods, scarce, short, int(among.sum()), int(fitting.sum()), total)
            taken = np.clip(pods.count - (fitting.cumsum() - fitting), 0, fitting)
            free, left = free - taken[:, None] * pods.need, left - taken
        return None
