"""Each request's times agree with one another, and with its status."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.amounts import doubt_of
from gpuacs.audit.findings import REQUEST, Violations, breaches
from gpuacs.audit.schedule import Schedule


def own_times(requests: pl.DataFrame, is_elastic: bool, is_slowed: bool) -> Iterator[Violations]:
    submit, start, finish, rejected_at = map(col, ("submit", "start", "finish", "rejected_at"))
    walltime, runtime, deadline = map(col, ("walltime", "runtime", "deadline"))
    status, reason, duration = col("status"), col("reason"), pl.min_horizontal(runtime, walltime)
    late = col("time") + walltime - deadline > 3 * doubt_of(deadline)
    early = (
        start + duration - finish
    )  # by how much a slowed request is late is checked with its work
    wrong_finish = (early if is_slowed else early.abs()) > 3 * doubt_of(finish)
    # An elastic job is found too late only at a pass, and one that reserves nothing may end late.
    promised, watched = (col("reserves"), False) if is_elastic else (pl.lit(True), True)
    within_walltime = runtime + doubt_of(runtime) <= walltime
    too_late = "too late for a walltime of {walltime} and a deadline of {deadline}"
    lengths = "a runtime of {runtime} and a walltime of {walltime}"
    rules = {
        "starts at {start}, before its submit at {submit}": start < submit,
        "starts at {start}, " + too_late: col("accepted") & late & promised,
        "runs from {start} to {finish}, with " + lengths: wrong_finish,
        "is killed at {finish}, with " + lengths: (status == "killed") & within_walltime,
        "completes at {finish}, with " + lengths: (status == "completed") & (runtime > walltime),
        "is rejected at {rejected_at}, before its submit at {submit}": rejected_at < submit,
        "still waits at {rejected_at}, " + too_late: (rejected_at > submit) & late & watched,
        "is rejected at {rejected_at} for a deadline, but has none": (reason == "deadline")
        & deadline.is_null(),
        "is rejected as too large at {rejected_at}, not on arrival at {submit}": (
            (reason == "too_large") & (rejected_at > submit)
        ),
    }
    return breaches(requests, REQUEST, rules)


def start_order(requests: pl.DataFrame) -> Iterator[Violations]:
    started = requests.filter("accepted").sort("order", "start")
    order, start = col("order"), col("start")
    rules = {
        "shares order {order} with request {previous}": order == order.shift(),
        f"has order {{order}}, but only {started.height:,} started": order >= started.height,
        "has order {order}, but starts before request {previous}, which has a lower one": (
            start < start.shift()
        ),
    }
    started = started.with_columns(previous=col("request").shift())
    return breaches(started, REQUEST + ", at {start}", rules)


def check(schedule: Schedule) -> Iterator[Violations]:
    yield from own_times(schedule.requests, schedule.is_elastic, bool(schedule.extras))
    yield from start_order(schedule.requests)
