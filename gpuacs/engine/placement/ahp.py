"""AHP on the geometric scale, where candidate i is 9^((xi - xj) / range) times as good as j.

That pairwise matrix is consistent, so its priorities are 9^(x / range), normalised: linear time.
"""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import Int32s, compiled, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.survey import Range, ranges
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
    """In proportion to 9^x within 4e-6. A library's exp would differ between CPU and GPU."""
    x = (np.float32(value) - low) * per_range
    root = C0 + x * (C1 + x * (C2 + x * (C3 + x * C4)))
    square = root * root
    return np.int32(square * square)


@compiled
def scale_of(extremes: Range) -> tuple[np.float32, np.float32]:
    low, high = extremes
    return np.float32(low), np.float32(1.0 / max(high - low, 1))


@compiled
def is_kept(world: World, seen: Candidates) -> bool:
    """Whether so few servers have changed that the last priorities had better be mended."""
    kept = world.scratch.priorities
    few = world.live.changes - kept.changes <= min(JOURNAL, seen.count >> 3)
    return few and same(seen, world.live.seen) and kept.count == seen.count


@compiled
def keep_row(world: World, seen: Candidates, values: Int32s, extremes: Range, row: int) -> int:
    """Bring a criterion's row of priorities up to date, and return its sum."""
    kept, live, (low, high) = world.scratch.priorities, world.live, extremes
    floor, per_range = scale_of(extremes)
    first, whole = row * seen.count, np.int64(0)
    if is_kept(world, seen) and kept.rows[3 * row] == low and kept.rows[3 * row + 1] == high:
        whole = kept.rows[3 * row + 2]
        for change in range(kept.changes, live.changes):
            server = live.journal[change & (JOURNAL - 1)]
            own = priority(values[server], floor, per_range)
            whole += np.int64(own) - np.int64(kept.table[first + server])
            kept.table[first + server] = own
    else:
        for index in range(seen.count):
            own = priority(values[index], floor, per_range)
            kept.table[first + index] = own
            whole += np.int64(own)
    kept.rows[3 * row], kept.rows[3 * row + 1], kept.rows[3 * row + 2] = low, high, whole
    return int(whole)


@compiled
def weigh(
    world: World, seen: Candidates, values: Int32s, extremes: Range, row: int, threads: ThreadGroup
) -> np.float64:
    """The sum of a criterion's priorities."""
    (floor, per_range), mine = scale_of(extremes), 0
    if thread_count() == 1:
        mine = keep_row(world, seen, values, extremes, row)
    else:
        for index in share(seen.count, threads):
            mine += int(priority(values[index], floor, per_range))
    unused = seen.repeats * int(priority(values[seen.count - 1], floor, per_range))
    return np.float64(total(mine, threads) + unused)


@compiled
def recall(world: World, values: Int32s, extremes: Range, first: int, index: int) -> np.float32:
    """A core keeps its priorities. A GPU works one out sooner than it could fetch it."""
    if thread_count() == 1:
        return np.float32(world.scratch.priorities.table[first + index])
    floor, per_range = scale_of(extremes)
    return np.float32(priority(values[index], floor, per_range))


@hook(Part.AHP)
def score(world: World, seen: Candidates, threads: ThreadGroup) -> None:
    policy, kept, count = world.policy, world.scratch.priorities, seen.count
    cpu, ram, pods, net = seen.cpu.values, seen.ram.values, seen.pods.values, seen.bandwidth.values
    of_cpu, of_ram, of_pods, of_net = ranges(seen, 0, count, threads)
    per_cpu = np.float32(policy.cpu_weight / weigh(world, seen, cpu, of_cpu, 0, threads))
    per_ram = np.float32(policy.ram_weight / weigh(world, seen, ram, of_ram, 1, threads))
    per_pods = np.float32(
        policy.fragmentation_weight / weigh(world, seen, pods, of_pods, 2, threads)
    )
    per_net = np.float32(policy.bandwidth_weight / weigh(world, seen, net, of_net, 3, threads))
    if thread_count() == 1:
        kept.count = count
        kept.changes = world.live.changes if same(seen, world.live.seen) else STALE
    for index in share(count, threads):
        world.scratch.score[index] = (
            recall(world, cpu, of_cpu, 0, index) * per_cpu
            + recall(world, ram, of_ram, count, index) * per_ram
            + recall(world, pods, of_pods, 2 * count, index) * per_pods
            + recall(world, net, of_net, 3 * count, index) * per_net
        )
