"""What elastic jobs add to the tables."""

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.results.chunks import Chunk, where
from gpuacs.scale import MBPS, SECOND
from gpuacs.workload.arrays import firsts_of, owners


def lists(values: Float64s, first: Int32s) -> pl.Series:
    """Return a list for each request, or null if it has none. `first` may begin above 0."""
    rows = pl.DataFrame({"job": owners(first), "value": values})
    listed = rows.group_by("job").agg("value")
    every = pl.DataFrame({"job": np.arange(len(first) - 1, dtype=np.int32)})
    return every.join(listed, "job", "left", maintain_order="left")["value"]


def job_times(chunk: Chunk, others: Int64s) -> Int64s:
    """Return a column of walltimes or runtimes, with `others` for the ordinary requests.

    For an elastic job both are the time of its option, or the time that it took if it shared links.
    """
    run, rows = chunk.run, chunk.requests
    if not run.workload.profiles:
        return others[rows]
    time = run.world.options.time[run.world.schedule.option[rows]]
    if not run.reserves:
        time = np.where(run.accepted[rows], run.duration[rows], time)
    return np.where(run.problem.is_elastic[rows], time, others[rows])


def of_requests(chunk: Chunk) -> dict[str, pl.Series]:
    """Return the columns that elastic jobs add to `requests`."""
    run, rows, options = chunk.run, chunk.requests, chunk.run.world.options
    if not run.workload.profiles:
        return {}
    ends, is_elastic = slice(rows.start, rows.stop + 1), run.problem.is_elastic[rows]
    first, bandwidth = options.first[ends], run.world.allocations.vm_bandwidth[rows]
    if not run.reserves and options.jobs:  # the mean of its shares
        mean = run.world.link_shares.volume[rows] / np.maximum(run.duration[rows], 1)
        bandwidth = np.rint(mean).astype(np.int64)
    listed = slice(first[0], first[-1])
    return {
        "vms": where(is_elastic, np.diff(run.workload.first_container[ends]).astype(np.int64)),
        "reward": where(is_elastic, run.workload.profiles.reward[rows]),
        "bandwidth_mbps": where(is_elastic & run.accepted[rows], bandwidth / MBPS),
        "reserves": where(is_elastic, np.full(len(is_elastic), run.reserves)),
        "profile_bandwidth_mbps": lists(options.bandwidth[listed] / MBPS, first),
        "profile_runtime": lists(options.time[listed] / SECOND, first),
    }


def reservations(chunk: Chunk) -> tuple[pl.DataFrame, Int32s]:
    """Return the jobs' rows of `links`, and the request of each within the chunk.

    A virtual cluster has no links of its own, so these are the physical ones that it reserves on.
    """
    run, allocations, rows = chunk.run, chunk.run.world.allocations, chunk.requests
    first = firsts_of(allocations.crossings[rows] * (run.accepted[rows] & run.reserves))
    among, first_vm = owners(first), run.workload.first_pod.astype(np.int64)
    job = among + rows.start
    crossing = first_vm[job] * run.world.tree.levels + np.arange(len(job)) - first[among]
    cable, below = allocations.crossed[crossing], allocations.below[crossing]
    vms = np.minimum(below, first_vm[job + 1] - first_vm[job] - below)
    ends = np.column_stack((cable, run.datacenter.cable_target[cable])).astype(np.int64)
    lowest, highest = run.option_range()
    table = {
        "request": chunk.names().gather(among),
        "source": pl.Series(ends[:, 0]).cast(pl.String),
        "target": pl.Series(ends[:, 1]).cast(pl.String),
        "bandwidth_min_mbps": vms * lowest[job] / MBPS,
        "bandwidth_max_mbps": vms * highest[job] / MBPS,
        "bandwidth_mbps": vms * allocations.vm_bandwidth[job] / MBPS,
        "path": pl.Series(ends).cast(pl.List(pl.Int64)),
    }
    return pl.DataFrame(table), among
