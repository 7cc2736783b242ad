"""The model's entry point. Speeds are settled once an instant, after its last pass."""

import numpy as np

from gpuacs.engine import timeline
from gpuacs.engine.codes import NEVER, NONE, Stop
from gpuacs.engine.events import expire, next_arrival
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import arrive
from gpuacs.models.neighbours import dispatch, interference, pace, sharing
from gpuacs.models.neighbours.world import World


@compiled
def move_time(world: World, until: int) -> None:
    core, crowd = world.core, world.crowd
    timeline.record(core, until)
    if world.provider.hosts > 0:
        sharing.record(world, until)
    crowd.areas[0] += np.float64(until - core.now) * crowd.affinities
    crowd.areas[1] += np.float64(until - core.now) * crowd.occupied
    core.now = until


@compiled
def next_instant(world: World) -> None:
    core = world.core
    others = min(expire(core), next_arrival(core))
    if min(others, pace.earliest(world.pace)) > core.now:
        interference.settle(world)
        sharing.settle(world)
        pace.settle(world.pace, core.now)
        time = min(others, pace.earliest(world.pace))
        if time == NEVER or time == pace.END_OF_TIME:
            core.done = Stop.FINISHED if time == NEVER else Stop.BOOKED_TOO_FAR
            return
        move_time(world, time)
    while pace.earliest(world.pace) == core.now:
        dispatch.finish(world, pace.pop(world.pace))
    while next_arrival(core) == core.now:
        arrive(core, core.arrived)
        core.arrived += 1
    core.queue_index.surveyed, core.queue.cursor = NONE, int(core.queue.after[core.queue.end])


@compiled
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. A step attempts one request, or moves to the next instant."""
    queue = world.core.queue
    for _ in range(steps):
        if world.core.done:
            return
        request = queue.cursor
        if request == queue.end:
            next_instant(world)
        else:
            queue.cursor = int(queue.after[request])
            dispatch.attempt(world, request)
