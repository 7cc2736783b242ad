"""Each request's times agree with one another, and with its status."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.amounts import doubt_of
from gpuacs.audit.findings import REQUEST, Violations, breaches
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, Schedule


def own_times(schedule: Schedule) -> Iterator[Violations]:
    submit, start, finish, rejected_at = map(col, ("submit", "start", "finish", "rejected_at"))
    walltime, runtime, deadline = map(col, ("walltime", "runtime", "deadline"))
    status, reason, duration = col("status"), col("reason"), pl.min_horizontal(runtime, walltime)
    late = col("time") + walltime - deadline > 3 * doubt_of(deadline)
    # A job that reserves nothing may end late, and its runtime is the time that it took.
    unreserved = ELASTIC & ~col("reserves") if "elastic" in schedule.features else pl.lit(False)
    # Just when a slowed request ends, and whether that is by a kill, is checked with its work.
    is_slowed = ~unreserved & schedule.is_slowed
    may_overrun = ~ELASTIC & ("overrun_kill" in schedule.features)
    early, doubt = start + duration - finish, 3 * doubt_of(finish)
    wrong_finish = (early > doubt) | (~is_slowed & (-early > doubt))
    cut_short = may_overrun & (start + walltime - finish <= doubt)
    no_cause = (runtime + doubt_of(runtime) <= walltime) & ~cut_short
    too_late = "too late for a walltime of {walltime} and a deadline of {deadline}"
    lengths = "a runtime of {runtime} and a walltime of {walltime}"
    rules = {
        "starts at {start}, before its submit at {submit}": start < submit,
        "starts at {start}, " + too_late: ACCEPTED & late & ~unreserved,
        "runs from {start} to {finish}, with " + lengths: wrong_finish,
        "is killed at {finish}, with " + lengths: (status == "killed") & (no_cause | ELASTIC),
        "completes at {finish}, with " + lengths: (status == "completed") & (runtime > walltime),
        "is rejected at {rejected_at}, before its submit at {submit}": rejected_at < submit,
        # An elastic job may be found too late only at the next pass.
        "still waits at {rejected_at}, " + too_late: (rejected_at > submit) & late & ~ELASTIC,
        "is rejected at {rejected_at} for a deadline, but has none": (reason == "deadline")
        & deadline.is_null(),
        "is rejected as too large at {rejected_at}, not on arrival at {submit}": (
            (reason == "too_large") & (rejected_at > submit)
        ),
    }
    return breaches(schedule.requests, REQUEST, rules)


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
    yield from own_times(schedule)
    yield from start_order(schedule.requests)
