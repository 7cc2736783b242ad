"""Choosing a pod's server, in whichever way suits the data centre."""

from gpuacs.engine.codes import NONE, Placement, ThreadGroup
from gpuacs.engine.features import WITH_INDEX, WITH_RANKINGS
from gpuacs.engine.language import compiled, plugged_in, same
from gpuacs.engine.placement import blocks, groups
from gpuacs.engine.placement.ranking import has_room, score, select, select_likely
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.threads import meet, share_from
from gpuacs.engine.world import World


@compiled
def best_of_all(
    world: World, resources: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> int:
    score(world, resources.seen, world.cluster.scale, threads)
    if same(resources, limit):
        server = select_likely(world, resources.seen, world.cluster.scale, pod, threads)
        if server == NONE or has_room(world, resources, limit, server, pod):
            return server
    # A server that only the limit has used adjacency with the unused ones, but may lack their room.
    end = max(resources.seen.count, limit.seen.count)
    if end > resources.seen.count:
        repeat_last_score(world, resources.seen.count, end, threads)
    return select(world, resources, limit, pod, 0, end, threads)


@compiled
def repeat_last_score(world: World, count: int, end: int, threads: ThreadGroup) -> None:
    meet(threads)
    for server in share_from(count, end, threads):
        world.scratch.score[server] = world.scratch.score[count - 1]


@compiled
def choose_server(
    world: World,
    resources: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """The pod's server, or NONE. When it returns, no thread is still reading the both."""
    if world.cluster.servers == 1:
        server = 0 if has_room(world, resources, limit, 0, pod) else NONE
    elif world.policy.placement >= Placement.LOCALITY:
        server = plugged_in(
            world, resources, limit, request, pod, (0, world.cluster.servers), threads
        )
    elif WITH_RANKINGS and world.groups.count > 0:
        server = groups.choose(world, resources, limit, pod, threads)
    elif WITH_INDEX and blocks.serve(world, resources, limit):
        server = blocks.choose(world, pod)
    else:
        server = best_of_all(world, resources, limit, pod, threads)
    meet(threads)
    return server
