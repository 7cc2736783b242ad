"""Placing a request at its minimums, whole or not at all."""

from gpuacs.engine.booking import claim_minimum, claim_path, claim_pod
from gpuacs.engine.codes import NONE, Placement, Team
from gpuacs.engine.language import compiled
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.retry import search
from gpuacs.engine.routing.paths import book_link
from gpuacs.engine.team import leads, meet
from gpuacs.engine.world import World


@compiled
def undo_pods(world: World, ledger: Ledger, limit: Ledger, request: int, end: int) -> None:
    for pod in range(world.demand.first_pod[request], end):
        claim_pod(world, ledger, limit, pod, -1)


@compiled
def place_pods(world: World, ledger: Ledger, limit: Ledger, request: int, team: Team) -> bool:
    """Book each pod on its best server, or none if one has no server."""
    demand = world.demand
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        server = choose_server(world, ledger, limit, request, pod, team)
        if server == NONE or world.done:
            if leads():
                undo_pods(world, ledger, limit, request, pod)
                world.scratch.retry.stuck = pod - int(demand.first_pod[request])
            return False
        if leads():
            claim_minimum(world, ledger, limit, pod, server)
        meet(team)
    return True


@compiled
def undo_links(world: World, ledger: Ledger, limit: Ledger, request: int, end: int) -> None:
    for link in range(world.demand.first_link[request], end):
        claim_path(world, ledger, limit, link, -world.demand.link_min[link])


@compiled
def book_links(world: World, ledger: Ledger, limit: Ledger, request: int) -> bool:
    """Book each link between its pods' servers, or none if one has no path."""
    for link in range(world.demand.first_link[request], world.demand.first_link[request + 1]):
        if not book_link(world, ledger, limit, link):
            undo_links(world, ledger, limit, request, link)
            return False
    return True


@compiled
def route_links(world: World, ledger: Ledger, limit: Ledger, request: int) -> bool:
    """Book the links of a request whose pods are booked, or undo it all."""
    if book_links(world, ledger, limit, request):
        return True
    undo_pods(world, ledger, limit, request, world.demand.first_pod[request + 1])
    return False


@compiled
def route_or_retry(world: World, ledger: Ledger, limit: Ledger, request: int, placed: bool) -> bool:
    """Finish an attempt after `place_pods`, and return whether the whole request is booked."""
    if placed and route_links(world, ledger, limit, request):
        return True
    if not search.is_wanted(world, placed, ledger.seen.pods.squares == 0):
        return False
    is_ranked = world.policy.placement < Placement.LOCALITY and world.groups.count == 0
    search.begin(world, request, placed, is_ranked)
    while search.goes_on(world):
        pod = search.next_pod(world, ledger, limit)
        server = choose_server(world, ledger, world.scratch.retry.allowed, request, pod, Team.ALONE)
        search.offer(world, ledger, limit, server)
    return search.succeeded(world)
