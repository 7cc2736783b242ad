"""`round_robin` and `random`. They write nothing, so every thread finds the same server."""

from gpuacs.engine.codes import NONE, Placement
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.requests import servers_of
from gpuacs.engine.setup.generator import DRAW_STEP
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World


@hook(Part.UNRANKED)
def choose(world: World, view: FreeResources, limit: FreeResources, request: int, pod: int) -> int:
    """Take the next feasible server from the turn on, or skip as many as the pod's draw says.

    A pod has one draw, so failed attempts change no later choice.
    """
    first, end = servers_of(world, request)
    server, skips = max(first, world.scratch.turn), 0
    if world.policy.placement == Placement.RANDOM:
        server, feasible = first, 0
        for each in range(first, end):
            feasible += int(is_feasible(world, view, limit, each, pod))
        skips = int(world.arrivals.draw[pod] * DRAW_STEP * feasible)
    for _ in range(first, end):
        server = server if server < end else first
        skips -= int(is_feasible(world, view, limit, server, pod))
        if skips < 0:
            return server
        server += 1
    return NONE
