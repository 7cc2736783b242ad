"""AHP on the geometric scale, where candidate i is 9^((xi - xj) / range) times as good as j.

That pairwise matrix is consistent, so its priorities are 9^(x / range), normalised: linear time.
"""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import Int32s, compiled, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.criteria import Range, ranges
from gpuacs.engine.state.resources import JOURNAL, Candidates
from gpuacs.engine.state.scratch import STALE
from gpuacs.engine.threads import share, total
from gpuacs.engine.world import World

# 32 * 9^(x / 4) on [0, 1] but for a constant factor, fitted for the least relative error. Its
# fourth power runs from 2^20 to 9 * 2^20, so priorities can be summed as integers, in any order.
C0, C1, C2, C3, C4 = (
    np.float32(32 * c) for c in (1, 0.549261737, 0.151236873, 0.026572458, 0.004976927)
)


@compiled
def priority(value: np.int32, low: np.float32, per_range: np.float32) -> np.int32:
    """Return a number in proportion to 9^x, within 4e-6.

    It is a polynomial, because a library's exp would differ between CPU and GPU.
    """
    x = (np.float32(value) - low) * per_range
    root = C0 + x * (C1 + x * (C2 + x * (C3 + x * C4)))
    square = root * root
    return np.int32(square * square)


@compiled
def scale_of(extremes: Range) -> tuple[np.float32, np.float32]:
    low, high = extremes
    return np.float32(low), np.float32(1.0 / max(high - low, 1))


@compiled
def can_update(world: World, seen: Candidates) -> bool:
    """Whether so few servers have changed that updating the priorities beats recomputing them."""
    cache = world.scratch.priorities
    few = world.live.changes - cache.changes <= min(JOURNAL, seen.count >> 3)
    return few and same(seen, world.live.seen) and cache.count == seen.count


@compiled
def update_row(world: World, seen: Candidates, values: Int32s, extremes: Range, row: int) -> int:
    """Bring a criterion's row of priorities up to date, and return its sum."""
    cache, live, (low, high) = world.scratch.priorities, world.live, extremes
    floor, per_range = scale_of(extremes)
    first, whole = row * seen.count, np.int64(0)
    if can_update(world, seen) and cache.rows[3 * row] == low and cache.rows[3 * row + 1] == high:
        whole = cache.rows[3 * row + 2]
        for change in range(cache.changes, live.changes):
            server = live.journal[change & (JOURNAL - 1)]
            own = priority(values[server], floor, per_range)
            whole += np.int64(own) - np.int64(cache.table[first + server])
            cache.table[first + server] = own
    else:
        for index in range(seen.count):
            own = priority(values[index], floor, per_range)
            cache.table[first + index] = own
            whole += np.int64(own)
    cache.rows[3 * row], cache.rows[3 * row + 1], cache.rows[3 * row + 2] = low, high, whole
    return int(whole)


@compiled
def sum_priorities(
    world: World, seen: Candidates, values: Int32s, extremes: Range, row: int, threads: ThreadGroup
) -> np.float64:
    """Return the sum of a criterion's priorities over all candidates."""
    (floor, per_range), mine = scale_of(extremes), 0
    if thread_count() == 1:
        mine = update_row(world, seen, values, extremes, row)
    else:
        for index in share(seen.count, threads):
            mine += int(priority(values[index], floor, per_range))
    unused = seen.repeats * int(priority(values[seen.count - 1], floor, per_range))
    return np.float64(total(mine, threads) + unused)


@compiled
def priority_of(
    world: World, values: Int32s, extremes: Range, first: int, index: int
) -> np.float32:
    """Return a candidate's priority: cached on a CPU, and recomputed on a GPU, which is quicker."""
    if thread_count() == 1:
        return np.float32(world.scratch.priorities.table[first + index])
    floor, per_range = scale_of(extremes)
    return np.float32(priority(values[index], floor, per_range))


@hook(Part.AHP)
def score(world: World, seen: Candidates, threads: ThreadGroup) -> None:
    """Score each candidate by the weighted sum of its normalised priorities."""
    policy, cache, count = world.policy, world.scratch.priorities, seen.count
    cpu, ram, pods, net = seen.cpu.values, seen.ram.values, seen.pods.values, seen.bandwidth.values
    of_cpu, of_ram, of_pods, of_net = ranges(seen, 0, count, threads)
    per_cpu = np.float32(policy.cpu_weight / sum_priorities(world, seen, cpu, of_cpu, 0, threads))
    per_ram = np.float32(policy.ram_weight / sum_priorities(world, seen, ram, of_ram, 1, threads))
    per_pods = np.float32(
        policy.fragmentation_weight / sum_priorities(world, seen, pods, of_pods, 2, threads)
    )
    per_net = np.float32(
        policy.bandwidth_weight / sum_priorities(world, seen, net, of_net, 3, threads)
    )
    if thread_count() == 1:
        cache.count = count
        cache.changes = world.live.changes if same(seen, world.live.seen) else STALE
    for index in share(count, threads):
        world.scratch.score[index] = (
            priority_of(world, cpu, of_cpu, 0, index) * per_cpu
            + priority_of(world, ram, of_ram, count, index) * per_ram
            + priority_of(world, pods, of_pods, 2 * count, index) * per_pods
            + priority_of(world, net, of_net, 3 * count, index) * per_net
        )
