"""AHP on the paper's scale: with d = 9 (xi - xj) / range, entry (i, j) is d, 1 or 1 / |d|.

Equal values share a priority, so the matrix is over the distinct ones, in ascending order. Its
linear triangle has running sums. Each sum over the other triangle belongs to one thread, which adds
its terms in a fixed order. On a core the inner loops run across the sums, so they vectorise all the
same; where threads share the work they run along one sum, which then stays in a register.
"""

import numpy as np

from gpuacs.engine.codes import TOP, ThreadGroup
from gpuacs.engine.language import Float32s, Int32s, compiled, fetch_add, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import Candidates
from gpuacs.engine.state.scratch import DistinctValues
from gpuacs.engine.threads import is_leader, meet, share
from gpuacs.engine.world import World

STRIDE = 4


Four = tuple[np.float32, np.float32, np.float32, np.float32]


@compiled
def four(array: Float32s, at: int) -> Four:
    return array[at], array[at + 1], array[at + 2], array[at + 3]


@compiled
def count_lesser(distinct: DistinctValues, size: int, threads: ThreadGroup) -> None:
    """Find each unsorted value's place in ascending order, by counting the lesser ones."""
    unsorted, places = distinct.unsorted, distinct.places
    if thread_count() > 1:
        for index in share(size, threads):
            value, place = unsorted[index], np.int32(0)
            for other in range(size):
                place = np.int32(place + (unsorted[other] < value))
            places[index] = place
        return
    for other in range(0, size, STRIDE):
        a, b, c, d = unsorted[other], unsorted[other + 1], unsorted[other + 2], unsorted[other + 3]
        for index in range(size):
            value = unsorted[index]
            places[index] += int(a < value) + int(b < value) + int(c < value) + int(d < value)


@compiled
def sort_distinct(
    distinct: DistinctValues, seen: Candidates, values: Int32s, threads: ThreadGroup
) -> int:
    """Sort a criterion's distinct values, weighted by their counts, and return their number.

    Each value's place is left in `of_value`.
    """
    for index in share(seen.count, threads):
        count = 1 + seen.repeats if index == seen.count - 1 else 1
        if fetch_add(distinct.of_value, values[index], count) == 0:
            distinct.unsorted[fetch_add(distinct.size, 0, 1)] = values[index]
    meet(threads)
    size = int(distinct.size[0])
    unsorted, places = distinct.unsorted, distinct.places
    for index in share(size + STRIDE - 1, threads):
        places[index] = 0
        if index >= size:  # padding, which is less than no value and weighs nothing
            unsorted[index], distinct.values[index], distinct.weights[index] = TOP, -1, 0
    meet(threads)
    count_lesser(distinct, size, threads)
    for index in share(size, threads):
        value, place = unsorted[index], places[index]
        distinct.values[place], distinct.weights[place] = value, distinct.of_value[value]
        distinct.sums[place], distinct.of_value[value] = 0, place
    meet(threads)
    return size


@compiled
def four_terms(value: np.float32, others: Four, weights: Four) -> np.float32:
    """Return the sum of four terms weight / (value - other), with only one slow division."""
    (a, b, c, d), (wa, wb, wc, wd) = others, weights
    ab, cd = (value - a) * (value - b), (value - c) * (value - d)
    over_ab, over_cd = wa * (value - b) + wb * (value - a), wc * (value - d) + wd * (value - c)
    return (over_ab * cd + over_cd * ab) / (ab * cd)


