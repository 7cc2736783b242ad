"""TOPSIS with vector normalisation: near the ideal candidate and far from the worst.

The score here is (D-/D+)², which orders candidates as D- / (D+ + D-) does and needs no root.
"""

import math

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.criteria import Range, Ranges, ranges
from gpuacs.engine.state.resources import Candidates, Criterion
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

Axis = tuple[np.float32, np.float32, np.float32]  # least value, weight / norm, scaled range
Axes = tuple[Axis, Axis, Axis, Axis]
TINY = np.float32(1e-30)  # keeps the ideal candidate's score finite


@compiled
def axis(criterion: Criterion, extremes: Range, weight: float) -> Axis:
    """Return a criterion's least value, its weight over its norm, and its scaled range."""
    low, high = extremes
    scale = np.float32(weight / math.sqrt(np.float64(max(criterion.squares, 1))))
    return np.float32(low), scale, (np.float32(high) - np.float32(low)) * scale


@compiled
def axes_of(world: World, seen: Candidates, extremes: Ranges) -> Axes:
    policy = world.policy
    return (
        axis(seen.cpu, extremes[0], policy.cpu_weight),
        axis(seen.ram, extremes[1], policy.ram_weight),
        axis(seen.pods, extremes[2], policy.fragmentation_weight),
        axis(seen.bandwidth, extremes[3], policy.bandwidth_weight),
    )


@compiled
def gaps(value: np.int32, along: Axis) -> tuple[np.float32, np.float32]:
    """Return the squared distances from the worst and from the ideal, along one axis."""
    low, scale, span = along
    above = (np.float32(value) - low) * scale
    return above * above, (span - above) * (span - above)


@inlined
@compiled
def score_at(axes: Axes, cpu: np.int32, ram: np.int32, pods: np.int32, net: np.int32) -> np.float32:
    """Return the score of these values. It never falls when one rises within its range."""
    cpu_worst, cpu_ideal = gaps(cpu, axes[0])
    ram_worst, ram_ideal = gaps(ram, axes[1])
    pods_worst, pods_ideal = gaps(pods, axes[2])
    net_worst, net_ideal = gaps(net, axes[3])
    from_worst = (cpu_worst + ram_worst) + (pods_worst + net_worst)
    from_ideal = (cpu_ideal + ram_ideal) + (pods_ideal + net_ideal)
    return from_worst / (from_ideal + TINY)


@inlined
@compiled
def score_of(seen: Candidates, axes: Axes, index: int) -> np.float32:
    cpu, ram = seen.cpu.values[index], seen.ram.values[index]
    return score_at(axes, cpu, ram, seen.pods.values[index], seen.bandwidth.values[index])


@compiled
def score_along(world: World, seen: Candidates, axes: Axes, threads: ThreadGroup) -> None:
    for index in share(seen.count, threads):
        world.scratch.score[index] = score_of(seen, axes, index)


@hook(Part.TOPSIS)
def score(world: World, seen: Candidates, threads: ThreadGroup) -> None:
    score_along(world, seen, axes_of(world, seen, ranges(seen, 0, seen.count, threads)), threads)
