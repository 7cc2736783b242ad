"""Who held what, and when: the state of a stored run's servers at any moment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.language import Int64s
from pipeline.report.stored import StoredRun, floats

Mask = NDArray[np.bool_]

RESOURCES = ("cpu", "ram_gb", "gpu")
MINIMUMS = ("cpu_min", "ram_min_gb", "gpu")
UNIT = 10**9  # amounts are counted in whole billionths, so that sums of them are exact
UNLIMITED = 2**61
LAST = 2**62  # in place of a request, for a moment by which all of its instant has happened
REQUESTS = (
    dict.fromkeys(("user", "account", "partition", "ran_in", "gpu_model"), pl.String)
    | dict.fromkeys(("dependency", "constraint", "reservation"), pl.String)
    | dict.fromkeys(("limit_class", "closure"), pl.Int64)
    | dict.fromkeys(("spread", "whole_nodes"), pl.Boolean)
    | floats("released", "eligible", "not_before", "overtime", "recorded_start")
)
CONTAINERS: dict[str, Any] = {
    "request": pl.String,
    "pod": pl.String,
    "server": pl.Int64,
    "server_set": pl.Int64,
}
CONTAINERS |= floats(*RESOURCES, *MINIMUMS) | {"devices": pl.List(pl.Int64)}
ATTEMPTS = {"request": pl.String, "attempt": pl.Int64, "cause": pl.String}
ATTEMPTS |= floats("start", "end", "booked")
ALLOCATIONS = {"request": pl.String, "attempt": pl.Int64, "server": pl.Int64} | floats(*RESOURCES)
SERVERS = floats(*RESOURCES) | {"partitions": pl.List(pl.String), "gpu_model": pl.String}


def in_units(table: pl.DataFrame, columns: tuple[str, ...]) -> Int64s:
    amounts = table.select(*(pl.col(name).fill_null(0).cast(pl.Float64) for name in columns))
    return np.asarray(np.rint(amounts.to_numpy() * UNIT), np.int64)


class RunningTotals:
    """The sums, by some key, of the amounts that are held at a moment.

    At one instant, ends come first, and then starts in the order of their requests. Moving costs
    only the events in between, so moments are best asked for in order.
    """

    def __init__(self, held: pl.DataFrame, keys: Int64s, amounts: Int64s, size: int) -> None:
        times = np.append(held["end"].to_numpy(), held["start"].to_numpy())
        turns = np.append(np.full(len(held), -1), held["index"].to_numpy())
        order = np.lexsort((turns, times))
        self.times, self.turns, self.keys = times[order], turns[order], np.tile(keys, 2)[order]
        self.changes = np.concatenate([-amounts, amounts])[order]
        self.totals, self.done = np.zeros((size, amounts.shape[1]), np.int64), 0

    def at(self, time: float, before: int = LAST) -> Int64s:
        """Return the totals at a time, just before the request of index `before` had its turn."""
        first, last = np.searchsorted(self.times, time), np.searchsorted(self.times, time, "right")
        end = int(first + np.searchsorted(self.turns[first:last], before))
        span = slice(*sorted((self.done, end)))
        np.add.at(self.totals, self.keys[span], self.changes[span] * (1 if end > self.done else -1))
        self.done = end
        return self.totals


@dataclass(frozen=True)
class PodKind:
    """Those pods of a request that are alike."""

    need: Int64s  # of each resource
    count: int
    server_set: int | None


class History:
    """A stored run's tables, joined so that its requests are known by their indices."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        more = run.columns("requests", REQUESTS)
        self.requests = (
            run.requests.select(pl.exclude(REQUESTS))
            .hstack(more)
            .with_columns(index=pl.int_range(pl.len()), decided=pl.coalesce("start", "rejected_at"))
        )
        self.servers = run.columns("servers", SERVERS)
        self.capacity = in_units(self.servers, RESOURCES)
        self.capacity[self.capacity[:, 1] == 0, 1] = UNLIMITED  # a pool without memory ignores it

    def indexed(self, table: pl.DataFrame) -> pl.DataFrame:
        names = self.requests.select("request", "index")
        return table.join(names, "request", maintain_order="left").drop("request")

    def request(self, index: int) -> dict[str, Any]:
        return self.requests.row(index, named=True)

    @cached_property
    def attempts(self) -> pl.DataFrame:
        """Each attempt, from when its servers were booked. Older runs have one for each request."""
        stored = self.run.columns("attempts", ATTEMPTS)
        if stored.is_empty():
            started = self.requests.drop_nulls("start")
            stored = started.select(
                "request", "start", end="finish", cause="status", attempt=1, booked="start"
            )
        booked = pl.coalesce("booked", "start")
        table = stored.select(
            "request", "end", "cause", pl.col("attempt").cast(pl.Int64), start=booked
        )
        return self.indexed(table)

    @cached_property
    def pods(self) -> pl.DataFrame:
        """Each pod's least needs and its last grants, in the order of the requests."""
        containers = self.indexed(self.run.columns("containers", CONTAINERS))
        sums = pl.col(*{*RESOURCES, *MINIMUMS}).sum()
        firsts = pl.col(n for n in ("server", "server_set", "devices") if containers[n].count())
        return containers.group_by("index", "pod", maintain_order=True).agg(sums, firsts.first())

    def pod_kinds(self, index: int) -> list[PodKind]:
        """Return a request's pods, the largest first."""
        first, last = self.pods["index"].search_sorted(pl.Series([index, index + 1]))
        pods = self.pods[first:last]
        sets = pods["server_set"].to_numpy() if "server_set" in pods else np.full(len(pods), -1)
        rows = np.column_stack([in_units(pods, MINIMUMS)[:, ::-1], sets])
        kinds, counts = np.unique(rows, axis=0, return_counts=True)
        return [
            PodKind(kind[2::-1], int(count), None if kind[3] < 0 else int(kind[3]))
            for kind, count in zip(kinds[::-1], counts[::-1], strict=True)
        ]

    @cached_property
    def holdings(self) -> pl.DataFrame:
        """What each pod held on its server, in each attempt."""
        spans = self.attempts.select("index", "attempt", "start", "end")
        held = []
        if "server" in self.pods:
            last = spans.unique("index", keep="last").drop("attempt")
            held.append(self.pods.drop_nulls("server").join(last, "index"))
        if len(earlier := self.run.columns("allocations", ALLOCATIONS)):
            held.append(self.indexed(earlier).join(spans, ["index", "attempt"]))
        schema = {"index": pl.Int64, "server": pl.Int64} | floats(*RESOURCES, "start", "end")
        table = pl.concat([pl.DataFrame(schema=schema), *held], how="diagonal_relaxed")
        return table.filter(pl.col("server").is_between(0, len(self.servers) - 1))

    @cached_property
    def on_servers(self) -> RunningTotals:
        """By server: each resource, the pods, and the pods that have the server to themselves."""
        held = self.holdings
        is_whole = self.requests["whole_nodes"].fill_null(False).gather(held["index"]).to_numpy()
        amounts = np.column_stack([in_units(held, RESOURCES), np.ones(len(held), int), is_whole])
        return RunningTotals(held, held["server"].to_numpy(), amounts, len(self.servers))

    @cached_property
    def on_devices(self) -> RunningTotals | None:
        """By server and then by device, the share of each GPU, if the run shares GPUs."""
        if "devices" not in self.holdings:
            return None
        held = self.holdings.filter(pl.col("devices").list.len() > 0).explode("devices")
        most = int(self.capacity[:, 2].max() // UNIT)
        keys = (held["server"] * most + held["devices"]).to_numpy()
        shares = np.minimum(in_units(held, ("gpu",)), UNIT)
        return RunningTotals(held, keys, shares, len(self.servers) * most)

    @cached_property
    def waiters(self) -> pl.DataFrame:
        """The requests that spent any time in the queue."""
        queued = pl.coalesce("released", "submit")
        table = self.requests.select("index", "request", "decided", "ran_in", queued=queued)
        return table.filter(pl.col("decided") > pl.col("queued"))
