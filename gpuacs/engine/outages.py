"""Outside events: servers, switches and cables that go down and come up again."""

from gpuacs.engine import heap
from gpuacs.engine.booking import claim_path, first_crossing
from gpuacs.engine.codes import END_OF_TIME, NEVER, NONE, Cause, Dispatch, Status
from gpuacs.engine.dispatch import plans
from gpuacs.engine.failures import next_change
from gpuacs.engine.grants import grow_link
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, stop
from gpuacs.engine.lists import sort
from gpuacs.engine.network.flows import hooks as flows
from gpuacs.engine.network.paths import book_link
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_elastic, is_on, is_over
from gpuacs.engine.world import World

CUT = 2**61  # so much is taken from a cable that is down, which is more than any view's credit
MOST_IN_VAIN = 100_000  # events, after which the servers are taken never to be up together


@compiled
def next_listed(world: World) -> int:
    outages = world.outages
    is_left = outages.listed_passed < outages.table.listed
    return int(outages.table.time[outages.listed_passed]) if is_left else NEVER


@hook(Part.OUTAGES)
def next_outage(world: World) -> int:
    """Return the time of the next event. Those after the last request are not part of the run."""
    time = min(next_listed(world), heap.earliest(world.outages.due))
    return NEVER if is_over(world) or time >= END_OF_TIME else max(world.now, time)


@compiled
def list_running(world: World, server: int) -> int:
    """List the requests on a server, or for NONE all that run, in the order of their starts."""
    running, victims, count = world.finishes, world.scratch.sorting, 0
    for position in range(running.count):
        request = victims.items[count] = int(running.request[position])
        victims.keys[request] = world.schedule.order[request]
        count += int(server == NONE or is_on(world, request, server))
    sort(victims.items, victims.keys, 0, count)
    return count


@compiled
def change_server(world: World, server: int, change: int) -> None:
    """Take a server down or bring it up. A request that loses one stops whole, and queues again."""
    outages = world.outages
    flip = int(outages.down[server] + change > 0) - int(outages.down[server] > 0)
    outages.down[server] += change
    outages.servers_down += flip
    outages.size_down += flip * outages.table.size[server]
    if change > 0:
        for index in range(list_running(world, server)):
            stop(world, world.scratch.sorting.items[index], Cause.FAILED)
        plans.vacate(world, server)


@compiled
def change_cable(world: World, cable: int, change: int) -> None:
    outages = world.outages
    flip = int(outages.cable_down[cable] + change > 0) - int(outages.cable_down[cable] > 0)
    outages.cable_down[cable] += change
    outages.cables_down += flip
    if flip > 0 and world.live.cable[cable] != world.cluster.cable_capacity[cable]:
        world.live.busy_cables -= 1  # its links now leave it, which `book_cable` cannot see
    world.live.cable[cable] -= flip * CUT
    if world.policy.dispatch == Dispatch.EASY:
        world.backfill.shadow.cable[cable] -= flip * CUT
    elif world.policy.dispatch == Dispatch.RESERVE:
        world.reservations.window.cable[cable] -= flip * CUT


@compiled
def is_cut(world: World, link: int) -> bool:
    first, found = link * world.cluster.max_hops, False
    for hop in range(first, first + world.allocations.hops[link]):
        found |= world.outages.cable_down[world.allocations.path[hop]] > 0
    return found


@compiled
def reroute(world: World, request: int, link: int) -> bool:
    """Move a running link to a path that is up, and return whether there is one."""
    allocations, live = world.allocations, world.live
    plans.release(world, request, False)
    if world.flows.is_used:
        flows.move_link(world, link, -1)
    claim_path(world, live, live, link, -allocations.bandwidth[link])
    allocations.hops[link] = 0
    has_path = book_link(world, live, live, link)
    if has_path:
        grow_link(world, live, link)
        if world.flows.is_used:
            flows.move_link(world, link, 1)
    plans.restore(world, request)
    return has_path


@compiled
def mend_paths(world: World) -> None:
    """Reroute the links that have lost a cable. A request with one that has no path fails."""
    allocations, first_link = world.allocations, world.requests.first_link
    plans.vacate(world, NONE)
    for index in range(list_running(world, NONE)):
        request, is_whole = int(world.scratch.sorting.items[index]), True
        for link in range(first_link[request], first_link[request + 1]):
            is_whole = is_whole and (not is_cut(world, link) or reroute(world, request, link))
        if is_elastic(world, request):  # a tree has no other path
            first = first_crossing(world, request)
            for crossing in range(first, first + allocations.crossings[request]):
                is_whole &= world.outages.cable_down[allocations.crossed[crossing]] == 0
        if not is_whole:
            stop(world, request, Cause.FAILED)


@compiled
def change_unit(world: World, time: int, unit: int, change: int) -> None:
    outages, table, log = world.outages, world.outages.table, world.logs.outages
    log.time[log.count], log.unit[log.count], log.change[log.count] = time, unit, change
    log.count, outages.passed = log.count + 1, outages.passed + 1
    if unit < world.cluster.servers:
        change_server(world, unit, change)
        return
    for entry in range(table.first_cable[unit], table.first_cable[unit + 1]):
        change_cable(world, table.cables[entry], change)
    if change > 0:
        mend_paths(world)


@compiled
def give_up_waiting(world: World) -> None:
    """Reject the requests that wait for more servers than are ever up at once."""
    queue = world.queue
    for _ in range(1 if world.policy.dispatch == Dispatch.STRICT else queue.length):
        reject(world, queue.after[queue.end], Status.NO_PROGRESS)
    world.outages.in_vain = 0


@hook(Part.OUTAGES)
def outside_events(world: World) -> None:
    """Take down and bring up all that is due."""
    outages, table, passed = world.outages, world.outages.table, world.outages.passed
    for drawn in range(table.drawn if outages.due.count == 0 else 0):
        heap.push(outages.due, next_change(world, drawn, world.now), drawn)
    is_idle = world.finishes.count == 0 and world.queue.length > 0
    while next_listed(world) <= world.now:
        at, outages.listed_passed = outages.listed_passed, outages.listed_passed + 1
        change_unit(world, table.time[at], table.unit[at], table.change[at])
    while heap.earliest(outages.due) <= world.now:
        drawn = heap.pop(outages.due)
        change_unit(
            world, world.now, table.drawn_unit[drawn], 1 if outages.draws[drawn] & 1 else -1
        )
        heap.push(outages.due, next_change(world, drawn, world.now), drawn)
    outages.in_vain = outages.in_vain + outages.passed - passed if is_idle else 0
    if outages.in_vain >= MOST_IN_VAIN and table.drawn > 0:
        give_up_waiting(world)
