"""Placing a request at its minimums, whole or not at all."""

from gpuacs.engine.booking import claim_minimum, fits, undo_pods
from gpuacs.engine.codes import NONE, OnNoRoute, Placement, Status, ThreadGroup
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.network.paths import book_links
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import lowest_subtree
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.placement.retry.search import retry_request
from gpuacs.engine.requests import has_ranges, is_elastic, servers_of, tenant_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import from_leader, is_leader, meet
from gpuacs.engine.world import World


@inlined
@compiled
def filter_and_score(
    world: World, view: FreeResources, limit: FreeResources, request: int, threads: ThreadGroup
) -> bool:
    """Book each pod on its best server, or none if one has no server."""
    requests, placement = world.requests, world.policy.placement
    if placement == Placement.LOCALITY and is_elastic(world, request):
        return False  # its servers are found together with its bandwidth
    if placement == Placement.ROUND_ROBIN:
        if is_leader():
            world.scratch.turn = world.tenants.turn[tenant_of(world, request)]
        meet(threads)
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        if world.cluster.servers == 1 and not world.policy.filters:  # a pool has no choice to make
            server = 0 if fits(world, view, limit, 0, pod) else NONE
            meet(threads)
        else:
            server = choose_server(world, view, limit, request, pod, threads)
        if server == NONE or world.done:
            if is_leader():
                undo_pods(world, view, limit, request, pod)
                world.scratch.retry.stuck = pod - int(requests.first_pod[request])
            return False
        if is_leader():
            claim_minimum(world, view, limit, pod, server)
            world.scratch.turn = server + 1
        meet(threads)
    return True


@compiled
def keep_turn(world: World, request: int) -> None:
    """Make round robin go on after the last server of an attempt that succeeded."""
    if world.policy.placement == Placement.ROUND_ROBIN:
        world.tenants.turn[tenant_of(world, request)] = world.scratch.turn


@compiled
def may_be_displaced(world: World, view: FreeResources, request: int) -> bool:
    """Whether earlier pods may have taken the room of the one that found no server.

    Where equal servers are in use, that would mean that they are nearly full, and a second try of
    every waiting request would gain little.
    """
    if world.scratch.retry.stuck == 0 or world.policy.spreads:
        return False
    if world.cluster.is_mixed or not has_ranges(world):
        return world.cluster.is_mixed != 0 or view.seen.pods.squares == 0
    server, end = servers_of(world, request)
    while server < end and view.seen.pods.values[server] == 0:
        server += 1
    return server == end


@inlined
@compiled
def settle(
    world: World, view: FreeResources, limit: FreeResources, request: int, placed: bool
) -> int:
    """Deal with an elastic job, or a failed first try. Return a status, or NONE for a retry."""
    if is_elastic(world, request):
        return lowest_subtree.route_or_search(world, view, limit, request, placed)
    if placed:
        undo_pods(world, view, limit, request, world.requests.first_pod[request + 1])
    may_retry = world.policy.on_no_route == OnNoRoute.RETRY and not world.done
    may_retry = may_retry and world.cluster.servers > 1 and not world.host.is_pinning
    if may_retry and (placed or may_be_displaced(world, view, request)):
        return NONE
    return Status.NO_BANDWIDTH if placed else Status.NO_SERVER


@inlined
@compiled
def route_or_retry(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    placed: bool,
    threads: ThreadGroup,
) -> int:
    """Finish an attempt. Return STARTED if all is booked, or else why the first try failed."""
    outcome, is_booked = int(Status.STARTED), False
    if placed and not is_elastic(world, request):
        is_booked = world.requests.most_links == 0 or book_links(
            world, view, limit, request, threads
        )
    if is_leader() and not is_booked:
        outcome = settle(world, view, limit, request, placed)
    outcome = from_leader(outcome, threads)
    if outcome != NONE:
        return outcome
    if retry_request(world, view, limit, request, placed, threads):
        return Status.STARTED
    return Status.NO_BANDWIDTH if placed else Status.NO_SERVER


@hook(Part.CORE)
def place_alone(world: World, view: FreeResources, request: int) -> bool:
    """Make a whole attempt from sequential code, and return whether the request is booked."""
    placed = filter_and_score(world, view, view, request, ThreadGroup.LEADER)
    return route_or_retry(world, view, view, request, placed, ThreadGroup.LEADER) == Status.STARTED
