"""Containers of different requests on one server: speed = 1 / (1 + Σ (1/r − 1))."""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import link, mark, take, unlink
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.slowdown.progress import BITS, set_speed
from gpuacs.engine.state.running import InterferenceState
from gpuacs.engine.world import World

COST_BITS = 24


@compiled
def speed_under(slowdown: int) -> int:
    """Return the speed of a container whose neighbours' costs add up to `slowdown`."""
    return max(1, (1 << (BITS + COST_BITS)) // ((1 << COST_BITS) + slowdown))


@compiled
def cost(state: InterferenceState, container: int, beside: int) -> int:
    return int(state.cost[int(state.class_of[container]) * state.classes + state.class_of[beside]])


@hook(Part.INTERFERENCE)
def add_resident(world: World, pod: int, sign: int) -> None:
    """Add a pod's containers to its server's residents, or with a sign of -1 remove them."""
    state, requests = world.interference, world.requests
    owner = world.progress.by_interference.owner
    server = int(world.allocations.server[pod])
    for member in range(requests.first_member[pod], requests.first_member[pod + 1]):
        container = int(requests.members[member])
        if state.class_of[container] == NONE:
            continue
        other = int(state.residents.first[server])
        while other != NONE:
            if owner[other] != owner[container]:
                state.slowdown[other] += sign * cost(state, other, container)
                state.slowdown[container] += sign * cost(state, container, other)
            other = int(state.residents.after[other])
        if sign > 0:
            link(state.residents, server, container)
        else:
            unlink(state.residents, server, container)
        mark(state.stale, server)


@hook(Part.INTERFERENCE)
def add_request(world: World, request: int, sign: int) -> None:
    for pod in range(world.requests.first_pod[request], world.requests.first_pod[request + 1]):
        add_resident(world, pod, sign)


@hook(Part.INTERFERENCE)
def update_speeds(world: World) -> None:
    """Recompute the containers' speeds and the affinity of each server that has changed."""
    state = world.interference
    while state.stale.count > 0:
        server, speeds, count = take(state.stale), 0, 0
        container = int(state.residents.first[server])
        while container != NONE:
            speed = speed_under(int(state.slowdown[container]))
            set_speed(world.progress, world.progress.by_interference, container, speed)
            speeds, count = speeds + speed, count + 1
            container = int(state.residents.after[container])
        affinity, before = speeds // max(count, 1), int(state.affinity[server])
        state.affinity[server] = affinity
        state.affinities += affinity - before
        state.occupied += int(affinity > 0) - int(before > 0)


@compiled
def integrate(world: World, until: int) -> None:
    state = world.interference
    state.areas[0] += np.float64(until - world.now) * state.affinities
    state.areas[1] += np.float64(until - world.now) * state.occupied
