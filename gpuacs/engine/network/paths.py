"""Routing on whichever kind of network the data centre has."""

from gpuacs.engine.booking import claim_path
from gpuacs.engine.codes import NONE
from gpuacs.engine.features import WITH_GRAPHS
from gpuacs.engine.language import Int8s, compiled
from gpuacs.engine.network import fat_tree, graph
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.world import World


@compiled
def book_link(world: World, resources: FreeResources, limit: FreeResources, link: int) -> bool:
    """Book a link's minimum between its pods' servers, and return whether it has a path."""
    requests, allocations, hops = world.requests, world.allocations, 0
    source = int(allocations.server[requests.link_source[link]])
    target = int(allocations.server[requests.link_target[link]])
    if source != target and requests.link_max[link] > 0:
        if WITH_GRAPHS and world.cluster.radix == 0:
            hops = graph.route(world, resources, limit, link, source, target)
        else:
            hops = fat_tree.route(world, resources, limit, link, source, target)
    if hops == NONE:
        return False
    allocations.hops[link] = hops
    allocations.bandwidth[link] = requests.link_min[link]
    claim_path(world, resources, limit, link, requests.link_min[link])
    return True


@compiled
def find_reachable(
    world: World,
    resources: FreeResources,
    limit: FreeResources,
    source: int,
    need: int,
    reachable: Int8s,
) -> None:
    """Say for each server whether a path from the source has this much free."""
    if WITH_GRAPHS and world.cluster.radix == 0:
        graph.find_reachable(world, (resources, limit), source, need, reachable)
    else:
        fat_tree.find_reachable(world, resources, limit, source, need, reachable)
    reachable[source] = 1
