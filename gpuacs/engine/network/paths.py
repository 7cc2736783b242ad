"""Routing on whichever kind of network the data centre has."""

from gpuacs.engine.booking import claim_path
from gpuacs.engine.codes import NONE, Routing, ThreadGroup
from gpuacs.engine.language import barrier, compiled, inlined, thread_count
from gpuacs.engine.network import fat_tree, fat_tree_together, graph
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet
from gpuacs.engine.world import World


@hook(Part.CORE)
def book_link(world: World, view: FreeResources, limit: FreeResources, link: int) -> bool:
    """Book a link's minimum between its pods' servers, and return whether it has a path."""
    requests, allocations, hops = world.requests, world.allocations, 0
    source = int(allocations.server[requests.link_source[link]])
    target = int(allocations.server[requests.link_target[link]])
    if source != target and requests.link_max[link] > 0:
        if world.cluster.radix == 0:
            hops = graph.route(world, view, limit, link, source, target)
        else:
            hops = fat_tree.route(world, view, limit, link, source, target)
    if hops == NONE:
        return False
    allocations.hops[link] = hops
    allocations.bandwidth[link] = requests.link_min[link]
    claim_path(world, view, limit, link, requests.link_min[link])
    return True


@hook(Part.CORE)
def undo_links(
    world: World, view: FreeResources, limit: FreeResources, request: int, end: int
) -> None:
    """Give back the request's links before `end`."""
    for link in range(world.requests.first_link[request], end):
        claim_path(world, view, limit, link, -world.requests.link_min[link])


@hook(Part.CORE)
def book_links_alone(world: World, view: FreeResources, limit: FreeResources, request: int) -> bool:
    """Book each link between its pods' servers, or none if one has no path."""
    for link in range(world.requests.first_link[request], world.requests.first_link[request + 1]):
        if not book_link(world, view, limit, link):
            undo_links(world, view, limit, request, link)
            return False
    return True


@inlined
@compiled
def book_links(
    world: World, view: FreeResources, limit: FreeResources, request: int, threads: ThreadGroup
) -> bool:
    """Book all of a request's links or none, and tell the leader which. All threads may help."""
    is_plain = world.policy.routing <= Routing.SHORTEST and not world.flows.is_used
    if (
        thread_count() == 1
        or threads != ThreadGroup.ALL
        or world.cluster.radix == 0
        or not is_plain
    ):
        return is_leader() and book_links_alone(world, view, limit, request)
    blocked = fat_tree_together.book_until_blocked(world, view, limit, request)
    barrier()
    if blocked != NONE and is_leader():
        undo_links(world, view, limit, request, blocked)
    return blocked == NONE


@compiled
def find_reachable(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    source: int,
    need: int,
    threads: ThreadGroup,
) -> None:
    """Mark in `retry.reachable` the servers to which a path from the source has this much free."""
    if world.cluster.radix != 0:
        fat_tree.find_reachable(world, view, limit, source, need, threads)
    elif is_leader():
        graph.find_reachable(world, view, limit, source, need)
    meet(threads)
