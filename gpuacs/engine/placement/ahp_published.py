"""AHP on the paper's scale: with d = 9 (xi - xj) / range, entry (i, j) is d, 1 or 1 / |d|.

Equal values share a priority, so the matrix is over the distinct ones, in ascending order. Its
linear triangle has running sums. Each sum over the other triangle belongs to one thread, which adds
its terms in a fixed order. On a core the inner loops run across the sums, so they vectorise all the
same; where threads share the work they run along one sum, which then stays in a register. Every
column is needed, but only the rows of the candidates that have the pod's CPU.
"""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import Float32s, compiled, inlined, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.distinct import PADDING, sort_again, sort_by_counting
from gpuacs.engine.state.resources import Candidates
from gpuacs.engine.state.scratch import DistinctValues
from gpuacs.engine.threads import from_leader, is_leader, meet, share, share_from
from gpuacs.engine.world import World

STRIDE = 4
ZERO = np.float32(0)
Four = tuple[np.float32, np.float32, np.float32, np.float32]


@compiled
def four(array: Float32s, at: int) -> Four:
    return array[at], array[at + 1], array[at + 2], array[at + 3]


@inlined
@compiled
def four_terms(value: np.float32, others: Four, weights: Four) -> np.float32:
    """Return the sum of four terms weight / (value - other), with only one slow division."""
    (a, b, c, d), (wa, wb, wc, wd) = others, weights
    ab, cd = (value - a) * (value - b), (value - c) * (value - d)
    over_ab, over_cd = wa * (value - b) + wb * (value - a), wc * (value - d) + wd * (value - c)
    return (over_ab * cd + over_cd * ab) / (ab * cd)


@compiled
def sum_along(distinct: DistinctValues, index: int, first: int, end: int) -> np.float32:
    """Sum weight / (value - other) for one value, over some whole fours of the others."""
    so_far, values, weights = np.float32(0), distinct.values, distinct.weights
    for at in range(first, end, STRIDE):
        so_far += four_terms(values[index], four(values, at), four(weights, at))
    return so_far


@compiled
def sum_lesser(distinct: DistinctValues, size: int, threads: ThreadGroup) -> None:
    """Sum weight / (value - other) for each value, over all lesser others."""
    values, weights, sums = distinct.values, distinct.weights, distinct.sums
    padded = (size + PADDING - 1) & -PADDING
    for index in share(padded, threads):
        sums[index] = sum_along(distinct, index, 0, index & -STRIDE) if thread_count() > 1 else 0
    for at in range(0, size - STRIDE if thread_count() == 1 else 0, STRIDE):
        others, their_weights = four(values, at), four(weights, at)
        for index in range((at + STRIDE) & -PADDING, padded):
            value = values[index]
            sums[index] += four_terms(value, others, their_weights) if value > others[3] else ZERO
    for back in range(STRIDE - 1, 0, -1):
        for index in share_from(back, size, threads):
            term = weights[index - back] / (values[index] - values[index - back])
            sums[index] += term if index & (STRIDE - 1) >= back else ZERO


@compiled
def sum_greater(distinct: DistinctValues, size: int, rows: int, threads: ThreadGroup) -> None:
    """Sum the same over all greater others, for each of the rows that are wanted."""
    values, weights, sums, wanted = (
        distinct.values,
        distinct.weights,
        distinct.sums,
        distinct.wanted,
    )
    for row in share(rows + PADDING, threads):
        distinct.wanted_values[row], sums[row] = values[wanted[row]] if row < rows else 0, 0
        if thread_count() > 1 and row < rows:
            sums[row] = sum_along(distinct, wanted[row], (wanted[row] & -STRIDE) + STRIDE, size)
    below = 0
    for at in range(STRIDE, size if thread_count() == 1 else 0, STRIDE):
        others, their_weights = four(values, at), four(weights, at)
        for _ in range(STRIDE):
            below += int((below < rows) & (wanted[below] < at))
        for row in range((below + PADDING - 1) & -PADDING):
            value = distinct.wanted_values[row]
            sums[row] += four_terms(value, others, their_weights) if value < others[0] else ZERO
    for row in share(rows, threads):
        index, so_far = wanted[row], sums[row]
        for ahead in range(1, STRIDE):
            term = weights[index + ahead] / (values[index] - values[index + ahead])
            so_far += term * np.float32((index & (STRIDE - 1)) + ahead < STRIDE)
        sums[row] = so_far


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
    sum_lesser(distinct, size, threads)
    sum_differences(distinct, size, False, threads)
    for column in share(size, threads):
        copies = np.float64(distinct.weights[column])
        whole = distinct.excess[column] / ninth + copies + np.float64(distinct.sums[column]) * ninth
        distinct.weights[column] = copies / whole
    meet(threads)


