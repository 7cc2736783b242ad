"""The tables of a finished run, in users' units. What a rejected request never got is null."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.codes import Fate, Gauge
from gpuacs.engine.grants import at_step
from gpuacs.engine.language import Int32s
from gpuacs.results.run import Run
from gpuacs.workload.table import NO_DEADLINE, owners

SECOND, CORE, GB, MBPS = 1e6, 1e3, 1e9, 1e6


def where(known: NDArray[np.bool_], values: NDArray[Any] | pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(known)).then(pl.Series(values))).to_series()


def request_names(run: Run) -> pl.Series:
    names = run.workload.request_names
    return pl.Series(names).cast(pl.String)


def member_names(given: Sequence[str] | None, prefix: str, first: Int32s) -> pl.Series:
    """The given names, or else each member's place in its request after a prefix."""
    if given is not None:
        return pl.Series(given, dtype=pl.String)
    position = np.arange(first[-1]) - first[owners(first)]
    return prefix + pl.Series(position).cast(pl.String)


def requests(run: Run) -> pl.DataFrame:
    workload, schedule, accepted = run.workload, run.world.schedule, run.accepted
    outcome = np.where(accepted, workload.runtime > workload.walltime, 2)
    fates = pl.Series([fate.name.lower() for fate in Fate])
    return pl.DataFrame(
        {
            "request": request_names(run),
            "status": pl.Series(["completed", "killed", "rejected"]).gather(outcome),
            "reason": where(~accepted, fates.gather(schedule.fate)),
            "submit": workload.submit / SECOND,
            "start": where(accepted, schedule.decided_at / SECOND),
            "finish": where(accepted, (schedule.decided_at + workload.duration) / SECOND),
            "rejected_at": where(~accepted, schedule.decided_at / SECOND),
            "walltime": workload.walltime / SECOND,
            "runtime": workload.runtime / SECOND,
            "deadline": where(workload.deadline != NO_DEADLINE, workload.deadline / SECOND),
            "order": where(accepted, schedule.order.astype(np.int64)),
        }
    )


def containers(run: Run) -> pl.DataFrame:
    workload, embedding, pod = run.workload, run.world.embedding, run.workload.pod
    request = owners(workload.first_container)
    placed = run.accepted[request]
    grant: Any = at_step  # it works on whole columns too
    cpu = grant(workload.cpu_min, workload.cpu_max, embedding.cpu_step[pod])
    ram = grant(workload.ram_min, workload.ram_max, embedding.ram_step[pod])
    return pl.DataFrame(
        {
            "request": request_names(run).gather(request),
            "container": member_names(workload.container_names, "c", workload.first_container),
            "pod": member_names(workload.pod_names, "p", workload.first_pod).gather(pod),
            "server": where(placed, embedding.server[pod].astype(np.int64)),
            "cpu_min": workload.cpu_min / CORE,
            "cpu_max": workload.cpu_max / CORE,
            "cpu": where(placed, cpu / CORE),
            "ram_min_gb": workload.ram_min / GB,
            "ram_max_gb": workload.ram_max / GB,
            "ram_gb": where(placed, ram / GB),
            "gpu": workload.gpu,
        }
    )


def paths(run: Run) -> pl.Series:
    """Each link's nodes, from its cables. Rows of rejected requests are meaningless."""
    datacenter, embedding = run.datacenter, run.world.embedding
    hops, max_hops = embedding.hops.astype(np.int64), run.world.site.max_hops
    cables = embedding.path.reshape(len(hops), max_hops)
    both_ends = datacenter.cable_source + datacenter.cable_target
    nodes = np.empty((len(hops), max_hops + 1), np.int64)
    nodes[:, 0] = embedding.server[run.world.demand.link_source]
    for hop in range(max_hops):
        nodes[:, hop + 1] = both_ends[cables[:, hop]] - nodes[:, hop]
    padded = pl.DataFrame({"nodes": pl.Series(nodes), "length": hops + (hops > 0)})
    return padded.select(pl.col("nodes").cast(pl.List(pl.Int64)).list.head("length")).to_series()


def links(run: Run) -> pl.DataFrame:
    workload = run.workload
    request = owners(workload.first_link)
    placed = run.accepted[request]
    container = member_names(workload.container_names, "c", workload.first_container)
    return pl.DataFrame(
        {
            "request": request_names(run).gather(request),
            "source": container.gather(workload.link_source),
            "target": container.gather(workload.link_target),
            "bandwidth_min_mbps": workload.link_min / MBPS,
            "bandwidth_max_mbps": workload.link_max / MBPS,
            "bandwidth_mbps": where(placed, run.world.embedding.bandwidth / MBPS),
            "path": where(placed, paths(run)),
        }
    )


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
    )


def network(run: Run) -> pl.DataFrame:
    datacenter = run.datacenter
    return pl.DataFrame(
        {
            "source": datacenter.cable_source.astype(np.int64),
            "target": datacenter.cable_target.astype(np.int64),
            "bandwidth_mbps": datacenter.cable_capacity / MBPS,
        }
    )


def timeline(run: Run) -> pl.DataFrame:
    """Each row holds the means from its time to the next row's; the last row is the run's end."""
    world = run.world
    times = np.append(world.timeline.start[: world.timeline.rows], world.now)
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
    return pl.DataFrame(columns | shares).head(len(times) if run.workload.requests else 0)
