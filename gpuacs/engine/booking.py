"""Taking resources from a view of what is free. A negative amount or sign gives them back.

An attempt works on a `view` and must also stay within a `limit`. They are the same, except for a
backfill that outlasts EASY's shadow time, which is booked in both.
"""

from gpuacs.engine.devices import book_devices, choose_devices
from gpuacs.engine.language import compiled, inlined, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.state.resources import JOURNAL, Criterion, FreeResources
from gpuacs.engine.state.schedule import Allocations
from gpuacs.engine.world import World


@compiled
def set_criterion(criterion: Criterion, server: int, value: int) -> None:
    """Set a server's value of a criterion, and keep the criterion's sum of squares."""
    before = int(criterion.values[server])
    criterion.values[server] = value
    criterion.squares += (value - before) * (value + before)


@compiled
def note_change(view: FreeResources, server: int) -> None:
    """Record that a server has changed, and extend the rankings' scan to the next one.

    Rankings scan only as far as the first server that has never been used.
    """
    seen = view.seen
    if server + 1 >= seen.count:
        more = min(server + 2 - seen.count, seen.repeats)
        seen.count, seen.repeats = seen.count + more, seen.repeats - more
    view.journal[view.changes & (JOURNAL - 1)] = server
    view.changes += 1


@inlined
@compiled
def book_amounts(world: World, view: FreeResources, server: int, cpu: int, ram: int) -> None:
    """Take CPU and memory on a server."""
    free_cpu, free_ram = view.cpu[server] - cpu, view.ram[server] - ram
    view.cpu[server], view.ram[server] = free_cpu, free_ram
    view.total_cpu -= cpu
    view.total_ram -= ram
    if world.cluster.servers > 1:  # a pool's one server is never ranked
        set_criterion(view.seen.cpu, server, free_cpu >> world.cluster.scale.cpu_shift)
        set_criterion(view.seen.ram, server, free_ram >> world.cluster.scale.ram_shift)
        note_change(view, server)


@hook(Part.FILTER)
def book_extras(
    world: World, view: FreeResources, allocations: Allocations, pod: int, sign: int
) -> None:
    """Take what a pod holds of the further resources."""
    extras, kind, server = world.extras, world.extras.kind_of[pod], int(allocations.server[pod])
    for entry in range(extras.first[kind], extras.first[kind + 1]):
        row = int(extras.resource[entry]) * world.cluster.servers
        view.extra[row + server] -= sign * extras.holds[entry]
    if world.devices.count > 0:
        book_devices(world, view, allocations, pod, sign)


@inlined
@hook(Part.CORE)
def book_pod(
    world: World, view: FreeResources, allocations: Allocations, pod: int, sign: int
) -> None:
    """Take all that a pod is allocated, on its server."""
    server, gpu = int(allocations.server[pod]), sign * world.requests.pod_gpu[pod]
    book_amounts(world, view, server, sign * allocations.cpu[pod], sign * allocations.ram[pod])
    view.seen.gpu[server] -= gpu
    view.total_gpu -= gpu
    pods = int(view.seen.pods.values[server])
    set_criterion(view.seen.pods, server, pods + sign)
    view.busy_servers += int(pods == 0) - int(pods + sign == 0)
    if world.extras.count > 0:
        book_extras(world, view, allocations, pod, sign)


@compiled
def book_port(world: World, view: FreeResources, server: int, amount: int) -> None:
    """Take bandwidth from the total of a server's own cables."""
    free = view.bandwidth[server] - amount
    view.bandwidth[server] = free
    set_criterion(view.seen.bandwidth, server, max(free, 0) >> world.cluster.scale.bandwidth_shift)
    note_change(view, server)


@inlined
@compiled
def book_cable(world: World, view: FreeResources, cable: int, amount: int) -> int:
    """Take bandwidth on a cable, and return the change in the number of busy cables.

    The caller keeps the totals.
    """
    cluster = world.cluster
    free, capacity = view.cable[cable], cluster.cable_capacity[cable]
    view.cable[cable] = free - amount
    if cluster.cable_source[cable] < cluster.servers:
        book_port(world, view, int(cluster.cable_source[cable]), amount)
        if cluster.cable_target[cable] < cluster.servers:
            book_port(world, view, int(cluster.cable_target[cable]), amount)
    return int(free == capacity) - int(free - amount == capacity)


@compiled
def book_path(
    world: World, view: FreeResources, allocations: Allocations, link: int, amount: int
) -> None:
    """Take bandwidth on every cable of a link's path."""
    first, hops, newly_busy = link * world.cluster.max_hops, int(allocations.hops[link]), 0
    for hop in range(first, first + hops):
        newly_busy += book_cable(world, view, allocations.path[hop], amount)
    view.busy_cables += newly_busy
    view.booked_bandwidth += hops * amount


