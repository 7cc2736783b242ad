"""Where the request's placed pods are, and the next pod's traffic with them."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.adjacency import fill_adjacency
from gpuacs.engine.world import World


@compiled
def count(world: World, server: int, sign: int) -> None:
    """Count a placed pod on its server and in its rack, or with a sign of -1 remove it."""
    world.scratch.peers.on_server[server] += sign
    world.scratch.peers.in_rack[world.hierarchy.rack[server]] += sign


@compiled
def add_traffic(world: World, sign: int) -> None:
    """Add the next pod's traffic with the placed ones to their servers and racks."""
    adjacency, peers = world.scratch.adjacency, world.scratch.peers
    edge = int(adjacency.first[peers.order[peers.placed]])
    while edge != NONE:
        server = peers.server[adjacency.peer[edge]]
        if server != NONE:
            amount = sign * world.requests.link_min[adjacency.link[edge]]
            peers.to_server[server] += amount
            peers.to_rack[world.hierarchy.rack[server]] += amount
        edge = int(adjacency.after[edge])


@hook(Part.OWN_VIEWS)
def advance_to(world: World, request: int, pod: int) -> None:
    """Update the peers for the next pod to score.

    Since the last call, either that call's pod has been placed, or some pods have been undone.
    """
    peers, retry = world.scratch.peers, world.scratch.retry
    first, end = int(world.requests.first_pod[request]), int(world.requests.first_pod[request + 1])
    placed = retry.placed if retry.active else pod - first
    if peers.placed > 0:
        add_traffic(world, -1)
    if placed > peers.placed:
        last = peers.order[peers.placed]
        peers.server[last] = world.allocations.server[first + last]
        count(world, int(peers.server[last]), 1)
    for position in range(placed, peers.placed):
        count(world, int(peers.server[peers.order[position]]), -1)
        peers.server[peers.order[position]] = NONE
    peers.order[placed], peers.placed = pod - first, placed
    if placed > 0:
        add_traffic(world, 1)
    else:
        fill_adjacency(world, request)
        for other in range(end - first):
            peers.server[other] = NONE
