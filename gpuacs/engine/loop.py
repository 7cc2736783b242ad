"""The engine's entry point, which every thread of a run executes."""

from gpuacs.engine import agenda
from gpuacs.engine.attempt import place_pods, route_or_retry
from gpuacs.engine.codes import NONE, Dispatch, Fate, Team
from gpuacs.engine.dispatch import reserve
from gpuacs.engine.dispatch.easy import limit_for
from gpuacs.engine.dispatch.walk import next_request, refuse
from gpuacs.engine.events import next_instant
from gpuacs.engine.features import WITH_RESERVE
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.lifecycle import start
from gpuacs.engine.team import leads
from gpuacs.engine.world import World


@compiled
def attempt(world: World, request: int) -> None:
    """All threads choose the servers; the first then routes the links and commits or refuses."""
    ledger, limit = world.live, limit_for(world, request)
    barrier()  # all have read the choice before the first thread may change it
    if WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
        ledger = limit = world.agenda.window
        agenda.fill_window(world, request)
    placed = place_pods(world, ledger, limit, request, Team.TOGETHER)
    if leads():
        routed = route_or_retry(world, ledger, limit, request, placed)
        if WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
            reserve.settle(world, request, placed, routed)
        elif routed:
            start(world, limit, request)
        else:
            refuse(world, request, Fate.NO_BANDWIDTH if placed else Fate.NO_SERVER)


@compiled
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. A step attempts one request, or moves to the next instant."""
    for _ in range(steps):
        if leads() and not world.done:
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
