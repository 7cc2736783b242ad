"""The columns that transfers and shared cables add to a result."""

from typing import Any

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.results.chunks import Chunk, where
from gpuacs.results.run import Run
from gpuacs.scale import MBPS, SECOND


def last_starts(run: Run) -> Any:
    """Return when each request's last attempt began to run, after its servers had woken."""
    delay = run.world.sleep.delay if run.world.sleep.is_used else 0
    return np.minimum(run.world.schedule.decided_at + delay, run.finish)


def of_links(chunk: Chunk) -> dict[str, Any]:
    """Return each transfer's bytes, and on shared cables each link's end and mean rate."""
    run, first_link, columns = chunk.run, chunk.run.workload.first_link, {}
    rows, request = chunk.items(first_link), chunk.owners(first_link) + chunk.requests.start
    if (volume := run.workload.link_volume) is not None:
        columns["volume"] = where(volume[rows] != NONE, volume[rows])
    if (flows := run.world.flows).is_used:
        is_steady = np.full(len(request), True) if volume is None else volume[rows] == NONE
        end = np.where(is_steady, run.finish[request], flows.since[rows])
        placed, span = run.accepted[request], end - run.world.schedule.decided_at[request]
        has_rate = placed & (run.world.allocations.hops[rows] > 0) & (span > 0)
        columns["end"] = where(placed, end / SECOND)
        columns["mean_mbps"] = where(
            has_rate, flows.sent[rows] * SECOND / np.maximum(span, 1) / MBPS
        )
    return columns


def of_network(run: Run) -> dict[str, Any]:
    """Return the mean rate of each cable over the makespan, in each direction."""
    if not run.world.flows.is_used:
        return {}
    begin, end = run.span
    forward, backward = run.world.flows.total.reshape(-1, 2).T * SECOND / max(end - begin, 1) / MBPS
    return {"forward_mbps": forward, "backward_mbps": backward}


def of_requests(chunk: Chunk) -> dict[str, Any]:
    """Return how many times longer each request's last attempt took than it would undisturbed."""
    if not (run := chunk.run).world.flows.is_used:
        return {}
    world, rows = run.world, chunk.requests
    undisturbed = world.measures.work[rows]
    if world.restarts.is_used:
        undisturbed = (world.restarts.length - world.progress.left)[rows]
    taken = (run.finish - last_starts(run))[rows]
    is_known = run.accepted[rows] & (undisturbed > 0) & ~run.problem.is_elastic[rows]
    columns = {"slowdown": where(is_known, taken / np.maximum(undisturbed, 1))}
    return columns | {"network_share": world.flows.traffic.network_share[rows]}
