"""Paths follow the network from one container's server to the other's."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.findings import LINK, Violations, breaches, violations
from gpuacs.audit.schedule import Schedule
from gpuacs.audit.values import LARGEST_INDEX

SUBJECT = LINK + ", at {time}"
LINKS_AT_ONCE = 250_000  # bounds the memory that their hops take


def cable_key() -> pl.Expr:
    ends = col("source"), col("target")
    return (pl.min_horizontal(ends) * LARGEST_INDEX + pl.max_horizontal(ends)).alias("key")


def hops_of(schedule: Schedule) -> pl.DataFrame:
    """A row for each hop: its `link`, its `place` in the path, and its `cable` if there is one.

    It is `barred` if it carries traffic on from a server that does not forward.
    """
    closed = schedule.servers.filter(~col("forwards"))["server"].implode()
    barred = (col("place") > 0) & col("source").is_in(closed)
    cables = schedule.network.select(cable_key()).with_row_index("cable")
    paths = schedule.links.select("path").with_row_index("link").filter(col("path").list.len() > 1)
    index = pl.UInt32
    found = [pl.DataFrame(schema={"link": index, "place": index, "barred": bool, "cable": index})]
    for some in paths.iter_slices(LINKS_AT_ONCE):
        lengths = some["path"].list.len().cast(pl.Int64).to_numpy()
        place = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        nodes = some.explode("path").select(
            "link",
            place=pl.Series(place - 1).cast(index, strict=False),
            source=col("path").shift(),
            target="path",
        )
        keyed = nodes.drop_nulls("place").select("link", "place", cable_key(), barred=barred)
        found.append(keyed.join(cables, on="key", how="left", maintain_order="left").drop("key"))
    return pl.concat(found)


def ends(links: pl.DataFrame) -> Iterator[Violations]:
    path, source, target = col("path"), col("source_server"), col("target_server")
    routed, needs_one = path.list.len() > 0, (source != target) & (col("bandwidth_max_mbps") > 0)
    astray = (path.list.first() != source) | (path.list.last() != target)
    servers = "from server {source_server} to server {target_server}"
    rules = {
        f"has no path {servers}": needs_one & ~routed,
        "needs no network, but has the path {path}": routed & ~needs_one,
        "its path {path} does not lead " + servers: needs_one & routed & astray,
        "its path {path} visits a node twice": path.list.n_unique() < path.list.len(),
    }
    return breaches(links, SUBJECT, rules)


def with_nodes(links: pl.DataFrame, hops: pl.DataFrame) -> pl.DataFrame:
    path, place = col("path").list, col("place")
    rows = links[hops["link"]].with_columns(hops["place"])
    return rows.with_columns(node=path.get(place), next=path.get(place + 1))


def check(schedule: Schedule, hops: pl.DataFrame) -> Iterator[Violations]:
    links = schedule.links
    yield from ends(links)
    missing = with_nodes(links, hops.filter(col("cable").is_null()))
    words = "its path {path} goes from {node} to {next}, which no physical link joins"
    yield violations(missing, f"{SUBJECT}: {words}")
    blocked = with_nodes(links, hops.filter("barred"))
    words = "its path {path} passes through server {node}, which does not forward"
    yield violations(blocked, f"{SUBJECT}: {words}")
