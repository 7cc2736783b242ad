"""The servers that a retry allows its next pod.

Pods are numbered within their request. Traffic is the minimum bandwidth of links.
"""

from gpuacs.engine.booking import fits, spare_at
from gpuacs.engine.codes import NEVER, NONE, Mark, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import greatest_wide, is_leader, meet, share
from gpuacs.engine.world import World

NO_ROOM = -1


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
            if is_leader():
                retry.local[world.allocations.server[retry.first_pod + peer]] += sign * amount
            earlier += amount
        else:
            later += amount if retry.position[peer] > position else -amount
        edge = int(adjacency.after[edge])
    return earlier, later


@compiled
def find_room(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    cpu: int,
    ram: int,
    gpu: int,
    threads: ThreadGroup,
) -> None:
    """Fill in `retry.room`. It is apart from `allow_group` so that both loops vectorise."""
    for server in share(world.scratch.filter.count, threads):
        free = min(view.cpu[server], limit.cpu[server])
        has_room = (
            (free >= cpu)
            & (min(view.ram[server], limit.ram[server]) >= ram)
            & (min(view.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
        )
        world.scratch.retry.room[server] = free if has_room else NO_ROOM


@compiled
def allow_group(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    earlier: int,
    later: int,
    threads: ThreadGroup,
) -> int:
    """Allow the servers that have room for a group and can carry its traffic.

    Returns the most CPU on a server that only a larger group may yet suit, or NO_ROOM.
    """
    retry, allowed, most = world.scratch.retry, world.scratch.filter.allowed, NO_ROOM
    for server in share(world.scratch.filter.count, threads):
        marks, local, free = retry.marks[server], retry.local[server], retry.room[server]
        owed = retry.owed[server] - local + later
        spare = spare_at(view, limit, server)
        is_open = (owed == 0) | (marks & Mark.CLOSED == 0)
        is_left = (free >= 0) & (marks & (Mark.OUTSIDE | Mark.FAILED) == 0)
        suits = is_left & is_open & (owed + earlier - local <= spare) | (allowed[server] != 0)
        allowed[server], most = suits, max(most, free if is_left & (not suits) else NO_ROOM)
    return greatest_wide(most, threads)


@compiled
def allow_none(
    world: World, view: FreeResources, limit: FreeResources, threads: ThreadGroup
) -> None:
    mask, used = world.scratch.filter, max(view.seen.count, limit.seen.count)
    count = used if world.scratch.retry.skips_unused else world.cluster.servers
    if is_leader():
        mask.count = count
    for server in share(count, threads):
        mask.allowed[server] = 0
    meet(threads)


@hook(Part.RETRY_FILTER)
def allow_servers(
    world: World, view: FreeResources, limit: FreeResources, threads: ThreadGroup
) -> None:
    """Allow the servers whose own links can carry the next pod's traffic.

    Traffic within a server is free, so the pod may count on taking the pods after it along.
    """
    retry, requests = world.scratch.retry, world.requests
    cpu = ram = gpu = earlier = later = 0
    end, most_cpu, least_later = retry.placed, NEVER, NEVER
    allow_none(world, view, limit, threads)
    while end < retry.pods:
        pod = retry.first_pod + retry.order[end]
        cpu, ram = cpu + requests.cpu.pod_min[pod], ram + requests.ram.pod_min[pod]
        gpu += requests.pod_gpu[pod]
        if cpu > most_cpu:
            break
        more_earlier, more_later = add_to_group(world, end, 1)
        earlier, later, end = earlier + more_earlier, later + more_later, end + 1
        if more_earlier > 0 or later < least_later:  # or else a smaller group suits every server
            find_room(world, view, limit, cpu, ram, gpu, threads)
            meet(threads)
            most_cpu, least_later = allow_group(world, view, limit, earlier, later, threads), later
    if is_leader():
        for position in range(retry.placed, end):
            add_to_group(world, position, -1)


@hook(Part.RETRY_FILTER)
def allow_only(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    only: int,
    pod: int,
    threads: ThreadGroup,
) -> None:
    allow_none(world, view, limit, threads)
    if is_leader():
        world.scratch.filter.allowed[only] = fits(world, view, limit, only, pod)
    meet(threads)
