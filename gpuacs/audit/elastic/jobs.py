"""Elastic jobs' own columns: VMs, profiles, options and rewards."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, LARGEST, MBPS, SECONDS, doubt_of
from gpuacs.audit.figure import IS_LATE, MAY_BE_LATE, Figure, deadline_misses, ratio
from gpuacs.audit.findings import CONTAINER, REQUEST, Violations, breaches
from gpuacs.audit.schedule import Schedule

BANDWIDTHS, TIMES = col("profile_bandwidth_mbps"), col("profile_runtime")


def profiles(requests: pl.DataFrame) -> Iterator[Violations]:
    """Of the table as it is stored."""
    each, most = pl.element(), LARGEST / SECONDS.steps
    is_bad = (each.is_null() | ~each.is_between(0, most)).any()
    rules = {
        "its profile is empty": BANDWIDTHS.list.len() == 0,
        "its profile has not one time for each bandwidth": (
            BANDWIDTHS.list.len() != TIMES.list.len()
        ),
        "its profile has an impossible value": BANDWIDTHS.list.agg(is_bad)
        | TIMES.list.agg(is_bad)
        | (TIMES.list.min() * SECONDS.steps < 0.75),
        "its profile is not monotone": (BANDWIDTHS.list.diff().list.min() * MBPS.steps < 0.75)
        | (TIMES.list.diff().list.max() > 0),
    }
    return breaches(requests, REQUEST, rules)


def options_of(requests: pl.DataFrame) -> pl.DataFrame:
    """A row for each option, in whole units, with its job's `row`."""
    listed = requests.select("row", bandwidth=BANDWIDTHS, time=TIMES).explode("bandwidth", "time")
    return listed.with_columns(MBPS.whole(col("bandwidth")), SECONDS.whole(col("time")))


def check(schedule: Schedule) -> Iterator[Violations]:
    options = options_of(schedule.requests)
    listed = schedule.containers.group_by("row").len("listed")
    requests = schedule.requests.join(listed, "row", "left", maintain_order="left").join(
        options.select("row", bandwidth_mbps="bandwidth", option_time="time"),
        ["row", "bandwidth_mbps"],
        "left",
        maintain_order="left",
    )
    accepted, has_bandwidth = col("accepted"), col("bandwidth_mbps").is_not_null()
    reserved, too_large = accepted & col("reserves"), col("reason").eq_missing("too_large")
    slots = int((schedule.servers["cpu"] // CORES.steps).sum())
    in_time = col("rejected_at") + col("walltime") + 3 * doubt_of(col("deadline")) <= col(
        "deadline"
    )
    rules = {
        "has {vms} VMs, but {listed} are listed": col("vms") != col("listed"),
        "is accepted, but its bandwidth_mbps is missing": accepted & ~has_bandwidth,
        "is rejected, but has {bandwidth_mbps}": ~accepted & has_bandwidth,
        "reserves {bandwidth_mbps}, which is none of its options": (
            reserved & has_bandwidth & col("option_time").is_null()
        ),
        "runs for {runtime}, which is not the time of its option at {bandwidth_mbps}": (
            reserved & (col("runtime") != col("option_time"))
        ),
        "has a walltime of {walltime}, but a runtime of {runtime}": (
            col("walltime") != col("runtime")
        ),
        "is rejected at {rejected_at} for its deadline of {deadline}, but needs only {walltime}": (
            (col("reason") == "deadline") & in_time
        ),
        f"is rejected as too large, but its {{vms}} VMs fit in {slots:,} slots": (
            too_large & (col("vms") <= slots)
        ),
        "reserves bandwidth, where the first job does not; or the reverse": (
            col("reserves") != col("reserves").first()
        ),
    }
    yield from breaches(requests, REQUEST, rules)
    other = pl.any_horizontal(col("cpu", "cpu_min", "cpu_max") != CORES.steps)
    rule = {"takes {cpu} of {cpu_min} to {cpu_max}, not one slot": other}
    yield from breaches(schedule.containers, CONTAINER, rule)


def rewards(requests: pl.DataFrame) -> dict[str, Figure]:
    """The share of all reward that is earned, and how many jobs end late."""
    earned, offered, unsure = requests.select(
        earned=col("reward").filter(col("accepted") & ~IS_LATE).sum(),
        offered=col("reward").sum(),
        unsure=col("reward").filter(MAY_BE_LATE).sum(),
    ).row(0)
    share = ratio(earned, offered, unsure, 0)
    return {"reward_ratio": share, "deadline_misses": deadline_misses(requests)}
