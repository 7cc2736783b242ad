"""Conservative backfilling: a request is booked on arrival, and only ever moves earlier."""

from gpuacs.engine import profiles
from gpuacs.engine.agenda import (
    ENDS,
    enter,
    fill_amounts,
    fill_cable,
    length_of,
    profile_of,
    take_in_hand,
)
from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import NEVER, NONE, Fate, Held, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, start
from gpuacs.engine.world import World

FURTHEST = 2**62


@compiled
def room_from(world: World, profile: int, amount: int, time: int, length: int, until: int) -> int:
    most = world.agenda.capacity[profile] - amount
    return profiles.earliest(world.agenda.profiles, profile, time, length, most, until)


@compiled
def move_earlier(world: World, request: int) -> None:
    """From its present start on it holds its resources already, so only the rest must fit."""
    agenda, length = world.agenda, length_of(world, request)
    first_count, first_cable = profile_of(world, Held.PODS, 0), profile_of(world, Held.CABLE, 0)
    take_in_hand(world, request)
    time, booked, index, agreed = world.now, agenda.start[request], 0, 0
    while agreed < agenda.needs and time < booked:
        profile = int(agenda.needed[index])
        later = time
        if not first_count <= profile < first_cable:
            later = room_from(world, profile, agenda.need[profile], time, length, booked)
        agreed = agreed + 1 if later == time else 1
        time, index = later, index + 1 if index + 1 < agenda.needs else 0
    if time < booked:
        enter(world, booked, booked + length, -1)
        enter(world, time, time + length, 1)
        agenda.start[request] = time


@compiled
def begin(world: World, request: int) -> None:
    """Start a booking, which grows into what is free over its whole window."""
    demand, embedding = world.demand, world.embedding
    now, end = world.now, world.now + length_of(world, request)
    book_request(world, world.live, embedding, request, 1)
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        fill_amounts(world, int(embedding.server[pod]), now, end)
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        for hop in range(embedding.hops[link]):
            fill_cable(world, int(embedding.path[link * world.site.max_hops + hop]), now, end)
    take_in_hand(world, request)
    enter(world, now, end, -1)
    start(world, world.agenda.window, request)
    take_in_hand(world, request)
    enter(world, now, end, 1)


@compiled
def begin_or_wait(world: World, request: int) -> None:
    agenda = world.agenda
    if agenda.start[request] == world.now:
        begin(world, request)
    else:
        agenda.next_start = min(agenda.next_start, agenda.start[request])


@compiled
def next_newcomer(world: World) -> int:
    """Go along the queue, moving and starting bookings, as far as a request that has none."""
    agenda, queue = world.agenda, world.queue
    while queue.cursor != queue.end and not world.done:
        request = queue.cursor
        if agenda.start[request] == NONE:
            agenda.trying = max(agenda.trying, world.now)
            return request
        queue.cursor = queue.after[request]
        if agenda.ended_early:
            move_earlier(world, request)
        begin_or_wait(world, request)
    return NONE


@compiled
def first_room(world: World, pod: int, time: int, length: int) -> int:
    """The first start from a time on at which some server has room for a pod."""
    demand, best = world.demand, NEVER
    amounts = demand.cpu.pod_min[pod], demand.ram.pod_min[pod], demand.pod_gpu[pod]
    for server in range(world.agenda.window.seen.count):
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
    demand = world.demand
    time = profiles.next_step(world.agenda.profiles, ENDS, world.agenda.trying)
    if placed or time == NEVER:
        return time
    largest = int(demand.first_pod[request])
    for pod in range(largest, demand.first_pod[request + 1]):
        largest = pod if demand.cpu.pod_min[pod] > demand.cpu.pod_min[largest] else largest
    return first_room(world, largest, time, length_of(world, request))


@compiled
def settle(world: World, request: int, placed: bool, routed: bool) -> None:
    """After an attempt: book the request, reject it, or choose the next start to try."""
    agenda = world.agenda
    time = agenda.trying if routed else next_try(world, request, placed)
    if FURTHEST < time < NEVER:
        world.done = Stop.BOOKED_TOO_FAR
    if not routed and time <= world.demand.latest_start[request]:
        agenda.trying = time
        return
    agenda.trying, world.queue.cursor = NONE, world.queue.after[request]
    if routed:
        agenda.start[request] = time
        take_in_hand(world, request)
        enter(world, time, time + length_of(world, request), 1)
        begin_or_wait(world, request)
    else:
        reject(world, request, Fate.UNPLACEABLE if time == NEVER else Fate.DEADLINE)
