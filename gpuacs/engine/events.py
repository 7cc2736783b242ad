"""Moving time: at each instant all finishes, then all arrivals, then one dispatch pass."""

from gpuacs.engine import heap, timeline
from gpuacs.engine.codes import NEVER, NONE, Status, Stop
from gpuacs.engine.dispatch import easy
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import arrive, finish, prefetch_finish, reject
from gpuacs.engine.world import World


@compiled
def expire(world: World) -> int:
    """Reject the waiting requests whose latest start was this pass.

    Returns when deadlines next call for a pass, which is now if any request was rejected.
    """
    requests, rejected_any = world.requests, False
    while world.expired < requests.deadlines:
        request = requests.expiring[world.expired]
        status, latest = world.schedule.status[request], requests.latest_start[request]
        if status == Status.WAITING and latest <= world.now:
            reject(world, request, Status.DEADLINE)
            rejected_any = True
        elif status <= Status.WAITING:
            return world.now if rejected_any else latest
        world.expired += 1
    return world.now if rejected_any else NEVER


@compiled
def next_arrival(world: World) -> int:
    return world.requests.submit[world.arrived] if world.arrived < world.requests.count else NEVER


@compiled
def foremost(world: World, first: int) -> int:
    """Of the requests that have arrived since this one, the first in the queue; or its end."""
    found, rank = world.queue.end, NEVER
    for request in range(first, world.arrived):
        if world.schedule.status[request] == Status.WAITING and world.policy.rank[request] < rank:
            found, rank = request, int(world.policy.rank[request])
    return found


@compiled
def next_instant(world: World) -> None:
    """End a pass, go to the next event and begin the pass there; or end the run."""
    time = min(expire(world), heap.earliest(world.finishes), next_arrival(world))
    time = min(time, world.backfill.shadow_time, world.reservations.next_start)
    world.reservations.next_start, world.reservations.ended_early = NEVER, 0
    if time == NEVER:
        world.done = Stop.FINISHED
        return
    if time > world.now:
        timeline.record(world, time)
        world.now = time
    only_arrivals, first_newcomer = heap.earliest(world.finishes) > time, world.arrived
    while heap.earliest(world.finishes) == time:
        request = heap.pop(world.finishes)
        prefetch_finish(world, world.finishes.request[0])
        finish(world, request)
    while next_arrival(world) == time:
        arrive(world, world.arrived)
        world.arrived += 1
    world.queue_index.surveyed = NONE
    if only_arrivals and easy.still_blocked(world):
        world.queue.cursor = foremost(world, first_newcomer)
    else:
        world.queue.cursor, world.backfill.active = world.queue.after[world.queue.end], 0
