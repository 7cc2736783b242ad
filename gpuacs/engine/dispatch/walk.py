"""A pass: the walk along the queue, and what each dispatch does when a request fails."""

from gpuacs.engine.booking import covers
from gpuacs.engine.codes import NEVER, NONE, Dispatch, Status
from gpuacs.engine.dispatch import easy, elastic, reserve, stepping
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import has_no_server
from gpuacs.engine.queue import index, waiting
from gpuacs.engine.requests import has_elastic_dispatch, waits_in_vain
from gpuacs.engine.world import World


@compiled
def begin_pass(world: World, first_newcomer: int) -> None:
    """Set the cursor for a new pass.

    `first_newcomer` is NONE unless arrivals are all that has happened since the last pass.
    """
    queue = world.queue
    world.queue_index.surveyed = NONE
    if has_elastic_dispatch(world):
        elastic.begin_pass(world, first_newcomer)
    elif first_newcomer != NONE and easy.still_blocked(world):
        queue.cursor = easy.first_newcomer_in_queue(world, first_newcomer)
    else:
        queue.cursor, world.backfill.shadow_time = queue.after[queue.end], NEVER
        queue.next_tenant = queue.end if world.tenants.count == 1 else queue.cursor


@compiled
def end_pass(world: World) -> int:
    """Return the time at which the dispatch wants its next pass, or NEVER."""
    dispatch, time = world.policy.dispatch, NEVER
    if dispatch == Dispatch.EASY:
        for tenant in range(world.tenants.count):
            time = min(time, world.backfill.reserved_at[tenant])
    elif dispatch == Dispatch.RESERVE:
        reservations = world.reservations
        time, reservations.next_start, reservations.ended_early = reservations.next_start, NEVER, 0
    elif dispatch == Dispatch.HOST:
        time = stepping.wake_time(world)
    elif has_elastic_dispatch(world):
        elastic.end_pass(world)
    return time


@hook(Part.HOSTS)
def begin_tenant(world: World) -> None:
    """Begin the walk over the next tenant's requests, by finding where they end."""
    queue = world.queue
    last = int(world.tenants.last_rank[queue.cursor % world.tenants.count])
    others_wait = queue.rank[queue.before[queue.end]] > last
    queue.next_tenant = waiting.follower(world, last) if others_wait else queue.end
    world.backfill.shadow_time = NEVER


@compiled
def free_cpu(world: World, request: int) -> int:
    """Return the free CPU on the servers of the request's tenant."""
    tenants = world.tenants
    return world.live.total_cpu if tenants.count == 1 else tenants.free_cpu[request % tenants.count]


@compiled
def is_long(world: World) -> bool:
    """Whether the queue is long enough for its shortcuts to pay."""
    return world.queue.length >= world.index_settings.long_queue


@compiled
def admit(world: World, request: int) -> bool:
    """Whether the request passes the quick tests, without which an attempt must fail."""
    return (
        world.requests.cpu.request_min[request] <= free_cpu(world, request)
        and covers(world, world.live, request)
        and covers(world, easy.limit_for(world, request), request)
        and not (world.extras.count > 0 and is_long(world) and has_no_server(world, request))
    )


@compiled
def next_request(world: World) -> int:
    """Return the next request of this pass that is worth an attempt, or NONE at its end."""
    dispatch, queue = world.policy.dispatch, world.queue
    if dispatch == Dispatch.RESERVE:
        return reserve.next_request(world)
    if dispatch == Dispatch.HOST:
        return stepping.next_request(world)
    if has_elastic_dispatch(world):
        return elastic.next_request(world)
    while queue.cursor != queue.end:
        if queue.cursor == queue.next_tenant:
            begin_tenant(world)
        if world.backfill.shadow_time != NEVER and not is_long(world):
            queue.cursor = easy.first_to_backfill(world, queue.cursor)
            if queue.cursor == queue.next_tenant:
                continue
        request = queue.cursor
        queue.cursor = queue.after[request]
        if admit(world, request):
            return request
        wait_or_reject(world, request, Status.NO_SERVER)
    return NONE


@compiled
def wait_or_reject(world: World, request: int, cause: int) -> None:
    """Deal with a request that cannot be placed now."""
    dispatch, queue = world.policy.dispatch, world.queue
    if dispatch == Dispatch.IMMEDIATE:
        reject(world, request, cause)
    elif dispatch == Dispatch.EASY:
        if world.backfill.shadow_time == NEVER:
            easy.reserve_for_head(world, request)
        if world.backfill.shadow_time == NEVER:  # the next request is the head
            return
    elif dispatch == Dispatch.HOST or has_elastic_dispatch(world):  # they see that it still waits
        return
    elif waits_in_vain(world, request):
        reject(world, request, Status.UNPLACEABLE)
    elif dispatch == Dispatch.STRICT or free_cpu(world, request) < world.tenants.least_cpu:
        queue.cursor = queue.next_tenant
    still_waits = cause == Status.NO_SERVER and world.schedule.status[request] == Status.WAITING
    if still_waits and is_long(world) and queue.cursor != queue.next_tenant:
        index.skip_infeasible(world)
