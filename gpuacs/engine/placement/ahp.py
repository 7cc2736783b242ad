"""AHP on the geometric scale, where candidate i is 9^((xi - xj) / range) times as good as j.

That pairwise matrix is consistent, so its priorities are 9^(x / range), normalised: linear time.
"""

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import Int32s, compiled, same, thread_count
from gpuacs.engine.ledger import JOURNAL, Candidates
from gpuacs.engine.placement.survey import Range, ranges
from gpuacs.engine.scratch import STALE
from gpuacs.engine.team import share, total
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
def weigh(
    world: World, seen: Candidates, values: Int32s, extremes: Range, row: int, team: Team
) -> np.float64:
    """Bring a criterion's row of priorities up to date, and return its sum."""
    kept, live, (low, high) = world.scratch.priorities, world.live, extremes
    floor, per_range = np.float32(low), np.float32(1.0 / max(high - low, 1))
    first, mine = row * seen.count, np.int64(0)
    if is_kept(world, seen) and kept.rows[3 * row] == low and kept.rows[3 * row + 1] == high:
        mine = kept.rows[3 * row + 2]
        for change in range(kept.changes, live.changes):
            server = live.journal[change & (JOURNAL - 1)]
            own = priority(values[server], floor, per_range)
            mine += np.int64(own) - np.int64(kept.table[first + server])
            kept.table[first + server] = own
    else:
        for index in share(seen.count, team):
            own = priority(values[index], floor, per_range)
            kept.table[first + index] = own
            mine += np.int64(own)
    if thread_count() == 1:
        kept.rows[3 * row], kept.rows[3 * row + 1], kept.rows[3 * row + 2] = low, high, mine
    unused = seen.repeats * int(priority(values[seen.count - 1], floor, per_range))
    return np.float64(total(world.scratch, int(mine), team) + unused)


@compiled
def is_kept(world: World, seen: Candidates) -> bool:
    """Whether so few servers have changed that one thread had better mend the last priorities."""
    kept = world.scratch.priorities
    few = world.live.changes - kept.changes <= min(JOURNAL, seen.count >> 3)
    return thread_count() == 1 and few and same(seen, world.live.seen) and kept.count == seen.count


@compiled
def score(world: World, seen: Candidates, team: Team) -> None:
    policy, kept, count = world.policy, world.scratch.priorities, seen.count
    extremes, table = ranges(world, seen, 0, count, team), kept.table
    cpu = weigh(world, seen, seen.cpu.values, extremes[0], 0, team)
    ram = weigh(world, seen, seen.ram.values, extremes[1], 1, team)
    pods = weigh(world, seen, seen.pods.values, extremes[2], 2, team)
    net = weigh(world, seen, seen.bandwidth.values, extremes[3], 3, team)
    if thread_count() == 1:
        kept.count, kept.changes = (
            count,
            world.live.changes if same(seen, world.live.seen) else STALE,
        )
    per_cpu, per_ram = np.float32(policy.cpu_weight / cpu), np.float32(policy.ram_weight / ram)
    per_pods = np.float32(policy.fragmentation_weight / pods)
    per_net = np.float32(policy.bandwidth_weight / net)
    for index in share(count, team):
        world.scratch.score[index] = (
            np.float32(table[index]) * per_cpu
            + np.float32(table[count + index]) * per_ram
            + np.float32(table[2 * count + index]) * per_pods
            + np.float32(table[3 * count + index]) * per_net
        )
