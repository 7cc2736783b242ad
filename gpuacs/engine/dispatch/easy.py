"""EASY backfilling: the blocked head gets a reservation, which later requests must leave intact."""

from gpuacs.engine.booking import book_request, first_crossing
from gpuacs.engine.codes import NEVER, NONE, Status
from gpuacs.engine.dispatch import shadow
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, start
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.attempt import place_alone
from gpuacs.engine.placement.closures import next_reopening
from gpuacs.engine.requests import awaits_repair, free_cpu, is_elastic, only_server, tenant_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.schedule import Allocations
from gpuacs.engine.world import World


@compiled
def limit_for(world: World, request: int) -> FreeResources:
    """Return the view that the request must fit besides the live one."""
    outlasts = world.now + world.requests.walltime[request] > world.backfill.shadow_time
    return world.backfill.shadow if outlasts else world.live


@compiled
def first_to_backfill(world: World, request: int) -> int:
    """Return the first request from this one on whose CPU fits in the total that is free.

    This is EASY's hottest loop.
    """
    requests, queue, backfill = world.requests, world.queue, world.backfill
    free, time_left = free_cpu(world, request), backfill.shadow_time - world.now
    lasting, end = min(free, backfill.shadow.total_cpu), queue.next_tenant
    if only_server(world, request) != NONE:
        lasting = min(free, backfill.shadow.cpu[only_server(world, request)])
    if free < world.tenants.least_cpu:
        return end
    while request != end:
        if requests.cpu.request_min[request] <= (
            free if requests.walltime[request] <= time_left else lasting
        ):
            break
        request = queue.after[request]
    return request


@compiled
def still_blocked(world: World) -> bool:
    """Whether, with nothing finished since the last pass, all that failed in it must fail again.

    That is so on a pool, where less room never helps, while the head and its reservation stand.
    """
    backfill = world.backfill
    return (
        world.cluster.servers == 1
        and not world.policy.filters
        and not world.policy.has_rules
        and world.now < backfill.shadow_time < NEVER
        and world.queue.after[world.queue.end] == backfill.holder[0]
    )


@compiled
def first_newcomer_in_queue(world: World, first: int) -> int:
    """Return the waiting request that is first in the queue, of those numbered from `first`."""
    found, rank = world.queue.end, NEVER
    for request in range(first, world.arrived):
        if world.schedule.status[request] == Status.WAITING and world.queue.rank[request] < rank:
            found, rank = request, int(world.queue.rank[request])
    return found


@compiled
def copy_request(world: World, source: Allocations, target: Allocations, request: int) -> None:
    """Copy a request's servers, grants and paths from one set of allocations to another."""
    requests, max_hops = world.requests, world.cluster.max_hops
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        target.server[pod] = source.server[pod]
        target.cpu[pod], target.ram[pod] = source.cpu[pod], source.ram[pod]
        if world.devices.count > 0:
            for entry in range(world.devices.first_held[pod], world.devices.first_held[pod + 1]):
                target.device[entry] = source.device[entry]
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        target.bandwidth[link], target.hops[link] = source.bandwidth[link], source.hops[link]
        for hop in range(link * max_hops, link * max_hops + int(source.hops[link])):
            target.path[hop] = source.path[hop]
    if is_elastic(world, request):
        target.vm_bandwidth[request] = source.vm_bandwidth[request]
        target.crossings[request], first = source.crossings[request], first_crossing(world, request)
        for each in range(first, first + source.crossings[request]):
            target.crossed[each], target.below[each] = source.crossed[each], source.below[each]


@compiled
def reserve(world: World, tenant: int, head: int) -> None:
    """Reserve at the first planned end where the head fits, if that beats what it holds.

    Placement is not monotone in what is free, so the ends are tried one by one. So are the ends
    of closures.
    """
    backfill, future = world.backfill, world.backfill.shadow
    end, held_at = next_reopening(world, world.now), backfill.reserved_at[tenant]
    if held_at == NEVER or shadow.may_fit_earlier(world):
        end = min(end, shadow.first_end_with_room(world, tenant, head))
    if end >= held_at:
        return
    if held_at != NEVER:
        book_request(world, future, backfill.reserved, head, -1)
    while end < held_at:
        shadow.move_horizon(world, tenant, end)
        if place_alone(world, future, head):
            copy_request(world, world.allocations, backfill.reserved, head)
            backfill.holder[tenant], backfill.reserved_at[tenant] = head, end
            return
        end = min(shadow.end_after_horizon(world, tenant), next_reopening(world, end))
    if held_at != NEVER:
        shadow.move_horizon(world, tenant, held_at)
        book_request(world, future, backfill.reserved, head, 1)


@hook(Part.EASY)
def reserve_for_head(world: World, head: int) -> None:
    """Handle a head that cannot be placed now: start it on its reservation, or reserve for it."""
    backfill, tenant = world.backfill, tenant_of(world, head)
    if head != backfill.holder[tenant]:
        shadow.drop_reservation(world, tenant)
    if backfill.reserved_at[tenant] <= world.now:
        copy_request(world, backfill.reserved, world.allocations, head)
        book_request(world, world.live, world.allocations, head, 1)
        start(world, world.live, head)
        return
    reserve(world, tenant, head)
    if backfill.holder[tenant] != NONE:
        backfill.shadow_time, backfill.tenant = backfill.reserved_at[tenant], tenant
        world.queue_index.surveyed = NONE
    elif not awaits_repair(world):
        reject(world, head, Status.UNPLACEABLE)
