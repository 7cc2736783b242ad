"""Checking runs that can be interrupted: the work of their attempts, and their outages."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.amounts import Floats, max_error_of
from gpuacs.audit.attempts import ATTEMPT, IS_FIRST, IS_LAST, WAS_PREEMPTED
from gpuacs.audit.expected import ROUNDING, Expected, ExpectedMetrics, ratio
from gpuacs.audit.findings import Violations, check_rules, violations
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, StoredSchedule, ints, summed, with_owners

NEVER = 2**63 - 1
OUTAGE = "the outage from {down}"
WORKED = col("length") - col("restarting") - col("checkpointing")


def attempts_of(stated: StoredSchedule) -> pl.DataFrame:
    """Return the attempts, with what their requests may run and have `saved` so far."""
    listed = with_owners(stated.table("attempts"), stated.requests)
    listed = listed.hstack(stated.requests.select("runtime", "allowed")[listed["row"]])
    is_cancelled = (IS_LAST & WAS_PREEMPTED).any().over("row")
    return listed.with_columns(
        saved=col("kept").cum_sum().over("row"), is_of_use=ACCEPTED & ~is_cancelled
    )


def progress(stated: StoredSchedule) -> Iterator[Violations]:
    """Check that the parts of each attempt add up, and that a request keeps just its runtime."""
    saved, runtime, cause = col("saved"), col("runtime"), col("cause")
    slack = 4 * max_error_of(col("end")) * col("attempt")
    is_cut = (col("length") + slack >= col("allowed")) | stated.kills_overruns
    rules = {
        "starts at {start}, before it is booked at {booked}": col("start") < col("booked"),
        "has a length of {length}, but may run for {allowed}": col("length")
        > col("allowed") + slack,
        "keeps {kept}, which is more than it worked": col("kept") > WORKED + slack,
        "restarts for {restarting}, but is the first": IS_FIRST & (col("restarting") > 0),
        "has saved {saved} of a runtime of {runtime}": saved > runtime + slack,
        "completes with {saved} of its {runtime} done": (cause == "completed")
        & (saved + slack < runtime),
        "is killed after {length}, but may run for {allowed}": (cause == "killed") & ~is_cut,
        "ends its request, but keeps only {kept}": cause.is_in(["completed", "killed"])
        & (col("kept") + slack < WORKED),
    }
    if "power_down" not in stated.features:
        rules["starts at {start}, but is booked at {booked}"] = col("start") > col("booked")
    return check_rules(attempts_of(stated).filter(~ELASTIC), ATTEMPT, rules)


def work_done(stated: StoredSchedule) -> Floats:
    """Return the work that each request has kept, unless it was cancelled or rejected."""
    return summed(attempts_of(stated), col("kept") * col("is_of_use"), stated.requests.height)


def is_about_gpus(stated: StoredSchedule) -> bool:
    """Whether sizes are counted in GPUs, and not in cores."""
    return bool(stated.servers["gpu"].sum() and stated.containers["gpu"].sum())


def capacity_spent(stated: StoredSchedule) -> dict[str, float]:
    """Return the size × time that went into each part of the attempts."""
    attempts, length = attempts_of(stated), col("length")
    size = col("gpu" if is_about_gpus(stated) else "cpu_min")
    sizes = summed(stated.containers, size, stated.requests.height)[ints(attempts, "row")]
    held = pl.Series(sizes) * (col("end") - col("start"))
    kept = col("kept") * col("is_of_use")
    parts = {
        "goodput": kept,
        "checkpoint_share": col("checkpointing"),
        "restart_share": col("restarting"),
        "redone_share": WORKED - kept,
    }
    # An attempt of no length only made transfers, which is of use.
    return attempts.select(
        (pl.when(length > 0).then(part / length).otherwise(name == "goodput") * held)
        .sum()
        .alias(name)
        for name, part in parts.items()
    ).row(0, named=True)


def outages_of(schedule: StoredSchedule, *kinds: str) -> pl.DataFrame:
    table = schedule.table("outages").filter(col("kind").is_in(kinds))
    return table.with_columns(col("up").fill_null(NEVER)).sort("down")


def last_outage(rows: pl.DataFrame, outages: pl.DataFrame, by: str, before: str) -> pl.DataFrame:
    """Add to each row the last outage of its unit that began before one of its times."""
    return rows.sort(before).join_asof(
        outages.select(by, "down", "up"),
        left_on=before,
        right_on="down",
        by=by,
        allow_exact_matches=False,
        check_sortedness=False,
    )


def outages(stated: StoredSchedule, schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that nothing is used while it is down, and that each failure has its outage."""
    table, unit = stated.table("outages").sort("down"), ("kind", "node", "link")
    rules = {
        "ends at {up}, before it begins": col("up") < col("down"),
        "overlaps another of its unit": col("down") < col("up").fill_null(NEVER).shift().over(unit),
    }
    yield from check_rules(table, OUTAGE, rules)
    servers = outages_of(stated, "server").rename({"node": "server"})
    pods = schedule.containers.filter(ACCEPTED).select("request", "row", "server", "time")
    pods = pods.hstack(schedule.requests.select("finish", "failed")[pods["row"]]).unique()
    used = last_outage(pods, servers, "server", "finish").filter(col("up") > col("time"))
    yield violations(
        used, "request {request}: is on server {server} while that is down from {down}"
    )
    on_down = pods.join(servers, left_on=["server", "finish"], right_on=["server", "down"])
    network = outages_of(stated, "switch", "link")
    has_cause = col("row").is_in(on_down["row"].implode())
    has_cause |= col("finish").is_in(network["down"].implode())
    rule = {"fails at {finish}, when nothing of its own goes down": col("failed") & ~has_cause}
    yield from check_rules(schedule.requests, "request {request}", rule)
    yield from cut_paths(stated, network)


