"""The tables in whole units, joined to one another."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gpuacs.audit.amounts import EXACT_BITS, LARGEST, Ints, in_whole_units
from gpuacs.audit.files import Files


@dataclass(frozen=True)
class Schedule:
    """Requests gain `row`, `accepted` and `time` (of the decision), and their members copy those.

    They are null for a member of no listed request. Links also gain `source_found` and
    `target_found`, and if those are true, `source_server` and `target_server`.
    """

    requests: pl.DataFrame
    containers: pl.DataFrame
    links: pl.DataFrame
    servers: pl.DataFrame
    network: pl.DataFrame
    timeline: pl.DataFrame
    extras: dict[str, pl.DataFrame]  # the tables of interference, or of virtualization

    @property
    def is_elastic(self) -> bool:
        """The rows of `links` are then reservations on physical links."""
        return "vms" in self.requests.columns

    @property
    def time_doubt(self) -> int:
        """How many microseconds a start or finish may be from the true one: 0 below 71 years."""
        return int(self.requests["finish"].fill_null(0).to_numpy().max(initial=0)) >> EXACT_BITS


def ints(table: pl.DataFrame, name: str) -> Ints:
    return table[name].cast(pl.Int64).to_numpy()


def positions(wanted: pl.Series, listed: pl.Series) -> pl.Series:
    """Where each is first listed, or null. Neighbours are often equal, and share one search."""
    index = listed.to_frame("value").with_row_index().unique("value", keep="first")
    runs = wanted.rle().struct.unnest().join(index, on="value", how="left", maintain_order="left")
    return runs["index"].gather(wanted.rle_id())


def with_owners(members: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    row = positions(members["request"], requests["request"])
    return members.hstack(requests.select("row", "accepted", "time")[row])


def with_hosts(links: pl.DataFrame, containers: pl.DataFrame) -> pl.DataFrame:
    """Integer keys in nearly sorted order are searched several times faster than pairs of names."""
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


def schedule_of(files: Files) -> Schedule:
    tables = {name: in_whole_units(table) for name, table in files.tables.items()}
    requests = (
        tables.pop("requests")
        .with_row_index("row")
        .with_columns(
            accepted=pl.col("status") != "rejected",
            time=pl.coalesce("start", "rejected_at", "submit"),
        )
    )
    containers = with_owners(tables.pop("containers"), requests)
    links = with_hosts(with_owners(tables.pop("links"), requests), containers)
    servers, network, timeline = map(tables.pop, ("servers", "network", "timeline"))
    return Schedule(requests, containers, links, servers, network, timeline, tables)
