"""Choosing a pod's server among its tenant's, and placing a request whole or not at all."""

from gpuacs.engine.booking import book_pod
from gpuacs.engine.codes import NONE, Placement, Team
from gpuacs.engine.language import compiled, plugged_in
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement import groups
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.placement.ranking import has_room
from gpuacs.models.neighbours.clashes import bar_clashes
from gpuacs.models.neighbours.interference import affinity_with, lodge
from gpuacs.models.neighbours.pace import FULL
from gpuacs.models.neighbours.world import Pick, World


@compiled
def by_affinity(world: World, limit: Ledger, pod: int) -> int:
    core, best, highest = world.core, NONE, 0
    for server in range(core.site.servers):
        if highest < FULL and has_room(core, core.live, limit, server, pod):
            affinity = affinity_with(world, server, pod)
            if affinity > highest:
                best, highest = server, affinity
    return best


@compiled
def in_turn(world: World, limit: Ledger, tenant: int, pod: int) -> int:
    core, clusters = world.core, world.clusters
    for step in range(clusters.nodes):
        place = (int(clusters.turn[tenant]) + step) % clusters.nodes
        if has_room(core, core.live, limit, tenant * clusters.nodes + place, pod):
            clusters.turn[tenant] = place + 1
            return tenant * clusters.nodes + place
    return NONE


@compiled
def at_random(world: World, limit: Ledger, tenant: int, pod: int) -> int:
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
def choose(world: World, tenant: int, request: int, pod: int) -> int:
    core = world.core
    limit = world.crowd.barred if world.crowd.classes > 0 and bar_clashes(world, pod) else core.live
    if world.pick == Pick.AFFINITY:
        return by_affinity(world, limit, pod)
    if world.pick == Pick.ROUND_ROBIN:
        return in_turn(world, limit, tenant, pod)
    if world.pick == Pick.RANDOM:
        return at_random(world, limit, tenant, pod)
    if world.clusters.tenants == 1:
        return choose_server(core, core.live, limit, request, pod, Team.TOGETHER)
    if core.policy.placement == Placement.OWN:
        own = tenant * world.clusters.nodes, (tenant + 1) * world.clusters.nodes
        return plugged_in(core, core.live, limit, request, pod, own, Team.TOGETHER)
    if not groups.any_room(core, core.live, limit, tenant, pod):  # each tenant's nodes are a group
        return NONE
    return groups.best_member(core, core.live, limit, tenant, pod, Team.TOGETHER)


@compiled
def evict(world: World, first: int, end: int) -> None:
    for pod in range(first, end if world.crowd.classes > 0 else first):
        lodge(world, pod, -1)


@compiled
def place_pods(world: World, tenant: int, request: int) -> bool:
    core = world.core
    demand, embedding, first = core.demand, core.embedding, int(core.demand.first_pod[request])
    for pod in range(first, demand.first_pod[request + 1]):
        server = choose(world, tenant, request, pod)
        if server == NONE:
            evict(world, first, pod)
            for placed in range(first, pod):
                book_pod(core, core.live, embedding, placed, -1)
            return False
        embedding.server[pod] = server
        embedding.cpu[pod], embedding.ram[pod] = demand.cpu.pod_min[pod], demand.ram.pod_min[pod]
        book_pod(core, core.live, embedding, pod, 1)
        if world.crowd.classes > 0:
            lodge(world, pod, 1)
    return True
