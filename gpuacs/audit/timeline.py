"""The timeline holds the gauges' means."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import SECONDS, doubt_of
from gpuacs.audit.findings import Violations, breaches
from gpuacs.audit.gauges import Gauge
from gpuacs.audit.schedule import Schedule, ints

SUBJECT = "the timeline at {time}"


def extent(schedule: Schedule) -> Iterator[Violations]:
    def span(times: pl.Series) -> str:
        ends = [SECONDS.show(time) for time in (*times.head(1), *times.tail(1))]
        return " to ".join(ends) or "nothing"

    requests, covered = schedule.requests, span(schedule.timeline["time"])
    run = span(pl.concat([requests[n] for n in ("submit", "finish", "time")]).drop_nulls().sort())
    if covered != run:
        yield Violations(1, [f"the timeline covers {covered}, but the tables cover {run}"])


def check(schedule: Schedule, gauges: dict[str, Gauge | None]) -> Iterator[Violations]:
    timeline, time = schedule.timeline, col("time")
    yield from extent(schedule)
    rule = {"is not after the row before it": time + doubt_of(time) <= time.shift()}
    yield from breaches(timeline, SUBJECT, rule)
    if timeline.is_empty() or not timeline["time"].is_sorted():
        return
    edges = ints(timeline, "time")
    for name, gauge in gauges.items():
        words = f"{name} is {{{name}}}, but "
        if gauge is None:
            rule = {words + "there is nothing to take a share of": col(name).is_not_null()}
            yield from breaches(timeline, SUBJECT, rule)
            continue
        means, error = gauge.means(edges) if len(edges) > 1 else (np.zeros(0), np.zeros(0))
        rows = timeline.with_columns(mean=np.append(means, 0), error=np.append(error, 0))
        wrong = col(name).is_null() | ((col(name) - col("mean")).abs() > col("error"))
        rows = rows.with_columns(shown=col("mean").round(12) + 0.0)
        yield from breaches(rows, SUBJECT, {words + "the tables give {shown}": wrong})
