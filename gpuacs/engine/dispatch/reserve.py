"""Conservative backfilling: a request is booked on arrival, and moves earlier when it can.

A booking moves later only to repair the plan, after a running request has overrun or migrated.
"""

from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import END_OF_TIME, NEVER, NONE, Resource, Status, Stop
from gpuacs.engine.dispatch import holes, profiles
from gpuacs.engine.dispatch.reservations import (
    ENDS,
    cancel,
    enter,
    enter_request,
    fill_held,
    length_of,
    load_holdings,
    profile_of,
    slide,
)
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, start
from gpuacs.engine.lists import sort
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.closures import let_start, next_reopening
from gpuacs.engine.queue.limits import is_blocked
from gpuacs.engine.requests import awaits_repair
from gpuacs.engine.world import World


@compiled
def room_from(world: World, profile: int, amount: int, time: int, length: int, until: int) -> int:
    """Return the first time from `time` on at which a profile has this much room for so long."""
    state, most = world.reservations, world.reservations.capacity[profile] - amount
    if profile == state.holes.profile and state.profiles.steps[profile] >= state.holes.long_profile:
        return holes.earliest(world, time, length, most, until)
    return profiles.earliest(state.profiles, profile, time, length, most, until)


@compiled
def earliest_start(world: World, length: int, until: int) -> int:
    """Return the first time at which the loaded request has room on its own servers and paths.

    What is booked from `until` on does not count, and no later time is returned.
    """
    state, first_count = world.reservations, profile_of(world, Resource.PODS, 0)
    time, index, agreed = world.now, 0, 0
    while agreed < state.count and time < until:
        profile, later = int(state.listed[index]), time
        if not first_count <= profile < first_count + world.cluster.servers:
            amount = state.holds[profile] if index < state.held else state.needs[index]
            later = room_from(world, profile, amount, time, length, until)
        agreed = agreed + 1 if later == time else 1
        time, index = later, index + 1 if index + 1 < state.count else 0
    return time


@compiled
def move_earlier(world: World, request: int) -> None:
    """Move a booking to its earliest start on the same servers and paths.

    It already holds its resources from its present start on, so only the time before must fit.
    """
    length, booked = length_of(world, request), world.reservations.start[request]
    load_holdings(world, request)
    time = earliest_start(world, length, booked)
    if time < booked and (world.closures.table.count == 0 or let_start(world, request, time)):
        slide(world, booked, time, length)
        world.reservations.start[request] = time


@compiled
def rebook_all(world: World) -> None:
    """Take out all waiting bookings, and put each back as early as it fits, in order of start."""
    state, queue, items, count = world.reservations, world.queue, world.scratch.sorting.items, 0
    request = int(queue.after[queue.end])
    while request != queue.end:
        time = state.start[request]
        if time != NONE:
            enter_request(world, request, time, time + length_of(world, request), -1)
            items[count], count = request, count + 1
        request = int(queue.after[request])
    sort(items, state.start, 0, count)
    state.disturbed, state.next_start = 0, NEVER
    for index in range(count):
        request, length = int(items[index]), length_of(world, items[index])
        load_holdings(world, request)
        time = state.start[request] = earliest_start(world, length, END_OF_TIME)
        if time == END_OF_TIME and not world.done:
            world.done = Stop.TOO_LATE
        if world.done:
            return
        if world.closures.table.count > 0 and not let_start(world, request, time):
            state.start[request], state.next_start = NONE, world.now  # it needs other servers
            continue
        enter(world, time, time + length, 1)
        if queue.cursor == queue.end or queue.rank[request] < queue.rank[queue.cursor]:
            state.next_start = min(state.next_start, time)  # the walk has passed it


@compiled
def begin_or_wait(world: World, request: int) -> None:
    """Start a request whose booking begins now, or else note when it does begin.

    A request that starts grows into what is free over its whole window.
    """
    state = world.reservations
    if state.start[request] != world.now:
        state.next_start = min(state.next_start, state.start[request])
        return
    end, state.start[request] = world.now + length_of(world, request), NONE
    book_request(world, world.live, world.allocations, request, 1)
    fill_held(world, request, end)
    enter_request(world, request, world.now, end, -1)
    start(world, state.window, request)


@hook(Part.RESERVE)
def next_request(world: World) -> int:
    """Go along the queue, moving and starting bookings, as far as a request that has none."""
    state, queue = world.reservations, world.queue
    while not world.done:
        if state.disturbed:
            rebook_all(world)
        request = queue.cursor
        if request == queue.end or world.done:
            break
        if is_blocked(world, request):  # it is booked again once its limits allow
            cancel(world, request)
            queue.cursor = queue.after[request]
            continue
        if state.start[request] == NONE:
            state.trying = max(state.trying, world.now)
            return request
        queue.cursor = queue.after[request]
        if state.ended_early:
            move_earlier(world, request)
        begin_or_wait(world, request)
    return NONE


@compiled
def first_room(world: World, pod: int, time: int, length: int) -> int:
    """Return the first start from a time on at which some server has room for a pod."""
    requests, best = world.requests, NEVER
    amounts = requests.cpu.pod_min[pod], requests.ram.pod_min[pod], requests.pod_gpu[pod]
    for server in range(world.reservations.window.seen.count):
        trying, settled = time, NONE
        while settled < trying < best:
            settled = trying
            for resource in (Resource.CPU, Resource.RAM, Resource.GPU):
                if trying < best:
                    profile = profile_of(world, resource, server)
                    trying = room_from(world, profile, amounts[resource], trying, length, best)
        best = min(best, trying)
        if best == time:
            break
    return best


@hook(Part.RESERVE_WINDOW)
def next_try(world: World, request: int, placed: bool) -> int:
    """Return the next planned end, or a later one if until then the largest pod fits nowhere."""
    requests = world.requests
    time = profiles.next_step(world.reservations.profiles, ENDS, world.reservations.trying)
    if placed or time == NEVER:
        return time
    largest = int(requests.first_pod[request])
    for pod in range(largest, requests.first_pod[request + 1]):
        largest = pod if requests.cpu.pod_min[pod] > requests.cpu.pod_min[largest] else largest
    return first_room(world, largest, time, length_of(world, request))


@hook(Part.RESERVE)
def book_or_try_later(world: World, request: int, outcome: int) -> None:
    """After an attempt: book the request, reject it, or choose the next start to try."""
    state, is_placed = world.reservations, outcome == Status.STARTED
    time = state.trying if is_placed else next_try(world, request, outcome != Status.NO_SERVER)
    if not is_placed:
        time = min(time, next_reopening(world, state.trying))
    if END_OF_TIME < time < NEVER:
        world.done = Stop.TOO_LATE
    if not is_placed and time <= world.requests.latest_start[request]:
        state.trying = time
        return
    state.trying, world.queue.cursor = NONE, world.queue.after[request]
    if is_placed:
        state.start[request] = time
        enter_request(world, request, time, time + length_of(world, request), 1)
        begin_or_wait(world, request)
    elif not awaits_repair(world):
        reject(world, request, Status.UNPLACEABLE if time == NEVER else Status.DEADLINE)
