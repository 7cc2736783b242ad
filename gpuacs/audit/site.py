"""Checking a site's rules: its partitions, limits and closures."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, GB, SECONDS, Floats, Ints
from gpuacs.audit.capacity import SweepLine
from gpuacs.audit.expected import RELATIVE_ERROR
from gpuacs.audit.findings import Violations, check_rules, violations
from gpuacs.audit.schedule import ACCEPTED, StoredSchedule, ints

POD = "request {request}, pod {pod}, at {time}"
COUNTED = {  # what a limit can cap: a request's amount of it, and the units in one of the table's
    "jobs": (pl.lit(1), 1),
    "nodes": (col("pod").n_unique(), 1),
    "cpu": (col("cpu_min").sum(), CORES.steps),
    "ram_gb": (col("ram_min_gb").sum(), GB.steps),
    "gpu": (col("gpu").sum(), 1),
}


def pods_of(schedule: StoredSchedule) -> pl.DataFrame:
    """Return a row for each pod that ran, with its request's rules."""
    pods = schedule.containers.filter(ACCEPTED, pl.struct("row", "pod").is_first_distinct())
    rules = schedule.requests.select("ran_in", "spread", "whole_nodes", "closure", "walltime")
    return pods.select("request", "row", "pod", "server", "time", "partition", "server_set").hstack(
        rules[pods["row"]]
    )


def partitions(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that pods keep to their partitions, and have their servers to themselves if due."""
    pods = pods_of(schedule)
    places = schedule.servers.select("server", "partitions").explode("partitions")
    members = places.select("server", ran_in="partitions", is_member=True).unique()
    pods = pods.join(members, ["server", "ran_in"], "left", maintain_order="left")
    # `ran_in` is the partition of a heterogeneous job's first component.
    is_bound = col("partition").eq_missing(col("partition").first().over("row"))
    rules = {
        "is on server {server}, outside its partition {ran_in}": is_bound
        & col("ran_in").is_not_null()
        & col("is_member").is_null(),
        "shares server {server} with another of its pods": col("spread")
        & ~pl.struct("row", "server").is_first_distinct(),
    }
    yield from check_rules(pods, POD, rules)
    sets = schedule.table("server_sets").with_row_index("server_set").explode("servers")
    sets = sets.select(col("server_set").cast(pl.Int64), server="servers")
    strays = pods.drop_nulls("server_set").join(sets, ["server_set", "server"], "anti")
    yield violations(strays, POD + ": is on server {server}, which it may not use")
    held = pods.unique(["row", "server"])
    if held["whole_nodes"].any():
        events, is_whole = schedule.events, held["whole_nodes"].fill_null(False).to_numpy()
        sweep = SweepLine(events, ints(held, "server"), ints(held, "row"))
        present, whole = sweep.levels(np.ones(held.height, np.int64)), sweep.levels(is_whole * 1)
        steps = (present > 1) & (whole > 0) & (np.diff(present, prepend=0) > 0)
        rows = starts_at(schedule, sweep.event[steps]).with_columns(server=sweep.holder[steps])
        words = "request {request}, at {time}: shares server {server}, which one request has whole"
        yield violations(rows, words)


def starts_at(schedule: StoredSchedule, events: Ints) -> pl.DataFrame:
    return schedule.requests.select("request", "time")[schedule.events.request[events]]


def limits(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that no start takes a group of requests past one of its limits."""
    table = schedule.table("limits").with_row_index("number")
    amounts = {name: amount.cast(pl.Int64) for name, (amount, _) in COUNTED.items()}
    grouped = schedule.containers.filter(ACCEPTED).group_by("row", "pod")
    pods = grouped.agg(col("cpu_min", "ram_min_gb").sum(), col("gpu").sum() // schedule.whole_gpu)
    asked = pods.group_by("row").agg(**amounts)
    asked = asked.join(schedule.requests.select("row", "limit_class", "start", "walltime"), "row")
    events = schedule.events
    for resource, (_, unit) in COUNTED.items():
        classes = table.filter(resource=resource).select("number", limit_class="classes")
        bound = asked.join(classes.explode("limit_class").unique(), "limit_class")
        if bound.is_empty():
            continue
        sweep, amount = (
            SweepLine(events, ints(bound, "number"), ints(bound, "row")),
            bound[resource],
        )
        held, caps = sweep.levels(amount.to_numpy()), table[sweep.holder]
        ends: Floats = np.zeros(len(held))
        if caps["most_ahead"].is_not_null().any():
            # Python's integers hold amount × microseconds, which an int64 may not.
            until = ints(bound, "start") + ints(bound, "walltime")
            areas = sweep.levels(amount.to_numpy().astype(object) * until)
            ends = (areas - held.astype(object) * events.time[sweep.event]).astype(np.float64)
        rows = starts_at(schedule, sweep.event).hstack(caps.select("limit", "most", "most_ahead"))
        rows = rows.with_columns(held=held / unit, ahead=ends / unit / SECONDS.steps)
        rules = {
            f"takes the {resource} of {{limit}} to {{held}}, past its {{most}}": col("held")
            > col("most"),
            f"takes the {resource} × seconds of {{limit}} to {{ahead}}, past its {{most_ahead}}": (
                col("ahead") > col("most_ahead") * (1 + RELATIVE_ERROR)
            ),
        }
        is_start = events.start[events.request[sweep.event]] == sweep.event
        yield from check_rules(rows.filter(is_start), "request {request}, at {time}", rules)


def closures(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that pods keep off closed servers, and that a closure's owners keep to it."""
    table, outside, early, intruding = schedule.table("closures"), [], [], []
    pods = pods_of(schedule).sort("time")
    starts, longest = ints(pods, "time"), int(ints(pods, "walltime").max(initial=0))
    for number, (start, end, drains, servers) in enumerate(table.iter_rows()):
        first, last = np.searchsorted(starts, [start - longest, end]).tolist()
        near, is_own = pods[first:last], col("closure").eq_missing(number)
        reaches = (col("time") >= start) | (drains & (col("time") + col("walltime") > start))
        is_closed = col("server").is_in(servers)
        intruding.append(near.filter(reaches, is_closed, ~is_own).with_columns(closure=number))
        outside.append(near.filter(is_own, ~is_closed))
        early.append(pods[:last].filter(is_own, col("time") < start))
    for rows, words in (
        (intruding, "is on server {server}, which closure {closure} keeps from it"),
        (outside, "is on server {server}, outside its closure {closure}"),
        (early, "starts before its closure {closure} begins"),
    ):
        if rows:
            yield violations(pl.concat(rows), f"{POD}: {words}")
