"""The fill test, in which pods arrive one by one and none leaves (Weng et al., USENIX ATC 2023)."""

import numpy as np
import polars as pl

from gpuacs.engine.codes import WHOLE_GPU, Stream
from gpuacs.engine.language import Int64s
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import NO_DEADLINE, check_rows, group_sums
from gpuacs.workload.generator import Random
from gpuacs.workload.schema import HOLDS, WorkloadFrames


def drawn_rows(frames: WorkloadFrames, limit: float, seed: int) -> Int64s:
    """Shuffle the requests, and drop some or draw more until their GPUs come to the limit."""
    workload, random = frames.arrays, Random(seed)
    asked = workload.gpu * WHOLE_GPU + (0 if workload.gpu_share is None else workload.gpu_share)
    demand = group_sums(asked, workload.first_container)
    if not (total := demand.sum(dtype=np.float64)):
        raise ValueError("fill: offers a share of the GPUs, but no request asks for one")
    rows = np.argsort(random.fractions(Stream.SUBMIT, len(frames)), kind="stable")
    if total >= limit:
        return rows[np.cumsum(demand[rows], dtype=np.float64) <= limit]
    check_rows("fill", int(limit / total * (len(frames.containers) + len(frames.links))))
    count = len(frames)
    while True:  # a longer series of draws begins with the shorter one
        more = random.integers(Stream.SAMPLE, count := 2 * count, 0, len(frames) - 1)
        before = total + np.cumsum(demand[more], dtype=np.float64) - demand[more]
        # As in the paper's program, only one of a draw's GPUs is tested against the limit.
        if (is_over := before + np.minimum(demand[more], WHOLE_GPU) > limit).any():
            return np.concatenate((rows, more[: np.argmax(is_over)]))


def filled(frames: WorkloadFrames, fill: float | str, gpus: int, seed: int) -> WorkloadFrames:
    """Make a fill test of a list of pods. One arrives each second, and all end after the last.

    Args:
        frames: The list.
        fill: The share of the GPUs to offer, or "as_listed" for the list as it is.
        gpus: How many the data centre has.
        seed: Decides the order, and which pods are drawn again. Those are named ID#2 and so on.
    """
    if not frames:
        return frames
    if frames.arrays.profiles:
        raise ValueError("fill: is not for elastic jobs, which end when their profiles say")
    frames = frames.dropped(*HOLDS, "recorded_start", "has_limit", "meets_limit")
    if not isinstance(fill, str):
        if not gpus:
            raise ValueError("fill: offers a share of the GPUs, but the data centre has none")
        frames = frames.taken(drawn_rows(frames, round(fill * gpus * WHOLE_GPU), seed))
    name, repeat = pl.col("name"), pl.int_range(pl.len()).over("name") + 1
    names = pl.when(repeat > 1).then(pl.format("{}#{}", name, repeat)).otherwise(name)
    submit = np.arange(len(frames), dtype=np.int64) * SECOND
    stay = len(frames) * SECOND - submit
    return frames.updated(
        requests={
            "name": frames.requests.select(names).to_series(),
            "submit": submit,
            "walltime": stay,
            "runtime": stay,
            "deadline": np.full(len(frames), NO_DEADLINE),
        }
    )
