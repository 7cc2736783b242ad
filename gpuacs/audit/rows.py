"""Rows refer to things that exist, and hold what their request's status calls for."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.findings import CABLE, CONTAINER, LINK, REQUEST, SERVER, Violations, breaches
from gpuacs.audit.schedule import Schedule

ACCEPTED = col("accepted")
UNLISTED = {"its request is not listed in requests.parquet": col("row").is_null()}


def repeated(*keys: str | pl.Expr) -> pl.Expr:
    return ~pl.struct(*keys).is_first_distinct()


def names(schedule: Schedule) -> Iterator[Violations]:
    requests, containers, servers = schedule.requests, schedule.containers, schedule.servers
    again = ~col("request").is_first_distinct()
    empty = ~again & ~col("row").is_in(containers["row"].implode())
    yield from breaches(requests, REQUEST, {"is listed twice": again, "has no containers": empty})
    rules = {
        "is listed twice": col("row").is_not_null() & repeated("row", "container"),
        "is on server {server}, which does not exist": col("server") >= servers.height,
    }
    yield from breaches(containers, CONTAINER, UNLISTED | rules)
    rules = {
        f"its {end} is not a container of the request": col("row").is_not_null()
        & ~col(f"{end}_found")
        for end in ("source", "target")
        if not schedule.is_elastic
    }
    yield from breaches(schedule.links, LINK, UNLISTED | rules)
    rules = {"is in row {row}, but servers are numbered in order": col("server") != col("row")}
    yield from breaches(servers.with_row_index("row"), SERVER, rules)
    ends = col("source"), col("target")
    rules = {
        "is listed twice": repeated(pl.min_horizontal(ends), pl.max_horizontal(ends).alias("high")),
        "joins a node to itself": ends[0] == ends[1],
    }
    yield from breaches(schedule.network, CABLE, rules)


def only_if(present: pl.Expr, state: str, other: str, *columns: str) -> dict[str, pl.Expr]:
    rules = {}
    for name in columns:
        rules[f"is {state}, but its {name} is missing"] = present & col(name).is_null()
        rules[f"is {other}, but has {name} {{{name}}}"] = ~present & col(name).is_not_null()
    return rules


def outcomes(schedule: Schedule) -> Iterator[Violations]:
    def got(*columns: str) -> dict[str, pl.Expr]:
        return only_if(ACCEPTED, "accepted", "rejected", *columns)

    refused = only_if(~ACCEPTED, "rejected", "accepted", "reason", "rejected_at")
    at = ", at {time}"
    yield from breaches(schedule.requests, REQUEST + at, got("start", "finish", "order") | refused)
    yield from breaches(schedule.containers, CONTAINER + at, got("server", "cpu", "ram_gb"))
    yield from breaches(schedule.links, LINK + at, got("bandwidth_mbps", "path"))
