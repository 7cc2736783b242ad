"""Shortest paths on any network, by breadth-first searches from both ends until they meet."""

from gpuacs.engine.booking import spare
from gpuacs.engine.codes import NEVER, NONE, Routing, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.network.choice import next_hop
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.scratch import PathSearch
from gpuacs.engine.world import World

FreeAndLimit = tuple[FreeResources, FreeResources]


@compiled
def restart(search: PathSearch, node: int) -> None:
    """Reset a search, to start from a node."""
    for index in range(search.count):
        search.distance[search.reached[index]] = 0
    search.distance[node], search.reached[0] = 1, node
    search.count, search.frontier = 1, 0


@compiled
def depth(search: PathSearch) -> int:
    return int(search.distance[search.reached[search.frontier]])


@compiled
def carries(world: World, both: FreeAndLimit, port: int, need: int) -> int:
    """Return the width of a port's cable as the routing sees it, or NONE if it lacks `need`."""
    free = spare(both[0], both[1], world.cluster.port_cable[port])
    if free < need:
        return NONE
    return free if world.policy.routing == Routing.WIDEST else 0


@compiled
def expand(world: World, both: FreeAndLimit, need: int, backwards: bool, only_at: int) -> bool:
    """Take one search a hop further, and return whether it has met the other.

    If only_at is not 0, it enters only nodes at that distance in the other search.
    """
    cluster, scratch = world.cluster, world.scratch
    search = scratch.backward if backwards else scratch.forward
    other = scratch.forward if backwards else scratch.backward
    first, end, distance, met = search.frontier, search.count, depth(search) + 1, False
    search.frontier = end
    for index in range(first, end):
        node = search.reached[index]
        for port in range(cluster.first_port[node], cluster.first_port[node + 1]):
            neighbour = cluster.port_neighbour[port]
            mine, theirs = search.distance[neighbour], other.distance[neighbour]
            passable = cluster.forwards[neighbour] != 0 or theirs == 1
            if not passable or 0 < mine < distance or 0 < only_at != theirs:
                continue
            width = carries(world, both, port, need)
            if width == NONE:
                continue
            if mine == 0:
                search.distance[neighbour], search.reached[search.count] = distance, neighbour
                search.count += 1
                met = met or theirs != 0
            if backwards:
                known = scratch.width[neighbour] if mine else NONE
                scratch.width[neighbour] = max(known, min(width, scratch.width[node]))
    return met


@compiled
def shortest_length(world: World, both: FreeAndLimit, need: int) -> int:
    """Return the hops of a shortest path that has `need` free, or NONE.

    Switches have no ports back to the two ends, so each end takes the first step itself.
    """
    forward, backward = world.scratch.forward, world.scratch.backward
    if expand(world, both, need, True, 0):
        return 1
    met = expand(world, both, need, False, 0)
    while not met:
        ahead, behind = forward.count - forward.frontier, backward.count - backward.frontier
        if ahead == 0 or behind == 0:
            return NONE
        met = expand(world, both, need, behind <= ahead, 0)
    return depth(forward) + depth(backward) - 2


@compiled
def widest_port(
    world: World, both: FreeAndLimit, need: int, node: int, left: int, enough: int
) -> int:
    """Return the first port that is wide enough, or else the widest, to a node `left` hops away."""
    cluster, scratch = world.cluster, world.scratch
    best, widest = NONE, NONE
    for port in range(cluster.first_port[node], cluster.first_port[node + 1]):
        neighbour = cluster.port_neighbour[port]
        if scratch.backward.distance[neighbour] == left + 1:
            width = min(carries(world, both, port, need), scratch.width[neighbour])
            if width > widest:
                best, widest = port, width
                if width >= enough:
                    break
    return best


@compiled
def ports_towards(
    world: World, both: FreeAndLimit, need: int, node: int, left: int, skips: int
) -> int:
    """Count the ports with room to nodes `left` hops away, or return the one after `skips`."""
    cluster, count = world.cluster, 0
    for port in range(cluster.first_port[node], cluster.first_port[node + 1]):
        is_nearer = world.scratch.backward.distance[cluster.port_neighbour[port]] == left + 1
        if is_nearer and carries(world, both, port, need) != NONE:
            if count == skips:
                return port
            count += 1
    return count


@compiled
def last_port(world: World, target: int, node: int) -> int:
    """Return the target's port to a neighbour."""
    port = int(world.cluster.first_port[target])
    while world.cluster.port_neighbour[port] != node:
        port += 1
    return port


@hook(Part.GRAPHS)
def route(
    world: World, view: FreeResources, limit: FreeResources, link: int, source: int, target: int
) -> int:
    """Write a path between two different servers, and return its hops; NONE if there is none."""
    cluster, scratch, need = world.cluster, world.scratch, world.requests.link_min[link]
    both = view, limit
    restart(scratch.forward, source)
    restart(scratch.backward, target)
    scratch.width[target] = NEVER
    hops = shortest_length(world, both, need)
    if hops > cluster.max_hops:
        world.done = Stop.PATH_TOO_LONG
    if hops == NONE or world.done:
        return NONE
    while depth(scratch.backward) < hops:  # carry the widths on, along shortest paths only
        expand(world, both, need, True, hops + 1 - depth(scratch.backward))

    node, bottleneck, spread = source, NEVER, target
    for hop in range(hops - 1):
        if world.policy.routing <= Routing.SHORTEST:
            port = widest_port(world, both, need, node, hops - 1 - hop, bottleneck)
        else:
            count = ports_towards(world, both, need, node, hops - 1 - hop, NONE)
            skips, spread = next_hop(world, link, node, spread, count), spread // count
            port = ports_towards(world, both, need, node, hops - 1 - hop, skips)
        node = int(cluster.port_neighbour[port])
        if hop == 0:
            bottleneck = min(carries(world, both, port, need), scratch.width[node])
        world.allocations.path[link * cluster.max_hops + hop] = cluster.port_cable[port]
    last = cluster.port_cable[last_port(world, target, node)]
    world.allocations.path[link * cluster.max_hops + hops - 1] = last
    return hops


@hook(Part.GRAPHS)
def find_reachable(
    world: World, view: FreeResources, limit: FreeResources, source: int, need: int
) -> None:
    """Mark in `retry.reachable` the servers to which a path from the source has this much free."""
    both, reachable = (view, limit), world.scratch.retry.reachable
    cluster, search = world.cluster, world.scratch.forward
    restart(search, source)
    restart(world.scratch.backward, source)
    while search.frontier < search.count:
        expand(world, both, need, False, 0)
    for server in range(cluster.servers):  # a search enters only the servers that forward
        reachable[server] = 0
        for port in range(cluster.first_port[server], cluster.first_port[server + 1]):
            if search.distance[cluster.port_neighbour[port]] != 0:
                reachable[server] |= carries(world, both, port, need) != NONE
    reachable[source] = 1
