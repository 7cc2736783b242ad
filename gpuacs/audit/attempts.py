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


def rerouted(files: Files) -> pl.Series:
    """Return the requests whose paths may have changed, as the network failed while they ran."""
    last = files.tables["attempts"].filter(IS_LAST)
    if "failures" not in files.features:
        return last["request"].clear()
    times = files.tables["outages"].filter(col("kind") != "server")["down"].sort()
    first, end = (
        times.search_sorted(last["booked"], "left"),
        times.search_sorted(last["end"], "right"),
    )
    return last.filter(end > first)["request"]


def with_lost_paths(files: Files) -> pl.DataFrame:
    """Return the attempts whose paths are not stored in full."""
    moved = files.tables["attempts"].filter(
        IS_LAST, col("request").is_in(rerouted(files).implode())
    )
    return pl.concat([requeued(files), moved]).join(files.tables["links"], "request", "semi")


def check(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that a request's attempts follow one another, from its start to its finish."""
    requests, restarts = schedule.requests, "restarts" in schedule.features
    listed = with_owners(schedule.table("attempts"), requests)
    untried = ACCEPTED & ~col("row").is_in(listed["row"].implode())
    yield from check_rules(requests, REQUEST, {"is accepted, but has no attempt": untried})
    stated = requests.select("status", "finish", last_order="order")[listed["row"]]
    is_final, previous = ACCEPTED & IS_LAST, col("attempt").shift()
    is_cancelled = WAS_PREEMPTED & (col("status") == "killed") & restarts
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
    if not restarts:
        rules["its request is rejected"] = ~ACCEPTED
        rules["is not its request's first and only one"] = (col("attempt") != 1) | ~IS_FIRST
    else:
        rules |= {
            "is numbered wrongly": col("attempt")
            != pl.when(IS_FIRST).then(1).otherwise(previous + 1),
            "ends at {end}, before its start at {start}": col("end") < col("start"),
            "starts at {start}, before the last one ends": ~IS_FIRST
            & (col("booked") < col("end").shift()),
            "has the cause {cause}, but its request queues again": ~is_final
            & ~col("cause").is_in(["preempted", "failed"]),
            "ends at {end}, but its request is rejected at {time}": ~ACCEPTED
            & (col("end") > col("time")),
            "has order {order}, but its request {last_order}": is_final
            & (col("order") != col("last_order")),
        }
    yield from check_rules(listed.hstack(stated), ATTEMPT, rules)
    if restarts:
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
    """Make each attempt a request. The last stands for its own, and the others follow all those.

    The checks of times and capacities then hold for every attempt. It starts when it takes its
    servers, `begins` to run when they are awake, and has its length as its runtime. It is
    `interrupted` unless it completes. A pod's first container holds all its grants.
    """
    tables, earlier = files.tables, requeued(files)
    requests, name = tables["requests"], pl.format("{} (attempt {})", *KEY)
    reserves = col("reserves") if "elastic" in files.features else False
    shares = ~col("reserves") if "elastic" in files.features else False
    ran = {
        "status": pl.lit("completed"),
        "start": col("booked"),
        "begins": col("start"),
        "runtime": pl.when(reserves).then("runtime").otherwise("length"),
        "walltime": col("planned_walltime"),
        "planned_walltime": pl.when(shares).then("length").otherwise("planned_walltime"),
        "interrupted": col("cause") != "completed",
        "failed": col("cause") == "failed",
    }
    is_rejected, blank = (
        col("status") == "rejected",
        dict.fromkeys(("begins", "interrupted", "failed")),
    )
    last = (
        tables["attempts"]
        .filter(IS_LAST)
        .select("request", "booked", "length", "cause", at="start")
    )
    final = requests.join(last, on="request", how="left", maintain_order="left")
    final = final.with_columns(start=pl.when(~is_rejected).then("at")).with_columns(
        pl.when(~is_rejected).then(value).otherwise(None if key in blank else key).alias(key)
        for key, value in ran.items()
    )
    final = final.select(*requests.columns, "begins", col("interrupted", "failed").fill_null(False))
    added = earlier.join(requests.drop("start", "order"), on="request", maintain_order="left")
    added = added.with_columns(
        **ran,
        request=name,
        finish="end",
        reason=pl.lit(None, pl.String),
        rejected_at=pl.lit(None, pl.Float64),
    )
    containers, grants = tables["containers"], ("cpu", "ram_gb", "gpu")
    held = tables["allocations"].join(
        containers.drop("server", *grants), on=["request", "pod"], maintain_order="left_right"
    )
    is_first = pl.struct(*KEY, "pod").is_first_distinct()
    held = held.with_columns(col(grants) * is_first, request=name)
    if "devices" in held:  # they are stored only for the last attempt
        held = held.with_columns(devices=pl.lit(None, held.schema["devices"]))
    recast = {
        "links": tables["links"].with_columns(
            path=pl.when(col("request").is_in(rerouted(files).implode()))
            .then(col("path").list.head(0))
            .otherwise("path")
        ),
        "requests": pl.concat([final, added.select(final.columns)]),
        "containers": pl.concat([containers, held.select(containers.columns)]),
    }
    return replace(files, tables=tables | recast)
