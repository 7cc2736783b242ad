"""The events of an instant, and the time of the next. Outages have a module of their own."""

from gpuacs.engine import heap
from gpuacs.engine.codes import NEVER, NONE, Cause, Dispatch, Overrun, Status
from gpuacs.engine.dispatch import plans
from gpuacs.engine.language import compiled, prefetch
from gpuacs.engine.lifecycle import enqueue, reject, stop
from gpuacs.engine.network.flows import hooks as flows
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.closures import next_reopening
from gpuacs.engine.preemption import next_exposure
from gpuacs.engine.queue.holds import hold
from gpuacs.engine.queue.service import next_demotion
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.slowdown import progress
from gpuacs.engine.world import World


@compiled
def expire(world: World) -> int:
    """Reject the waiting requests whose latest start was this pass.

    Returns when deadlines next call for a pass, which is now if any request was rejected.
    """
    listed, rejected_any = world.arrivals, False
    while world.expired < listed.deadlines:
        request = listed.expiring[world.expired]
        status, latest = world.schedule.status[request], world.requests.latest_start[request]
        if status <= Status.WAITING and latest <= world.now and request < world.arrived:
            reject(world, request, Status.DEADLINE)
            rejected_any = True
        elif status <= Status.WAITING:
            return world.now if rejected_any else latest
        world.expired += 1
    return world.now if rejected_any else NEVER


@compiled
def next_arrival(world: World) -> int:
    requests = world.requests
    return requests.submit[world.arrived] if world.arrived < requests.count else NEVER


@compiled
def arrivals(world: World) -> None:
    """Queue, or reject, every request that arrives now."""
    while next_arrival(world) == world.now:
        status = world.arrivals.status[world.arrived]
        if world.holds.is_used and status == Status.WAITING:
            hold(world, world.arrived, world.now)
        else:
            enqueue(world, world.arrived, status)
        world.arrived += 1


@hook(Part.RULES)
def releases(world: World) -> None:
    """Queue, or reject, every held request whose time has come."""
    holds = world.holds
    while heap.earliest(holds.due) <= world.now:
        request = heap.pop(holds.due)
        status = world.arrivals.status[request]
        if world.schedule.status[request] == Status.EXPECTED:  # its deadline may have passed
            holds.released += 1
            if holds.first_release[request] == NONE and status == Status.WAITING:
                holds.first_release[request] = world.now
            enqueue(world, request, status)


@hook(Part.RULES)
def next_by_rules(world: World) -> int:
    """Return the time of the next release, or of what else may let a waiting request start."""
    time = heap.earliest(world.holds.due)
    if world.queue.length > 0:
        time = min(time, next_reopening(world, world.now))
        if world.fair_share.is_used and not waits_for_nothing(world):
            time = min(time, world.fair_share.next_tick)
        if world.preemption.has_exempt:
            time = min(time, next_exposure(world))
        if world.service.count > 0 and world.preemption.is_used:
            time = min(time, next_demotion(world))
    return time


@compiled
def waits_for_nothing(world: World) -> bool:
    """Whether the run is stuck, so that ticks must not keep it going."""
    is_idle = world.finishes.count == 0 and world.arrived == world.requests.count
    return is_idle and world.policy.dispatch == Dispatch.HOST


@compiled
def next_finish(world: World) -> int:
    """Return the time of the next finish or overrun, or NEVER."""
    return progress.next_event(world) if world.progress.is_used else heap.earliest(world.finishes)


@compiled
def is_any_due(world: World) -> bool:
    """Whether a request finishes or overruns now. No event is earlier than its time in the heap."""
    return heap.earliest(world.finishes) <= world.now and next_finish(world) == world.now


@compiled
def prefetch_allocation(world: World, request: int) -> None:
    """Prefetch the next finishing request's allocation, which has usually left the cache."""
    allocations, pod = world.allocations, world.requests.first_pod[request]
    link, hops = int(world.requests.first_link[request]), world.cluster.max_hops
    prefetch(world.schedule.decided_at, request)
    prefetch(allocations.server, pod)
    prefetch(allocations.cpu, pod)
    prefetch(allocations.ram, pod)
    prefetch(world.requests.pod_gpu, pod)
    if hops > 0:
        prefetch(allocations.hops, link)
        prefetch(allocations.bandwidth, link)
        prefetch(allocations.path, link * hops)
        prefetch(allocations.path, (link + 2) * hops)
        prefetch(allocations.path, (link + 5) * hops)


@hook(Part.PROGRESS)
def finish_or_overrun(world: World, request: int) -> None:
    """Finish a request that is due; or if it has overrun, kill it or extend its plan."""
    if not world.progress.has_limits or progress.finish_of(world.progress, request) == world.now:
        stop(world, request, Cause.FINISHED)
    elif world.policy.overrun == Overrun.KILL and not is_elastic(world, request):
        stop(world, request, Cause.OVERRUN)
    else:
        world.progress.limit[request] = end = progress.latest_finish(world, request)
        plans.release(world, request, False)
        world.schedule.planned_end[request] = end
        plans.restore(world, request)


@compiled
def finishes(world: World) -> None:
    """Handle every finish and overrun that is due now."""
    running = world.finishes
    if world.flows.is_used:
        flows.deliver(world)
    while is_any_due(world):
        if world.progress.is_used:
            finish_or_overrun(world, running.request[0])
            prefetch_allocation(world, running.request[0])
        else:
            request = heap.pop(running)
            prefetch_allocation(world, running.request[0])
            stop(world, request, Cause.FINISHED)
