"""The elastic dispatches. They are greedy, but choose each elastic job's option as well.

A pass lists the requests that may fit, and takes the first of those in queue order each time. So an
order that changes costs no sort of a long queue.
"""

from gpuacs.engine.booking import book_crossings
from gpuacs.engine.codes import NEVER, NONE, Dispatch, Placement, Status
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.network.virtual_clusters import can_reserve, reservation_of
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue.priority import key_of
from gpuacs.engine.requests import is_elastic, waits_in_vain
from gpuacs.engine.slowdown import progress
from gpuacs.engine.world import World


@compiled
def is_exact(world: World) -> bool:
    """Whether an elastic job fails only if it fits nowhere, and so does any that needs more."""
    return world.policy.placement == Placement.LOCALITY and not world.policy.filters


@compiled
def meet_deadline(world: World, job: int) -> bool:
    """Return whether a job can meet its deadline, after JSA has moved it to a faster option."""
    options, option, deadline = world.options, world.schedule.option, world.requests.deadline[job]
    last = options.first[job + 1] - 1 if world.policy.dispatch == Dispatch.JSA else option[job]
    while options.time[option[job]] > deadline - world.now and option[job] < last:
        option[job] += 1
    world.elastic_pass.latest_start[job] = deadline - options.time[option[job]]
    return world.elastic_pass.latest_start[job] >= world.now


@hook(Part.ELASTIC_DISPATCH)
def begin_pass(world: World, first_newcomer: int) -> None:
    """Reject the jobs that are too late, and list the requests that may fit."""
    state, queue, cpu = world.elastic_pass, world.queue, world.requests.cpu.request_min
    first_untried = first_newcomer if is_exact(world) else NONE  # older jobs still cannot fit
    now, free, count, end = world.now, world.live.total_cpu, 0, queue.end
    request = int(queue.after[end])
    while request != end:
        if state.latest_start[request] < now and not meet_deadline(world, request):
            reject(world, request, Status.DEADLINE)
        else:
            is_untried = request >= first_untried or not is_elastic(world, request)
            state.untried[count] = request
            count += int((cpu[request] <= free) & is_untried)
        request = int(queue.after[request])
    for index in range(count):
        request = int(state.untried[index])
        key = key_of(world, request) if world.policy.priority else queue.rank[request]
        bandwidth = reservation_of(world, request) if is_elastic(world, request) else NONE
        state.keys[request], state.bandwidth[request] = key, bandwidth
    state.untried_count, state.started_count, state.last = count, 0, NONE


@hook(Part.ELASTIC_DISPATCH)
def next_request(world: World) -> int:
    """Deal with the request that was tried last, drop those that cannot fit, and pick the first."""
    state, cpu, last = world.elastic_pass, world.requests.cpu.request_min, world.elastic_pass.last
    failed_cpu, failed_bandwidth = NEVER, 0
    if last != NONE and world.schedule.status[last] == Status.STARTED:
        state.started[state.started_count] = last
        state.started_count += int(is_elastic(world, last))
    elif last != NONE and is_elastic(world, last):
        if is_exact(world):
            failed_cpu, failed_bandwidth = cpu[last], state.bandwidth[last]
    elif last != NONE and waits_in_vain(world, last):
        reject(world, last, Status.UNPLACEABLE)
    kept, best, least, free = state.untried_count, NONE, NEVER, world.live.total_cpu
    if last != NONE:
        kept, bandwidth = 0, state.bandwidth
        for index in range(state.untried_count):  # no branch: none is predictable
            request = state.untried[index]
            needs_more = (cpu[request] >= failed_cpu) & (bandwidth[request] >= failed_bandwidth)
            state.untried[kept] = request
            kept += int((request != last) & (cpu[request] <= free) & (not needs_more))
    for index in range(kept):
        request = int(state.untried[index])
        key = state.keys[request]
        if key <= least and (key < least or request < best):
            best, least = request, key
    state.untried_count, state.last = kept, best
    return best


@compiled
def speed_up_longest(world: World) -> bool:
    """Move the longest job of this pass up one option, if that can help and its cables allow."""
    state, options, option = world.elastic_pass, world.options, world.schedule.option
    longest, time = NONE, 0
    for index in range(state.started_count):
        job = int(state.started[index])
        if options.time[option[job]] > time:
            longest, time = job, options.time[option[job]]
    if longest == NONE or time == options.time[options.first[longest + 1] - 1]:
        return False
    more = options.bandwidth[option[longest] + 1] - options.bandwidth[option[longest]]
    if not can_reserve(world, world.live, world.live, longest, more):
        return False
    book_crossings(world, world.live, world.allocations, longest, more)
    world.allocations.vm_bandwidth[longest] += more
    option[longest] += 1
    progress.set_work(world, longest, options.time[option[longest]])
    return True


@hook(Part.ELASTIC_DISPATCH)
def end_pass(world: World) -> None:
    """Under JSA, speed up the jobs just started. Then reject those that can never start."""
    queue = world.queue
    while world.policy.dispatch == Dispatch.JSA and not world.done and speed_up_longest(world):
        pass
    while queue.length > 0 and waits_in_vain(world, queue.after[queue.end]):
        reject(world, queue.after[queue.end], Status.UNPLACEABLE)  # it will only need more
