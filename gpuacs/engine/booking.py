"""Taking resources from a ledger. A negative amount, or a sign of -1, gives them back.

An attempt works on a `ledger` and must also stay within a `limit`. They are one ledger, except for
a backfill that outlasts EASY's shadow time, which is booked in both.
"""

from gpuacs.engine.language import compiled, same
from gpuacs.engine.ledger import JOURNAL, Criterion, Ledger
from gpuacs.engine.world import Embedding, World


@compiled
def show(criterion: Criterion, server: int, value: int) -> None:
    before = int(criterion.values[server])
    criterion.values[server] = value
    criterion.squares += (value - before) * (value + before)


@compiled
def note_change(ledger: Ledger, server: int) -> None:
    """Rankings scan as far as the first server that has never been used."""
    seen = ledger.seen
    if server + 1 >= seen.count:
        more = min(server + 2 - seen.count, seen.repeats)
        seen.count, seen.repeats = seen.count + more, seen.repeats - more
    ledger.journal[ledger.changes & (JOURNAL - 1)] = server
    ledger.changes += 1


@compiled
def book_amounts(world: World, ledger: Ledger, server: int, cpu: int, ram: int) -> None:
    free_cpu, free_ram = ledger.cpu[server] - cpu, ledger.ram[server] - ram
    ledger.cpu[server], ledger.ram[server] = free_cpu, free_ram
    ledger.total_cpu -= cpu
    ledger.total_ram -= ram
    if world.site.servers > 1:  # a pool's one server is never ranked
        show(ledger.seen.cpu, server, free_cpu >> world.site.scale.cpu_shift)
        show(ledger.seen.ram, server, free_ram >> world.site.scale.ram_shift)
        note_change(ledger, server)


@compiled
def book_pod(world: World, ledger: Ledger, embedding: Embedding, pod: int, sign: int) -> None:
    server, gpu = int(embedding.server[pod]), sign * world.demand.pod_gpu[pod]
    book_amounts(world, ledger, server, sign * embedding.cpu[pod], sign * embedding.ram[pod])
    ledger.seen.gpu[server] -= gpu
    ledger.total_gpu -= gpu
    pods = int(ledger.seen.pods.values[server])
    show(ledger.seen.pods, server, pods + sign)
    ledger.busy_servers += int(pods == 0) - int(pods + sign == 0)


@compiled
def book_port(world: World, ledger: Ledger, server: int, amount: int) -> None:
    free = ledger.bandwidth[server] - amount
    ledger.bandwidth[server] = free
    show(ledger.seen.bandwidth, server, free >> world.site.scale.bandwidth_shift)
    note_change(ledger, server)


@compiled
def book_path(world: World, ledger: Ledger, embedding: Embedding, link: int, amount: int) -> None:
    site, hops = world.site, int(embedding.hops[link])
    newly_busy = 0
    for hop in range(hops):
        cable = embedding.path[link * site.max_hops + hop]
        free, capacity = ledger.cable[cable], site.cable_capacity[cable]
        ledger.cable[cable] = free - amount
        newly_busy += int(free == capacity) - int(free - amount == capacity)
        if site.cable_source[cable] < site.servers:
            book_port(world, ledger, int(site.cable_source[cable]), amount)
            if site.cable_target[cable] < site.servers:
                book_port(world, ledger, int(site.cable_target[cable]), amount)
    ledger.busy_cables += newly_busy
    ledger.booked_bandwidth += hops * amount


@compiled
def book_request(
    world: World, ledger: Ledger, embedding: Embedding, request: int, sign: int
) -> None:
    demand = world.demand
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        book_pod(world, ledger, embedding, pod, sign)
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        book_path(world, ledger, embedding, link, sign * embedding.bandwidth[link])


@compiled
def claim_pod(world: World, ledger: Ledger, limit: Ledger, pod: int, sign: int) -> None:
    book_pod(world, ledger, world.embedding, pod, sign)
    if not same(ledger, limit):
        book_pod(world, limit, world.embedding, pod, sign)


@compiled
def claim_minimum(world: World, ledger: Ledger, limit: Ledger, pod: int, server: int) -> None:
    demand, embedding = world.demand, world.embedding
    embedding.server[pod] = server
    embedding.cpu[pod], embedding.ram[pod] = demand.cpu.pod_min[pod], demand.ram.pod_min[pod]
    claim_pod(world, ledger, limit, pod, 1)


@compiled
def claim_path(world: World, ledger: Ledger, limit: Ledger, link: int, amount: int) -> None:
    book_path(world, ledger, world.embedding, link, amount)
    if not same(ledger, limit):
        book_path(world, limit, world.embedding, link, amount)


@compiled
def spare(ledger: Ledger, limit: Ledger, cable: int) -> int:
    """The bandwidth that an attempt may take on a cable."""
    return min(ledger.cable[cable], limit.cable[cable])


@compiled
def covers(world: World, ledger: Ledger, request: int) -> bool:
    """Whether the ledger's totals reach the request's minimum: needed to fit, but not enough."""
    demand = world.demand
    return (
        demand.cpu.request_min[request] <= ledger.total_cpu
        and demand.ram.request_min[request] <= ledger.total_ram
        and demand.request_gpu[request] <= ledger.total_gpu
    )
