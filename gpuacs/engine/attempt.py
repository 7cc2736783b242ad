"""Placing a request at its minimums, whole or not at all."""

from gpuacs.engine.booking import claim_minimum, claim_path, claim_pod
from gpuacs.engine.codes import NONE, Placement, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.network.paths import book_link
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.retry import search
from gpuacs.engine.threads import is_leader, meet
from gpuacs.engine.world import World


@compiled
def undo_pods(
    world: World, resources: FreeResources, limit: FreeResources, request: int, end: int
) -> None:
    for pod in range(world.requests.first_pod[request], end):
        claim_pod(world, resources, limit, pod, -1)


@compiled
def place_pods(
    world: World, resources: FreeResources, limit: FreeResources, request: int, threads: ThreadGroup
) -> bool:
    """Book each pod on its best server, or none if one has no server."""
    requests = world.requests
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        server = choose_server(world, resources, limit, request, pod, threads)
        if server == NONE or world.done:
            if is_leader():
                undo_pods(world, resources, limit, request, pod)
                world.scratch.retry.stuck = pod - int(requests.first_pod[request])
            return False
        if is_leader():
            claim_minimum(world, resources, limit, pod, server)
        meet(threads)
    return True


@compiled
def undo_links(
    world: World, resources: FreeResources, limit: FreeResources, request: int, end: int
) -> None:
    for link in range(world.requests.first_link[request], end):
        claim_path(world, resources, limit, link, -world.requests.link_min[link])


@compiled
def book_links(world: World, resources: FreeResources, limit: FreeResources, request: int) -> bool:
    """Book each link between its pods' servers, or none if one has no path."""
    for link in range(world.requests.first_link[request], world.requests.first_link[request + 1]):
        if not book_link(world, resources, limit, link):
            undo_links(world, resources, limit, request, link)
            return False
    return True


@compiled
def route_links(world: World, resources: FreeResources, limit: FreeResources, request: int) -> bool:
    """Book the links of a request whose pods are booked, or undo it all."""
    if book_links(world, resources, limit, request):
        return True
    undo_pods(world, resources, limit, request, world.requests.first_pod[request + 1])
    return False


@compiled
def route_or_retry(
    world: World, resources: FreeResources, limit: FreeResources, request: int, placed: bool
) -> bool:
    """Finish an attempt after `place_pods`, and return whether the whole request is booked."""
    if placed and route_links(world, resources, limit, request):
        return True
    if not search.is_wanted(world, placed, resources.seen.pods.squares == 0):
        return False
    is_ranked = world.policy.placement < Placement.LOCALITY and world.groups.count == 0
    search.begin(world, request, placed, is_ranked)
    while search.goes_on(world):
        pod = search.next_pod(world, resources, limit)
        server = choose_server(
            world, resources, world.scratch.retry.allowed, request, pod, ThreadGroup.LEADER
        )
        search.offer(world, resources, limit, server)
    return search.succeeded(world)
