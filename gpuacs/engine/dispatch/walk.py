"""A pass: the walk along the queue, and what each dispatch does when a request fails."""

from gpuacs.engine.booking import covers
from gpuacs.engine.codes import NEVER, NONE, Dispatch, Status
from gpuacs.engine.dispatch import easy, elastic, plans, reserve, stepping
from gpuacs.engine.dispatch.slurm import passes as slurm
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import has_no_server
from gpuacs.engine.preemption import may_preempt, start_by_preempting
from gpuacs.engine.queue import index, limits, waiting
from gpuacs.engine.queue.reclaim import reclaim_quota
from gpuacs.engine.requests import free_cpu, has_elastic_dispatch, tenant_of, waits_in_vain
from gpuacs.engine.world import World


@compiled
def begin_pass(world: World, first_newcomer: int) -> None:
    """Set the cursor for a new pass.

    `first_newcomer` is NONE unless arrivals are all that has happened since the last pass.
    """
    queue = world.queue
    world.queue_index.surveyed, world.queue_index.tests_cuts = NONE, 0
    if world.limits.table.count > 0:
        world.limits.passes += 1
    if has_elastic_dispatch(world):
        elastic.begin_pass(world, first_newcomer)
    elif world.policy.dispatch == Dispatch.SLURM:
        slurm.begin_pass(world)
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
    elif dispatch == Dispatch.SLURM:
        time = slurm.end_pass(world)
    elif dispatch == Dispatch.HOST:
        time = stepping.wake_time(world)
    elif has_elastic_dispatch(world):
        elastic.end_pass(world)
    return time


@hook(Part.RULES)
def begin_tenant(world: World) -> None:
    """Begin the walk over the next tenant's requests, by finding where they end."""
    queue = world.queue
    last = int(world.tenants.last_rank[tenant_of(world, queue.cursor)])
    others_wait = queue.rank[queue.before[queue.end]] > last
    queue.next_tenant = waiting.follower(world, last) if others_wait else queue.end
    world.backfill.shadow_time, world.queue_index.surveyed = NEVER, NONE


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


@inlined
@compiled
def skip_ahead(world: World) -> None:
    """Pass over requests that cannot start, once one has failed in this pass, unless they matter.

    A head matters to EASY, and any request matters where it can block its followers.
    """
    is_backfilling = world.backfill.shadow_time != NEVER
    if not is_long(world):
        if is_backfilling and not world.limits.table.any_blocks:
            world.queue.cursor = easy.first_to_backfill(world, world.queue.cursor)
    elif NONE < world.queue_index.surveyed < world.schedule.starts and (
        is_backfilling or world.policy.dispatch == Dispatch.GREEDY
    ):
        index.skip_infeasible(world, Status.NO_SERVER)


@compiled
def next_request(world: World) -> int:
    """Return the next request of this pass that is worth an attempt, or NONE at its end."""
    dispatch, queue = world.policy.dispatch, world.queue
    if dispatch == Dispatch.RESERVE:
        return reserve.next_request(world)
    if dispatch == Dispatch.SLURM:
        return slurm.next_request(world)
    if dispatch == Dispatch.HOST:
        return stepping.next_request(world)
    if has_elastic_dispatch(world):
        return elastic.next_request(world)
    while queue.cursor != queue.end:
        if queue.cursor == queue.next_tenant:
            begin_tenant(world)
        skip_ahead(world)
        if queue.cursor == queue.next_tenant:
            continue
        request = queue.cursor
        queue.cursor = queue.after[request]
        if limits.is_blocked(world, request) and skips_blocked(world, request):
            continue
        if admit(world, request):
            return request
        wait_or_reject(world, request, Status.NO_SERVER)
    return NONE


@hook(Part.RULES)
def skips_blocked(world: World, request: int) -> bool:
    """Pass over a request that a limit stops, unless it can reclaim its quota. Return which.

    Such a request has no reservation.
    """
    may_reclaim = world.preemption.is_used and world.backfill.shadow_time == NEVER
    if may_reclaim and reclaim_quota(world, request):
        return False
    if world.policy.dispatch == Dispatch.IMMEDIATE:
        reject(world, request, Status.LIMIT)
    else:
        plans.cancel(world, request)
        limits.block_followers(world, request)
    return True


@hook(Part.PREEMPTION)
def preempts(world: World, request: int) -> bool:
    """Start a request by preempting, if the dispatch lets it. EASY lets only its head."""
    dispatch, backfill = world.policy.dispatch, world.backfill
    if dispatch == Dispatch.EASY:
        tenant = tenant_of(world, request)
        is_due = backfill.holder[tenant] == request and backfill.reserved_at[tenant] <= world.now
        if backfill.shadow_time != NEVER or is_due:
            return False
    return dispatch < Dispatch.RESERVE and start_by_preempting(world, request)


@compiled
def wait_or_reject(world: World, request: int, cause: int) -> None:
    """Deal with a request that cannot be placed now."""
    dispatch, queue = world.policy.dispatch, world.queue
    if may_preempt(world, request) and preempts(world, request):
        return
    if dispatch == Dispatch.SLURM:
        slurm.pass_over(world, request)
    elif dispatch == Dispatch.IMMEDIATE:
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
    elif dispatch == Dispatch.STRICT or (
        free_cpu(world, request) < world.tenants.least_cpu and not world.preemption.is_used
    ):
        queue.cursor = queue.next_tenant
    still_waits = world.schedule.status[request] == Status.WAITING
    if still_waits and is_long(world) and queue.cursor != queue.next_tenant:
        index.skip_infeasible(world, cause)
