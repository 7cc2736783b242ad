"""The tables in whole units, joined to one another, and the order of starts and finishes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import (
    EXACT_BITS,
    LARGEST,
    LARGEST_INDEX,
    SHARED_GPUS,
    Floats,
    Ints,
    in_whole_units,
)
from gpuacs.audit.files import SLOWDOWNS, Files, where_needed
from gpuacs.errors import quoted

ACCEPTED, ELASTIC = col("accepted"), col("elastic")
SHARING = col("sharing")  # true of an elastic job that reserves nothing
LINKS_AT_ONCE = 250_000  # bounds the memory that their hops take
MOST_LEVELS = 16  # of a tree


@dataclass(frozen=True)
class Events:
    """Starts and finishes, numbered in the order in which they take effect."""

    time: Ints  # by event
    request: Ints  # by event
    start: Ints  # by request
    finish: Ints  # by request


class StoredSchedule:
    """A run's tables, in the engine's units and joined to one another.

    Each attribute is derived on first use, and so only after the checks that it relies on. Requests
    gain `row`, `accepted`, `elastic` and `time` (of the decision). Containers and links copy those
    columns, which are null if their request is not listed. `allowed` is how long a request may run.
    """

    def __init__(self, files: Files) -> None:
        self.files, self.features = files, files.features
        self.is_slowed = not self.features.isdisjoint(SLOWDOWNS)
        self.whole_gpu = SHARED_GPUS.steps if "shared_gpus" in self.features else 1
        self.kills_overruns = self.is_slowed and "overrun_kill" in self.features

    def table(self, name: str) -> pl.DataFrame:
        table, wanted = self.files.tables[name], where_needed(self.files.summary, name)
        lacking = [pl.lit(None, kind).alias(n) for n, kind in wanted.items() if n not in table]
        if self.whole_gpu > 1 and "gpu" in table:
            table = table.with_columns(SHARED_GPUS.whole(col("gpu").cast(pl.Float64)))
        return in_whole_units(table.with_columns(lacking))

    @cached_property
    def requests(self) -> pl.DataFrame:
        numbered = self.table("requests").with_row_index("row")
        has_jobs = "elastic" in self.features
        return numbered.with_columns(
            accepted=col("status") != "rejected",
            elastic=col("vms").is_not_null() if has_jobs else False,
            sharing=col("reserves").eq_missing(False) if has_jobs else False,
            time=pl.coalesce("start", "rejected_at", "submit"),
            allowed=col("planned_walltime" if "restarts" in self.features else "walltime")
            + (col("overtime") if "site" in self.features else 0),
            interrupted=col("interrupted") if "interrupted" in numbered else False,
            begins=col("begins" if "begins" in numbered else "start"),
        )

    @cached_property
    def containers(self) -> pl.DataFrame:
        """Where GPUs are shared, a pod of more than one is rounded up, in its first container."""
        table, pod = with_owners(self.table("containers"), self.requests), ("row", "pod")
        if self.whole_gpu == 1:
            return table
        asked, is_first = col("gpu").sum().over(pod), pl.struct(pod).is_first_distinct()
        more = -asked % self.whole_gpu * (is_first & (asked > self.whole_gpu))
        return table.with_columns(gpu=col("gpu") + more)

    @cached_property
    def links(self) -> pl.DataFrame:
        """The links and their servers. An elastic job's are its reservations on cables."""
        return with_servers(with_owners(self.table("links"), self.requests), self.containers)

    @cached_property
    def totals(self) -> pl.DataFrame:
        """Each request's sums over its containers and links. `carried` counts each hop's grant.

        Where GPUs are shared, `whole_gpus` leaves out those of pods that have only a part of one.
        """
        hops = (col("path").list.len().cast(pl.Float64) - 1).clip(0)
        amounts = ("cpu", "cpu_min", "cpu_max", "ram_gb", "ram_min_gb", "ram_max_gb", "gpu")
        of_containers = {name: col(name) for name in amounts}
        if self.whole_gpu > 1:
            is_whole = col("gpu").sum().over("row", "pod") >= self.whole_gpu
            of_containers["whole_gpus"] = col("gpu") * is_whole
        of_links = {name: col(name) for name in ("bandwidth_mbps", "bandwidth_max_mbps")}
        of_links["carried"] = hops * col("bandwidth_mbps")
        count = self.requests.height
        return pl.DataFrame(
            sums(self.containers, of_containers, count) | sums(self.links, of_links, count)
        )

    @cached_property
    def servers(self) -> pl.DataFrame:
        return self.table("servers")

    @cached_property
    def network(self) -> pl.DataFrame:
        return self.table("network")

    @cached_property
    def time_error(self) -> int:
        """How many microseconds a start or finish may be from the true one: 0 below 71 years."""
        return int(self.requests["finish"].fill_null(0).to_numpy().max(initial=0)) >> EXACT_BITS

    @cached_property
    def events(self) -> Events:
        """The starts in their `order`, with each finish after `finish_order` of them.

        Without that column the finishes of an instant come first. A request of no duration is
        then released straight after its own start, which is the least that it can have held.
        """
        requests, count = self.requests, self.requests.height
        start, finish, order = requests["start", "finish", "order"].fill_null(0).to_numpy().T
        finish_order = np.where(finish > start, 0, order + 1)
        if "finish_order" in requests:
            finish_order = requests["finish_order"].fill_null(1).to_numpy()
        time = np.concatenate((start, np.maximum(start, finish)))
        sequence = np.lexsort((np.concatenate((2 * order + 1, 2 * finish_order)), time))
        number = np.empty_like(sequence)
        number[sequence] = np.arange(len(sequence))
        return Events(time[sequence], sequence % max(count, 1), number[:count], number[count:])

    @cached_property
    def hops(self) -> pl.DataFrame:
        """A row for each hop: its `link`, its `place` in the path, and its `cable` if there is one.

        It is `blocked` if it carries traffic on from a server that does not forward.
        """
        closed = self.servers.filter(~col("forwards"))["server"].implode()
        blocked = (col("place") > 0) & col("source").is_in(closed)
        cables = self.network.select(cable_key()).with_row_index("cable")
        paths = self.links.select("path").with_row_index("link")
        index = pl.UInt32
        found = [
            pl.DataFrame(schema={"link": index, "place": index, "blocked": bool, "cable": index})
        ]
        for some in paths.iter_slices(LINKS_AT_ONCE):
            lengths = some["path"].list.len().fill_null(0).clip(1).cast(pl.Int64).to_numpy()
            place = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
            nodes = some.explode("path", empty_as_null=True, keep_nulls=True).select(
                "link",
                place=pl.Series(place - 1).cast(index, strict=False),
                source=col("path").shift(),
                target="path",
            )
            keyed = nodes.drop_nulls("place").select("link", "place", cable_key(), blocked=blocked)
            found.append(
                keyed.join(cables, on="key", how="left", maintain_order="left").drop("key")
            )
        return pl.concat(found)

    @cached_property
    def crossings(self) -> pl.DataFrame:
        """A row for each job and `link` between its VMs. `crossing` counts the smaller side."""
        parent, found = ints(self.network, "target"), []
        placed = self.containers.filter(ELASTIC).drop_nulls("server")
        level = placed.group_by("row", link="server").agg(below=pl.len().cast(pl.Int64))
        for _ in range(MOST_LEVELS):
            level = level.with_columns(vms=col("below").sum().over("row"))
            level = level.filter(col("below") < col("vms"), col("link") < len(parent))
            found.append(level)
            level = level.with_columns(link=pl.Series(parent[ints(level, "link")], dtype=pl.Int64))
            level = level.group_by("row", "link").agg(col("below").sum())
        smaller = pl.min_horizontal("below", col("vms") - col("below"))
        return pl.concat(found).select("row", "link", "below", crossing=smaller).sort("row", "link")

    def subject(self, row: int) -> str:
        return f"request {quoted(self.requests['request'][row])}"


