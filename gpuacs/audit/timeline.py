"""Rebuilding from the tables the quantities whose means the timeline holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit import attempts
from gpuacs.audit.amounts import SECONDS, Floats, Ints, in_whole_units, max_error, max_error_of
from gpuacs.audit.attempts import IS_FIRST, IS_LAST
from gpuacs.audit.capacity import Usage
from gpuacs.audit.expected import ROUNDING
from gpuacs.audit.findings import Violations, check_rules
from gpuacs.audit.restarts import is_about_gpus, outages_of
from gpuacs.audit.schedule import ACCEPTED, StoredSchedule, ints, summed, with_owners
from gpuacs.audit.virtualization import HostReplay

SUBJECT = "the timeline at {time}"
OF_NETWORK = ("link_fragmentation", "bandwidth_footprint")


@dataclass(frozen=True)
class StepFunction:
    """A step function that starts at 0."""

    times: Ints
    changes: Floats
    hidden: float = 0  # the most that changes add up to, which rounded times may have cancelled
    unknown: "StepFunction | None" = None  # the most by which the quantity may be greater

    def means(self, edges: Ints) -> tuple[Floats, Floats]:
        """Return the mean between each edge and the next, and its greatest rounding error."""
        widths, times = np.maximum(np.diff(edges), 1), self.times.clip(edges[0], edges[-1])
        span = np.searchsorted(edges[1:-1], times, side="right")
        net = np.bincount(span, self.changes, len(widths))
        within = np.bincount(span, self.changes * (edges[span + 1] - times), len(widths))
        moved = np.abs(self.changes).sum()
        error = moved * ROUNDING + (moved + self.hidden) * 4 * max_error(edges[1:]) / widths
        more, rounding = self.unknown.means(edges) if self.unknown else (0.0, 0.0)
        return net.cumsum() - net + within / widths + more / 2, error + more / 2 + rounding


Gauges = dict[str, StepFunction | None]  # a share of nothing is None


def held(amount: Floats, since: Ints, until: Ints) -> StepFunction:
    return StepFunction(np.concatenate((since, until)), np.concatenate((amount, -amount)))


def count_of(periods: pl.DataFrame) -> StepFunction:
    """Return the number of periods, given as two columns of times, that include each time."""
    since, until = (ints(periods.drop_nulls(), name) for name in periods.columns)
    return held(np.ones(len(since)), since, until)


def queued(stated: StoredSchedule) -> StepFunction:
    """Return the length of the queue. A site may hold a preempted request for a while."""
    requests = stated.requests
    since = col("released" if "released" in stated.files.tables["requests"] else "submit")
    if "restarts" not in stated.features:
        return count_of(requests.select(since, "time"))
    listed = with_owners(stated.table("attempts"), requests)
    first = listed.filter(IS_FIRST).select("row", first="booked")
    waits = requests.join(first, "row", "left").select(since, until=pl.coalesce("first", "time"))
    following = pl.when(~IS_LAST).then(col("booked").shift(-1)).when(~ACCEPTED).then("time")
    again = listed.select(col("end").alias(waits.columns[0]), until=following)
    if "site" in stated.features:
        return replace(count_of(waits), unknown=count_of(again))
    return count_of(pl.concat([waits, again]))


def with_lost_paths(gauges: Gauges, stated: StoredSchedule) -> Gauges:
    """Allow for the paths that are not stored: earlier attempts', and those before a rerouting."""
    unknown = count_of(
        in_whole_units(attempts.with_lost_paths(stated.files)).select("booked", "end")
    )
    return gauges | {n: (g := gauges[n]) and replace(g, unknown=unknown) for n in OF_NETWORK}


def down_share(stated: StoredSchedule, last: int) -> StepFunction | None:
    sizes = ints(stated.servers, "gpu" if is_about_gpus(stated) else "cpu").astype(np.float64)
    if "restarts" not in stated.features or not sizes.sum():
        return None
    if "failures" not in stated.features:
        return count_of(stated.requests.select("submit", "time").clear())
    down = outages_of(stated, "server")
    times = ints(down, "down").clip(max=last), ints(down, "up").clip(max=last)
    return held(sizes[ints(down, "node")] / sizes.sum(), *times)


