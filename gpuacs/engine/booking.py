"""Taking resources from a resources. A negative amount, or a sign of -1, gives them back.

An attempt works on a `resources` and must also stay within a `limit`. They are one resources, except for
a backfill that outlasts EASY's shadow time, which is booked in both.
"""

from gpuacs.engine.language import compiled, same
from gpuacs.engine.resources import JOURNAL, Criterion, FreeResources
from gpuacs.engine.world import Allocations, World


@compiled
def show(criterion: Criterion, server: int, value: int) -> None:
    before = int(criterion.values[server])
    criterion.values[server] = value
    criterion.squares += (value - before) * (value + before)


@compiled
def note_change(resources: FreeResources, server: int) -> None:
    """Rankings scan as far as the first server that has never been used."""
    seen = resources.seen
    if server + 1 >= seen.count:
        more = min(server + 2 - seen.count, seen.repeats)
        seen.count, seen.repeats = seen.count + more, seen.repeats - more
    resources.journal[resources.changes & (JOURNAL - 1)] = server
    resources.changes += 1


@compiled
def book_amounts(world: World, resources: FreeResources, server: int, cpu: int, ram: int) -> None:
    free_cpu, free_ram = resources.cpu[server] - cpu, resources.ram[server] - ram
    resources.cpu[server], resources.ram[server] = free_cpu, free_ram
    resources.total_cpu -= cpu
    resources.total_ram -= ram
    if world.cluster.servers > 1:  # a pool's one server is never ranked
        show(resources.seen.cpu, server, free_cpu >> world.cluster.scale.cpu_shift)
        show(resources.seen.ram, server, free_ram >> world.cluster.scale.ram_shift)
        note_change(resources, server)


@compiled
def book_pod(
    world: World, resources: FreeResources, allocations: Allocations, pod: int, sign: int
) -> None:
    server, gpu = int(allocations.server[pod]), sign * world.requests.pod_gpu[pod]
    book_amounts(world, resources, server, sign * allocations.cpu[pod], sign * allocations.ram[pod])
    resources.seen.gpu[server] -= gpu
    resources.total_gpu -= gpu
    pods = int(resources.seen.pods.values[server])
    show(resources.seen.pods, server, pods + sign)
    resources.busy_servers += int(pods == 0) - int(pods + sign == 0)


@compiled
def book_port(world: World, resources: FreeResources, server: int, amount: int) -> None:
    free = resources.bandwidth[server] - amount
    resources.bandwidth[server] = free
    show(resources.seen.bandwidth, server, free >> world.cluster.scale.bandwidth_shift)
    note_change(resources, server)


@compiled
def book_path(
    world: World, resources: FreeResources, allocations: Allocations, link: int, amount: int
) -> None:
    cluster, hops = world.cluster, int(allocations.hops[link])
    newly_busy = 0
    for hop in range(hops):
        cable = allocations.path[link * cluster.max_hops + hop]
        free, capacity = resources.cable[cable], cluster.cable_capacity[cable]
        resources.cable[cable] = free - amount
        newly_busy += int(free == capacity) - int(free - amount == capacity)
        if cluster.cable_source[cable] < cluster.servers:
            book_port(world, resources, int(cluster.cable_source[cable]), amount)
            if cluster.cable_target[cable] < cluster.servers:
                book_port(world, resources, int(cluster.cable_target[cable]), amount)
    resources.busy_cables += newly_busy
    resources.booked_bandwidth += hops * amount


@compiled
def book_request(
    world: World, resources: FreeResources, allocations: Allocations, request: int, sign: int
) -> None:
    requests = world.requests
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        book_pod(world, resources, allocations, pod, sign)
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        book_path(world, resources, allocations, link, sign * allocations.bandwidth[link])


@compiled
def claim_pod(
    world: World, resources: FreeResources, limit: FreeResources, pod: int, sign: int
) -> None:
    book_pod(world, resources, world.allocations, pod, sign)
    if not same(resources, limit):
        book_pod(world, limit, world.allocations, pod, sign)


@compiled
def claim_minimum(
    world: World, resources: FreeResources, limit: FreeResources, pod: int, server: int
) -> None:
    requests, allocations = world.requests, world.allocations
    allocations.server[pod] = server
    allocations.cpu[pod], allocations.ram[pod] = (
        requests.cpu.pod_min[pod],
        requests.ram.pod_min[pod],
    )
    claim_pod(world, resources, limit, pod, 1)


@compiled
def claim_path(
    world: World, resources: FreeResources, limit: FreeResources, link: int, amount: int
) -> None:
    book_path(world, resources, world.allocations, link, amount)
    if not same(resources, limit):
        book_path(world, limit, world.allocations, link, amount)


@compiled
def spare(resources: FreeResources, limit: FreeResources, cable: int) -> int:
    """The bandwidth that an attempt may take on a cable."""
    return min(resources.cable[cable], limit.cable[cable])


@compiled
def covers(world: World, resources: FreeResources, request: int) -> bool:
    """Whether the resources's totals reach the request's minimum: needed to fit, but not enough."""
    requests = world.requests
    return (
        requests.cpu.request_min[request] <= resources.total_cpu
        and requests.ram.request_min[request] <= resources.total_ram
        and requests.request_gpu[request] <= resources.total_gpu
    )
