"""The provider's books: what each host carries, and what has moved."""

import math

import numpy as np

from gpuacs.engine.codes import Stop
from gpuacs.engine.language import compiled
from gpuacs.models.neighbours.lists import mark
from gpuacs.models.neighbours.pace import END_OF_TIME
from gpuacs.models.neighbours.world import World

PENALTY_BYTES = 4e9


@compiled
def carry(world: World, host: int, cpu: int, pods: int) -> None:
    world.provider.load[host] += cpu
    world.meter.pods[host] += pods
    mark(world.meter.stale, host)


@compiled
def load_node(world: World, node: int, cpu: int, sign: int) -> None:
    """One pod comes to a node, or with a sign of -1 leaves it."""
    world.provider.node_load[node] += sign * cpu
    carry(world, int(world.provider.host_of[node]), sign * cpu, sign)


@compiled
def end_of_pause(world: World, ram: int) -> int:
    pause = np.float64(ram) * np.float64(world.provider.penalty) / PENALTY_BYTES
    return world.core.now + min(math.ceil(min(pause, 2.0**62)), END_OF_TIME - world.core.now)


@compiled
def log(world: World, pod: int, source: int, target: int, host: int, cpu: int, until: int) -> None:
    """Call this before the move. `host` is where it leads."""
    moves, row = world.provider.moves, world.provider.moves.count
    if row == moves.capacity:
        world.core.done = Stop.ARENA_FULL
        return
    moves.count += 1
    moves.trigger[row], moves.pod[row] = world.provider.arriving, pod
    moves.source[row], moves.target[row] = source, target
    moves.source_host[row], moves.target_host[row] = world.provider.host_of[source], host
    moves.cpu[row], moves.pause[row] = cpu, until - world.core.now