@compiled
def first_crossing(world: World, job: int) -> int:
    """Return where an elastic job's crossings (the cables between its VMs) begin."""
    return int(world.requests.first_pod[job]) * world.tree.levels


@compiled
def smaller_side(world: World, allocations: Allocations, job: int, crossing: int) -> int:
    """Return how many of an elastic job's VMs are on the smaller side of a cable."""
    below, first_pod = int(allocations.below[crossing]), world.requests.first_pod
    return min(below, int(first_pod[job + 1] - first_pod[job]) - below)


@hook(Part.VIRTUAL_CLUSTERS)
def book_crossings(
    world: World, view: FreeResources, allocations: Allocations, job: int, bandwidth: int
) -> None:
    """Reserve this much for each VM of an elastic job, on the cables between them."""
    first = first_crossing(world, job)
    for crossing in range(first, first + allocations.crossings[job] * int(bandwidth != 0)):
        amount = smaller_side(world, allocations, job, crossing) * bandwidth
        view.busy_cables += book_cable(world, view, allocations.crossed[crossing], amount)
        view.booked_bandwidth += amount


@hook(Part.CORE)
def book_request(
    world: World, view: FreeResources, allocations: Allocations, request: int, sign: int
) -> None:
    """Take all that a request is allocated: its pods, its links and its crossings."""
    requests = world.requests
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        book_pod(world, view, allocations, pod, sign)
    if requests.most_links > 0:
        for link in range(requests.first_link[request], requests.first_link[request + 1]):
            book_path(world, view, allocations, link, sign * allocations.bandwidth[link])
    if is_elastic(world, request):
        book_crossings(world, view, allocations, request, sign * allocations.vm_bandwidth[request])


@inlined
@hook(Part.CORE)
def claim_pod(world: World, view: FreeResources, limit: FreeResources, pod: int, sign: int) -> None:
    """Book a pod in both the view and the limit."""
    book_pod(world, view, world.allocations, pod, sign)
    if not same(view, limit):
        book_pod(world, limit, world.allocations, pod, sign)


@inlined
@hook(Part.CORE)
def claim_minimum(
    world: World, view: FreeResources, limit: FreeResources, pod: int, server: int
) -> None:
    """Allocate a pod its minimums on a server, and book them."""
    requests, allocations = world.requests, world.allocations
    allocations.server[pod] = server
    allocations.cpu[pod] = requests.cpu.pod_min[pod]
    allocations.ram[pod] = requests.ram.pod_min[pod]
    if world.devices.count > 0:
        choose_devices(world, view, limit, pod)
    claim_pod(world, view, limit, pod, 1)


@hook(Part.CORE)
def undo_pods(
    world: World, view: FreeResources, limit: FreeResources, request: int, end: int
) -> None:
    """Give back the request's pods before `end`."""
    for pod in range(world.requests.first_pod[request], end):
        claim_pod(world, view, limit, pod, -1)


@inlined
@hook(Part.CORE)
def claim_path(
    world: World, view: FreeResources, limit: FreeResources, link: int, amount: int
) -> None:
    """Book bandwidth along a link's path in both the view and the limit."""
    book_path(world, view, world.allocations, link, amount)
    if not same(view, limit):
        book_path(world, limit, world.allocations, link, amount)


@compiled
def spare(view: FreeResources, limit: FreeResources, cable: int) -> int:
    """Return the bandwidth that an attempt may take on a cable."""
    return min(view.cable[cable], limit.cable[cable]) + view.credit


@compiled
def spare_at(view: FreeResources, limit: FreeResources, server: int) -> int:
    """Return the same for a server's own cables together."""
    return min(view.bandwidth[server], limit.bandwidth[server]) + view.credit


@compiled
def covers(world: World, view: FreeResources, request: int) -> bool:
    """Whether the view's totals reach the request's minimums, which it needs in order to fit."""
    requests = world.requests
    return (
        requests.cpu.request_min[request] <= view.total_cpu
        and requests.ram.request_min[request] <= view.total_ram
        and requests.request_gpu[request] <= view.total_gpu
    )


@compiled
def fits(world: World, view: FreeResources, limit: FreeResources, server: int, pod: int) -> bool:
    """Whether the server has the CPU, memory and GPUs for the pod's minimum."""
    requests = world.requests
    return (
        (min(view.cpu[server], limit.cpu[server]) >= requests.cpu.pod_min[pod])
        & (min(view.ram[server], limit.ram[server]) >= requests.ram.pod_min[pod])
        & (min(view.seen.gpu[server], limit.seen.gpu[server]) >= requests.pod_gpu[pod])
    )
