"""Checking elastic jobs: their options, and what their VMs reserve on each link of the tree."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, LARGEST, MBPS, SECONDS, max_error_of
from gpuacs.audit.files import JOB_COLUMNS
from gpuacs.audit.findings import CABLE, CONTAINER, REQUEST, Violations, check_rules
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, StoredSchedule, ints

AMOUNTS = ("bandwidth_min_mbps", "bandwidth_max_mbps", "bandwidth_mbps")
BANDWIDTHS, TIMES = col("profile_bandwidth_mbps"), col("profile_runtime")


def profiles(requests: pl.DataFrame) -> Iterator[Violations]:
    """Check that each job's profile is complete and monotone, in the table as it is stored."""
    each, most, options = pl.element(), LARGEST / SECONDS.steps, BANDWIDTHS.list.len()
    is_bad = (each.is_null() | ~each.is_between(0, most)).any()
    required = [name for name in JOB_COLUMNS if name != "bandwidth_mbps"]
    rules = {
        "has only some of the columns of an elastic job": (
            pl.any_horizontal(col(*JOB_COLUMNS).is_not_null())
            & pl.any_horizontal(col(required).is_null())
        ),
        "its profile is empty": options == 0,
        "its profile has not one time for each bandwidth": options != TIMES.list.len(),
        "its profile has an impossible value": BANDWIDTHS.list.agg(is_bad)
        | TIMES.list.agg(is_bad)
        | (TIMES.list.min() * SECONDS.steps < 0.75),
        "its profile is not monotone": (BANDWIDTHS.list.diff().list.min() * MBPS.steps < 0.75)
        | (TIMES.list.diff().list.max() > 0),
    }
    return check_rules(requests, REQUEST, rules)


def options_of(requests: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each option, in the engine's units, with its job's `row`."""
    listed = requests.filter(ELASTIC).select("row", bandwidth=BANDWIDTHS, time=TIMES)
    listed = listed.explode("bandwidth", "time")
    return listed.with_columns(MBPS.whole(col("bandwidth")), SECONDS.whole(col("time")))


def jobs(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check each job's VMs, its time under its option, and the reason for any rejection."""
    requests, vms = schedule.requests.filter(ELASTIC), schedule.containers.filter(ELASTIC)
    options, listed = options_of(requests), vms.group_by("row").len("listed")
    options = options.rename({"bandwidth": "bandwidth_mbps", "time": "option_time"})
    requests = requests.join(listed, "row", "left", maintain_order="left")
    requests = requests.join(options, ["row", "bandwidth_mbps"], "left", maintain_order="left")
    runtime, has_bandwidth = col("runtime"), col("bandwidth_mbps").is_not_null()
    reserved, too_large = ACCEPTED & col("reserves"), col("reason").eq_missing("too_large")
    slots = int((schedule.servers["cpu"] // CORES.steps).sum())
    # An ordinary dispatch rejects a job at its latest start, and `reserve` may do so on arrival.
    rejected_at, deadline, reserves = col("rejected_at"), col("deadline"), col("reserves")
    spare = deadline - 3 * max_error_of(deadline) - rejected_at - col("walltime")
    in_time = (spare >= 0) & ~(reserves & ((spare == 0) | (rejected_at == col("submit"))))
    differs = reserves != reserves.first()
    rules = {
        "has {vms} VMs, but {listed} are listed": col("vms") != col("listed"),
        "is accepted, but its bandwidth_mbps is missing": ACCEPTED & ~has_bandwidth,
        "is rejected, but has {bandwidth_mbps}": ~ACCEPTED & has_bandwidth,
        "reserves {bandwidth_mbps}, which is none of its options": (
            reserved & has_bandwidth & col("option_time").is_null()
        ),
        "runs for {runtime}, which is not the time of its option at {bandwidth_mbps}": (
            reserved & (runtime != col("option_time"))
        ),
        "has a walltime of {walltime}, but a runtime of {runtime}": col("walltime") != runtime,
        "is rejected at {rejected_at} for its deadline of {deadline}, but needs only {walltime}": (
            (col("reason") == "deadline") & in_time
        ),
        f"is rejected as too large, but its {{vms}} VMs fit in {slots:,} slots": (
            too_large & (col("vms") <= slots)
        ),
        "reserves bandwidth, where the first job does not; or the reverse": differs,
    }
    yield from check_rules(requests, REQUEST, rules)
    other = pl.any_horizontal(col("cpu", "cpu_min", "cpu_max") != CORES.steps)
    rule = {"takes {cpu} of {cpu_min} to {cpu_max}, not one slot": other}
    yield from check_rules(vms, CONTAINER, rule)


def tree(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that the network is a tree, in which row n leads from node n up to its parent."""
    network = schedule.network.with_row_index("row")
    is_wrong = (col("source") != col("row")) | (col("target") <= col("source"))
    is_wrong |= ~col("target").is_between(schedule.servers.height, network.height)
    yield from check_rules(network, CABLE, {"is not the link above node {row} in a tree": is_wrong})
    if network.height < schedule.servers.height:
        yield Violations(1, ["the network does not join all the servers"])


def clusters(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that each job reserves on each link just what the places of its VMs need."""
    requests, parent = schedule.requests, np.append(ints(schedule.network, "target"), -1)
    ranges = options_of(requests).group_by("row")
    each_vm = ranges.agg(
        bandwidth_min_mbps=col("bandwidth").min(), bandwidth_max_mbps=col("bandwidth").max()
    ).join(requests.filter("reserves").select("row", "bandwidth_mbps"), "row")
    due = schedule.crossings.join(each_vm, "row").select(
        "row", "link", "crossing", *((col(n) * col("crossing")).alias(f"due_{n}") for n in AMOUNTS)
    )
    stated = schedule.links.filter(ELASTIC)
    stated = stated.with_columns(link=col("path").list.first().fill_null(-1))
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
        words = f"{name} is {{{name}}}, but {{crossing}} VMs on one side make {{due_{name}}}"
        rules[words] = (col(name) - col(f"due_{name}")).abs() > max_error_of(col(name))
    units = {prefix + name: MBPS for name in AMOUNTS for prefix in ("", "due_")}
    yield from check_rules(rows, "request {request}, physical link {link}-{parent}", rules, units)
