"""Placing a request at its minimums, whole or not at all."""

from gpuacs.engine.booking import claim_path, claim_pod
from gpuacs.engine.codes import NONE, Team
from gpuacs.engine.features import WITH_GRAPHS
from gpuacs.engine.language import compiled
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.routing import fat_tree, graph
from gpuacs.engine.team import leads, meet
from gpuacs.engine.world import World


@compiled
def undo_pods(world: World, ledger: Ledger, limit: Ledger, request: int, end: int) -> None:
    for pod in range(world.demand.first_pod[request], end):
        claim_pod(world, ledger, limit, pod, -1)


@compiled
def place_pods(world: World, ledger: Ledger, limit: Ledger, request: int, team: Team) -> bool:
    """Book each pod on its best server, or none if one has no server."""
    demand, embedding = world.demand, world.embedding
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        server = choose_server(world, ledger, limit, request, pod, team)
        if server == NONE:
            if leads():
                undo_pods(world, ledger, limit, request, pod)
            return False
        if leads():
            embedding.server[pod] = server
            embedding.cpu[pod] = demand.cpu.pod_min[pod]
            embedding.ram[pod] = demand.ram.pod_min[pod]
            claim_pod(world, ledger, limit, pod, 1)
        meet(team)
    return True


@compiled
def route(world: World, ledger: Ledger, limit: Ledger, link: int, source: int, target: int) -> int:
    if WITH_GRAPHS and world.site.radix == 0:
        return graph.route(world, ledger, limit, link, source, target)
    return fat_tree.route(world, ledger, limit, link, source, target)


@compiled
def undo_links(world: World, ledger: Ledger, limit: Ledger, request: int, end: int) -> None:
    for link in range(world.demand.first_link[request], end):
        claim_path(world, ledger, limit, link, -world.demand.link_min[link])


@compiled
def book_links(world: World, ledger: Ledger, limit: Ledger, request: int) -> bool:
    """Book each link between its pods' servers, or none if one has no path."""
    demand, embedding = world.demand, world.embedding
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        source = int(embedding.server[demand.link_source[link]])
        target = int(embedding.server[demand.link_target[link]])
        hops = 0
        if source != target and demand.link_max[link] > 0:
            hops = route(world, ledger, limit, link, source, target)
        if hops == NONE:
            undo_links(world, ledger, limit, request, link)
            return False
        embedding.hops[link] = hops
        embedding.bandwidth[link] = demand.link_min[link]
        claim_path(world, ledger, limit, link, demand.link_min[link])
    return True


@compiled
def route_links(world: World, ledger: Ledger, limit: Ledger, request: int) -> bool:
    """Book the links of a request whose pods are booked, or undo it all."""
    if book_links(world, ledger, limit, request):
        return True
    undo_pods(world, ledger, limit, request, world.demand.first_pod[request + 1])
    return False
