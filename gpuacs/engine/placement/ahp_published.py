"""AHP on the paper's scale: with d = 9 (xi - xj) / range, entry (i, j) is d, 1 or 1 / |d|.

Equal values share a priority, so the matrix is over the distinct ones, in ascending order. Its
linear triangle has running sums. Each sum over the other triangle belongs to one thread, which adds
its terms in a fixed order; the loops run across the sums, so they vectorise all the same.
"""

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import Int32s, compiled, fetch_add
from gpuacs.engine.ledger import Candidates
from gpuacs.engine.scratch import Tally
from gpuacs.engine.team import leads, meet, share, share_from
from gpuacs.engine.world import World

STRIDE = 4
TOP = 2**31 - 1


@compiled
def sort_distinct(tally: Tally, seen: Candidates, values: Int32s, team: Team) -> int:
    """Weigh each distinct value by its count, and leave its place in `of_value`."""
    for index in share(seen.count, team):
        count = 1 + seen.repeats if index == seen.count - 1 else 1
        if fetch_add(tally.of_value, values[index], count) == 0:
            tally.unsorted[fetch_add(tally.size, 0, 1)] = values[index]
    meet(team)
    size = int(tally.size[0])
    unsorted, places = tally.unsorted, tally.places
    for index in share(size + STRIDE - 1, team):
        places[index] = 0
        if index >= size:  # padding, which is less than no value and weighs nothing
            unsorted[index], tally.values[index], tally.weights[index] = TOP, -1, 0
    meet(team)
    for other in range(0, size, STRIDE):
        a, b, c, d = unsorted[other], unsorted[other + 1], unsorted[other + 2], unsorted[other + 3]
        for index in share(size, team):
            value = unsorted[index]
            places[index] += int(a < value) + int(b < value) + int(c < value) + int(d < value)
    for index in share(size, team):
        value, place = unsorted[index], places[index]
        tally.values[place], tally.weights[place] = value, tally.of_value[value]
        tally.sums[place], tally.of_value[value] = 0, place
    meet(team)
    return size


@compiled
def sum_reciprocals(tally: Tally, size: int, of_lesser: bool, team: Team) -> None:
    """For each value, the sum of weight / (value - other) over all lesser or all greater others.

    Division is slow, so four terms are put over one denominator.
    """
    values, weights = tally.values, tally.weights
    for at in range(0, size, STRIDE):
        a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
        wa, wb, wc, wd = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        for index in share_from(at + STRIDE if of_lesser else 0, size if of_lesser else at, team):
            value = values[index]
            ab, cd = (value - a) * (value - b), (value - c) * (value - d)
            over_ab, over_cd = (
                wa * (value - b) + wb * (value - a),
                wc * (value - d) + wd * (value - c),
            )
            tally.sums[index] += (over_ab * cd + over_cd * ab) / (ab * cd)
    for index in share(size, team):
        for other in range(index & -STRIDE, (index & -STRIDE) + STRIDE):
            if other < index if of_lesser else other > index:
                tally.sums[index] += weights[other] / (values[index] - values[other])
    meet(team)


@compiled
def normalise_columns(tally: Tally, size: int, ninth: np.float64, team: Team) -> None:
    """Divide each value's count by the sum of its column."""
    sum_reciprocals(tally, size, True, team)
    if leads():
        greater, excess = np.float64(0), np.float64(0)
        for column in range(size - 1, -1, -1):
            copies = np.float64(tally.weights[column])
            whole = excess / ninth + copies + np.float64(tally.sums[column]) * ninth
            tally.weights[column], tally.sums[column] = copies / whole, 0
            greater += copies
            excess += greater * np.float64(tally.values[column] - tally.values[max(column - 1, 0)])
    meet(team)


@compiled
def sum_rows(tally: Tally, size: int, ninth: np.float64, team: Team) -> None:
    sum_reciprocals(tally, size, False, team)
    if leads():
        lesser, excess = np.float64(0), np.float64(0)
        for row in range(size):
            excess += lesser * np.float64(tally.values[row] - tally.values[max(row - 1, 0)])
            own = np.float64(tally.weights[row])
            tally.sums[row] = excess / ninth + own - np.float64(tally.sums[row]) * ninth
            lesser += own
        tally.size[0] = 0
    meet(team)


@compiled
def add_priorities(
    world: World, seen: Candidates, values: Int32s, weight: float, team: Team
) -> None:
    tally = world.scratch.tally
    size = sort_distinct(tally, seen, values, team)
    ninth = max(np.float64(tally.values[size - 1] - tally.values[0]), np.float64(1)) / 9
    normalise_columns(tally, size, ninth, team)
    sum_rows(tally, size, ninth, team)
    scale = np.float32(weight / (seen.count + seen.repeats))
    for index in share(seen.count, team):
        world.scratch.score[index] += tally.sums[tally.of_value[values[index]]] * scale
    meet(team)
    for index in share(size, team):
        tally.of_value[tally.unsorted[index]] = 0
    meet(team)


@compiled
def score(world: World, seen: Candidates, team: Team) -> None:
    policy = world.policy
    for index in share(seen.count, team):
        world.scratch.score[index] = np.float32(0)
    for criterion, weight in (
        (seen.cpu, policy.cpu_weight),
        (seen.ram, policy.ram_weight),
        (seen.pods, policy.fragmentation_weight),
        (seen.bandwidth, policy.bandwidth_weight),
    ):
        add_priorities(world, seen, criterion.values, weight, team)
