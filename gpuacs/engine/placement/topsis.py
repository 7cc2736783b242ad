"""TOPSIS with vector normalisation: near the ideal server and far from the worst."""

import math

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import Int32s, compiled
from gpuacs.engine.placement.survey import extremes, sum_of_squares
from gpuacs.engine.team import share
from gpuacs.engine.world import Ledger, World

Axis = tuple[np.float32, np.float32, np.float32]  # least value, greatest value, weight / norm


@compiled
def axis(world: World, criterion: Int32s, weight: float, team: Team) -> Axis:
    low, high = extremes(world, criterion, team)
    squares = sum_of_squares(world, criterion, team)
    scale = weight / math.sqrt(np.float64(squares)) if squares > 0 else 0.0
    return np.float32(low), np.float32(high), np.float32(scale)


@compiled
def gaps(value: np.int32, along: Axis) -> tuple[np.float32, np.float32]:
    """The squared distances from the worst and from the ideal, along one axis."""
    low, high, scale = along
    above, below = (np.float32(value) - low) * scale, (high - np.float32(value)) * scale
    return above * above, below * below


@compiled
def score(world: World, ledger: Ledger, team: Team) -> None:
    policy = world.policy
    cpu = axis(world, ledger.coarse_cpu, policy.cpu_weight, team)
    ram = axis(world, ledger.coarse_ram, policy.ram_weight, team)
    pods = axis(world, ledger.pods, policy.fragmentation_weight, team)
    net = axis(world, ledger.coarse_bandwidth, policy.bandwidth_weight, team)
    for server in share(world.site.servers, team):
        cpu_worst, cpu_ideal = gaps(ledger.coarse_cpu[server], cpu)
        ram_worst, ram_ideal = gaps(ledger.coarse_ram[server], ram)
        pods_worst, pods_ideal = gaps(ledger.pods[server], pods)
        net_worst, net_ideal = gaps(ledger.coarse_bandwidth[server], net)
        from_worst = np.float32(math.sqrt(cpu_worst + ram_worst + pods_worst + net_worst))
        from_ideal = np.float32(math.sqrt(cpu_ideal + ram_ideal + pods_ideal + net_ideal))
        both = from_worst + from_ideal
        world.scratch.score[server] = from_worst / both if both > np.float32(0) else np.float32(0.5)
