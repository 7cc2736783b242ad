"""The servers that a retry allows its next pod.

Pods are numbered within their request. Traffic is the minimum bandwidth of links.
"""

from gpuacs.engine.codes import NEVER, NONE, TOP, Mark
from gpuacs.engine.language import compiled
from gpuacs.engine.placement.ranking import has_room
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.world import World

BARRED = -1  # a server's room in `retry.allowed`


@compiled
def add_to_group(world: World, position: int, sign: int) -> tuple[int, int]:
    """Add a pod to the group that is to share a server, or with a sign of -1 take it out again.

    Returns how much the group's traffic rises: with the pods placed, and with those after it.
    """
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    earlier, later, edge = 0, 0, int(adjacency.first[retry.order[position]])
    while edge != NONE:
        peer, amount = int(adjacency.peer[edge]), world.requests.link_min[adjacency.link[edge]]
        if retry.position[peer] < retry.placed:
            retry.local[world.allocations.server[retry.first_pod + peer]] += sign * amount
            earlier += amount
        else:
            later += amount if retry.position[peer] > position else -amount
        edge = int(adjacency.after[edge])
    return earlier, later


@compiled
def find_room(
    world: World, resources: FreeResources, limit: FreeResources, cpu: int, ram: int, gpu: int
) -> None:
    """Fill in `retry.room`. In one loop with `allow_group`, too many arrays would not vectorise."""
    for server in range(world.scratch.retry.allowed.seen.count):
        free = min(resources.cpu[server], limit.cpu[server])
        fits = (
            (free >= cpu)
            & (min(resources.ram[server], limit.ram[server]) >= ram)
            & (min(resources.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
        )
        world.scratch.retry.room[server] = free if fits else BARRED


@compiled
def allow_group(
    world: World, resources: FreeResources, limit: FreeResources, earlier: int, later: int
) -> int:
    """Allow the servers that have room for a group and can carry its traffic.

    Returns the most CPU on a server that only a larger group may yet suit, or BARRED.
    """
    retry, allowed, most = world.scratch.retry, world.scratch.retry.allowed.cpu, BARRED
    for server in range(retry.allowed.seen.count):
        marks, local, free = retry.marks[server], retry.local[server], retry.room[server]
        owed = retry.owed[server] - local + later
        spare = min(resources.bandwidth[server], limit.bandwidth[server])
        is_open = (owed == 0) | (marks & Mark.CLOSED == 0)
        fits = (free >= 0) & (marks & (Mark.OUTSIDE | Mark.FAILED) == 0)
        suits = fits & is_open & (owed + earlier - local <= spare)
        granted = max(allowed[server], NEVER if suits else BARRED)
        allowed[server], most = granted, max(most, free if fits & (granted < 0) else BARRED)
    return most


@compiled
def bar_all(world: World, resources: FreeResources, limit: FreeResources) -> None:
    allowed, used = world.scratch.retry.allowed, max(resources.seen.count, limit.seen.count)
    allowed.seen.count = used if world.scratch.retry.skips_unused else world.cluster.servers
    for server in range(allowed.seen.count):
        allowed.cpu[server], allowed.seen.gpu[server] = BARRED, TOP


@compiled
def allow_servers(world: World, resources: FreeResources, limit: FreeResources) -> None:
    """Allow the servers whose own links can carry the next pod's traffic.

    Traffic within a server is free, so the pod may count on taking the pods after it along.
    """
    retry, requests = world.scratch.retry, world.requests
    cpu = ram = gpu = earlier = later = 0
    end, most_cpu, least_later = retry.placed, NEVER, NEVER
    bar_all(world, resources, limit)
    while end < retry.pods:
        pod = retry.first_pod + retry.order[end]
        cpu, ram = cpu + requests.cpu.pod_min[pod], ram + requests.ram.pod_min[pod]
        gpu += requests.pod_gpu[pod]
        if cpu > most_cpu:
            break
        more_earlier, more_later = add_to_group(world, end, 1)
        earlier, later, end = earlier + more_earlier, later + more_later, end + 1
        if more_earlier > 0 or later < least_later:  # or else a smaller group suits every server
            find_room(world, resources, limit, cpu, ram, gpu)
            most_cpu, least_later = allow_group(world, resources, limit, earlier, later), later
    for position in range(retry.placed, end):
        add_to_group(world, position, -1)


@compiled
def allow_only(
    world: World, resources: FreeResources, limit: FreeResources, only: int, pod: int
) -> None:
    bar_all(world, resources, limit)
    if has_room(world, resources, limit, only, pod):
        world.scratch.retry.allowed.cpu[only] = NEVER
