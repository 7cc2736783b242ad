"""Pods are whole, and grants lie in their ranges."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.findings import CONTAINER, LINK, Violations, breaches, violations
from gpuacs.audit.schedule import Schedule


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


def ranges(schedule: Schedule) -> Iterator[Violations]:
    rules = in_range("cpu", "cpu_min", "cpu_max") | in_range("ram_gb", "ram_min_gb", "ram_max_gb")
    yield from breaches(schedule.containers, CONTAINER + ", at {time}", rules)
    rules = in_range("bandwidth_mbps", "bandwidth_min_mbps", "bandwidth_max_mbps")
    local = col("source_server") == col("target_server")
    words = "is within one server, but gets {bandwidth_mbps} of its {bandwidth_max_mbps}"
    rules[words] = local & (col("bandwidth_mbps") < col("bandwidth_max_mbps"))
    yield from breaches(schedule.links, LINK + ", at {time}", rules)
