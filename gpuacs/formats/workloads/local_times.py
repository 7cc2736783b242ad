"""Putting a log's local times on one clock, and finding out how its clocks changed.

Every job that spans a change shows it, since its end − start differs from its runtime by the shift.
So does a suspended job, but not just when and by as much as the clocks of a real zone changed.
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
# The costs of what a reading of the times must suppose.
OUT_OF_TURN, SUSPENDED, IMPOSSIBLE = 1, 2, 20

Bounds = tuple[Float64s, Float64s]  # the earliest and the latest that each time may be


class Times(NamedTuple):
    """Of each job, with NaN for no value."""

    submit: Float64s
    start: Float64s
    end: Float64s
    length: Float64s  # what end − start is, unless the job was suspended for an unknown time


class Settled(NamedTuple):
    submit: Float64s
    start: Float64s
    end: Float64s
    latest_start: Float64s  # these two differ from those above where the hour is in doubt
    earliest_end: Float64s
    cost: Int64s


def cost_of(submit: Float64s, start: Float64s, end: Float64s, length: Float64s) -> Int64s:
    surplus = end - start - length
    is_impossible = (start < submit - SLACK) | (end < start) | (surplus < -SLACK)
    return np.select([is_impossible, surplus > SLACK], [IMPOSSIBLE, SUSPENDED], 0)


def submitted_again(submit: Bounds, turn: Float64s) -> Mask:
    """The jobs of a repeated hour's second pass, if submit times step back once in that hour."""
    rows = np.flatnonzero((submit[0] < submit[1]) & ~np.isnan(turn))
    rows = rows[np.lexsort((submit[0][rows], turn[rows]))]
    again = np.zeros(len(turn), bool)
    for hour in np.split(rows, np.flatnonzero(abs(np.diff(submit[0][rows])) > LONGEST_SHIFT) + 1):
        if len(steps := np.flatnonzero(np.diff(submit[0][hour]) < -SLACK)) == 1:
            again[hour[steps[0] + 1 :]] = True
    return again


def settled(bounds: list[Bounds], length: Float64s, turn: Float64s) -> Settled:
    """Chooses the submit, start and end that go together best, and of equals the earliest.

    `turn` rises in the order in which jobs were submitted, as far as that is known.
    """
    submit, start, end = (earliest.copy() for earliest, _ in bounds)
    result = Settled(
        submit, start, end, start.copy(), end.copy(), cost_of(submit, start, end, length)
    )
    rows = np.flatnonzero(np.any([earliest < latest for earliest, latest in bounds], axis=0))
    choices = np.array(list(product(*([each[rows] for each in pair] for pair in bounds))))
    submits, starts, ends = choices.swapaxes(0, 1)
    costs = cost_of(submits, starts, ends, length[rows])
    costs += OUT_OF_TURN * (submitted_again(bounds[0], turn)[rows] & (submits < bounds[0][1][rows]))
    best, is_best = (costs.argmin(axis=0), np.arange(len(rows))), costs == costs.min(axis=0)
    submit[rows], start[rows], end[rows] = submits[best], starts[best], ends[best]
    result.latest_start[rows] = np.where(is_best, starts, -np.inf).max(axis=0)
    result.earliest_end[rows] = np.where(is_best, ends, np.inf).min(axis=0)
    result.cost[rows] = costs[best]
    return result


def on_clock(clock: Clock, times: Times, turn: Float64s, is_local: Mask | bool = True) -> Settled:
    """In UTC. A row that is not local is in UTC already."""
    bounds = []
    for local in times[:3]:
        earliest, latest = (np.where(is_local, each, local) for each in clock.bounds(local))
        bounds.append((earliest, latest))
    result = settled(bounds, times.length, turn)
    result.cost[np.any([clock.skips(local) for local in times[:3]], axis=0) & is_local] = IMPOSSIBLE
    return result


def steps_back(submit: Float64s, turn: Float64s, most: float = np.inf) -> int:
    """How many jobs seem to have been submitted before the one ahead of them."""
    rows = np.flatnonzero(~np.isnan(turn))
    steps = np.diff(submit[rows[np.lexsort((submit[rows], turn[rows]))]])
    return int(np.count_nonzero((steps < -SLACK) & (steps > -most)))


def fitting_clocks(times: Times, turn: Float64s) -> list[Clock]:
    """The clocks that fit the times best. First is one that never changes, or the commonest."""
    can_tell = ~np.isnan(times.end - times.start - times.length)
    adds_up = can_tell.all() and not cost_of(*times).any()
    if adds_up and not steps_back(times.submit, turn, LONGEST_SHIFT):
        return [Clock()]
    first, last = np.fmin.reduce(times[:3]), np.fmax.reduce(times[:3])
    clocks = [Clock(), *changing_clocks(weeks_around(np.concatenate((first, last))))]
    changes = np.unique([at for clock in clocks for at, _ in clock.changes])
    before, after = np.searchsorted(changes, [first - LONGEST_SHIFT, last + LONGEST_SHIFT])
    near, turn = Times(*(each[before < after] for each in times)), turn[before < after]

    def cost(clock: Clock) -> int:
        read = on_clock(clock, near, turn)
        return int(read.cost.sum()) + OUT_OF_TURN * steps_back(read.submit, turn)

    costs = list(map(cost, clocks))
    return [clock for clock, each in zip(clocks, costs, strict=True) if each == min(costs)]
