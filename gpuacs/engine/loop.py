"""The engine's entry point, which every thread of a run executes."""

from gpuacs.engine.attempt import place_pods, route_or_retry
from gpuacs.engine.codes import NONE, Dispatch, Status, ThreadGroup
from gpuacs.engine.dispatch import reservations, reserve
from gpuacs.engine.dispatch.easy import limit_for
from gpuacs.engine.dispatch.walk import next_request, refuse
from gpuacs.engine.events import next_instant
from gpuacs.engine.features import WITH_RESERVE
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.lifecycle import start
from gpuacs.engine.threads import is_leader
from gpuacs.engine.world import World


@compiled
def attempt(world: World, request: int) -> None:
    """All threads choose the servers; the first then routes the links and commits or refuses."""
    resources, limit = world.live, limit_for(world, request)
    barrier()  # all have read the choice before the first thread may change it
    if WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
        resources = limit = world.reservations.window
        reservations.fill_window(world, request)
    placed = place_pods(world, resources, limit, request, ThreadGroup.ALL)
    if is_leader():
        routed = route_or_retry(world, resources, limit, request, placed)
        if WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
            reserve.settle(world, request, placed, routed)
        elif routed:
            start(world, limit, request)
        else:
            refuse(world, request, Status.NO_BANDWIDTH if placed else Status.NO_SERVER)


@compiled
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. A step attempts one request, or moves to the next instant."""
    for _ in range(steps):
        if is_leader() and not world.done:
            world.candidate = next_request(world)
            if world.candidate == NONE and not world.done:
                next_instant(world)
        barrier()
        if world.done:
            return
        if world.candidate == NONE:
            barrier()
        else:
            attempt(world, world.candidate)
