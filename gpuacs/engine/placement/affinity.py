"""`affinity`: the server whose containers would run fastest, on average, with the pod on it."""

from gpuacs.engine.codes import NONE, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.requests import servers_of
from gpuacs.engine.slowdown.interference import add_resident, cost, speed_under
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet
from gpuacs.engine.world import World


@compiled
def affinity_with(world: World, server: int, request: int, pod: int) -> int:
    """Return the mean speed of a server's residents if the pod joined them."""
    state, requests = world.interference, world.requests
    owner = world.progress.by_interference.owner
    first, end = requests.first_member[pod], requests.first_member[pod + 1]
    speeds, count, other = 0, 0, int(state.residents.first[server])
    while other != NONE:
        slowdown = int(state.slowdown[other])
        for member in range(first, end):
            if owner[other] != request and state.class_of[requests.members[member]] != NONE:
                slowdown += cost(state, other, int(requests.members[member]))
        speeds, count = speeds + speed_under(slowdown), count + 1
        other = int(state.residents.after[other])
    for member in range(first, end):
        container, slowdown = int(requests.members[member]), 0
        if state.class_of[container] != NONE:
            other = int(state.residents.first[server])
            while other != NONE:
                slowdown += cost(state, container, other) if owner[other] != request else 0
                other = int(state.residents.after[other])
            speeds, count = speeds + speed_under(slowdown), count + 1
    return speeds // count if count > 0 else FULL


@compiled
def add_earlier_pods(world: World, request: int, pod: int, sign: int) -> None:
    """Count the request's placed pods as residents, or with a sign of -1 remove them again."""
    retry, first = world.scratch.retry, int(world.requests.first_pod[request])
    for position in range(retry.placed if retry.active else pod - first):
        add_resident(world, first + (retry.order[position] if retry.active else position), sign)


@hook(Part.AFFINITY)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the feasible server with the highest affinity for the pod, or NONE."""
    if is_leader():
        add_earlier_pods(world, request, pod, 1)
        server, end = servers_of(world, request)
        best, highest = NONE, 0
        while server < end and highest < FULL:
            if is_feasible(world, view, limit, server, pod):
                affinity = affinity_with(world, server, request, pod)
                if affinity > highest:
                    best, highest = server, affinity
            server += 1
        add_earlier_pods(world, request, pod, -1)
        world.scratch.chosen = best
    meet(threads)
    return world.scratch.chosen
