"""The tables of a finished run, in users' units. What a rejected request never got is null."""

from collections.abc import Iterator
from functools import partial
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from gpuacs.engine.codes import NONE, Cause, Gauge, Status
from gpuacs.engine.grants import at_step
from gpuacs.results import (
    elastic_tables,
    energy_tables,
    failure_tables,
    flow_tables,
    gpu_tables,
    site_tables,
    slowdown_tables,
)
from gpuacs.results.chunks import Chunk, where
from gpuacs.results.run import Run
from gpuacs.scale import CORE, GB, MBPS, SECOND
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.schema import with_other_columns

CHUNK_ROWS = 400_000  # containers and links
CAUSES = "completed", "killed", "preempted", "preempted", "failed"  # of each `Cause`
# Readers of a result take these columns as signs of elastic jobs or of interference.
RESERVED = {"requests": ("vms", "profile_runtime", "earlier_pieces"), "containers": ("class",)}


def requests(chunk: Chunk) -> pl.DataFrame:
    """Build a chunk's rows of `requests`: each request's outcome and times."""
    run, rows = chunk.run, chunk.requests
    workload, schedule, accepted = run.workload, run.world.schedule, run.accepted[rows]
    deadline, outcome = workload.deadline[rows], np.where(accepted, run.killed[rows], 2)
    reasons = pl.Series([status.name.lower() for status in Status])
    return pl.DataFrame(
        {
            "request": chunk.names(),
            "status": pl.Series(["completed", "killed", "rejected"]).gather(outcome),
            "reason": where(~accepted, reasons.gather(schedule.status[rows])),
            "submit": workload.submit[rows] / SECOND,
            "start": where(accepted, run.start[rows] / SECOND),
            "finish": where(accepted, run.finish[rows] / SECOND),
            "rejected_at": where(~accepted, schedule.decided_at[rows] / SECOND),
            "walltime": elastic_tables.job_times(chunk, workload.walltime) / SECOND,
            "runtime": elastic_tables.job_times(chunk, workload.runtime) / SECOND,
            "deadline": where(deadline != NO_DEADLINE, deadline / SECOND),
            "order": where(accepted, schedule.order[rows].astype(np.int64)),
        }
        | elastic_tables.of_requests(chunk)
        | slowdown_tables.of_requests(chunk)
        | site_tables.of_requests(chunk)
        | failure_tables.of_requests(chunk)
        | energy_tables.of_requests(chunk)
        | flow_tables.of_requests(chunk)
    )


def attempts(run: Run) -> pl.DataFrame:
    """Build `attempts`: a row for each period for which a request ran."""
    order = np.argsort(run.attempts.request, kind="stable")
    request, start, end, cause = (column[order] for column in run.attempts)
    cause = np.where((cause == Cause.FINISHED) & run.killed[request], Cause.OVERRUN, cause)
    return pl.DataFrame(
        {
            "request": Chunk(run, slice(0, run.workload.requests)).names().gather(request),
            "attempt": run.attempt_numbers[order],
            "start": start / SECOND,
            "end": end / SECOND,
            "cause": pl.Series(CAUSES).gather(cause),
        }
        | failure_tables.of_attempts(run, order)
    )


def containers(chunk: Chunk) -> pl.DataFrame:
    """Build a chunk's rows of `containers`: each one's server, demands and grants."""
    workload, allocations = chunk.run.workload, chunk.run.world.allocations
    rows, request = chunk.items(workload.first_container), chunk.owners(workload.first_container)
    placed, pod = chunk.run.accepted[chunk.requests][request], workload.pod[rows]
    cpu_min, cpu_max = workload.cpu_min[rows], workload.cpu_max[rows]
    ram_min, ram_max = workload.ram_min[rows], workload.ram_max[rows]
    every = np.arange(rows.start, rows.stop, dtype=np.int32)
    grant: Any = at_step  # it works on whole columns too
    return pl.DataFrame(
        {
            "request": chunk.names().gather(request),
            "container": chunk.member_names(
                workload.container_names, "c", workload.first_container, every
            ),
            "pod": chunk.member_names(workload.pod_names, "p", workload.first_pod, pod),
            "server": where(placed, allocations.server[pod].astype(np.int64)),
            "cpu_min": cpu_min / CORE,
            "cpu_max": cpu_max / CORE,
            "cpu": where(placed, grant(cpu_min, cpu_max, allocations.cpu_step[pod]) / CORE),
            "ram_min_gb": ram_min / GB,
            "ram_max_gb": ram_max / GB,
            "ram_gb": where(placed, grant(ram_min, ram_max, allocations.ram_step[pod]) / GB),
            "gpu": workload.gpu[rows],
        }
        | slowdown_tables.of_containers(chunk)
        | gpu_tables.of_containers(chunk)
        | site_tables.of_containers(chunk)
    )


def paths(run: Run, rows: slice) -> pl.Series:
    """Return the nodes along the paths of some links. Rows of rejected requests are meaningless."""
    datacenter, allocations = run.datacenter, run.world.allocations
    hops = allocations.hops[rows].astype(np.int64)
    cables = allocations.path.reshape(len(allocations.hops), run.world.cluster.max_hops)[rows]
    both_ends, longest = datacenter.cable_source + datacenter.cable_target, hops.max(initial=0)
    nodes = np.empty((len(hops), longest + 1), np.int64)
    nodes[:, 0] = allocations.server[run.world.requests.link_source[rows]]
    for hop in range(longest):
        nodes[:, hop + 1] = both_ends[cables[:, hop]] - nodes[:, hop]
    padded = pl.DataFrame({"nodes": pl.Series(nodes), "length": hops + (hops > 0)})
    return padded.select(pl.col("nodes").cast(pl.List(pl.Int64)).list.head("length")).to_series()