@compiled
def sum_reciprocals(
    distinct: DistinctValues, size: int, of_lesser: bool, threads: ThreadGroup
) -> None:
    """Sum weight / (value - other) for each value, over all lesser or all greater others."""
    values, weights, sums = distinct.values, distinct.weights, distinct.sums
    if thread_count() > 1:
        for index in share(size, threads):
            own, value, so_far = index & -STRIDE, values[index], np.float32(0)
            for at in range(0 if of_lesser else own + STRIDE, own if of_lesser else size, STRIDE):
                so_far += four_terms(value, four(values, at), four(weights, at))
            sums[index] = so_far
    else:
        for at in range(0, size, STRIDE):
            others, their_weights = four(values, at), four(weights, at)
            for index in range(at + STRIDE if of_lesser else 0, size if of_lesser else at):
                sums[index] += four_terms(values[index], others, their_weights)
    for index in share(size, threads):
        for other in range(index & -STRIDE, (index & -STRIDE) + STRIDE):
            if other < index if of_lesser else other > index:
                sums[index] += weights[other] / (values[index] - values[other])


@compiled
def sum_differences(
    distinct: DistinctValues, size: int, of_lesser: bool, threads: ThreadGroup
) -> None:
    """Sum weight * |value - other| in the same way. This is a running sum, on one thread."""
    values, weights, step = distinct.values, distinct.weights, 1 if of_lesser else -1
    if is_leader():
        first = 0 if of_lesser else size - 1
        passed, excess, last = np.float64(0), np.float64(0), values[first]
        for turn in range(size):
            index = first + step * turn
            excess += passed * np.float64(abs(values[index] - last))
            passed, last = passed + np.float64(weights[index]), values[index]
            distinct.excess[index] = excess
    meet(threads)


@compiled
def normalise_columns(
    distinct: DistinctValues, size: int, ninth: np.float64, threads: ThreadGroup
) -> None:
    """Divide each value's count by the sum of its column."""
    sum_reciprocals(distinct, size, True, threads)
    sum_differences(distinct, size, False, threads)
    for column in share(size, threads):
        copies = np.float64(distinct.weights[column])
        whole = distinct.excess[column] / ninth + copies + np.float64(distinct.sums[column]) * ninth
        distinct.weights[column], distinct.sums[column] = copies / whole, 0
    meet(threads)


@compiled
def sum_rows(distinct: DistinctValues, size: int, ninth: np.float64, threads: ThreadGroup) -> None:
    """Sum each row of the normalised matrix, which gives its value's priority."""
    sum_reciprocals(distinct, size, False, threads)
    sum_differences(distinct, size, True, threads)
    for row in share(size, threads):
        own = np.float64(distinct.weights[row])
        distinct.sums[row] = (
            distinct.excess[row] / ninth + own - np.float64(distinct.sums[row]) * ninth
        )
    if is_leader():
        distinct.size[0] = 0
    meet(threads)


@compiled
def add_priorities(
    world: World, seen: Candidates, values: Int32s, weight: float, threads: ThreadGroup
) -> None:
    """Add one criterion's weighted priorities to the scores."""
    distinct = world.scratch.distinct
    size = sort_distinct(distinct, seen, values, threads)
    ninth = max(np.float64(distinct.values[size - 1] - distinct.values[0]), np.float64(1)) / 9
    normalise_columns(distinct, size, ninth, threads)
    sum_rows(distinct, size, ninth, threads)
    scale = np.float32(weight / (seen.count + seen.repeats))
    for index in share(seen.count, threads):
        world.scratch.score[index] += distinct.sums[distinct.of_value[values[index]]] * scale
    meet(threads)
    for index in share(size, threads):
        distinct.of_value[distinct.unsorted[index]] = 0
    meet(threads)


@hook(Part.AHP_PUBLISHED)
def score(world: World, seen: Candidates, threads: ThreadGroup) -> None:
    policy = world.policy
    for index in share(seen.count, threads):
        world.scratch.score[index] = np.float32(0)
    criteria = seen.cpu, seen.ram, seen.pods, seen.bandwidth
    weights = (
        policy.cpu_weight,
        policy.ram_weight,
        policy.fragmentation_weight,
        policy.bandwidth_weight,
    )
    for index in range(len(criteria)):
        add_priorities(world, seen, criteria[index].values, weights[index], threads)
