"""Holding a request until its time has come and its dependencies are met.

A held request is in no queue, so it blocks no other. `events.releases` lets it join.
"""

from gpuacs.engine import heap
from gpuacs.engine.codes import After, Status
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.world import World


@hook(Part.RULES)
def hold(world: World, request: int, until: int) -> None:
    """Hold a request that arrives or is interrupted, at least until a time."""
    holds = world.holds
    world.schedule.status[request] = Status.EXPECTED
    holds.ready[request] = max(holds.ready[request], until)
    if holds.needed[request] == 0:
        heap.push(holds.due, holds.ready[request], request)


@hook(Part.RULES)
def settle(world: World, request: int, has_ended: bool, has_succeeded: bool) -> None:
    """Tell the requests that wait for this one that it has started, or ended for good."""
    holds, followers = world.holds, world.holds.followers
    for entry in range(followers.first[request], followers.first[request + 1]):
        follower, after = int(followers.request[entry]), followers.after[entry]
        if holds.is_settled[entry] or not (has_ended or after == After.START):
            continue
        holds.is_settled[entry] = 1
        if holds.needed[follower] == 0:  # another dependency has decided
            continue
        if has_succeeded or after != After.SUCCESS:
            time = world.now + followers.delay[entry]
            holds.needed[follower] -= 1
            holds.ready[follower] = max(holds.ready[follower], time)
            holds.eligible[follower] = max(holds.eligible[follower], time)
        elif holds.spare[follower] > 0:
            holds.spare[follower] -= 1
        else:
            holds.needed[follower], holds.ready[follower] = 0, world.now
            if world.arrivals.status[follower] == Status.WAITING:
                world.arrivals.status[follower] = Status.DEPENDENCY
        is_held = follower < world.arrived and world.schedule.status[follower] == Status.EXPECTED
        if holds.needed[follower] == 0 and is_held:
            heap.push(holds.due, holds.ready[follower], follower)
