"""The provider's records: the load on each host, and the log of moves."""

import math

import numpy as np

from gpuacs.engine.codes import END_OF_TIME, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import mark
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.slowdown.progress import FULL, set_speed
from gpuacs.engine.world import World

PENALTY_BYTES = 4e9


@hook(Part.HOSTS)
def carry(world: World, pod: int, node: int, sign: int) -> None:
    """Add a pod's load to a node and its host, or with a sign of -1 remove it."""
    provider, meter = world.provider, world.meter
    host, cpu = int(provider.host_of[node]), world.nodes.demand[pod]
    provider.node_load[node] += sign * cpu
    provider.load[host] += sign * cpu
    meter.unused[host] += sign * (world.allocations.cpu[pod] - cpu)
    meter.pods[host] += sign
    mark(meter.stale, host)
    if sign > 0:
        speed = int(meter.speed[host]) if cpu > 0 else FULL
        set_speed(world.progress, world.progress.by_host, pod, speed)


@compiled
def end_of_pause(world: World, ram: int) -> int:
    """Return when a move of this much memory, begun now, will end."""
    pause = np.float64(ram) * np.float64(world.provider.penalty) / PENALTY_BYTES
    whole = np.int64(math.ceil(min(pause, 2.0**62)))  # a GPU's ceil gives a float
    return world.now + min(int(whole), END_OF_TIME - world.now)


@compiled
def log(world: World, pod: int, source: int, target: int, host: int, cpu: int, until: int) -> None:
    """Log a move to `host`. Call it before making the move."""
    moves, row = world.logs.migrations, world.logs.migrations.count
    if row == moves.capacity:  # one step has made more moves than half the log holds
        world.done = Stop.ARENA_FULL
        return
    moves.count += 1
    moves.trigger[row], moves.pod[row], moves.time[row] = world.provider.arriving, pod, world.now
    moves.source[row], moves.target[row] = source, target
    moves.source_host[row], moves.target_host[row] = world.provider.host_of[source], host
    moves.cpu[row], moves.pause[row] = cpu, until - world.now
