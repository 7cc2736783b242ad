"""Converting a log's local times to UTC, and inferring when its clocks changed.

A job that spans a change reveals it, since its end − start differs from its runtime by the shift. A
suspended job's differs too, but seldom at the time and by the amount of a real zone's change.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.scale import SECOND
from gpuacs.text.clocks import Clock, changing_clocks, weeks_around
from gpuacs.text.tally import Mask

SLACK = 120 * SECOND  # spreadsheets drop seconds, and a job outlasts its limit a little
LONGEST_SHIFT = 2 * 3600 * SECOND
# Penalties for what must be assumed of a job, if its times are read in a certain way.
OUT_OF_ORDER, SUSPENDED, IMPOSSIBLE = 1, 2, 20

Bounds = tuple[Float64s, Float64s]  # the earliest and the latest that each time may be


class Times(NamedTuple):
    """Each job's times, with NaN for no value."""

    submit: Float64s
    start: Float64s
    end: Float64s
    length: Float64s  # what end − start is, unless the job was suspended for an unknown time


class ResolvedTimes(NamedTuple):
    """Each job's times in UTC, and the penalty for reading them so."""

    submit: Float64s
    start: Float64s
    end: Float64s
    latest_start: Float64s  # with earliest_end, differs from the above if the hour is unclear
    earliest_end: Float64s
    cost: Int64s


def cost_of(submit: Float64s, start: Float64s, end: Float64s, length: Float64s) -> Int64s:
    """Return each job's penalty for times that are impossible or imply a suspension."""
    surplus = end - start - length
    is_impossible = (start < submit - SLACK) | (end < start) | (surplus < -SLACK)
    return np.select([is_impossible, surplus > SLACK], [IMPOSSIBLE, SUSPENDED], 0)


def in_repeated_hour(submit: Bounds, submit_rank: Float64s) -> Mask:
    """Find the jobs that were submitted during the second pass of a repeated hour.

    They are known if submit times step back exactly once in that hour.
    """
    rows = np.flatnonzero((submit[0] < submit[1]) & ~np.isnan(submit_rank))
    rows = rows[np.lexsort((submit[0][rows], submit_rank[rows]))]
    again = np.zeros(len(submit_rank), bool)
    for hour in np.split(rows, np.flatnonzero(abs(np.diff(submit[0][rows])) > LONGEST_SHIFT) + 1):
        if len(steps := np.flatnonzero(np.diff(submit[0][hour]) < -SLACK)) == 1:
            again[hour[steps[0] + 1 :]] = True
    return again


def resolve_times(bounds: list[Bounds], length: Float64s, submit_rank: Float64s) -> ResolvedTimes:
    """Choose the submit, start and end of each job that agree best; of equals, the earliest.

    Args:
        bounds: The earliest and latest submit, start and end, which differ in a repeated hour.
        length: What end − start should be, or NaN.
        submit_rank: Rises in the order in which the jobs were submitted, or is NaN.
    """
    submit, start, end = (earliest.copy() for earliest, _ in bounds)
    result = ResolvedTimes(
        submit, start, end, start.copy(), end.copy(), cost_of(submit, start, end, length)
    )
    rows = np.flatnonzero(np.any([earliest < latest for earliest, latest in bounds], axis=0))
    choices = np.array(list(product(*([each[rows] for each in pair] for pair in bounds))))
    submits, starts, ends = choices.swapaxes(0, 1)
    costs = cost_of(submits, starts, ends, length[rows])
    is_too_early = in_repeated_hour(bounds[0], submit_rank)[rows] & (submits < bounds[0][1][rows])
    costs += OUT_OF_ORDER * is_too_early
    best, is_best = (costs.argmin(axis=0), np.arange(len(rows))), costs == costs.min(axis=0)
    submit[rows], start[rows], end[rows] = submits[best], starts[best], ends[best]
    result.latest_start[rows] = np.where(is_best, starts, -np.inf).max(axis=0)
    result.earliest_end[rows] = np.where(is_best, ends, np.inf).min(axis=0)
    result.cost[rows] = costs[best]
    return result


def to_utc(
    clock: Clock, times: Times, submit_rank: Float64s, is_local: Mask | bool = True
) -> ResolvedTimes:
    """Convert the local rows' times to UTC by a clock. The other rows are in UTC already."""
    bounds = []
    for local in times[:3]:
        earliest, latest = (np.where(is_local, each, local) for each in clock.bounds(local))
        bounds.append((earliest, latest))
    result = resolve_times(bounds, times.length, submit_rank)
    result.cost[np.any([clock.skips(local) for local in times[:3]], axis=0) & is_local] = IMPOSSIBLE
    return result


def count_out_of_order(submit: Float64s, submit_rank: Float64s, most: float = np.inf) -> int:
    """Count the jobs that seem to have been submitted before the one ahead of them."""
    rows = np.flatnonzero(~np.isnan(submit_rank))
    steps = np.diff(submit[rows[np.lexsort((submit[rows], submit_rank[rows]))]])
    return int(np.count_nonzero((steps < -SLACK) & (steps > -most)))


def best_fitting_clocks(times: Times, submit_rank: Float64s) -> list[Clock]:
    """Return the clocks that fit the times best: first one without changes, or the commonest."""
    can_tell = ~np.isnan(times.end - times.start - times.length)
    adds_up = can_tell.all() and not cost_of(*times).any()
    if adds_up and not count_out_of_order(times.submit, submit_rank, LONGEST_SHIFT):
        return [Clock()]
    first, last = np.fmin.reduce(times[:3]), np.fmax.reduce(times[:3])
    clocks = [Clock(), *changing_clocks(weeks_around(np.concatenate((first, last))))]
    changes = np.unique([at for clock in clocks for at, _ in clock.changes])
    before, after = np.searchsorted(changes, [first - LONGEST_SHIFT, last + LONGEST_SHIFT])
    is_near = before < after  # only jobs near some zone's change can tell the clocks apart
    near, submit_rank = Times(*(each[is_near] for each in times)), submit_rank[is_near]

    def cost(clock: Clock) -> int:
        read = to_utc(clock, near, submit_rank)
        return int(read.cost.sum()) + OUT_OF_ORDER * count_out_of_order(read.submit, submit_rank)

    costs = list(map(cost, clocks))
    return [clock for clock, each in zip(clocks, costs, strict=True) if each == min(costs)]
