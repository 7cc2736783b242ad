"""Checking each request by itself: its times, its pods, its grants and its paths."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.amounts import OF_HOLDS, max_error_of
from gpuacs.audit.findings import CONTAINER, LINK, REQUEST, Violations, check_rules, violations
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, SHARING, StoredSchedule

SUBJECT = LINK + ", at {time}"


def times(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check each request's start, finish or rejection against its submit, walltime and deadline."""
    submit, start, finish, rejected_at = map(col, ("submit", "start", "finish", "rejected_at"))
    walltime, runtime, deadline = map(col, ("walltime", "runtime", "deadline"))
    allowed, interrupted = col("allowed"), col("interrupted")
    status, reason, duration = col("status"), col("reason"), pl.min_horizontal(runtime, allowed)
    late = col("time") + walltime - deadline > 3 * max_error_of(deadline)
    # The replay checks just when a slowed request ends. A sharing job's runtime is what it took.
    early, max_error = col("begins") + duration - finish, 3 * max_error_of(finish)
    wrong_finish = ((early > max_error) & ~interrupted) | (
        (-early > max_error) & (SHARING | (not schedule.is_slowed))
    )
    overran = (start + walltime - finish <= max_error) & schedule.kills_overruns
    no_cause = (runtime + max_error_of(runtime) <= allowed) & ~overran & ~interrupted
    holds = [name for name in OF_HOLDS if name in schedule.requests]
    # Where requests are held, one may be refused only as it is released, or queues again.
    is_held = (
        col("released").is_null() if "released" in schedule.files.tables["requests"] else False
    )
    arrival = pl.when(is_held).then(rejected_at).otherwise(pl.max_horizontal(submit, *holds))
    waited = ~ELASTIC & ("restarts" not in schedule.features)
    too_late = "too late for a walltime of {walltime} and a deadline of {deadline}"
    lengths = "a runtime of {runtime} and a walltime of {walltime}"
    rules = {
        "starts at {start}, before its submit at {submit}": start < submit,
        "starts at {start}, " + too_late: ACCEPTED & late & ~SHARING,
        "runs from {start} to {finish}, with " + lengths: wrong_finish,
        "is killed at {finish}, with " + lengths: (status == "killed") & (no_cause | ELASTIC),
        "completes at {finish}, with " + lengths: (status == "completed") & (runtime > allowed),
        "is rejected at {rejected_at}, before its submit at {submit}": rejected_at < submit,
        # An elastic job may be found too late only at the next pass.
        "still waits at {rejected_at}, " + too_late: (rejected_at > arrival) & late & waited,
        "is rejected at {rejected_at} for a deadline, but has none": (reason == "deadline")
        & deadline.is_null(),
        "is rejected as too large at {rejected_at}, not on arrival at {submit}": (
            (reason == "too_large") & (rejected_at > arrival)
        ),
    }
    for name in holds:
        rules[f"starts at {{start}}, but is held by {name} until {{{name}}}"] = start < col(name)
    yield from check_rules(schedule.requests, REQUEST, rules)
    yield from start_order(schedule.requests)


def start_order(requests: pl.DataFrame) -> Iterator[Violations]:
    """Check that `order` numbers the starts, in order of time."""
    started = requests.select("request", "order", "start").filter(requests["accepted"])
    started = started.sort("order", "start")
    order, start = col("order"), col("start")
    rules = {
        "shares order {order} with request {previous}": order == order.shift(),
        f"has order {{order}}, but only {started.height:,} started": order >= started.height,
        "has order {order}, but starts before request {previous}, which has a lower one": (
            start < start.shift()
        ),
    }
    started = started.with_columns(previous=col("request").shift())
    return check_rules(started, REQUEST + ", at {start}", rules)


def pods(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that all the containers of a pod are on one server."""
    split = (
        schedule.containers.lazy()
        .group_by("row", "pod")
        .agg(one=col("server").min(), other=col("server").max())
        .filter(col("one") != col("other"))
        .sort("row", "pod")
        .collect()
    )
    split = split.hstack(schedule.requests.select("request", "time")[split["row"]])
    words = "request {request}, pod {pod}, at {time}: is split between servers {one} and {other}"
    yield violations(split, words)


def in_range(grant: str, low: str, high: str) -> dict[str, pl.Expr]:
    """Return the rules that a grant lies between its minimum and its maximum."""
    limits = f"{{{low}}} to {{{high}}}"
    return {
        f"is granted {{{grant}}}, outside its range of {limits}": ~col(grant).is_between(low, high),
        f"has a range that runs backwards, from {limits}": col(low) > col(high),
    }


def grants(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that each grant is in its range, and that a link within a server gets its maximum."""
    rules = in_range("cpu", "cpu_min", "cpu_max") | in_range("ram_gb", "ram_min_gb", "ram_max_gb")
    yield from check_rules(schedule.containers, CONTAINER + ", at {time}", rules)
    rules = in_range("bandwidth_mbps", "bandwidth_min_mbps", "bandwidth_max_mbps")
    local = col("source_server") == col("target_server")
    words = "is within one server, but gets {bandwidth_mbps} of its {bandwidth_max_mbps}"
    rules[words] = local & (col("bandwidth_mbps") < col("bandwidth_max_mbps"))
    links = schedule.links.filter(~ELASTIC)
    if "max_min" in schedule.features:  # a transfer's demand follows from its volume
        links = links.filter(col("volume").is_null())
    yield from check_rules(links, SUBJECT, rules)


def ends(links: pl.DataFrame, is_shared: bool) -> Iterator[Violations]:
    """Check that a link has a path just if it needs one, and that it joins the right servers."""
    path, source, target = col("path"), col("source_server"), col("target_server")
    has_traffic = (col("bandwidth_max_mbps") > 0) | (
        col("volume").fill_null(0) > 0 if is_shared else False
    )
    routed, needs_one = path.list.len() > 0, (source != target) & has_traffic
    is_wrong = (path.list.first() != source) | (path.list.last() != target)
    servers = "from server {source_server} to server {target_server}"
    rules = {
        f"has no path {servers}": needs_one & ~routed,
        "needs no network, but has the path {path}": routed & ~needs_one,
        "its path {path} does not lead " + servers: needs_one & routed & is_wrong,
        "its path {path} visits a node twice": path.list.n_unique() < path.list.len(),
    }
    return check_rules(links, SUBJECT, rules)


def with_nodes(links: pl.DataFrame, hops: pl.DataFrame) -> pl.DataFrame:
    """Return the link of each hop, with the hop's two nodes as `node` and `next`."""
    path, place = col("path").list, col("place")
    rows = links[hops["link"]].with_columns(hops["place"])
    return rows.filter(~ELASTIC).with_columns(node=path.get(place), next=path.get(place + 1))


def paths(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that each path follows physical links, through nodes that forward."""
    links, hops = schedule.links, schedule.hops
    yield from ends(links.filter(~ELASTIC), "max_min" in schedule.features)
    missing = with_nodes(links, hops.filter(col("cable").is_null()))
    words = "its path {path} goes from {node} to {next}, which no physical link joins"
    yield violations(missing, f"{SUBJECT}: {words}")
    blocked = with_nodes(links, hops.filter("blocked"))
    words = "its path {path} passes through server {node}, which does not forward"
    yield violations(blocked, f"{SUBJECT}: {words}")
