"""Conservative backfilling: a request is booked on arrival, and only ever moves earlier."""

from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import NEVER, NONE, Held, Status, Stop
from gpuacs.engine.dispatch import profiles
from gpuacs.engine.dispatch.reservations import (
    ENDS,
    enter,
    fill_amounts,
    fill_cable,
    length_of,
    profile_of,
    take_in_hand,
)
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, start
from gpuacs.engine.world import World

FURTHEST = 2**62


@compiled
def room_from(world: World, profile: int, amount: int, time: int, length: int, until: int) -> int:
    most = world.reservations.capacity[profile] - amount
    return profiles.earliest(world.reservations.profiles, profile, time, length, most, until)


@compiled
def move_earlier(world: World, request: int) -> None:
    """From its present start on it holds its resources already, so only the rest must fit."""
    reservations, length = world.reservations, length_of(world, request)
    first_count, first_cable = profile_of(world, Held.PODS, 0), profile_of(world, Held.CABLE, 0)
    take_in_hand(world, request)
    time, booked, index, agreed = world.now, reservations.start[request], 0, 0
    while agreed < reservations.needs and time < booked:
        profile = int(reservations.needed[index])
        later = time
        if not first_count <= profile < first_cable:
            later = room_from(world, profile, reservations.need[profile], time, length, booked)
        agreed = agreed + 1 if later == time else 1
        time, index = later, index + 1 if index + 1 < reservations.needs else 0
    if time < booked:
        enter(world, booked, booked + length, -1)
        enter(world, time, time + length, 1)
        reservations.start[request] = time


@compiled
def begin(world: World, request: int) -> None:
    """Start a booking, which grows into what is free over its whole window."""
    requests, allocations = world.requests, world.allocations
    now, end = world.now, world.now + length_of(world, request)
    book_request(world, world.live, allocations, request, 1)
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        fill_amounts(world, int(allocations.server[pod]), now, end)
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        for hop in range(allocations.hops[link]):
            fill_cable(world, int(allocations.path[link * world.cluster.max_hops + hop]), now, end)
    take_in_hand(world, request)
    enter(world, now, end, -1)
    start(world, world.reservations.window, request)
    take_in_hand(world, request)
    enter(world, now, end, 1)


@compiled
def begin_or_wait(world: World, request: int) -> None:
    reservations = world.reservations
    if reservations.start[request] == world.now:
        begin(world, request)
    else:
        reservations.next_start = min(reservations.next_start, reservations.start[request])


@compiled
def next_newcomer(world: World) -> int:
    """Go along the queue, moving and starting bookings, as far as a request that has none."""
    reservations, queue = world.reservations, world.queue
    while queue.cursor != queue.end and not world.done:
        request = queue.cursor
        if reservations.start[request] == NONE:
            reservations.trying = max(reservations.trying, world.now)
            return request
        queue.cursor = queue.after[request]
        if reservations.ended_early:
            move_earlier(world, request)
        begin_or_wait(world, request)
    return NONE


@compiled
def first_room(world: World, pod: int, time: int, length: int) -> int:
    """The first start from a time on at which some server has room for a pod."""
    requests, best = world.requests, NEVER
    amounts = requests.cpu.pod_min[pod], requests.ram.pod_min[pod], requests.pod_gpu[pod]
    for server in range(world.reservations.window.seen.count):
        trying, settled = time, NONE
        while settled < trying < best:
            settled = trying
            for held in (Held.CPU, Held.RAM, Held.GPU):
                if trying < best:
                    profile = profile_of(world, held, server)
                    trying = room_from(world, profile, amounts[held], trying, length, best)
        best = min(best, trying)
        if best == time:
            break
    return best


@compiled
def next_try(world: World, request: int, placed: bool) -> int:
    """The next planned end, or a later one if until then the largest pod fits nowhere."""
    requests = world.requests
    time = profiles.next_step(world.reservations.profiles, ENDS, world.reservations.trying)
    if placed or time == NEVER:
        return time
    largest = int(requests.first_pod[request])
    for pod in range(largest, requests.first_pod[request + 1]):
        largest = pod if requests.cpu.pod_min[pod] > requests.cpu.pod_min[largest] else largest
    return first_room(world, largest, time, length_of(world, request))


@compiled
def settle(world: World, request: int, placed: bool, routed: bool) -> None:
    """After an attempt: book the request, reject it, or choose the next start to try."""
    reservations = world.reservations
    time = reservations.trying if routed else next_try(world, request, placed)
    if FURTHEST < time < NEVER:
        world.done = Stop.BOOKED_TOO_FAR
    if not routed and time <= world.requests.latest_start[request]:
        reservations.trying = time
        return
    reservations.trying, world.queue.cursor = NONE, world.queue.after[request]
    if routed:
        reservations.start[request] = time
        take_in_hand(world, request)
        enter(world, time, time + length_of(world, request), 1)
        begin_or_wait(world, request)
    else:
        reject(world, request, Status.UNPLACEABLE if time == NEVER else Status.DEADLINE)