def links(chunk: Chunk) -> pl.DataFrame:
    """Build a chunk's rows of `links`. An elastic job's rows are its reservations on cables."""
    workload = chunk.run.workload
    rows, request = chunk.items(workload.first_link), chunk.owners(workload.first_link)
    placed = chunk.run.accepted[chunk.requests][request]
    names = partial(chunk.member_names, workload.container_names, "c", workload.first_container)
    table = pl.DataFrame(
        {
            "request": chunk.names().gather(request),
            "source": names(workload.link_source[rows]),
            "target": names(workload.link_target[rows]),
            "bandwidth_min_mbps": workload.link_min[rows] / MBPS,
            "bandwidth_max_mbps": workload.link_max[rows] / MBPS,
            "bandwidth_mbps": where(placed, chunk.run.world.allocations.bandwidth[rows] / MBPS),
            "path": where(placed, paths(chunk.run, rows)),
        }
        | flow_tables.of_links(chunk)
    )
    if not chunk.run.world.options.jobs:
        return table
    reserved, job = elastic_tables.reservations(chunk)
    both = pl.concat([table, reserved], how="diagonal")
    return both[np.argsort(np.append(request, job), kind="stable")]


def servers(run: Run) -> pl.DataFrame:
    datacenter = run.datacenter
    unknown = [None] * datacenter.servers
    watts = [unknown] * 3 if datacenter.watts is None else datacenter.watts.T
    idle, peak, empty = (pl.Series(column, dtype=pl.Float64) for column in watts)
    return pl.DataFrame(
        {
            "server": np.arange(datacenter.servers, dtype=np.int64),
            "cpu": datacenter.cpu / CORE,
            "ram_gb": datacenter.ram / GB,
            "gpu": datacenter.gpu,
            "forwards": datacenter.forwards,
            "idle_watts": idle,
            "peak_watts": peak,
            "empty_watts": empty,
            "name": pl.Series(datacenter.names or unknown, dtype=pl.String),
        }
        | slowdown_tables.of_servers(run)
        | site_tables.of_servers(run)
        | gpu_tables.of_servers(run)
        | energy_tables.of_servers(run)
    )


def network(run: Run) -> pl.DataFrame:
    datacenter = run.datacenter
    return pl.DataFrame(
        {
            "source": datacenter.cable_source.astype(np.int64),
            "target": datacenter.cable_target.astype(np.int64),
            "bandwidth_mbps": datacenter.cable_capacity / MBPS,
        }
        | flow_tables.of_network(run)
    )


def timeline(run: Run) -> pl.DataFrame:
    """Build the timeline. A row holds the means until the next row; the last marks the end."""
    times = run.instants
    means = np.vstack((run.areas / np.diff(times)[:, None], np.zeros(len(Gauge))))
    columns = {
        "time": times / SECOND,
        "queued": means[:, Gauge.QUEUED],
        "running": means[:, Gauge.RUNNING],
    }
    shares = {
        name: where(
            np.full(len(times), capacity > 0), np.minimum(1, means[:, gauge] / max(capacity, 1))
        )
        for name, (gauge, capacity) in run.shares().items()
    }
    shares |= slowdown_tables.of_timeline(run)
    return pl.DataFrame(columns | shares).head(len(times) if run.workload.requests else 0)


BY_REQUEST = {"requests": requests, "containers": containers, "links": links}
WHOLE = {
    "attempts": attempts,
    "servers": servers,
    "network": network,
    "timeline": timeline,
    **slowdown_tables.WHOLE_TABLES,
    **site_tables.WHOLE_TABLES,
    **failure_tables.WHOLE_TABLES,
    **gpu_tables.WHOLE_TABLES,
    **energy_tables.WHOLE_TABLES,
}


def build_chunk(name: str, chunk: Chunk) -> pl.DataFrame:
    """Build a chunk's rows of a table, followed by the workload's other columns, such as `user`."""
    workload = chunk.run.workload
    rows = chunk.requests if name == "requests" else chunk.items(workload.first_container)
    others = [column[rows] for column in workload.other_columns.get(name, ())]
    table = BY_REQUEST[name](chunk)
    if name == "requests" and workload.earlier_pieces is not None:
        earlier = pl.Series(workload.earlier_pieces[rows]).replace(NONE, None)
        table = table.with_columns(earlier_pieces=earlier / SECOND)
    return with_other_columns(table, others, RESERVED.get(name, ()))


def build(run: Run, name: str) -> pl.DataFrame:
    """Build the named table."""
    if name in WHOLE:
        return WHOLE[name](run)
    return build_chunk(name, Chunk(run, slice(0, run.workload.requests)))


def as_parquet(run: Run, name: str) -> bytes:
    """Return the bytes of a table's Parquet file.

    The caller writes them, because Polars does not report a full disk as such. A large table is
    built and compressed in chunks, so that it is never whole in memory.
    """
    workload, content = run.workload, BytesIO()
    count = min(workload.requests, (len(workload.pod) + len(workload.link_min)) // CHUNK_ROWS + 1)
    if name in WHOLE or count <= 1:
        build(run, name).write_parquet(content)
        return content.getvalue()
    bounds = np.linspace(0, workload.requests, count + 1).astype(int).tolist()

    def chunks(*_: object) -> Iterator[pl.DataFrame]:
        return (build_chunk(name, Chunk(run, slice(*ends))) for ends in pairwise(bounds))

    schema = build_chunk(name, Chunk(run, slice(0, 1))).schema
    register_io_source(chunks, schema=schema).sink_parquet(content)
    return content.getvalue()
