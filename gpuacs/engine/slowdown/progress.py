"""Work and rate. Work is microseconds of undisturbed running, and a rate is in 2⁻²⁰ths.

Each source of slowdown holds a request to the speed of its slowest member, and the request's rate
is the product of those speeds. Its work is booked only when that rate changes or it is paused: work
done rounds down, and a finish rounds up.
"""

from gpuacs.engine import heap
from gpuacs.engine.codes import END_OF_TIME, NEVER, Dispatch, Overrun
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import mark, take
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.restarts import plan_attempt
from gpuacs.engine.state.running import Progress, Speeds
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

BITS = 20
FULL = 1 << BITS


@compiled
def end_of(since: int, work: int, rate: int) -> int:
    """Return when some work that began at `since` ends at a rate, or END_OF_TIME at the latest."""
    if rate == FULL:
        return since + min(work, END_OF_TIME - since)
    if work < END_OF_TIME >> BITS:
        return since + min(((work << BITS) + rate - 1) // rate, END_OF_TIME - since)
    whole, rest = work // rate, work % rate
    if whole >= END_OF_TIME >> BITS:
        return END_OF_TIME
    return since + min((whole << BITS) + ((rest << BITS) + rate - 1) // rate, END_OF_TIME - since)


@compiled
def finish_of(progress: Progress, request: int) -> int:
    """Return when a request finishes at its present rate. It does not while a transfer is out."""
    if progress.by_network.is_used and progress.transfers[request] > 0:
        return END_OF_TIME
    return end_of(progress.since[request], progress.left[request], int(progress.rate[request]))


@compiled
def latest_finish(world: World, request: int) -> int:
    """Return when it would have done the work of its whole walltime, at its present rate."""
    progress, requests = world.progress, world.requests
    length = (
        world.restarts.length[request] if world.restarts.is_used else requests.duration[request]
    )
    work = progress.left[request] + requests.walltime[request] - length
    end = end_of(progress.since[request], work, int(progress.rate[request]))
    if end <= world.now:  # only its transfers are left, so it is given as long again
        end = world.now + max(world.now - world.schedule.decided_at[request], SECOND)
    return min(end, END_OF_TIME)


@compiled
def event_of(progress: Progress, request: int) -> int:
    """Return the time of a request's finish, or of its overrun if that comes first."""
    finish = finish_of(progress, request)
    return min(finish, progress.limit[request]) if progress.has_limits else finish


@compiled
def bring_forward(world: World, request: int) -> None:
    """Move a request up the heap, if its event has come sooner."""
    time = event_of(world.progress, request)
    if time < world.progress.bound[request]:
        world.progress.bound[request] = time
        heap.sift(world.finishes, world.finishes.position[request], time, request)


@hook(Part.PROGRESS)
def next_event(world: World) -> int:
    """Return the time of the next finish or overrun, whose request is then first in the heap."""
    running = world.finishes
    while running.count > 0:
        request = int(running.request[0])
        time = event_of(world.progress, request)
        if time <= running.time[0]:
            return time
        world.progress.bound[request] = time
        heap.sift(running, 0, time, request)
    return NEVER


@compiled
def book(progress: Progress, request: int, now: int) -> None:
    """Subtract the work that a request has done until now.

    The time is multiplied in two halves, since the whole product passes 2^63 after 100 days.
    """
    time, rate = now - progress.since[request], int(progress.rate[request])
    if time > 0:
        done = (time >> BITS) * rate + ((time & (FULL - 1)) * rate >> BITS)
        progress.left[request] -= min(done, progress.left[request])
        progress.since[request] = now


@compiled
def begin(world: World, request: int) -> None:
    """Start a request at full speed, and put it in the heap."""
    progress, running, work = world.progress, world.finishes, world.requests.duration[request]
    begins = world.now + (world.sleep.delay[request] if world.sleep.is_used else 0)
    if is_elastic(world, request):
        work = world.options.time[world.schedule.option[request]]
    elif world.restarts.is_used:
        work = plan_attempt(world, request)
    progress.rate[request], progress.left[request], progress.since[request] = FULL, work, begins
    if progress.has_limits:
        limit = NEVER
        if world.policy.overrun == Overrun.KILL and not is_elastic(world, request):
            limit = begins + world.requests.walltime[request]
        elif world.policy.dispatch == Dispatch.EASY or world.policy.dispatch == Dispatch.RESERVE:
            limit = world.schedule.planned_end[request]
        progress.limit[request] = limit
    running.position[request], progress.bound[request] = running.count, NEVER
    running.count += 1
    bring_forward(world, request)
    if world.logs.allocations.count > 0:  # it may be a restart, whose members kept their speeds
        mark(progress.stale, request)


@compiled
def end(world: World, request: int) -> None:
    """Stop a request, and remove it from the heap. `left` is then the work that it did not do."""
    book(world.progress, request, world.now)
    world.progress.rate[request] = 0
    heap.remove(world.finishes, request)


@hook(Part.PROGRESS)
def set_work(world: World, request: int, work: int) -> None:
    """Set the work that a request has left."""
    world.progress.left[request] = work
    bring_forward(world, request)


@hook(Part.PROGRESS)
def count_transfers(world: World, request: int, more: int) -> None:
    """Change the number of transfers that a running request waits for."""
    world.progress.transfers[request] += more
    if world.progress.transfers[request] == 0 and world.progress.rate[request] != 0:
        if finish_of(world.progress, request) <= world.now:
            world.progress.left[request], world.progress.since[request] = 0, world.now
        bring_forward(world, request)


@hook(Part.PROGRESS)
def pause(world: World, request: int, until: int) -> None:
    """Stop a request's work until a later time."""
    if until > max(world.now, world.progress.since[request]):
        book(world.progress, request, world.now)
        world.progress.since[request] = until


@compiled
def set_speed(progress: Progress, source: Speeds, member: int, speed: int) -> None:
    """Set a member's speed. It takes effect in `combine_speeds`."""
    if source.speed[member] != speed:
        source.speed[member] = speed
        mark(progress.stale, int(source.owner[member]))


@compiled
def set_rate(world: World, request: int, rate: int) -> None:
    """Change a running request's rate, after booking its work at the old one."""
    progress = world.progress
    before = progress.rate[request]
    if before != 0 and rate != before:
        book(progress, request, world.now)
        progress.rate[request] = rate
        if rate > before:
            bring_forward(world, request)


@compiled
def slowest(source: Speeds, request: int) -> int:
    speed = FULL
    if source.is_used:
        for member in range(source.first[request], source.first[request + 1]):
            speed = min(speed, int(source.speed[member]))
    return speed


@compiled
def combine_speeds(world: World) -> None:
    """Recompute the rate of each request of which a member has changed speed."""
    progress = world.progress
    while progress.stale.count > 0:
        request = take(progress.stale)
        product = slowest(progress.by_interference, request) * slowest(progress.by_host, request)
        product = (product >> BITS) * slowest(progress.by_network, request)
        set_rate(world, request, max(1, product >> BITS))
