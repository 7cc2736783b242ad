"""The order in which a retry takes a request's pods, and the servers that it offers the next one.

Pods are numbered within their request. Traffic is the minimum bandwidth of links.
"""

from gpuacs.engine.codes import NEVER, NONE, TOP, Mark
from gpuacs.engine.language import compiled
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement.ranking import has_room
from gpuacs.engine.world import World

Ledgers = tuple[Ledger, Ledger]
Amounts = tuple[int, int, int]  # CPU, memory and GPUs
BARRED = -1  # a server's room in `retry.allowed`


@compiled
def closest_peer(world: World, pod: int) -> int:
    """The pod not yet in the order that has the most traffic with this one, or NONE."""
    retry, ties = world.scratch.retry, world.scratch.ties
    best, most, tie = NONE, 0, int(ties.first[pod])
    while tie != NONE:
        peer = int(ties.peer[tie])
        retry.traffic[peer] += world.demand.link_min[ties.link[tie]]
        traffic = retry.traffic[peer] if retry.position[peer] == NONE else 0
        if (traffic > most) | ((traffic == most) & (peer < best)):
            best, most = peer, traffic
        tie = int(ties.after[tie])
    tie = int(ties.first[pod])
    while tie != NONE:
        retry.traffic[ties.peer[tie]], tie = 0, int(ties.after[tie])
    return best


@compiled
def order_pods(world: World) -> None:
    """Order the pods from `retry.head` on: each is followed by its closest peer, or the lowest."""
    retry, lowest = world.scratch.retry, 0
    for pod in range(retry.pods):
        retry.position[pod] = NONE
    pod = retry.head
    for position in range(retry.pods):
        while pod == NONE:
            pod, lowest = lowest if retry.position[lowest] == NONE else NONE, lowest + 1
        retry.order[position], retry.position[pod] = pod, position
        pod = closest_peer(world, pod)


@compiled
def add_to_group(world: World, position: int, sign: int) -> tuple[int, int]:
    """Add a pod to the group that is to share a server, or with a sign of -1 take it out again.

    Returns how much the group's traffic rises: with the pods placed, and with those after it.
    """
    retry, ties = world.scratch.retry, world.scratch.ties
    earlier, later, tie = 0, 0, int(ties.first[retry.order[position]])
    while tie != NONE:
        peer, amount = int(ties.peer[tie]), world.demand.link_min[ties.link[tie]]
        if retry.position[peer] < retry.placed:
            retry.local[world.embedding.server[retry.first_pod + peer]] += sign * amount
            earlier += amount
        else:
            later += amount if retry.position[peer] > position else -amount
        tie = int(ties.after[tie])
    return earlier, later


@compiled
def allow_group(
    world: World, ledgers: Ledgers, needs: Amounts, earlier: int, later: int, size: int
) -> int:
    """Allow the servers that can take a group and carry its traffic, besides those allowed so far.

    Returns the most CPU on a server that only a larger group may yet suit, or BARRED.
    """
    retry, (ledger, limit), (cpu, ram, gpu) = world.scratch.retry, ledgers, needs
    allowed, most = retry.allowed, BARRED
    for server in range(world.site.servers):
        marks, free = retry.marks[server], min(ledger.cpu[server], limit.cpu[server])
        fits = (
            (free >= cpu)
            & (min(ledger.ram[server], limit.ram[server]) >= ram)
            & (min(ledger.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
            & (marks & (Mark.OUTSIDE | Mark.FAILED) == 0)
        )
        owed = retry.owed[server] - retry.local[server] + later
        spare = min(ledger.bandwidth[server], limit.bandwidth[server])
        carries = (owed + earlier - retry.local[server] <= spare) & (
            (owed == 0) | (marks & Mark.CLOSED == 0)
        )
        is_allowed = (fits & carries) | ((size > 1) & (allowed.cpu[server] != BARRED))
        allowed.cpu[server], allowed.seen.gpu[server] = NEVER if is_allowed else BARRED, TOP
        most = max(most, free if fits & (not is_allowed) else BARRED)
    return most


@compiled
def allow_servers(world: World, ledger: Ledger, limit: Ledger) -> None:
    """Allow the servers whose own links can carry the next pod's traffic.

    Traffic within a server is free, so the pod may count on taking the pods after it along.
    """
    retry, demand = world.scratch.retry, world.demand
    cpu = ram = gpu = earlier = later = 0
    end, most_cpu, least_later = retry.placed, NEVER, NEVER
    while end < retry.pods:
        pod = retry.first_pod + retry.order[end]
        cpu, ram = cpu + demand.cpu.pod_min[pod], ram + demand.ram.pod_min[pod]
        gpu += demand.pod_gpu[pod]
        if cpu > most_cpu:
            break
        more_earlier, more_later = add_to_group(world, end, 1)
        earlier, later, end = earlier + more_earlier, later + more_later, end + 1
        if more_earlier > 0 or later < least_later:  # or else a smaller group suits every server
            needs, size, least_later = (cpu, ram, gpu), end - retry.placed, later
            most_cpu = allow_group(world, (ledger, limit), needs, earlier, later, size)
    for position in range(retry.placed, end):
        add_to_group(world, position, -1)


@compiled
def allow_only(world: World, ledger: Ledger, limit: Ledger, only: int, pod: int) -> None:
    allowed = world.scratch.retry.allowed
    for server in range(world.site.servers):
        allowed.cpu[server] = BARRED
    if has_room(world, ledger, limit, only, pod):
        allowed.cpu[only] = NEVER
