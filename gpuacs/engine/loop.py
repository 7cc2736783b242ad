"""The engine's entry point, which every thread of a run executes."""

from gpuacs.engine.attempt import place_pods, route_links
from gpuacs.engine.codes import NONE, Fate, Team
from gpuacs.engine.dispatch.easy import limit_for
from gpuacs.engine.dispatch.walk import next_request, refuse
from gpuacs.engine.events import next_instant
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.lifecycle import start
from gpuacs.engine.team import leads
from gpuacs.engine.world import World


@compiled
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. A step attempts one request, or moves to the next instant."""
    for _ in range(steps):
        if leads():
            world.candidate = next_request(world)
            if world.candidate == NONE:
                next_instant(world)
        barrier()
        request, done = world.candidate, world.done
        limit = world.live if request == NONE else limit_for(world, request)
        barrier()  # all have read the choice before the first thread may change it
        if done:
            return
        if request == NONE:
            continue
        placed = place_pods(world, world.live, limit, request, Team.TOGETHER)
        if leads():
            if placed and route_links(world, world.live, limit, request):
                start(world, limit, request)
            else:
                refuse(world, request, Fate.NO_BANDWIDTH if placed else Fate.NO_SERVER)
