"""AHP on the geometric scale, where server i is 9^((xi - xj) / range) times as good as server j.

That pairwise matrix is consistent, so its priorities are 9^(x / range), normalised: linear time.
"""

import math

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import Int32s, compiled
from gpuacs.engine.placement.survey import extremes
from gpuacs.engine.team import share, total
from gpuacs.engine.world import Ledger, World

QUARTER_LOG_9 = np.float32(math.log(9) / 4)
FIXED_ONE = np.float32(2**20)  # priorities are summed in fixed point, so their order is no matter


@compiled
def nine_to(exponent: np.float32) -> np.float32:
    """9^exponent on [0, 1], within 2e-6: the fourth power of a Taylor series.

    A library's exp rounds differently on the CPU and the GPU; this is the same on both.
    """
    z = exponent * QUARTER_LOG_9
    root = np.float32(1 / 720) + z * np.float32(1 / 5040)
    root = np.float32(1 / 120) + z * root
    root = np.float32(1 / 24) + z * root
    root = np.float32(1 / 6) + z * root
    root = np.float32(1 / 2) + z * root
    root = np.float32(1) + z * root
    root = np.float32(1) + z * root
    square = root * root
    return square * square


@compiled
def add_priorities(world: World, criterion: Int32s, weight: float, team: Team) -> None:
    scratch = world.scratch
    low, high = extremes(world, criterion, team)
    floor, per_range = np.float32(low), np.float32(1.0 / max(high - low, 1))
    mine = np.int64(0)
    for server in share(world.site.servers, team):
        priority = np.int32(
            nine_to((np.float32(criterion[server]) - floor) * per_range) * FIXED_ONE
        )
        scratch.priority[server] = priority
        mine += np.int64(priority)
    scale = np.float32(weight / np.float64(total(scratch, int(mine), team)))
    for server in share(world.site.servers, team):
        scratch.score[server] += np.float32(scratch.priority[server]) * scale


@compiled
def score(world: World, ledger: Ledger, team: Team) -> None:
    for server in share(world.site.servers, team):
        world.scratch.score[server] = np.float32(0)
    add_priorities(world, ledger.coarse_cpu, world.policy.cpu_weight, team)
    add_priorities(world, ledger.coarse_ram, world.policy.ram_weight, team)
    add_priorities(world, ledger.pods, world.policy.fragmentation_weight, team)
    add_priorities(world, ledger.coarse_bandwidth, world.policy.bandwidth_weight, team)