def cut_paths(stated: StoredSchedule, outages: pl.DataFrame) -> Iterator[Violations]:
    """Check that no stored path, which is its link's last, was down when its request ended."""
    links = stated.links.filter(ACCEPTED, ~ELASTIC)
    if outages.is_empty() or "volume" in stated.files.tables["links"]:
        return  # a transfer that has arrived is not rerouted
    finish = stated.requests["finish"]
    nodes = links.select("request", finish=finish.gather(links["row"]), node="path").explode("node")
    hops = stated.hops.drop_nulls("cable")
    crossing = stated.links.select("request", "row", "elastic")[hops["link"]]
    cables = crossing.with_columns(
        finish=finish.gather(crossing["row"]), link=hops["cable"].cast(pl.Int64)
    ).filter(~ELASTIC)
    for rows, by in ((nodes, "node"), (cables, "link")):
        found = last_outage(rows.drop_nulls(by), outages.drop_nulls(by), by, "finish")
        words = f"request {{request}}: has a path over {by} {{{by}}}, which is down from {{down}}"
        yield violations(found.filter(col("up") > col("finish")), words)


def figures(stated: StoredSchedule, down: Expected, makespan: int) -> ExpectedMetrics:
    """Return the number of failed attempts, and what became of the capacity."""
    failed = int((stated.files.tables["attempts"]["cause"] == "failed").sum())
    granting = stated.table("nodes" if "virtualization" in stated.features else "servers")
    size = float(granting["gpu" if is_about_gpus(stated) else "cpu"].cast(pl.Float64).sum())
    error = 4.0 * stated.time_error * size * stated.files.tables["attempts"].height
    spent = capacity_spent(stated)
    figures = {name: ratio(area, size * makespan, error, 0) for name, area in spent.items()}
    idle = down
    if down.value is not None and size * makespan:
        left = 1 - sum(spent.values()) / (size * makespan) - down.value
        idle = Expected(max(left, 0.0), down.error + ROUNDING + 4 * error / (size * makespan))
    return figures | {"interruptions": Expected(failed), "idle_share": idle}
