"""The smallest machine on which a log's jobs can have run when they did."""

from typing import NamedTuple

import numpy as np

from gpuacs.scale import SECOND
from gpuacs.text.numbers import Floats

SWITCH = 5 * SECOND  # a suspension may begin this long after the job that caused it


class AllocationSpans(NamedTuple):
    """When each job had its allocation, and for how much of that time it was suspended."""

    start: Floats
    end: Floats
    suspended: Floats


def usage_over_time(allocated: AllocationSpans, amounts: Floats) -> tuple[Floats, Floats]:
    """Return the times at which the amount in use changes, and the amount from each on."""
    times, place = np.unique(np.concatenate((allocated.start, allocated.end)), return_inverse=True)
    return times, np.cumsum(np.bincount(place, np.concatenate((amounts, -amounts))))


def sums_before(times: Floats, values: Floats, limits: Floats) -> Floats:
    """Return, for each limit, the sum of the values whose times are before it."""
    order = np.argsort(times)
    return np.append(0, np.cumsum(values[order]))[np.searchsorted(times[order], limits)]


def smallest_machine(allocated: AllocationSpans, amounts: Floats) -> int:
    """Return the most that the jobs held at once, and no less than any one of them needs.

    A log says for how long a job was suspended, but not when. A size is too small if the jobs
    exceeded it for longer, or by more, than their suspensions can explain.
    """
    amounts = np.nan_to_num(amounts)
    widest, is_held = amounts.max(initial=0), allocated.start < allocated.end
    if not widest or not is_held.any():
        return int(widest)
    allocated, amounts = AllocationSpans(*(each[is_held] for each in allocated)), amounts[is_held]
    times, levels = usage_over_time(allocated, amounts)
    paused = allocated.suspended > 0
    start, end, pause = (
        allocated.start[paused],
        allocated.end[paused],
        allocated.suspended[paused] + SWITCH,
    )

    def is_too_small(size: int) -> bool:
        excess = np.maximum(levels - size, 0)
        opens, closes = np.flatnonzero(np.diff(excess > 0, prepend=False)).reshape(-1, 2).T
        areas = np.add.reduceat(excess * np.diff(times, append=times[-1]), opens)
        needs = (times[closes] - times[opens], pause), (areas, pause * amounts[paused])
        for needed, each in needs:
            begun = sums_before(start, each, times[closes])
            if (needed > begun - sums_before(end, each, times[opens] + 1)).any():
                return True
        return False

    high = int(max(widest, levels.max()))
    low = int(widest) if paused.any() else high
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if is_too_small(middle) else (low, middle)
    return low
