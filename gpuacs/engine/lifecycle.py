"""What happens to a request: it arrives, and is rejected or starts and stops."""

from gpuacs.engine import heap
from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import Cause, Dispatch, Status
from gpuacs.engine.dispatch import plans
from gpuacs.engine.grants import grow
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue import holds, limits, multifactor, waiting
from gpuacs.engine.restarts import is_cut_short, is_hopeless
from gpuacs.engine.slowdown import sources
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World


@hook(Part.CORE)
def reject(world: World, request: int, reason: int) -> None:
    """Reject a request now, for the given reason."""
    schedule = world.schedule
    if schedule.status[request] == Status.WAITING:
        waiting.leave(world, request)
        plans.cancel(world, request)
    schedule.status[request], schedule.decided_at[request] = reason, world.now
    if world.holds.followers.count > 0:
        holds.settle(world, request, True, False)


@inlined
@hook(Part.CORE)
def enqueue(world: World, request: int, status: int) -> None:
    """Let a request wait, unless the status is a reason to reject it."""
    if status == Status.WAITING:
        world.schedule.status[request] = status
        waiting.join(world, request)
    else:
        reject(world, request, status)


@hook(Part.CORE)
def start(world: World, limit: FreeResources, request: int) -> None:
    """Grow and commit a request that is booked at its minimums."""
    schedule = world.schedule
    if world.requests.may_grow:
        grow(world, limit, request)
    waiting.leave(world, request)
    schedule.status[request], schedule.decided_at[request] = Status.STARTED, world.now
    schedule.order[request] = schedule.starts
    schedule.starts += 1
    plans.add(world, limit, request)
    if world.policy.has_rules:
        note_start(world, request)
    if world.progress.is_used:
        sources.add(world, request)
    else:
        heap.push(world.finishes, world.now + world.requests.duration[request], request)


@inlined
@hook(Part.CORE)
def stop(world: World, request: int, cause: int) -> None:
    """End a request's attempt, log it, and free what it holds."""
    log, row = world.logs.attempts, world.logs.attempts.count
    log.request[row], log.start[row] = request, world.schedule.decided_at[request]
    log.end[row], log.cause[row], log.count = world.now, cause, row + 1
    book_request(world, world.live, world.allocations, request, -1)
    plans.release(world, request, True)
    if world.progress.is_used:
        sources.remove(world, request, cause)
    if world.policy.has_rules:
        note_stop(world, request, cause)
    if cause >= Cause.PREEMPTED:
        requeue(world, request)


@hook(Part.RULES)
def note_start(world: World, request: int) -> None:
    """Tell the site's rules that a request has started."""
    limits.count_running(world, request, 1)
    if world.holds.followers.count > 0:
        holds.settle(world, request, False, True)


@hook(Part.RULES)
def note_stop(world: World, request: int, cause: int) -> None:
    """Tell the site's rules that a request has stopped."""
    limits.count_running(world, request, -1)
    if world.fair_share.is_used:
        multifactor.charge_stop(world, request)
    if world.holds.followers.count > 0 and cause < Cause.PREEMPTED:
        is_whole = not is_cut_short(world, request)
        holds.settle(world, request, True, cause == Cause.FINISHED and is_whole)


@compiled
def log_allocations(world: World, request: int) -> None:
    """Log what the pods of an interrupted request held, and reset their growth."""
    log, allocations = world.logs.allocations, world.allocations
    first_pod = world.requests.first_pod
    for pod in range(first_pod[request], first_pod[request + 1]):
        log.attempt[log.count] = world.logs.attempts.count - 1
        log.server[log.count], log.cpu[log.count] = allocations.server[pod], allocations.cpu[pod]
        log.ram[log.count] = allocations.ram[pod]
        log.count += 1
        allocations.cpu_step[pod] = allocations.ram_step[pod] = 0


@hook(Part.PROGRESS)
def requeue(world: World, request: int) -> None:
    """Put an interrupted request back in its old place in the queue."""
    latest_start, expiring = world.requests.latest_start, world.arrivals.expiring
    log_allocations(world, request)
    while world.expired > 0 and latest_start[expiring[world.expired - 1]] >= world.now:
        world.expired -= 1  # its deadline may have been passed over while it ran
    is_late = latest_start[request] < world.now and not plans.chooses_option(world, request)
    is_held = world.policy.dispatch != Dispatch.HOST or world.preemption.requeue_delay > 0
    if is_hopeless(world, request):
        reject(world, request, Status.NO_PROGRESS)
    elif world.preemption.is_used and is_held and not is_late:  # it joins after the pass, or later
        holds.hold(world, request, world.now + world.preemption.requeue_delay)
        world.holds.eligible[request] = world.holds.ready[request]
    else:
        enqueue(world, request, Status.DEADLINE if is_late else Status.WAITING)
