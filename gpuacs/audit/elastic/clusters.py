"""Each job reserves, on each link of the tree, what its VMs' servers call for."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import MBPS, doubt_of
from gpuacs.audit.elastic.jobs import options_of
from gpuacs.audit.findings import CABLE, Violations, breaches
from gpuacs.audit.schedule import Schedule, ints

MOST_LEVELS = 16
AMOUNTS = ("bandwidth_min_mbps", "bandwidth_max_mbps", "bandwidth_mbps")


def tree(schedule: Schedule) -> Iterator[Violations]:
    """Row n of the network leads from node n up to its parent."""
    network = schedule.network.with_row_index("row")
    astray = (col("source") != col("row")) | (col("target") <= col("source"))
    astray |= ~col("target").is_between(schedule.servers.height, network.height)
    yield from breaches(network, CABLE, {"is not the link above node {row} in a tree": astray})
    if network.height < schedule.servers.height:
        yield Violations(1, ["the network does not join all the servers"])


def crossings_of(schedule: Schedule) -> pl.DataFrame:
    """For each job (`row`) and `link` between its VMs: those `below`, and the smaller side's."""
    parent, found = ints(schedule.network, "target"), []
    placed = schedule.containers.drop_nulls("server")
    level = placed.group_by("row", link="server").agg(below=pl.len().cast(pl.Int64))
    for _ in range(MOST_LEVELS):
        level = level.with_columns(vms=col("below").sum().over("row"))
        level = level.filter(col("below") < col("vms"), col("link") < len(parent))
        found.append(level)
        level = level.with_columns(link=pl.Series(parent[ints(level, "link")], dtype=pl.Int64))
        level = level.group_by("row", "link").agg(col("below").sum())
    smaller = pl.min_horizontal("below", col("vms") - col("below"))
    return pl.concat(found).select("row", "link", "below", crossing=smaller).sort("row", "link")


def check(schedule: Schedule, crossings: pl.DataFrame) -> Iterator[Violations]:
    requests, parent = schedule.requests, np.append(ints(schedule.network, "target"), -1)
    ranges = options_of(requests).group_by("row", maintain_order=True)
    each_vm = ranges.agg(low=col("bandwidth").min(), high=col("bandwidth").max()).select(
        bandwidth_min_mbps="low",
        bandwidth_max_mbps="high",
        bandwidth_mbps=requests["bandwidth_mbps"],
    )
    due = crossings.filter(requests["reserves"].gather(crossings["row"]))
    due = due.hstack(each_vm[due["row"]]).select(
        "row", "link", "crossing", *((col(n) * col("crossing")).alias(f"due_{n}") for n in AMOUNTS)
    )
    stated = schedule.links.with_columns(link=col("path").list.first().fill_null(-1))
    rows = due.join(stated, ["row", "link"], "full", coalesce=True).sort("row", "link")
    above = parent[np.clip(ints(rows, "link"), -1, len(parent) - 1)]
    rows = rows.with_columns(request=requests["request"].gather(rows["row"]), parent=above)
    path, ends = col("path"), pl.concat_list("link", "parent")
    is_named = pl.concat_list("source", "target") == ends.cast(pl.List(pl.String))
    rules = {
        "reserves nothing, but needs {due_bandwidth_mbps}": path.is_null(),
        "reserves {bandwidth_mbps}, but needs nothing": col("crossing").is_null(),
        "is listed twice": ~pl.struct("row", "link").is_first_distinct(),
        "has the ends {source} and {target}, and the path {path}": (
            path.is_not_null() & ((path != ends) | ~is_named)
        ),
    }
    for name in AMOUNTS:
        words = (
            f"{name} is {{{name}}}, but {{crossing}} VMs on its smaller side make {{due_{name}}}"
        )
        rules[words] = (col(name) - col(f"due_{name}")).abs() > doubt_of(col(name))
    units = {prefix + name: MBPS for name in AMOUNTS for prefix in ("", "due_")}
    yield from breaches(rows, "request {request}, physical link {link}-{parent}", rules, units)
