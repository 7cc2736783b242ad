"""Choosing a pod's server among its tenant's, and placing a request whole or not at all."""

from gpuacs.engine.booking import book_pod, claim_minimum
from gpuacs.engine.codes import NONE, Placement, ThreadGroup
from gpuacs.engine.language import compiled, plugged_in
from gpuacs.engine.placement import groups
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.placement.ranking import has_room
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.retry import search
from gpuacs.models.neighbours.clashes import bar_clashes
from gpuacs.models.neighbours.interference import affinity_with, lodge
from gpuacs.models.neighbours.pace import FULL
from gpuacs.models.neighbours.world import Pick, World


@compiled
def by_affinity(world: World, limit: FreeResources, pod: int) -> int:
    core, best, highest = world.core, NONE, 0
    for server in range(core.cluster.servers):
        if highest < FULL and has_room(core, core.live, limit, server, pod):
            affinity = affinity_with(world, server, pod)
            if affinity > highest:
                best, highest = server, affinity
    return best


@compiled
def in_turn(world: World, limit: FreeResources, tenant: int, pod: int) -> int:
    core, clusters = world.core, world.clusters
    for step in range(clusters.nodes):
        place = (int(clusters.turn[tenant]) + step) % clusters.nodes
        if has_room(core, core.live, limit, tenant * clusters.nodes + place, pod):
            clusters.turn[tenant] = place + 1
            return tenant * clusters.nodes + place
    return NONE


@compiled
def at_random(world: World, limit: FreeResources, tenant: int, pod: int) -> int:
    """A pod has one draw, so failed attempts change no later choice."""
    core, clusters, feasible = world.core, world.clusters, 0
    own = range(tenant * clusters.nodes, (tenant + 1) * clusters.nodes)
    for server in own:
        feasible += int(has_room(core, core.live, limit, server, pod))
    ahead = int(clusters.draw[pod] * feasible)
    for server in own:
        ahead -= int(has_room(core, core.live, limit, server, pod))
        if ahead < 0:
            return server
    return NONE


@compiled
def limit_for(world: World, pod: int) -> FreeResources:
    """A resources with no room where the pod would clash, or where a retry may not put it."""
    core, barred, retry = world.core, world.crowd.barred, world.core.scratch.retry
    may_clash = world.crowd.classes > 0 and bar_clashes(world, pod)
    if not retry.active:
        return barred if may_clash else core.live
    for server in range(core.cluster.servers if may_clash else 0):
        retry.allowed.cpu[server] = min(retry.allowed.cpu[server], barred.cpu[server])
    return retry.allowed


@compiled
def choose(world: World, tenant: int, request: int, pod: int) -> int:
    core, limit = world.core, limit_for(world, pod)
    if world.pick == Pick.AFFINITY:
        return by_affinity(world, limit, pod)
    if world.pick == Pick.ROUND_ROBIN:
        return in_turn(world, limit, tenant, pod)
    if world.pick == Pick.RANDOM:
        return at_random(world, limit, tenant, pod)
    if world.clusters.tenants == 1:
        return choose_server(core, core.live, limit, request, pod, ThreadGroup.ALL)
    if core.policy.placement == Placement.OWN:
        own = tenant * world.clusters.nodes, (tenant + 1) * world.clusters.nodes
        return plugged_in(core, core.live, limit, request, pod, own, ThreadGroup.ALL)
    if not groups.any_room(core, core.live, limit, tenant, pod):  # each tenant's nodes are a group
        return NONE
    return groups.best_member(core, core.live, limit, tenant, pod, ThreadGroup.ALL)


@compiled
def evict(world: World, first: int, end: int) -> None:
    for pod in range(first, end if world.crowd.classes > 0 else first):
        lodge(world, pod, -1)


@compiled
def place_pods(world: World, tenant: int, request: int) -> bool:
    core = world.core
    requests, allocations, first = (
        core.requests,
        core.allocations,
        int(core.requests.first_pod[request]),
    )
    for pod in range(first, requests.first_pod[request + 1]):
        server = choose(world, tenant, request, pod)
        if server == NONE or core.done:
            evict(world, first, pod)
            for placed in range(first, pod):
                book_pod(core, core.live, allocations, placed, -1)
            core.scratch.retry.stuck = pod - first
            return False
        claim_minimum(core, core.live, core.live, pod, server)
        if world.crowd.classes > 0:
            lodge(world, pod, 1)
    return True


@compiled
def place_again(world: World, tenant: int, request: int, placed: bool) -> bool:
    """Retry a request, keeping the servers' residents in step."""
    core, retry, lodged = world.core, world.core.scratch.retry, 0
    search.begin(core, request, placed, False)
    while search.goes_on(core):
        pod = search.next_pod(core, core.live, core.live)
        search.offer(core, core.live, core.live, choose(world, tenant, request, pod))
        while world.crowd.classes > 0 and lodged != retry.placed:
            sign = 1 if lodged < retry.placed else -1
            lodge(world, retry.first_pod + int(retry.order[min(lodged, lodged + sign)]), sign)
            lodged += sign
    return search.succeeded(core)
