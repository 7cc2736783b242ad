"""The columns and the table that shared GPUs, their models and a fill test add to a result."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.stranding import FINER
from gpuacs.results.chunks import Chunk, where
from gpuacs.results.fill import FILL_COLUMNS, fill_curve
from gpuacs.results.holdings import holdings
from gpuacs.results.run import Run


def of_containers(chunk: Chunk) -> dict[str, Any]:
    """Return each container's GPUs with their fraction, and the GPUs that its pod was given."""
    run, workload = chunk.run, chunk.run.workload
    if not run.problem.has_shares or workload.gpu_share is None:
        return {}
    rows, request = chunk.items(workload.first_container), chunk.owners(workload.first_container)
    first, pod = run.world.devices.first_held, workload.pod[rows]
    lengths = np.diff(first)[pod]
    places = first[pod, None] + np.arange(max(1, lengths.max(initial=0)))
    devices = np.append(run.world.allocations.device, 0).take(places, mode="clip").astype(np.int64)
    padded = pl.DataFrame({"devices": pl.Series(devices), "length": lengths})
    lists = padded.select(pl.col("devices").cast(pl.List(pl.Int64)).list.head("length"))
    return {
        "gpu": (workload.gpu[rows] * WHOLE_GPU + workload.gpu_share[rows]) / WHOLE_GPU,
        "devices": where(run.accepted[chunk.requests][request], lists.to_series()),
    }


def of_servers(run: Run) -> dict[str, Any]:
    """Return each server's model of GPU, and how many were granted and stranded on average."""
    columns: dict[str, Any] = {}
    if models := run.datacenter.gpu_models:
        columns["gpu_model"] = pl.Series(models, dtype=pl.String)
    if (state := run.world.stranding).is_used:
        (begin, end), held = run.span, holdings(run)
        whole = max(end - begin, 1) * WHOLE_GPU
        granted = held.gpu * (held.end - held.booked).astype(np.float64)
        stranded = state.area + state.amount * np.maximum(end - state.since, 0).astype(np.float64)
        columns["gpus_granted"] = np.bincount(held.server, granted, len(stranded)) / float(whole)
        columns["gpus_stranded"] = stranded / FINER / float(whole)
    return columns


def fill(run: Run) -> pl.DataFrame:
    """Build `fill`: the GPUs allocated and stranded at each whole percent offered."""
    notes = run.world.fill
    rows = fill_curve(notes.notes, notes.allocated, notes.stranded)
    return pl.DataFrame(dict(zip(FILL_COLUMNS, rows.T, strict=True)))


WHOLE_TABLES = {"fill": fill}