def cable_key() -> pl.Expr:
    """Return one integer for the two ends of a cable, whichever way round they are."""
    ends = col("source"), col("target")
    return (pl.min_horizontal(ends) * LARGEST_INDEX + pl.max_horizontal(ends)).alias("key")


def ints(table: pl.DataFrame, name: str) -> Ints:
    return table[name].cast(pl.Int64).to_numpy()


def sums(table: pl.DataFrame, amounts: dict[str, pl.Expr], requests: int) -> dict[str, Floats]:
    """Sum amounts by request, in floats, since a sum over many rows may not fit an int64."""
    row = ints(table, "row")
    weights = table.select(**amounts).cast(pl.Float64).fill_null(0)
    return {w.name: np.bincount(row, w.to_numpy(), requests).astype(np.float64) for w in weights}


def summed(table: pl.DataFrame, amount: pl.Expr, requests: int) -> Floats:
    return sums(table, {"sum": amount}, requests)["sum"]


def positions(wanted: pl.Series, listed: pl.Series) -> pl.Series:
    """Return where each value is first listed, or null. Equal neighbours share one search."""
    index = listed.to_frame("value").with_row_index().unique("value", keep="first")
    runs = wanted.rle().struct.unnest().join(index, on="value", how="left", maintain_order="left")
    return runs["index"].gather(wanted.rle_id())


def with_owners(members: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    """Add to containers, links or attempts the columns that they copy from their request."""
    row = positions(members["request"], requests["request"])
    return members.hstack(requests.select("row", "accepted", "elastic", "time")[row])


def with_servers(links: pl.DataFrame, containers: pl.DataFrame) -> pl.DataFrame:
    """Add `source_found` and `target_found`, and where true `source_server` and `target_server`."""
    # Integer keys in nearly sorted order are searched several times faster than pairs of names.
    names = pl.Enum(containers["container"].unique(maintain_order=True))

    def keys(table: pl.DataFrame, name: str) -> pl.Series:
        code = table[name].cast(names, strict=False).to_physical().cast(pl.Int64)
        return table["row"].cast(pl.Int64) * containers.height + code

    hosts = containers.select("server", key=keys(containers, "container")).drop_nulls("key")
    hosts = hosts.sort("key").extend(pl.DataFrame([(None, LARGEST)], hosts.schema, orient="row"))
    for end in ("source", "target"):
        wanted = keys(links, end).fill_null(-1)
        host = hosts[np.searchsorted(ints(hosts, "key"), wanted.to_numpy())]
        found = (host["key"] == wanted).alias(f"{end}_found")
        links = links.with_columns(found, host["server"].alias(f"{end}_server"))
    return links
