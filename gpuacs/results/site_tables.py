"""The columns and tables that a site's rules and preemption add to a result."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.build.site import NO_LIMIT
from gpuacs.engine.codes import WHOLE_GPU, Counted, Status
from gpuacs.results.chunks import Chunk, where
from gpuacs.results.holdings import pod_thousandths
from gpuacs.results.run import Run
from gpuacs.scale import CORE, GB, SECOND
from gpuacs.workload.arrays import firsts_of, owners

UNITS = {"jobs": 1, "cpu": CORE, "ram_gb": GB, "gpu": 1, "nodes": 1}  # of each `Counted`
LIMITS: dict[str, Any] = {
    "limit": pl.String,
    "resource": pl.String,
    "most": pl.Float64,
    "most_ahead": pl.Float64,
    "classes": pl.List(pl.Int64),
}
CLOSURES: dict[str, Any] = {
    "start": pl.Float64,
    "end": pl.Float64,
    "drains": pl.Boolean,
    "servers": pl.List(pl.Int64),
}


def of_requests(chunk: Chunk) -> dict[str, Any]:
    """Return when each request was released, and the site's rules for it."""
    run, rows, columns = chunk.run, chunk.requests, {}
    problem, holds, count = run.problem, run.world.holds, rows.stop - rows.start
    if holds.is_used:
        columns["released"] = released(run, rows)
    if "site" not in run.features:
        return columns
    site = problem.rules
    columns["overtime"] = pl.Series(np.full(count, problem.overtime / SECOND))
    columns["spread"] = pl.Series(np.full(count, problem.spreads))
    if site.partitions and site.partitions.names:
        names = pl.Series(site.partitions.names, dtype=pl.String)
        has_one = run.world.schedule.status[rows] != Status.NO_PARTITION
        columns["ran_in"] = where(has_one, names.gather(site.partitions.partition_of[rows]))
    if site.partitions and site.partitions.is_exclusive is not None:
        columns["whole_nodes"] = pl.Series(site.partitions.is_exclusive[rows])
    if site.limits:
        columns["limit_class"] = pl.Series(site.limits.class_of[rows], dtype=pl.Int64)
    if site.closures and site.closures.owned_by is not None:
        owned = site.closures.owned_by[rows].astype(np.int64)
        columns["closure"] = where(owned >= 0, owned)
    return columns


def released(run: Run, rows: slice) -> pl.Series:
    """Return when each request first joined the queue, if it did."""
    first = run.world.holds.first_release[rows]
    return where(first >= 0, first / SECOND)


def of_containers(chunk: Chunk) -> dict[str, Any]:
    """Return the row of `server_sets` that each container's pod may use."""
    workload, partitions = chunk.run.workload, chunk.run.problem.rules.partitions
    if not partitions:
        return {}
    pods = workload.pod[chunk.items(workload.first_container)]
    return {"server_set": partitions.set_of[pods].astype(np.int64)}


def server_sets(run: Run) -> pl.DataFrame:
    """Build `server_sets`: a row for each set of servers to which some pod is confined."""
    partitions = run.problem.rules.partitions
    sets = [np.flatnonzero(each).tolist() for each in partitions.server_sets] if partitions else []
    return pl.DataFrame({"servers": pl.Series(sets, dtype=pl.List(pl.Int64))})


def of_servers(run: Run) -> dict[str, pl.Series]:
    partitions = run.problem.rules.partitions
    if not (partitions and partitions.names):
        return {}
    names = np.array(partitions.names, object)
    lists = [names[is_member].tolist() for is_member in partitions.members.T]
    return {"partitions": pl.Series(lists, dtype=pl.List(pl.String))}


def limits(run: Run) -> pl.DataFrame:
    """Build `limits`: a row for each cap, with the classes of the requests that it binds."""
    if not (given := run.problem.rules.limits):
        return pl.DataFrame(schema=LIMITS)
    order = np.argsort(given.listed, kind="stable")
    first = firsts_of(np.bincount(given.listed, minlength=len(given.most)))
    classes, rows = owners(given.first)[order], []
    has_most, has_ahead = given.most < NO_LIMIT, np.isfinite(given.most_ahead)
    for limit, counted in zip(*np.nonzero(has_most | has_ahead), strict=True):
        resource, at = list(UNITS)[Counted(counted)], (limit, counted)
        most = given.most[at] / UNITS[resource] if has_most[at] else None
        ahead = given.most_ahead[at] / UNITS[resource] / SECOND if has_ahead[at] else None
        bound = classes[first[limit] : first[limit + 1]].tolist()
        rows.append((given.names[limit], resource, most, ahead, bound))
    return pl.DataFrame(rows, LIMITS, orient="row")


def closures(run: Run) -> pl.DataFrame:
    """Build `closures`: a row for each reservation or outage."""
    if not (given := run.problem.rules.closures):
        return pl.DataFrame(schema=CLOSURES)
    servers = [np.flatnonzero(each).tolist() for each in given.members]
    return pl.DataFrame(
        [given.start / SECOND, given.end / SECOND, given.drains, servers], CLOSURES, orient="col"
    )


def allocations(run: Run) -> pl.DataFrame:
    """Build `allocations`: what each pod held in the attempts after which it queued again."""
    log, attempts, workload = run.world.logs.allocations, run.attempts, run.workload
    row, whole = log.attempt[: log.count], Chunk(run, slice(0, workload.requests))
    request = attempts.request[row]
    pod = workload.first_pod[request] + np.arange(log.count) - np.searchsorted(row, row)
    gpus = pod_thousandths(run)[pod]
    table = pl.DataFrame(
        {
            "request": whole.names().gather(request),
            "attempt": run.attempt_numbers[row],
            "pod": whole.member_names(workload.pod_names, "p", workload.first_pod, pod),
            "server": log.server[: log.count].astype(np.int64),
            "cpu": log.cpu[: log.count] / CORE,
            "ram_gb": log.ram[: log.count] / GB,
            "gpu": gpus / WHOLE_GPU if run.problem.has_shares else gpus // WHOLE_GPU,
        }
    )
    return table[np.argsort(request, kind="stable")]


WHOLE_TABLES = {
    "limits": limits,
    "closures": closures,
    "server_sets": server_sets,
    "allocations": allocations,
}
