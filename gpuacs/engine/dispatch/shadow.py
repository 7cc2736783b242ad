"""EASY's view of the future: each tenant's servers as planned at a time called its horizon.

The shadow holds the running requests that are planned to end after the horizon, and the
reservation. It is kept up to date request by request, so no pass copies it.
"""

from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.devices import devices_of
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import free_cpu, tenant_of
from gpuacs.engine.world import World


@inlined
@compiled
def add_running(world: World, request: int, is_in_shadow: bool) -> None:
    """Insert a running request among the planned ends, and in the shadow if it ends late enough."""
    backfill, tenant = world.backfill, tenant_of(world, request)
    ends, owners, end = backfill.end, backfill.request, world.schedule.planned_end[request]
    first = int(backfill.first[tenant])
    slot = first + backfill.count[tenant]
    backfill.count[tenant] += 1
    while slot > first and ends[slot - 1] < end:
        ends[slot], owners[slot] = ends[slot - 1], owners[slot - 1]
        slot -= 1
    ends[slot], owners[slot] = end, request
    if end > backfill.horizon[tenant]:
        backfill.held[tenant] += 1
        if not is_in_shadow:
            book_request(world, backfill.shadow, world.allocations, request, 1)


@hook(Part.EASY)
def add_started(world: World, request: int, is_in_shadow: bool) -> None:
    """Enter a request that has started.

    A backfill that outlasts the shadow time is in the shadow already, since that was its limit.
    """
    world.schedule.planned_end[request] = world.now + world.requests.walltime[request]
    if world.backfill.shadow_time == NEVER:  # the holder has started, or a newcomer overtook it
        drop_reservation(world, tenant_of(world, request))
    add_running(world, request, is_in_shadow)


@hook(Part.EASY)
def remove_running(world: World, request: int) -> None:
    """Remove a request from the planned ends, and from the shadow."""
    backfill, tenant = world.backfill, tenant_of(world, request)
    ends, owners = backfill.end, backfill.request
    backfill.count[tenant] -= 1
    slot = int(backfill.first[tenant]) + backfill.count[tenant]
    end, moved = ends[slot], owners[slot]
    while moved != request:
        slot -= 1
        ends[slot], end = end, ends[slot]
        owners[slot], moved = moved, owners[slot]
    if end > backfill.horizon[tenant]:
        backfill.held[tenant] -= 1
        book_request(world, backfill.shadow, world.allocations, request, -1)


@hook(Part.EASY)
def restore_running(world: World, request: int) -> None:
    drop_reservation(world, tenant_of(world, request))
    add_running(world, request, False)


@hook(Part.EASY)
def drop_reservation(world: World, tenant: int) -> None:
    """Cancel a tenant's reservation. A pass that was backfilling around it returns to the head."""
    backfill = world.backfill
    holder = int(backfill.holder[tenant])
    if holder != NONE:
        book_request(world, backfill.shadow, backfill.reserved, holder, -1)
        backfill.holder[tenant], backfill.reserved_at[tenant] = NONE, NEVER
        if backfill.shadow_time != NEVER and backfill.tenant == tenant:
            backfill.shadow_time, world.queue.cursor = NEVER, holder


@compiled
def end_after_horizon(world: World, tenant: int) -> int:
    """Return the first planned end after the tenant's horizon, or NEVER."""
    backfill, held = world.backfill, world.backfill.held[tenant]
    return backfill.end[backfill.first[tenant] + held - 1] if held > 0 else NEVER


@compiled
def move_horizon(world: World, tenant: int, time: int) -> None:
    """Move a tenant's shadow to another time, by booking or releasing the requests between."""
    backfill, first = world.backfill, int(world.backfill.first[tenant])
    slot, end = first + backfill.held[tenant], first + backfill.count[tenant]
    while slot > first and backfill.end[slot - 1] <= time:
        slot -= 1
        book_request(world, backfill.shadow, world.allocations, backfill.request[slot], -1)
    while slot < end and backfill.end[slot] > time:
        book_request(world, backfill.shadow, world.allocations, backfill.request[slot], 1)
        slot += 1
    backfill.held[tenant], backfill.horizon[tenant] = slot - first, time


@compiled
def may_fit_earlier(world: World) -> bool:
    """Whether the reservation may do without the CPU of the requests that end at its time."""
    backfill, first_pod = world.backfill, world.requests.first_pod
    slot, cpu = int(backfill.held[0]), backfill.shadow.total_cpu
    while slot < backfill.count[0] and backfill.end[slot] == backfill.horizon[0]:
        for pod in range(first_pod[backfill.request[slot]], first_pod[backfill.request[slot] + 1]):
            cpu -= world.allocations.cpu[pod]
        slot += 1
    return cpu >= 0 or world.tenants.count > 1


@compiled
def first_end_with_room(world: World, tenant: int, request: int) -> int:
    """Return the first planned end by which enough is free in all for the request, or NEVER."""
    requests, live, backfill = world.requests, world.live, world.backfill
    cpu = requests.cpu.request_min[request] - free_cpu(world, request)
    ram = requests.ram.request_min[request] - live.total_ram
    gpu = requests.request_gpu[request] - live.total_gpu
    first = int(backfill.first[tenant])
    for slot in range(first + backfill.count[tenant] - 1, first - 1, -1):
        ending = backfill.request[slot]
        for pod in range(requests.first_pod[ending], requests.first_pod[ending + 1]):
            cpu -= world.allocations.cpu[pod]
            ram -= world.allocations.ram[pod]
            gpu -= devices_of(world, pod)  # the end of a share may leave its GPU untouched
        if max(cpu, ram, gpu) <= 0:
            return backfill.end[slot]
    return NEVER
