"""Changing the walltimes that users ask for: their accuracy, and a limit on them."""

import numpy as np
import polars as pl

from gpuacs.engine.codes import NONE
from gpuacs.scale import SECOND
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import check_rows, firsts_of, owners
from gpuacs.workload.schema import TIMES, WorkloadFrames


def with_estimates(frames: WorkloadFrames, share: float) -> WorkloadFrames:
    """Keep a share of the time by which each walltime exceeds its runtime, in whole seconds."""
    walltime, runtime = (frames.requests[name].to_numpy() for name in ("walltime", "runtime"))
    spare = np.maximum(walltime - runtime, 0)
    kept = np.minimum(np.rint(spare * share / SECOND) * SECOND, TIME.most).astype(np.int64)
    return frames.updated(requests={"walltime": walltime - spare + kept})


def with_limit(frames: WorkloadFrames, limit: int) -> WorkloadFrames:
    """Cap the walltimes, and cut each longer job into a chain of pieces: ID, ID/2 and so on.

    A piece is submitted at the earliest time at which the one before it can end, so that the
    running time of earlier pieces does not count as waiting. So the last piece's wait is the job's.
    """
    requests, workload = frames.requests, frames.arrays
    limits = np.full(len(frames), limit)
    if workload.profiles:  # elastic jobs stay as they are
        limits[np.diff(workload.profiles.first_option) > 0] = 2**62
    pieces = np.maximum(-(-workload.duration // limits), 1)
    sizes = np.diff(workload.first_container) + np.diff(workload.first_link)
    check_rows("walltime_limit", int(pieces @ sizes.astype(np.float64)))
    if pieces.max() == 1:
        return frames.updated(requests={"walltime": np.minimum(workload.walltime, limits)})

    job = owners(first := firsts_of(pieces))
    piece = np.arange(len(job)) - first[job]
    done, is_last = piece * limit, piece == pieces[job] - 1
    holds = (each for each in (workload.eligible, workload.not_before) if each is not None)
    released = np.maximum.reduce([workload.submit, *holds])
    submit = np.where(piece > 0, released[job] + done, workload.submit[job])

    def named(names: pl.Expr, number: pl.Expr) -> pl.Expr:
        return pl.when(number > 1).then(pl.format("{}/{}", names, number)).otherwise(names)

    chains, name, number = (
        frames.taken(job.astype(np.int64)),
        pl.col("name"),
        pl.lit(pl.Series(piece + 1)),
    )
    earlier = pl.lit(None, pl.String)
    if "continues" in requests:  # a later attempt follows the last piece of the one before
        count = pl.col("continues").replace_strict(requests["name"], pl.Series(pieces), default=1)
        earlier = named(pl.col("continues"), count)
    only_first = (each for each in (*TIMES, "dependency") if each in requests)
    changed = chains.requests.select(
        *(pl.when(number == 1).then(each) for each in only_first),
        name=named(name, number),
        continues=pl.when(number > 1).then(named(name, number - 1)).otherwise(earlier),
        submit=submit,
        earlier_pieces=np.where(is_last, done, NONE),
        walltime=np.minimum(workload.walltime[job] - done, limits[job]),
        runtime=np.where(is_last, workload.runtime[job] - done, limit),
    )
    if len(taken := changed["name"].filter(changed["name"].is_duplicated())):
        raise ValueError(f"walltime_limit: a piece would be named {taken[0]}, as another job is")
    return chains.updated(requests=changed.to_dict()).taken(np.argsort(submit, kind="stable"))
