"""The one event loop. Every thread of a run executes `advance`.

    instant:  finishes → outside events → arrivals → releases → reprioritise → pass → expire
              → update rates → integrate
    pass:     next request → limits → admit → filter → score → route → start
                             └ if that fails: retry → preempt → plan for later, wait or reject

An instant repeats, without its last two stages, while more is due at the same time. `next_request`
returns only requests that `admit` lets through. EASY plans for its head in `wait_or_reject`.
"""

from gpuacs.engine.codes import END_OF_TIME, NEVER, NONE, Dispatch, Status, Stop, ThreadGroup
from gpuacs.engine.dispatch import reservations, reserve
from gpuacs.engine.dispatch.easy import limit_for
from gpuacs.engine.dispatch.walk import begin_pass, end_pass, next_request, wait_or_reject
from gpuacs.engine.events import (
    arrivals,
    expire,
    finishes,
    is_any_due,
    next_arrival,
    next_by_rules,
    next_finish,
    releases,
)
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.lifecycle import start
from gpuacs.engine.network.flows.hooks import next_delivery
from gpuacs.engine.outages import next_outage, outside_events
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.attempt import filter_and_score, keep_turn, route_or_retry
from gpuacs.engine.placement.closures import pass_ends
from gpuacs.engine.queue.multifactor import pass_ticks
from gpuacs.engine.queue.priority import reprioritise
from gpuacs.engine.requests import has_elastic_dispatch
from gpuacs.engine.slowdown.sources import integrate_sources, update_rates
from gpuacs.engine.threads import is_leader
from gpuacs.engine.timeline import integrate
from gpuacs.engine.world import World


@hook(Part.CORE)
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. A step attempts one request, or moves to the next instant."""
    for _ in range(steps):
        if is_leader():  # with `done` in this test, a GPU's compiler would let all threads read it
            world.candidate = next_request(world) if logs_have_room(world) else NONE
            if world.candidate == NONE and not world.done and end_instant(world):
                begin_instant(world)
        barrier()
        if world.done:
            return
        if world.candidate == NONE:
            barrier()
        else:
            attempt(world, world.candidate)


@compiled
def begin_instant(world: World) -> None:
    """Handle all that happens now, up to the beginning of the pass."""
    changes_before = changes_so_far(world)
    first_newcomer = world.arrived
    if world.fair_share.is_used:
        pass_ticks(world)
    finishes(world)
    if world.outages.is_used:
        outside_events(world)
    if world.closures.table.count > 0:
        pass_ends(world)
    arrivals(world)
    if world.holds.is_used:
        releases(world)
    if world.policy.priority and not has_elastic_dispatch(world):  # those sort within the pass
        reprioritise(world)
    begin_pass(world, first_newcomer if changes_so_far(world) == changes_before else NONE)


@compiled
def changes_so_far(world: World) -> int:
    """Count the stops, outside events and releases. Only those and arrivals allow a start."""
    return world.logs.attempts.count + world.outages.passed + world.holds.released


@compiled
def attempt(world: World, request: int) -> None:
    """Try to start a request. All threads share the scans and the routing; the leader starts it."""
    view, limit = world.live, limit_for(world, request)
    barrier()  # all have read the choice before the leader may change it
    if world.policy.dispatch == Dispatch.RESERVE:
        view = limit = world.reservations.window
        reservations.fill_window(world, request)
    placed = filter_and_score(world, view, limit, request, ThreadGroup.ALL)
    outcome = route_or_retry(world, view, limit, request, placed, ThreadGroup.ALL)
    if is_leader():
        if outcome == Status.STARTED:
            keep_turn(world, request)
        if world.policy.dispatch == Dispatch.RESERVE:
            reserve.book_or_try_later(world, request, outcome)
        elif outcome == Status.STARTED:
            start(world, limit, request)
        else:
            wait_or_reject(world, request, outcome)


@compiled
def end_instant(world: World) -> bool:
    """End the pass and move time on to the next event. Return False if there is none."""
    others = end_pass(world)
    others = min(others, expire(world), next_arrival(world))
    if world.outages.is_used:
        others = min(others, next_outage(world))
    if world.policy.has_rules:
        others = min(others, next_by_rules(world))
    if others == world.now or is_any_due(world):  # the instant repeats
        return not world.done
    if world.progress.is_used:
        update_rates(world)
    time = min(others, next_finish(world))
    if world.flows.is_used:
        time = min(time, next_delivery(world))
    if not world.done and time >= (END_OF_TIME if world.progress.is_used else NEVER):
        world.done = Stop.FINISHED if time == NEVER else Stop.TOO_LATE
    if not world.done:
        integrate(world, time)
        if world.progress.is_used:
            integrate_sources(world, time)
        world.now = time
    return not world.done


@compiled
def logs_have_room(world: World) -> bool:
    """Return whether the run goes on. It stops if a log is half full, so no step can fill one."""
    logs = world.logs
    if not logs.may_fill or world.done:
        return not world.done
    if (
        2 * logs.attempts.count > logs.attempts.capacity
        or 2 * logs.allocations.count > logs.allocations.capacity
        or 2 * logs.migrations.count > logs.migrations.capacity
        or 2 * logs.outages.count > logs.outages.capacity
    ):
        world.done = Stop.LOG_FULL
    return not world.done


@hook(Part.CORE)
def missing_part(world: World) -> int:
    """Stop the run. The back ends put this in place of each hook of a part that is not loaded."""
    world.done = Stop.MISSING_PART
    return 0
