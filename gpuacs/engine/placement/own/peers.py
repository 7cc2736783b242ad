"""Where the request's placed pods are, and what the pod in hand must exchange with them."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.placement.ties import list_ties
from gpuacs.engine.world import World


@compiled
def count(world: World, server: int, sign: int) -> None:
    world.scratch.peers.on_server[server] += sign
    world.scratch.peers.in_rack[world.hierarchy.rack[server]] += sign


@compiled
def add_traffic(world: World, sign: int) -> None:
    """That of the next pod, with those before it."""
    ties, peers = world.scratch.ties, world.scratch.peers
    tie = int(ties.first[peers.placed])
    while tie != NONE:
        if ties.peer[tie] < peers.placed:
            server = peers.server[ties.peer[tie]]
            amount = sign * world.demand.link_min[ties.link[tie]]
            peers.to_server[server] += amount
            peers.to_rack[world.hierarchy.rack[server]] += amount
        tie = int(ties.after[tie])


@compiled
def move_on(world: World, request: int, pod: int) -> None:
    """An attempt asks for its pods in order, but may give up at any of them."""
    peers = world.scratch.peers
    if peers.placed > 0:
        add_traffic(world, -1)
    if pod == world.demand.first_pod[request]:
        for earlier in range(peers.placed):
            count(world, int(peers.server[earlier]), -1)
        peers.placed = 0
        list_ties(world, request)
    else:
        peers.server[peers.placed] = world.embedding.server[pod - 1]
        count(world, int(world.embedding.server[pod - 1]), 1)
        peers.placed += 1
        add_traffic(world, 1)
