"""Selecting and retiming a trace's requests. Raises ValueErrors that begin with a setting's key."""

import numpy as np
import polars as pl

from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Int64s
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import MAX_TIME_SPAN, NO_DEADLINE, check_rows
from gpuacs.workload.dependencies import renamed
from gpuacs.workload.generator import Random
from gpuacs.workload.reading import Shaping
from gpuacs.workload.resampling import draw_weeks
from gpuacs.workload.routing import routed
from gpuacs.workload.schema import TIMES, WorkloadFrames
from gpuacs.workload.training import with_iterations
from gpuacs.workload.walltimes import with_estimates, with_limit


def times(frames: WorkloadFrames, name: str) -> Int64s:
    return frames.requests[name].to_numpy()


def select(frames: WorkloadFrames, shape: Shaping) -> WorkloadFrames:
    """Keep the requests within `window`, and of those only the `first`."""
    submit, (opens, closes) = times(frames, "submit"), shape.window
    start = int(np.searchsorted(submit, submit[0] + opens))
    end = len(frames) if closes is None else int(np.searchsorted(submit, submit[0] + closes))
    if shape.first is not None:
        end = min(end, start + shape.first)
    return frames if end - start == len(frames) else frames.taken(np.arange(start, end))


def check_time(key: str, latest: float) -> None:
    if latest > TIME.most:
        raise ValueError(f"{key}: puts arrivals past the limit of 10^11 s")


def move_arrivals(frames: WorkloadFrames, submit: Int64s) -> WorkloadFrames:
    """Move the arrivals. A request's other times keep their distance from its arrival."""
    deadline, shift = times(frames, "deadline"), submit - times(frames, "submit")
    moved = np.maximum(deadline + shift * (deadline != NO_DEADLINE), 0)
    others = {
        name: frames.requests[name] + pl.Series(shift) for name in TIMES if name in frames.requests
    }
    return frames.updated(requests={"submit": submit, "deadline": moved} | others)


def as_copies(frames: WorkloadFrames, rows: Int64s, submit: Int64s, copy: Int64s) -> WorkloadFrames:
    """Submit those rows at new times. Each depends only on requests with its `copy` number."""
    many = move_arrivals(frames.taken(rows), submit)
    suffix = "#" + pl.Series(copy + 1).cast(pl.String)
    return many.updated(requests=renamed(many.requests, suffix))


def copy_requests(frames: WorkloadFrames, copies: int, interval: int) -> WorkloadFrames:
    """Repeat the whole trace at intervals. The copies' names end in #1, #2 and so on."""
    if copies == 1 or not frames:
        return frames
    check_rows("copies", copies * (len(frames.containers) + len(frames.links)))
    if profiles := frames.arrays.profiles:
        check_rows("copies", copies * len(profiles.time))
    check_time("interval", int(times(frames, "submit")[-1]) + (copies - 1) * interval)
    submit = (np.arange(copies)[:, None] * interval + times(frames, "submit")).ravel()
    order = np.argsort(submit, kind="stable")
    copy, original = np.divmod(order, len(frames))
    return as_copies(frames, original, submit[order], copy)


def resampled(frames: WorkloadFrames, seed: int) -> WorkloadFrames:
    """Draw a workload from the users' weeks. What belongs to a date of the log is dropped."""
    undated = frames.dropped("recorded_start", "reservation")
    return as_copies(undated, *draw_weeks(frames, seed))


def scale_load(frames: WorkloadFrames, factor: float) -> WorkloadFrames:
    """Divide the gaps between arrivals by the load factor."""
    if factor == 1 or not frames:
        return frames
    submit = times(frames, "submit")
    since_first = np.rint((submit - submit[0]) / factor)
    check_time("load_factor", submit[0] + since_first[-1])
    return move_arrivals(frames, submit[0] + since_first.astype(np.int64))


def with_deadlines(
    frames: WorkloadFrames, factor: tuple[float, float], seed: int
) -> WorkloadFrames:
    """Give each request a deadline: its arrival plus a drawn multiple of its walltime."""
    walltime = times(frames, "walltime")
    if int(walltime.max(initial=0)) * factor[1] + TIME.most > MAX_TIME_SPAN:
        raise ValueError("deadline_factor: puts deadlines past the limit of 146,000 years")
    slack = Random(seed).scaled(Stream.DEADLINE, walltime, factor)
    return frames.updated(requests={"deadline": times(frames, "submit") + slack})


def overflow_of(frames: WorkloadFrames) -> str | None:
    """Return why the workload is too large, or None if it is not."""
    try:
        return frames.arrays.overflow()
    except ValueError as error:  # it has too many dependencies
        return str(error)


def shaped(frames: WorkloadFrames, shape: Shaping, seed: int) -> WorkloadFrames:
    """Apply every step of the shaping.

    Elastic jobs need no special case: their walltimes are exact, and their VMs have one size.
    """
    if not frames:
        return frames
    frames = select(frames, shape)
    if frames and shape.resample:
        frames = resampled(frames, seed)
    if frames and shape.training:
        frames = with_iterations(frames, shape.training)
    frames = copy_requests(frames, shape.copies, shape.interval)
    frames = scale_load(frames, shape.load_factor)
    if shape.exact_walltimes:
        frames = frames.updated(requests={"walltime": frames.requests["runtime"]})
    if shape.exact_walltimes or shape.estimates == 0:
        frames = frames.dropped("has_limit", "meets_limit")
    if shape.estimates != 1:
        frames = with_estimates(frames, shape.estimates)
    if frames and shape.walltime_limit:
        frames = with_limit(frames, shape.walltime_limit)
    if frames and shape.route:
        frames = routed(frames, shape.route)
    if shape.deadline_factor:
        frames = with_deadlines(frames, shape.deadline_factor, seed)
    if shape.network_share is not None:
        own = frames.requests.get_column("network_share", default=None)
        share = (
            np.full(len(frames), shape.network_share)
            if own is None
            else own.fill_null(shape.network_share)
        )
        frames = frames.updated(requests={"network_share": share})
    if not shape.grow:
        frames = frames.updated(
            containers={f"{r}_max": frames.containers[f"{r}_min"] for r in ("cpu", "ram")},
            links={"bandwidth_max": frames.links["bandwidth_min"]},
        )
    if (shape.copies > 1 or shape.exact_walltimes) and (cause := overflow_of(frames)):
        raise ValueError(f"{'copies' if shape.copies > 1 else 'exact_walltimes'}: {cause}")
    return frames


def without(frames: WorkloadFrames, resources: tuple[str, ...]) -> WorkloadFrames:
    """Set every container's demand to 0 for these resources, which are "ram" or "gpu"."""
    columns = {"ram": ("ram_min", "ram_max"), "gpu": ("gpu", "gpu_share")}
    named = (name for each in resources for name in columns[each] if name in frames.containers)
    asked = [name for name in named if frames.containers[name].max()]
    if not asked:
        return frames
    return frames.updated(containers=dict.fromkeys(asked, np.zeros(len(frames.containers), int)))
