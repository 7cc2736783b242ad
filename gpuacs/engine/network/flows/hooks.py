"""What the rest of the engine asks of the flows."""

import numpy as np

from gpuacs.engine import heap
from gpuacs.engine.codes import NEVER, NONE, Flow
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import link as add_hop
from gpuacs.engine.lists import mark, take, unlink
from gpuacs.engine.network.flows.filling import (
    fill,
    open_flow,
    open_held_by,
    set_bottleneck,
    set_rate,
)
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.slowdown.progress import FULL, count_transfers, set_speed
from gpuacs.engine.world import World


@compiled
def is_transfer(world: World, link: int) -> bool:
    return bool(world.flows.traffic.cap[link] == NEVER)


@compiled
def enter(world: World, flow: int) -> None:
    """Put a link on the lanes of its path."""
    flows, cluster, allocations = world.flows, world.cluster, world.allocations
    node, first = int(allocations.server[world.requests.link_source[flow]]), flow * cluster.max_hops
    for hop in range(first, first + allocations.hops[flow]):
        cable = int(allocations.path[hop])
        flows.lane[hop], flows.flow_of[hop] = (
            2 * cable + int(cluster.cable_source[cable] != node),
            flow,
        )
        add_hop(flows.hops, flows.lane[hop], hop)
        node = int(cluster.cable_source[cable] + cluster.cable_target[cable]) - node
    flows.bottleneck[flow], flows.sent_before[flow] = NONE, flows.sent[flow]
    if is_transfer(world, flow):
        flows.deliveries.count += 1
        heap.sift(flows.deliveries, flows.deliveries.count - 1, NEVER, flow)
    open_flow(world, flow)


@compiled
def leave(world: World, flow: int) -> None:
    """Take a flow off its lanes, which then have room for more of others."""
    flows, first, rate = world.flows, flow * world.cluster.max_hops, int(world.flows.rate[flow])
    was_open, flows.state[flow] = int(flows.state[flow] == Flow.OPEN), Flow.OFF
    set_bottleneck(world, flow, NONE)
    set_rate(world, flow, 0)
    if is_transfer(world, flow):
        heap.remove(flows.deliveries, flow)
    for hop in range(first, first + world.allocations.hops[flow]):
        lane = int(flows.lane[hop])
        unlink(flows.hops, lane, hop)
        flows.load[lane] -= 0 if was_open else rate
        flows.open[lane] -= was_open
        flows.total[lane] += flows.sent[flow] - flows.sent_before[flow]
        open_held_by(world, lane)


@hook(Part.FLOWS)
def add_request(world: World, request: int, sign: int) -> None:
    """Begin the flows of a request that starts, or end those of one that stops.

    A link within a server has no flow. A request that starts again makes its transfers again.
    """
    flows, first_link, transfers = world.flows, world.requests.first_link, 0
    for link in range(first_link[request], first_link[request + 1]):
        if sign > 0:
            flows.sent[link], flows.since[link] = 0.0, world.now
            if world.allocations.hops[link] > 0:
                enter(world, link)
                transfers += int(is_transfer(world, link))
        elif flows.state[link] != Flow.OFF:
            leave(world, link)
    mark(flows.slowed, request)
    world.progress.transfers[request] = transfers  # none after a stop, or a restart would wait


@hook(Part.FLOWS)
def move_link(world: World, link: int, sign: int) -> None:
    """Take a running link off its path, or with a sign of 1 put it on its new one."""
    flows = world.flows
    if sign < 0:
        flows.moving = int(flows.state[link] != Flow.OFF)  # a transfer may have arrived
    if flows.moving:
        if sign < 0:
            leave(world, link)
        else:
            enter(world, link)


@compiled
def speed_of(world: World, request: int) -> int:
    """Return a request's speed: the part of its time that is traffic follows its slowest link."""
    flows, first_link, stretch = world.flows, world.requests.first_link, 1.0
    for link in range(first_link[request], first_link[request + 1]):
        if flows.state[link] != Flow.OFF and not is_transfer(world, link):
            stretch = max(stretch, np.float64(flows.traffic.cap[link]) / flows.rate[link])
    return max(1, int(FULL / (1 + flows.traffic.network_share[request] * (stretch - 1)) + 0.5))


@hook(Part.FLOWS)
def reshare(world: World) -> None:
    """Recompute the rates that this instant's changes affect, and the speeds of their requests."""
    flows, progress = world.flows, world.progress
    fill(world)
    while flows.slowed.count > 0:
        request = take(flows.slowed)
        set_speed(progress, progress.by_network, request, speed_of(world, request))


@hook(Part.FLOWS)
def next_delivery(world: World) -> int:
    """Return when the next transfer arrives, or NEVER."""
    return heap.earliest(world.flows.deliveries)


@hook(Part.FLOWS)
def deliver(world: World) -> None:
    """End the transfers that arrive now."""
    flows = world.flows
    while heap.earliest(flows.deliveries) <= world.now:
        flow = int(flows.deliveries.request[0])
        leave(world, flow)
        count_transfers(world, flows.traffic.owner[flow], -1)