@compiled
def list_rows(distinct: DistinctValues, size: int, count: int) -> int:
    """List in order the rows of so many listed candidates, and return how many rows they have."""
    is_wanted, rows = distinct.is_wanted, 0
    for index in range(count):
        is_wanted[distinct.places[distinct.listed[index]]] = 1
    for place in range(size):
        distinct.wanted[rows] = place
        rows, is_wanted[place] = rows + is_wanted[place], 0
    return rows


@compiled
def sum_rows(
    distinct: DistinctValues, size: int, rows: int, ninth: np.float64, threads: ThreadGroup
) -> None:
    """Sum each wanted row of the normalised matrix, which gives its value's priority."""
    sum_greater(distinct, size, rows, threads)
    sum_differences(distinct, size, True, threads)
    for row in share(rows, threads):
        index = distinct.wanted[row]
        own, rest = np.float64(distinct.weights[index]), np.float64(distinct.sums[row]) * ninth
        distinct.priorities[index] = distinct.excess[index] / ninth + own - rest
    meet(threads)


@compiled
def add_priorities(
    world: World, seen: Candidates, size: int, count: int, weight: float, threads: ThreadGroup
) -> None:
    """Add one criterion's weighted priorities to the scores of so many listed candidates."""
    distinct = world.scratch.distinct
    ninth = max(np.float64(distinct.values[size - 1] - distinct.values[0]), np.float64(1)) / 9
    normalise_columns(distinct, size, ninth, threads)
    rows = from_leader(list_rows(distinct, size, count) if is_leader() else 0, threads)
    sum_rows(distinct, size, rows, ninth, threads)
    scale = np.float32(weight / (seen.count + seen.repeats))
    for index in share(count, threads):
        candidate = distinct.listed[index]
        world.scratch.score[candidate] += distinct.priorities[distinct.places[candidate]] * scale
    meet(threads)


@compiled
def list_candidates(world: World, seen: Candidates, least_cpu: int) -> int:
    count = 0
    for index in range(seen.count):
        world.scratch.distinct.listed[count], world.scratch.score[index] = index, 0
        count += int(seen.cpu.values[index] >= least_cpu)
    return count


@hook(Part.AHP_PUBLISHED)
def score(world: World, seen: Candidates, least_cpu: int, threads: ThreadGroup) -> None:
    """Score the candidates that have this much CPU. The others get 0."""
    policy, distinct = world.policy, world.scratch.distinct
    count = from_leader(list_candidates(world, seen, least_cpu) if is_leader() else 0, threads)
    criteria = seen.cpu, seen.ram, seen.pods, seen.bandwidth
    weights = (
        policy.cpu_weight,
        policy.ram_weight,
        policy.fragmentation_weight,
        policy.bandwidth_weight,
    )
    for index in range(len(criteria) if count > 1 else 0):
        if thread_count() == 1 and same(seen, world.live.seen):
            size = sort_again(distinct, seen, criteria[index].values, index)
        else:
            size = sort_by_counting(distinct, seen, criteria[index].values, threads)
        add_priorities(world, seen, size, count, weights[index], threads)
