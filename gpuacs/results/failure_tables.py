"""The columns and the table that interruptions add to a result."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.results import elastic_tables
from gpuacs.results.chunks import Chunk
from gpuacs.results.run import Run
from gpuacs.scale import SECOND

TIMES = ("booked", "length", "restarting", "checkpointing", "kept")


def of_attempts(run: Run, rows: Int64s) -> dict[str, Any]:
    """Return how the attempts in these rows of the log were spent."""
    if not run.problem.accounts_capacity:
        return {}
    log = run.world.logs.details
    times = {name: getattr(log, name)[rows] / SECOND for name in TIMES}
    return {"order": log.order[rows].astype(np.int64)} | times


def of_requests(chunk: Chunk) -> dict[str, Any]:
    """Return the walltime that bounded each attempt, which may allow for checkpoints."""
    if not chunk.run.problem.accounts_capacity:
        return {}
    planned = elastic_tables.job_times(chunk, chunk.run.world.requests.walltime)
    return {"planned_walltime": planned / SECOND}


def outages(run: Run) -> pl.DataFrame:
    """Build `outages`: a row for each period for which a server, a switch or a link was down.

    A unit's outages that overlap are joined.
    """
    log, network = run.world.logs.outages, run.problem.packed.datacenter
    events = pl.DataFrame({n: getattr(log, n)[: log.count] for n in ("time", "unit", "change")})
    unit, change = pl.col("unit").cast(pl.Int64), pl.col("change").cast(pl.Int64)
    is_edge = change.cum_sum().over("unit") == (change > 0).cast(pl.Int64)
    edges = events.filter(is_edge).with_columns(up=pl.col("time").shift(-1).over("unit"))
    kinds = pl.Series(["server", "switch", "link"])
    downs = edges.filter(change > 0)
    kind = np.searchsorted([network.servers, network.nodes], downs["unit"].to_numpy(), "right")
    return downs.select(
        kind=kinds.gather(kind),
        node=pl.when(unit < network.nodes).then(unit),
        link=pl.when(unit >= network.nodes).then(unit - network.nodes),
        down=pl.Series(downs["time"].to_numpy() / SECOND),
        up=pl.Series(downs["up"].to_numpy() / SECOND, nan_to_null=True),
    )


WHOLE_TABLES = {"outages": outages}
