"""Max-min fair rates by progressive filling, for only the flows that a change can affect.

The rates of the open flows rise together, until a lane is full. That fixes all its open flows, and
cuts any other there that is faster. Only when a flow slows or leaves do others become open: those
that were held back by its lanes. All are held at higher rates than it, so nothing is done twice.
"""

import numpy as np

from gpuacs.engine import heap
from gpuacs.engine.codes import END_OF_TIME, NEVER, NONE, Flow
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.lists import mark, take
from gpuacs.engine.state.flows import RATE_BITS
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

BITS_PER_RATE = 1 / (SECOND << RATE_BITS)  # that a rate of 1 sends in a microsecond
SLACK = 256  # rates that differ by no more are equal but for rounding


@compiled
def book_sent(world: World, flow: int) -> None:
    flows = world.flows
    flows.sent[flow] += (
        np.float64(flows.rate[flow]) * (world.now - flows.since[flow]) * BITS_PER_RATE
    )
    flows.since[flow] = world.now


@inlined
@compiled
def set_bottleneck(world: World, flow: int, lane: int) -> None:
    flows = world.flows
    if flows.bottleneck[flow] != NONE:
        flows.bound[flows.bottleneck[flow]] -= 1
    if lane != NONE:
        flows.bound[lane] += 1
    flows.bottleneck[flow] = lane


@compiled
def open_flow(world: World, flow: int) -> None:
    """Have a flow's rate found again."""
    flows, first = world.flows, flow * world.cluster.max_hops
    for hop in range(first, first + world.allocations.hops[flow]):
        lane = int(flows.lane[hop])
        flows.load[lane] -= flows.rate[flow]
        flows.open[lane] += 1
        mark(flows.touched, lane)
    set_bottleneck(world, flow, NONE)
    flows.state[flow] = Flow.OPEN
    if flows.traffic.cap[flow] != NEVER:
        mark(flows.touched, 2 * world.cluster.cables + flow)


@compiled
def open_held_by(world: World, lane: int) -> None:
    """Open the flows that a lane holds back, since it has more room."""
    flows, hop = world.flows, int(world.flows.hops.first[lane])
    while hop != NONE and flows.bound[lane] > 0:
        flow, hop = int(flows.flow_of[hop]), int(flows.hops.after[hop])
        if flows.bottleneck[flow] == lane and flows.fixed_in[flow] != flows.round:
            open_flow(world, flow)


@compiled
def set_rate(world: World, flow: int, rate: int) -> None:
    """Change a flow's rate, and with it its delivery or the speed of its request."""
    flows, traffic = world.flows, world.flows.traffic
    book_sent(world, flow)
    change = (rate >> RATE_BITS) - (flows.rate[flow] >> RATE_BITS)
    flows.carried, flows.rate[flow] = flows.carried + change * world.allocations.hops[flow], rate
    if traffic.cap[flow] != NEVER:
        mark(flows.slowed, traffic.owner[flow])
    elif rate > 0:
        time = (traffic.volume[flow] - flows.sent[flow]) / (rate * BITS_PER_RATE)
        end = world.now + max(1, int(min(time + 0.5, np.float64(END_OF_TIME - world.now))))
        heap.sift(flows.deliveries, flows.deliveries.position[flow], end, flow)


@compiled
def fix(world: World, flow: int, rate: int, bottleneck: int) -> None:
    """Give a flow its rate. If that is less than before, others may have more."""
    flows, first, before = world.flows, flow * world.cluster.max_hops, int(world.flows.rate[flow])
    was_open = int(flows.state[flow] == Flow.OPEN)
    flows.state[flow], flows.fixed_in[flow] = Flow.FIXED, flows.round
    set_bottleneck(world, flow, bottleneck)
    if rate != before:
        set_rate(world, flow, rate)
    for hop in range(first, first + world.allocations.hops[flow]):
        lane = int(flows.lane[hop])
        flows.load[lane] += rate if was_open else rate - before
        flows.open[lane] -= was_open
        if rate < before - SLACK and lane != bottleneck and flows.bound[lane] > 0:
            open_held_by(world, lane)


@inlined
@compiled
def least_level(world: World, lane: int) -> int:
    """Return a rate below which a lane cannot bind: an equal share of what the others leave."""
    flows = world.flows
    return int((flows.traffic.capacity[lane] - flows.load[lane]) // max(flows.open[lane], 1))


@compiled
def level_of(world: World, lane: int, level: int) -> int:
    """Return the rate at which a lane is full, from one below it; or NEVER if it is not."""
    flows, before = world.flows, NONE
    while True:
        room = flows.traffic.capacity[lane] - flows.load[lane]
        sharing, hop = int(flows.open[lane]), int(flows.hops.first[lane])
        while hop != NONE:
            flow, hop = flows.flow_of[hop], int(flows.hops.after[hop])
            is_cut = (flows.state[flow] == Flow.FIXED) & (flows.rate[flow] > level + SLACK)
            room, sharing = room + flows.rate[flow] * is_cut, sharing + is_cut
        if sharing == 0:
            return NEVER
        if sharing == before or sharing == flows.open[lane]:
            return max(1, int(room // sharing))
        level, before = max(level, int(room // sharing)), sharing


@compiled
def fill_lane(world: World, lane: int, level: int) -> None:
    flows, hop = world.flows, int(world.flows.hops.first[lane])
    while hop != NONE:
        flow, hop = int(flows.flow_of[hop]), int(flows.hops.after[hop])
        if flows.state[flow] == Flow.OPEN or flows.rate[flow] > level + SLACK:
            fix(world, flow, min(level, flows.traffic.cap[flow]), lane)


@compiled
def fill(world: World) -> None:
    """Find the rates of the open flows, and of all that they affect."""
    flows, levels, lanes, reached = world.flows, world.flows.levels, 2 * world.cluster.cables, 0
    while True:
        while flows.touched.count > 0:
            lane = take(flows.touched)
            least = least_level(world, lane) if lane < lanes else flows.traffic.cap[lane - lanes]
            heap.push(levels, least, lane)
        if levels.count == 0:
            break
        level, lane = levels.time[0], heap.pop(levels)
        if lane >= lanes:
            if flows.state[lane - lanes] == Flow.OPEN:
                fix(world, lane - lanes, level, NONE)
                reached = level
        elif flows.open[lane] > 0 or flows.load[lane] > flows.traffic.capacity[lane]:
            level = least_level(world, lane)
            if flows.open[lane] == 0 or level <= heap.earliest(levels):
                level = level_of(world, lane, max(level, reached))
            if level <= heap.earliest(levels) and level != NEVER:
                fill_lane(world, lane, level)
                reached = level
            elif level != NEVER:
                heap.push(levels, level, lane)
    flows.round += 1
