"""Choosing a pod's server and GPU."""

from gpuacs.engine.codes import NONE, ThreadGroup
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import has_room, is_feasible
from gpuacs.engine.requests import servers_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import meet
from gpuacs.engine.world import World


@hook(Part.GPU_SCORES)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the first feasible server, or NONE."""
    first, end = servers_of(world, request)
    meet(threads)
    for server in range(first, end):
        if is_feasible(world, view, limit, server, pod) and has_room(world, server, pod):
            return server
    return NONE
