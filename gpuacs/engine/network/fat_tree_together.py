"""Routing and booking links in a fat-tree with all the threads of a run.

It finds the paths of `fat_tree.route`, and books them as `booking.claim_path` does. Each thread
measures some of the paths, and then books one hop of the best. No path has more hops than a run
has threads.
"""

import numpy as np

from gpuacs.engine.booking import book_port, spare
from gpuacs.engine.codes import NONE, TOP, Routing, ThreadGroup
from gpuacs.engine.language import barrier, compiled, same, thread_index
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import greatest_wide, is_leader, least, share, total
from gpuacs.engine.world import World

Cables = tuple[int, int, int]  # above a server: its own, its rack's first, and its pod's first


@compiled
def cables_above(world: World, server: int) -> Cables:
    servers, radix = world.cluster.servers, world.cluster.radix
    rack = server // radix
    return server, servers + rack * radix, 2 * servers + rack // radix * radix * radix


@compiled
def widest_way(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    up: Cables,
    down: Cables,
    need: int,
    ceiling: int,
) -> int:
    """Return the first core on a widest path between two racks, or NONE if it is too narrow.

    Cores are numbered as a pod's cables to them are. Within a pod, it returns a switch instead.
    """
    radix, by_core, mine, found = world.cluster.radix, up[2] != down[2], NONE, TOP
    for way in share(radix * radix if by_core else radix, ThreadGroup.ALL):
        switch = way // radix if by_core else way
        width = min(ceiling, spare(view, limit, up[1] + switch))
        width = min(width, spare(view, limit, down[1] + switch))
        if by_core:
            width = min(width, spare(view, limit, up[2] + way), spare(view, limit, down[2] + way))
        if width > mine:
            mine, found = width, way
    widest = greatest_wide(mine, ThreadGroup.ALL)
    if widest < need:
        return NONE
    return int(least(np.int32(found if mine == widest else TOP), ThreadGroup.ALL))


@compiled
def own_cable(world: World, up: Cables, down: Cables, hops: int, way: int) -> int:
    """Return the cable of this thread's hop, if the path has so many."""
    hop = thread_index()
    level, rises = min(hop, hops - 1 - hop), 2 * hop < hops
    if level == 0:
        return up[0] if rises else down[0]
    if level == 1:
        return (up[1] if rises else down[1]) + (way // world.cluster.radix if hops == 6 else way)
    return (up[2] if rises else down[2]) + way


@compiled
def book_hops(
    world: World, view: FreeResources, source: int, target: int, hops: int, cable: int, amount: int
) -> None:
    """Take bandwidth on each thread's cable, and at the two servers' ports."""
    newly_busy = 0
    if thread_index() < hops:
        free, capacity = view.cable[cable], world.cluster.cable_capacity[cable]
        view.cable[cable] = free - amount
        newly_busy = int(free == capacity) - int(free - amount == capacity)
    newly_busy = total(newly_busy, ThreadGroup.ALL)
    if is_leader():
        book_port(world, view, source, amount)
        book_port(world, view, target, amount)
        view.busy_cables += newly_busy
        view.booked_bandwidth += hops * amount


@compiled
def route_and_book(
    world: World, view: FreeResources, limit: FreeResources, link: int, source: int, target: int
) -> int:
    """Book a link's minimum between two different servers. Return its hops, or NONE."""
    need = world.requests.link_min[link]
    ceiling = min(spare(view, limit, source), spare(view, limit, target))
    if ceiling < need:
        return NONE
    if world.policy.routing == Routing.SHORTEST:
        ceiling = need
    up, down, way = cables_above(world, source), cables_above(world, target), 0
    hops = 2 if up[1] == down[1] else 4 if up[2] == down[2] else 6
    if hops == 2:
        barrier()  # all have read the cables before any books them
    else:
        way = widest_way(world, view, limit, up, down, need, ceiling)
    cable = own_cable(world, up, down, hops, max(way, 0))
    if thread_index() < hops:  # even if there is no way, so that the state is the same as on a core
        world.allocations.path[link * world.cluster.max_hops + thread_index()] = cable
    if way == NONE:
        return NONE
    book_hops(world, view, source, target, hops, cable, need)
    if not same(view, limit):
        book_hops(world, limit, source, target, hops, cable, need)
    return hops


@hook(Part.FAT_TREE)
def book_until_blocked(
    world: World, view: FreeResources, limit: FreeResources, request: int
) -> int:
    """Book a request's links in turn. Return the first that has no path, or NONE."""
    requests, allocations = world.requests, world.allocations
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        source = int(allocations.server[requests.link_source[link]])
        target, hops = int(allocations.server[requests.link_target[link]]), 0
        if source != target and requests.link_max[link] > 0:
            hops = route_and_book(world, view, limit, link, source, target)
        if hops == NONE:
            return link
        if is_leader():
            allocations.hops[link], allocations.bandwidth[link] = hops, requests.link_min[link]
    return NONE
