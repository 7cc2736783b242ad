"""Slurm's multifactor priority. It is calculated at ticks, and stays the same between them.

A tick is an event only while requests wait. Others are made up for at the next instant.
"""

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, Term
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue.fair_share import find_factors, power
from gpuacs.engine.requests import whole_seconds
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

TERMS = len(Term)
HIGHEST = 2.0**32 - 1


@compiled
def seconds_between(world: World, since: int, until: int) -> int:
    return (whole_seconds(world, until) - whole_seconds(world, since)) // SECOND


@compiled
def usage_of(world: World, request: int, until: int) -> float:
    """Return the usage that a running request has added from the last tick until a time."""
    state = world.fair_share
    ran = seconds_between(world, max(world.schedule.decided_at[request], state.last_tick), until)
    return float(ran * power(state.tree.decay, ran) * state.terms.billing[request])


@hook(Part.MULTIFACTOR)
def charge_stop(world: World, request: int) -> None:
    """Charge a request that stops for its last stretch. That counts from the next tick."""
    state = world.fair_share
    state.ended[state.terms.association_of[request]] += usage_of(world, request, world.now)


@compiled
def charge_running(world: World, time: int) -> None:
    """Decay all usage until a tick, and add that of the running requests."""
    state, terms, running = world.fair_share, world.fair_share.terms, world.finishes
    elapsed = seconds_between(world, state.last_tick, time)
    decay = kept = power(state.tree.decay, elapsed)
    while terms.resets[state.resets] <= time:
        state.resets, kept = state.resets + 1, 0.0
    for each in range(state.tree.count):
        state.usage[each], state.ended[each] = (state.usage[each] + state.ended[each]) * kept, 0.0
    for position in range(running.count):
        request = int(running.request[position])
        used = elapsed * decay * terms.billing[request]
        if world.schedule.decided_at[request] > state.last_tick:
            used = usage_of(world, request, time)
        state.usage[terms.association_of[request]] += used


@hook(Part.MULTIFACTOR)
def pass_ticks(world: World) -> None:
    """Handle every tick until now. It must come before this instant's finishes."""
    state, terms = world.fair_share, world.fair_share.terms
    if state.next_tick == NONE:
        state.last_tick = state.next_tick = terms.ticks[0] if terms.recorded else world.now
    while state.next_tick <= world.now and not world.done:
        time, is_charged = state.next_tick, terms.fair_share_weight > 0
        if not terms.recorded and not (is_charged and world.finishes.count > 0):
            time = world.now - (world.now - time) % terms.period  # one tick does for all
        if is_charged:
            charge_running(world, time)
        state.last_tick, state.ticks = time, state.ticks + 1
        state.updates += int(world.queue.length > 0)
        state.next_tick = time + terms.period
        if terms.recorded:
            state.next_tick = terms.ticks[state.ticks] if state.ticks < terms.recorded else NEVER


@compiled
def eligible_at(world: World, request: int) -> int:
    return int(
        world.holds.eligible[request] if world.holds.is_used else world.requests.submit[request]
    )


@hook(Part.MULTIFACTOR)
def priority_of(world: World, request: int) -> int:
    """Return a request's priority. Its terms are added in Slurm's order, since that rounds."""
    state, terms, first = world.fair_share, world.fair_share.terms, request * TERMS
    if state.factors_of != state.ticks and terms.fair_share_weight > 0:
        state.factors_of = state.ticks
        find_factors(world)
    since = world.requests.submit[request] if terms.accrues_always else eligible_at(world, request)
    age = min(max(seconds_between(world, since, state.last_tick), 0) * SECOND, terms.max_age)
    total = np.float64(age) / max(terms.max_age, 1) * terms.age_weight
    total += terms.terms[first + Term.ASSOCIATION]
    total += state.factor[terms.association_of[request]] * terms.fair_share_weight
    for term in range(first + Term.SIZE, first + TERMS):
        total += terms.terms[term]
    return int(min(max(total, 1.0), HIGHEST))
