"""Who held what, and when: the state of a stored run's servers at any moment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.language import Int64s
from pipeline.report.stored import ROWS_AT_ONCE, StoredRun, floats

Mask = NDArray[np.bool_]
Amounts = Callable[[Int64s], tuple[Int64s, Int64s]]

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

    Args:
        held: The `start`, the `end` and the request's `index` of each period.
        amounts_of: Returns the keys and the amounts that some of the periods hold.
        size: The number of keys.
    """

    def __init__(self, held: pl.DataFrame, amounts_of: Amounts, size: int) -> None:
        times = np.append(held["end"].to_numpy(), held["start"].to_numpy())
        turns = np.append(np.full(len(held), -1), held["index"].to_numpy())
        self.events = np.lexsort((turns, times))  # first the ends, and then the starts
        self.times, self.turns = times[self.events], turns[self.events]
        self.amounts_of, self.periods = amounts_of, len(held)
        width = amounts_of(self.events[:0])[1].shape[1]
        self.totals, self.done = np.zeros((size, width), np.int64), 0

    @classmethod
    def of_rows(cls, held: pl.DataFrame, keys: Int64s, amounts: Int64s, size: int) -> Self:
        """Return the totals of periods that each hold one row of amounts."""
        return cls(held, lambda periods: (keys[periods], amounts[periods]), size)

    def at(self, time: float, before: int = LAST) -> Int64s:
        """Return the totals at a time, just before the request of index `before` had its turn."""
        first, last = np.searchsorted(self.times, time), np.searchsorted(self.times, time, "right")
        end = int(first + np.searchsorted(self.turns[first:last], before))
        events = self.events[slice(*sorted((self.done, end)))]
        ended, begun = events[events < self.periods], events[events >= self.periods] - self.periods
        sign = 1 if end > self.done else -1
        # A period that both begins and ends in between changes nothing.
        for these, others, change in ((begun, ended, sign), (ended, begun, -sign)):
            keys, amounts = self.amounts_of(np.setdiff1d(these, others, assume_unique=True))
            np.add.at(self.totals, keys, amounts * change)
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
    def pods(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each request's kinds of pod, and what each pod held in its request's last attempt.

        A large site's log has millions of pods, so they are read in parts, and little is kept.
        """
        last = self.attempts.with_row_index("span").unique("index", keep="last")["index", "span"]
        sums = pl.col(*dict.fromkeys((*RESOURCES, *MINIMUMS))).sum()
        kinds, held = [], []
        for part in self.run.in_parts("containers", CONTAINERS):
            firsts = ("server", "server_set", *["devices"] * bool(part["devices"].count()))
            grouped = self.indexed(part).group_by("index", "pod", maintain_order=True)
            pods = grouped.agg(sums, pl.col(firsts).first())
            kinds.append(pods.group_by("index", *MINIMUMS, "server_set", maintain_order=True).len())
            held.append(self.placed(pods.join(last, "index", maintain_order="left")))
        return pl.concat(kinds), pl.concat(held, how="diagonal")

    def placed(self, pods: pl.DataFrame) -> pl.DataFrame:
        """Keep the pods that had a server, with what they held and their row of `attempts`."""
        placed = pods.filter(pl.col("server").is_between(0, len(self.servers) - 1))
        columns = (name for name in (*RESOURCES, "devices") if name in pods)
        return placed.select("span", pl.col("server").cast(pl.Int32), *columns)

    def pod_kinds(self, index: int) -> list[PodKind]:
        """Return a request's pods, the largest first."""
        first, last = self.pods[0]["index"].search_sorted(pl.Series([index, index + 1]))
        pods = self.pods[0][first:last]
        rows = np.column_stack(
            [in_units(pods, MINIMUMS)[:, ::-1], pods["server_set"].fill_null(-1)]
        )
        kinds, kind_of = np.unique(rows, axis=0, return_inverse=True)
        counts = np.bincount(kind_of.ravel(), pods["len"].to_numpy())
        return [
            PodKind(kind[2::-1], int(count), None if kind[3] < 0 else int(kind[3]))
            for kind, count in zip(kinds[::-1], counts[::-1], strict=True)
        ]

    @cached_property
    def cores(self) -> pl.Series:
        """The whole cores that each request asks for."""
        kinds = self.pods[0]
        asked = (kinds["cpu_min"] * kinds["len"]).to_numpy()
        cores = np.bincount(kinds["index"].to_numpy(), asked, len(self.requests))
        return pl.Series(np.ceil(cores.round(6)).astype(np.int64))

    @cached_property
    def held(self) -> pl.DataFrame:
        """What each pod held on its server, in each attempt. `periods` says when."""
        spans = self.attempts.with_row_index("span")["index", "attempt", "span"]
        earlier = self.indexed(self.run.columns("allocations", ALLOCATIONS))
        earlier = self.placed(
            earlier.join(spans, ["index", "attempt"]).sort(pl.col("span", "server", *RESOURCES))
        )
        return pl.concat([self.pods[1], earlier], how="diagonal")

    @cached_property
    def periods(self) -> pl.DataFrame:
        """Each attempt that held servers, with its `first` row of `held`, and how many `rows`."""
        rows, spans = self.held["span"].rle().struct.unnest().cast(pl.Int64)
        periods = self.attempts["index", "start", "end"][spans]
        return periods.with_columns(first=rows.cum_sum() - rows, rows=rows)

    def holdings(self, periods: pl.DataFrame) -> pl.DataFrame:
        """Return what each pod held in some of the `periods`, with their index, start and end."""
        counts = periods["rows"].to_numpy()
        period = np.repeat(np.arange(len(periods)), counts)
        rows = (periods["first"].to_numpy() - (counts.cumsum() - counts))[period]
        held: pl.DataFrame = self.held[rows + np.arange(len(period))]
        return held.hstack(periods["index", "start", "end"][period])

    def all_holdings(self) -> Iterator[pl.DataFrame]:
        """Yield what each pod held in each attempt, in parts of whole attempts."""
        parts = self.periods.with_columns(part=pl.col("first") // ROWS_AT_ONCE).partition_by("part")
        return map(self.holdings, parts or [self.periods])

    @cached_property
    def on_servers(self) -> RunningTotals:
        """By server: each resource, the pods, and the pods that have the server to themselves."""
        is_whole = self.requests["whole_nodes"].fill_null(False).to_numpy()

        def amounts_of(periods: Int64s) -> tuple[Int64s, Int64s]:
            held = self.holdings(self.periods[periods])
            counts = np.ones(len(held), int), is_whole[held["index"].to_numpy()]
            return held["server"].to_numpy(), np.column_stack([in_units(held, RESOURCES), *counts])

        return RunningTotals(self.periods, amounts_of, len(self.servers))

    @cached_property
    def on_devices(self) -> RunningTotals | None:
        """By server and then by device, the share of each GPU, if the run shares GPUs."""
        if "devices" not in self.held:
            return None
        has_devices = pl.col("devices").list.len() > 0
        held = pl.concat(each.filter(has_devices) for each in self.all_holdings()).explode(
            "devices"
        )
        most = int(self.capacity[:, 2].max() // UNIT)
        keys = (held["server"].cast(pl.Int64) * most + held["devices"]).to_numpy()
        shares = np.minimum(in_units(held, ("gpu",)), UNIT)
        return RunningTotals.of_rows(held, keys, shares, len(self.servers) * most)

    @cached_property
    def waiters(self) -> pl.DataFrame:
        """The requests that spent any time in the queue."""
        queued = pl.coalesce("released", "submit")
        table = self.requests.select("index", "request", "decided", "ran_in", queued=queued)
        return table.filter(pl.col("decided") > pl.col("queued"))
