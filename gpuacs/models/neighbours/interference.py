"""Containers of different requests on one server: speed = 1 / (1 + Σ (1/r − 1))."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.models.neighbours.lists import link, mark, take, unlink
from gpuacs.models.neighbours.pace import BITS, set_speed
from gpuacs.models.neighbours.world import COST_BITS, Crowd, World


@compiled
def speed_under(burden: int) -> int:
    return max(1, (1 << (BITS + COST_BITS)) // ((1 << COST_BITS) + burden))


@compiled
def cost(crowd: Crowd, container: int, beside: int) -> int:
    return int(crowd.cost[int(crowd.class_of[container]) * crowd.classes + crowd.class_of[beside]])


@compiled
def lodge(world: World, pod: int, sign: int) -> None:
    """Add a pod's containers to its server's residents, or with a sign of -1 remove them."""
    crowd, requests, owner = world.crowd, world.core.requests, world.pace.owner
    server = int(world.core.allocations.server[pod])
    for member in range(requests.first_member[pod], requests.first_member[pod + 1]):
        container = int(requests.members[member])
        if crowd.class_of[container] == NONE:
            continue
        other = int(crowd.residents.first[server])
        while other != NONE:
            if owner[other] != owner[container]:
                crowd.burden[other] += sign * cost(crowd, other, container)
                crowd.burden[container] += sign * cost(crowd, container, other)
            other = int(crowd.residents.after[other])
        if sign > 0:
            link(crowd.residents, server, container)
        else:
            unlink(crowd.residents, server, container)
        mark(crowd.stale, server)


@compiled
def affinity_with(world: World, server: int, pod: int) -> int:
    """The mean speed of a server's residents if the pod joined them."""
    crowd, requests, owner = world.crowd, world.core.requests, world.pace.owner
    members = range(requests.first_member[pod], requests.first_member[pod + 1])
    request, speeds, count = owner[requests.members[requests.first_member[pod]]], 0, 0
    other = int(crowd.residents.first[server])
    while other != NONE:
        burden = int(crowd.burden[other])
        for member in members:
            if owner[other] != request and crowd.class_of[requests.members[member]] != NONE:
                burden += cost(crowd, other, int(requests.members[member]))
        speeds, count = speeds + speed_under(burden), count + 1
        other = int(crowd.residents.after[other])
    for member in members:
        container, burden = int(requests.members[member]), 0
        if crowd.class_of[container] != NONE:
            other = int(crowd.residents.first[server])
            while other != NONE:
                burden += cost(crowd, container, other) if owner[other] != request else 0
                other = int(crowd.residents.after[other])
            speeds, count = speeds + speed_under(burden), count + 1
    return speeds // count if count > 0 else speed_under(0)


@compiled
def settle(world: World) -> None:
    crowd = world.crowd
    while crowd.stale.count > 0:
        server, speeds, count = take(crowd.stale), 0, 0
        container = int(crowd.residents.first[server])
        while container != NONE:
            speed = speed_under(int(crowd.burden[container]))
            set_speed(world.pace, container, speed)
            speeds, count = speeds + speed, count + 1
            container = int(crowd.residents.after[container])
        affinity, before = speeds // max(count, 1), int(crowd.affinity[server])
        crowd.affinity[server] = affinity
        crowd.affinities += affinity - before
        crowd.occupied += int(affinity > 0) - int(before > 0)
