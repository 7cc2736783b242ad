"""Checking the attempts, and recasting a run so that each of its attempts is a request."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from polars import col

from gpuacs.audit.files import Files
from gpuacs.audit.findings import REQUEST, Violations, check_rules
from gpuacs.audit.schedule import ACCEPTED, StoredSchedule, with_owners

ATTEMPT = "request {request}, attempt {attempt}"
ALLOCATION = ATTEMPT + ", pod {pod}"
KEY = ["request", "attempt"]
IS_FIRST = col("request").ne_missing(col("request").shift())
IS_LAST = col("request").ne_missing(col("request").shift(-1))
WAS_PREEMPTED = col("cause").is_in(["preempted", "cancelled"])


def requeued(files: Files) -> pl.DataFrame:
    """Return the attempts after which their requests queued again."""
    rejected = files.tables["requests"].filter(status="rejected")["request"].implode()
    return files.tables["attempts"].filter(~IS_LAST | col("request").is_in(rejected))


def check(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that a request's attempts follow one another, from its start to its finish."""
    requests, preempts = schedule.requests, "preemption" in schedule.features
    listed = with_owners(schedule.table("attempts"), requests)
    untried = ACCEPTED & ~col("row").is_in(listed["row"].implode())
    yield from check_rules(requests, REQUEST, {"is accepted, but has no attempt": untried})
    stated = requests.select("status", "finish", last_order="order")[listed["row"]]
    is_final, previous = ACCEPTED & IS_LAST, col("attempt").shift()
    is_cancelled = WAS_PREEMPTED & (col("status") == "killed") & preempts
    rules = {
        "its request is not listed in requests.parquet": col("row").is_null(),
        "is not in the order of the requests": col("row") < col("row").shift(),
        "starts at {start}, but its request at {time}": ACCEPTED
        & IS_FIRST
        & (col("start") != col("time")),
        "ends at {end}, but its request at {finish}": is_final & (col("end") != col("finish")),
        "has the cause {cause}, but its request is {status}": is_final
        & ~is_cancelled
        & (col("cause") != col("status")),
    }
    if not preempts:
        rules["its request is rejected"] = ~ACCEPTED
        rules["is not its request's first and only one"] = (col("attempt") != 1) | ~IS_FIRST
    else:
        rules |= {
            "is numbered wrongly": col("attempt")
            != pl.when(IS_FIRST).then(1).otherwise(previous + 1),
            "ends at {end}, before its start at {start}": col("end") < col("start"),
            "starts at {start}, before the last one ends": ~IS_FIRST
            & (col("start") < col("end").shift()),
            "has the cause {cause}, but its request queues again": ~is_final
            & (col("cause") != "preempted"),
            "ends at {end}, but its request is rejected at {time}": ~ACCEPTED
            & (col("end") > col("time")),
            "has order {order}, but its request {last_order}": is_final
            & (col("order") != col("last_order")),
        }
    yield from check_rules(listed.hstack(stated), ATTEMPT, rules)
    if preempts:
        yield from allocations(schedule)


def allocations(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that each pod of an interrupted attempt held one server, and amounts in its ranges."""
    ranges = ("cpu_min", "cpu_max", "ram_min_gb", "ram_max_gb")
    pods = schedule.containers.group_by("request", "pod").agg(
        col(ranges).sum(), asked=col("gpu").sum()
    )
    due = requeued(schedule.files).select(KEY).join(pods, on="request")
    held = schedule.table("allocations").join(due, on=[*KEY, "pod"], how="full", coalesce=True)
    rules = {
        "has no row in allocations.parquet": col("server").is_null(),
        "is not a pod of an interrupted attempt": col("asked").is_null(),
        "is listed twice": ~pl.struct(*KEY, "pod").is_first_distinct(),
        "holds {cpu}, outside its range": ~col("cpu").is_between("cpu_min", "cpu_max"),
        "holds {ram_gb}, outside its range": ~col("ram_gb").is_between("ram_min_gb", "ram_max_gb"),
        "holds {gpu} GPUs, but asks for {asked}": col("gpu") != col("asked"),
    }
    if "virtualization" not in schedule.features:
        is_unknown = col("server") >= schedule.servers.height
        rules["is on server {server}, which does not exist"] = is_unknown
    return check_rules(held.sort(*KEY, "pod"), ALLOCATION, rules)


def as_requests(files: Files) -> Files:
    """Give each interrupted attempt a request of its own, after the others.

    The checks of times and capacities then hold for every attempt. The others start when their last
    attempts do. A request that was preempted is `interrupted`, and a pod's first container holds
    all its grants.
    """
    tables, earlier = files.tables, requeued(files)
    requests, name = tables["requests"], pl.format("{} (attempt {})", *KEY)
    last = tables["attempts"].filter(IS_LAST).select("request", last="start", was=WAS_PREEMPTED)
    final = requests.join(last, on="request", how="left", maintain_order="left").with_columns(
        start=pl.when(col("start").is_not_null()).then("last"),
        interrupted=col("was").fill_null(False) & (col("status") != "rejected"),
    )
    final = final.drop("last", "was")
    added = earlier.join(requests.drop("start", "order"), on="request", maintain_order="left")
    added = added.with_columns(
        request=name, status=pl.lit("killed"), finish="end", interrupted=True
    ).with_columns(reason=pl.lit(None, pl.String), rejected_at=pl.lit(None, pl.Float64))
    containers, grants = tables["containers"], ("cpu", "ram_gb", "gpu")
    held = tables["allocations"].join(
        containers.drop("server", *grants), on=["request", "pod"], maintain_order="left_right"
    )
    is_first = pl.struct(*KEY, "pod").is_first_distinct()
    held = held.with_columns(col(grants) * is_first, request=name)
    recast = {
        "requests": pl.concat([final, added.select(final.columns)]),
        "containers": pl.concat([containers, held.select(containers.columns)]),
    }
    return replace(files, tables=tables | recast)
