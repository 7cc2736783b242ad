"""Ordinary requests got what they may: whole pods, grants in their ranges, and real paths."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.findings import CONTAINER, LINK, Violations, breaches, violations
from gpuacs.audit.schedule import ELASTIC, Schedule

SUBJECT = LINK + ", at {time}"


def pods(schedule: Schedule) -> Iterator[Violations]:
    split = (
        schedule.containers.lazy()
        .group_by("row", "pod")
        .agg(col("request", "time").first(), one=col("server").min(), other=col("server").max())
        .filter(col("one") != col("other"))
        .sort("row", "pod")
    )
    words = "request {request}, pod {pod}, at {time}: is split between servers {one} and {other}"
    yield violations(split.collect(), words)


def in_range(grant: str, low: str, high: str) -> dict[str, pl.Expr]:
    limits = f"{{{low}}} to {{{high}}}"
    return {
        f"is granted {{{grant}}}, outside its range of {limits}": ~col(grant).is_between(low, high),
        f"has a range that runs backwards, from {limits}": col(low) > col(high),
    }


def grants(schedule: Schedule) -> Iterator[Violations]:
    rules = in_range("cpu", "cpu_min", "cpu_max") | in_range("ram_gb", "ram_min_gb", "ram_max_gb")
    yield from breaches(schedule.containers, CONTAINER + ", at {time}", rules)
    rules = in_range("bandwidth_mbps", "bandwidth_min_mbps", "bandwidth_max_mbps")
    local = col("source_server") == col("target_server")
    words = "is within one server, but gets {bandwidth_mbps} of its {bandwidth_max_mbps}"
    rules[words] = local & (col("bandwidth_mbps") < col("bandwidth_max_mbps"))
    yield from breaches(schedule.links.filter(~ELASTIC), SUBJECT, rules)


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
    return rows.filter(~ELASTIC).with_columns(node=path.get(place), next=path.get(place + 1))


def paths(schedule: Schedule) -> Iterator[Violations]:
    links, hops = schedule.links, schedule.hops
    yield from ends(links.filter(~ELASTIC))
    missing = with_nodes(links, hops.filter(col("cable").is_null()))
    words = "its path {path} goes from {node} to {next}, which no physical link joins"
    yield violations(missing, f"{SUBJECT}: {words}")
    blocked = with_nodes(links, hops.filter("blocked"))
    words = "its path {path} passes through server {node}, which does not forward"
    yield violations(blocked, f"{SUBJECT}: {words}")