def gauges_of(
    stated: StoredSchedule,
    schedule: StoredSchedule,
    servers: Usage,
    network: Usage,
    hosts: HostReplay | None,
) -> Gauges:
    """Return each column of the timeline. In `schedule`, each attempt is a request."""
    requests, count, events = schedule.requests, schedule.requests.height, schedule.events

    def footprint(grant: str, capacity: pl.Series) -> StepFunction | None:
        whole = float(capacity.cast(pl.Float64).sum())
        return held(schedule.totals[grant].to_numpy() / whole, *running) if whole else None

    def fragmentation(usage: Usage) -> StepFunction | None:
        whole = len(usage.busy)
        return (
            StepFunction(usage.times, usage.in_use / whole, usage.hidden / whole) if whole else None
        )

    granting = schedule.table("nodes") if hosts else schedule.servers
    running = events.time[events.start], events.time[events.finish]
    gauges = {
        "queued": queued(stated),
        "running": held(summed(requests, col("accepted"), count), *running),
        "server_fragmentation": fragmentation(servers),
        "link_fragmentation": fragmentation(network),
        "cpu_footprint": footprint("cpu", granting["cpu"]),
        "ram_footprint": footprint("ram_gb", granting["ram_gb"]),
        "bandwidth_footprint": footprint("carried", schedule.network["bandwidth_mbps"]),
    }
    if hosts:
        times, used, _ = np.array(hosts.changes, np.int64).reshape(-1, 3).T
        cores = max(1, sum(host.cpu for host in hosts.hosts))
        gauges["packing"] = StepFunction(times, used / cores, hosts.stepped_cpu / cores)
    if "gpu_footprint" in stated.files.tables["timeline"]:
        gauges["gpu_footprint"] = footprint("gpu", granting["gpu"])
        if not (hosts and "failures" in stated.features):  # there it is nodes that fail
            gauges["down_share"] = down_share(stated, int(events.time.max(initial=0)))
    if "max_min" in stated.features:
        return {name: gauge for name, gauge in gauges.items() if name not in OF_NETWORK}
    return with_lost_paths(gauges, stated) if "restarts" in stated.features else gauges


def extent(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that the timeline covers the run, from its first event to its last."""

    def span(times: pl.Series) -> str:
        ends = [SECONDS.show(time) for time in (*times.head(1), *times.tail(1))]
        return " to ".join(ends) or "nothing"

    requests, covered = schedule.requests, span(schedule.table("timeline")["time"])
    run = span(pl.concat([requests[n] for n in ("submit", "finish", "time")]).drop_nulls().sort())
    if covered != run:
        yield Violations(1, [f"the timeline covers {covered}, but the tables cover {run}"])


def check(schedule: StoredSchedule, gauges: Gauges) -> Iterator[Violations]:
    """Check each row of the timeline against the means of the step functions."""
    timeline, time = schedule.table("timeline"), col("time")
    yield from extent(schedule)
    rule = {"is not after the row before it": time + max_error_of(time) <= time.shift()}
    yield from check_rules(timeline, SUBJECT, rule)
    if timeline.is_empty() or not timeline["time"].is_sorted():
        return
    edges = ints(timeline, "time")
    for name, gauge in gauges.items():
        words = f"{name} is {{{name}}}, but "
        if gauge is None:
            rule = {words + "there is nothing to take a share of": col(name).is_not_null()}
            yield from check_rules(timeline, SUBJECT, rule)
            continue
        means, error = gauge.means(edges) if len(edges) > 1 else (np.zeros(0), np.zeros(0))
        rows = timeline.with_columns(mean=np.append(means, 0), error=np.append(error, 0))
        wrong = col(name).is_null() | ((col(name) - col("mean")).abs() > col("error"))
        rows = rows.with_columns(shown=col("mean").round(12) + 0.0)
        yield from check_rules(rows, SUBJECT, {words + "the tables give {shown}": wrong})
