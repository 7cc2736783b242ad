"""The provider's books: what each host carries, and what has moved."""

import math

import numpy as np

from gpuacs.engine.codes import Stop
from gpuacs.engine.language import compiled
from gpuacs.models.neighbours.lists import mark
from gpuacs.models.neighbours.pace import END_OF_TIME, FULL, set_speed
from gpuacs.models.neighbours.world import World

PENALTY_BYTES = 4e9


@compiled
def carry(world: World, pod: int, node: int, sign: int) -> None:
    """A pod comes to a node and its host, or with a sign of -1 leaves them."""
    provider, meter = world.provider, world.meter
    host, cpu = int(provider.host_of[node]), world.clusters.demand[pod]
    provider.node_load[node] += sign * cpu
    provider.load[host] += sign * cpu
    meter.unused[host] += sign * (world.core.allocations.cpu[pod] - cpu)
    meter.pods[host] += sign
    mark(meter.stale, host)
    if sign > 0:
        set_speed(world.pace, pod, int(meter.speed[host]) if cpu > 0 else FULL)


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
