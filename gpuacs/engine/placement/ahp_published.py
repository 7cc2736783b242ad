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


@compiled
def sort_distinct(tally: Tally, seen: Candidates, values: Int32s, team: Team) -> int:
    """Weigh each distinct value by its count, and leave its place in `of_value`."""
    for index in share(seen.count, team):
        count = 1 + seen.repeats if index == seen.count - 1 else 1
        if fetch_add(tally.of_value, values[index], count) == 0:
            tally.unsorted[fetch_add(tally.size, 0, 1)] = values[index]
    meet(team)
    size = int(tally.size[0])
    for index in share(size, team):
        value, place = tally.unsorted[index], np.int32(0)
        for other in range(size):
            place = np.int32(place + np.int32(tally.unsorted[other] < value))
        tally.values[place], tally.weights[place] = value, tally.of_value[value]
        tally.sums[place], tally.of_value[value] = 0, place
    meet(team)
    return size


@compiled
def normalise_columns(tally: Tally, size: int, ninth: np.float64, team: Team) -> None:
    """Divide each value's count by the sum of its column."""
    for row in range(size - 1):
        value, count = tally.values[row], tally.weights[row]
        for column in share_from(row + 1, size, team):
            tally.sums[column] += count / (tally.values[column] - value)
    meet(team)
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
    for column in range(1, size):
        value, weight = tally.values[column], tally.weights[column]
        for row in share(column, team):
            tally.sums[row] += weight / (value - tally.values[row])
    meet(team)
    if leads():
        lesser, excess = np.float64(0), np.float64(0)
        for row in range(size):
            excess += lesser * np.float64(tally.values[row] - tally.values[max(row - 1, 0)])
            own = np.float64(tally.weights[row])
            tally.sums[row] = excess / ninth + own + np.float64(tally.sums[row]) * ninth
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
