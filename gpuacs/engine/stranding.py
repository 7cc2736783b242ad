"""Stranded GPUs: what is free, but of no use to the pods that are typical of the workload.

This is the fragmentation of Weng et al. (USENIX ATC 2023).
"""

import numpy as np

from gpuacs.engine.codes import NONE, WHOLE_GPU
from gpuacs.engine.devices import place_of
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import JOURNAL
from gpuacs.engine.world import World

FINER = 1024  # amounts are kept so much finer than a thousandth, as integers that add up exactly


@compiled
def allocated_gpu(world: World) -> int:
    """Return the thousandths of GPUs that pods hold."""
    return (world.cluster.total_gpu - world.live.total_gpu) * WHOLE_GPU - world.live.gpu_left_over


@compiled
def unusable(world: World, server: int, kind: int, free: int) -> int:
    """Return how much of a server's free GPU one typical pod cannot use."""
    typical, live, scraps = world.typical, world.live, 0
    is_accepted = typical.accepts[kind * world.cluster.servers + server]
    if typical.gpus[kind] == 0 or not is_accepted or typical.cpu[kind] > live.cpu[server]:
        return free
    fitting = int(live.seen.gpu[server])
    for device in range(world.devices.count if free > fitting * WHOLE_GPU else 0):
        left = live.extra[place_of(world, server, device)]
        scraps += left if left < typical.each[kind] else 0
        fitting += int(typical.each[kind] <= left < WHOLE_GPU)
    return scraps if fitting >= typical.gpus[kind] else free


@compiled
def update(world: World, server: int) -> None:
    state, amount = world.stranding, 0.0
    free = 0 if world.devices.count > 0 else int(world.live.seen.gpu[server]) * WHOLE_GPU
    for device in range(world.devices.count):
        free += world.live.extra[place_of(world, server, device)]
    for kind in range(world.typical.count if free > 0 else 0):
        amount += world.typical.weight[kind] * unusable(world, server, kind, free)
    state.area[server] += np.float64(state.amount[server]) * (world.now - state.since[server])
    state.total += int(amount * FINER + 0.5) - state.amount[server]
    state.amount[server], state.since[server] = int(amount * FINER + 0.5), world.now


@hook(Part.DEVICES)
def stranded_gpu(world: World) -> float:
    """Return the thousandths that are stranded now, after updating the servers that changed."""
    state, live = world.stranding, world.live
    is_all = state.changes == NONE or live.changes - state.changes > JOURNAL
    for at in range(world.cluster.servers if is_all else live.changes - state.changes):
        update(world, at if is_all else int(live.journal[(state.changes + at) & (JOURNAL - 1)]))
    state.changes = live.changes
    if state.allocated_when_full == NONE and world.arrived == world.requests.count:
        state.allocated_when_full, state.stranded_when_full = allocated_gpu(world), state.total
    return state.total / FINER
