"""Exact placement of an elastic job in the lowest subtree that can hold it.

A cable with m of a job's N VMs below it carries min(m, N − m) times their bandwidth, so it carries
most when it splits the job in half, and an uneven split may fit where an even one does not. Two
numbers tell all that matters of a subtree. Up to half the job, fewer VMs ask less of every cable,
so all counts up to the `minority` are feasible. Above half, more VMs ask less of the cables above,
so only the greatest, the `majority`, is of use. At most one child of a switch holds a majority. A
search is one pass over the tree.
"""

import numpy as np

from gpuacs.engine.booking import claim_minimum, first_crossing, spare, undo_pods
from gpuacs.engine.codes import NONE, Dispatch, OnNoRoute, Placement, Status, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.network.virtual_clusters import (
    can_reserve,
    claim_crossings,
    find_crossings,
    reservation_of,
)
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import filter_servers, is_allowed
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World
from gpuacs.scale import CORE

FreeAndLimit = tuple[FreeResources, FreeResources]


@compiled
def slots_on(world: World, both: FreeAndLimit, server: int) -> int:
    """Return how many VMs of the job in hand a server can take. Each needs one core."""
    slots = min(both[0].cpu[server], both[1].cpu[server]) // CORE
    return min(slots, world.scratch.subtrees.most_on_a_server) * int(is_allowed(world, server))


@compiled
def most_cpu(both: FreeAndLimit, first: int, end: int) -> int:
    most = 0
    for server in range(first, end):
        most = max(most, min(both[0].cpu[server], both[1].cpu[server]))
    return most


@compiled
def offer(world: World, node: int, vms: int, room: int, spread: int, most: int) -> None:
    """Note what is left of a subtree's counts, if the cable above it has room for so many VMs."""
    world.scratch.subtrees.minority[node] = min(spread, vms >> 1, room)
    world.scratch.subtrees.majority[node] = most * int((2 * most > vms) & (vms - most <= room))


@compiled
def room_in(free: int, bandwidth: int, most: int) -> int:
    """Return min(most, free // bandwidth), from an estimate that is at most 1 over."""
    estimate = (np.float64(free) + 1) * (1 / max(np.float64(bandwidth), 1e-9)) + 0.5
    room = int(min(np.float64(most), estimate))
    return room - int(room * bandwidth > free)


@compiled
def most_within(world: World, both: FreeAndLimit, switch: int, vms: int, bandwidth: int) -> int:
    """Return the most VMs that the cables below a switch allow. Lower switches have made offers."""
    tree, search = world.tree, world.scratch.subtrees
    first, end = int(tree.first_child[switch]), int(tree.first_child[switch + 1])
    spread, gain, is_rack = 0, 0, first < tree.first_node[1]
    if not is_rack or most_cpu(both, first, end) >= CORE:
        for child in range(first, end):
            if is_rack:
                slots = slots_on(world, both, child)
                room = room_in(spare(both[0], both[1], child), bandwidth, vms) if slots > 0 else 0
                offer(world, child, vms, room, slots, slots)
            spread += search.minority[child]
            gain = max(gain, search.majority[child] - search.minority[child])
    search.spread[switch] = spread
    return min(vms, spread + gain)


@compiled
def lowest_subtree(world: World, both: FreeAndLimit, vms: int, bandwidth: int) -> int:
    """Return its root, or NONE. Of several on one level, it is the first."""
    tree, root = world.tree, int(world.tree.first_node[world.tree.levels])
    if vms <= tree.most_slots:
        for server in range(world.cluster.servers):
            if both[0].cpu[server] >= vms * CORE and slots_on(world, both, server) == vms:
                return server
    for switch in range(world.cluster.servers, root + 1):
        most = most_within(world, both, switch, vms, bandwidth)
        if most == vms:
            return switch
        if switch < root:
            room = room_in(spare(both[0], both[1], switch), bandwidth, vms)
            offer(world, switch, vms, room, world.scratch.subtrees.spread[switch], most)
    return NONE


@compiled
def leading_child(world: World, switch: int, count: int) -> int:
    """Return the first child that can take a majority while its siblings take the rest, or NONE."""
    tree, search = world.tree, world.scratch.subtrees
    for child in range(tree.first_child[switch], tree.first_child[switch + 1]):
        others = search.spread[switch] - search.minority[child]
        if 0 < search.majority[child] <= count <= search.majority[child] + others:
            return child
    return NONE


@compiled
def deal(world: World, switch: int, count: int, end: int) -> int:
    """Add a crossing for each child that gets some of a switch's VMs. Return where they end."""
    tree, search, allocations = world.tree, world.scratch.subtrees, world.allocations
    leader = leading_child(world, switch, count)
    left = count if leader == NONE else count - search.majority[leader]
    for child in range(tree.first_child[switch], tree.first_child[switch + 1]):
        if child == leader:
            taken = search.majority[child]
        else:
            taken = min(left, search.minority[child])
            left -= taken
        if taken > 0:
            allocations.crossed[end], allocations.below[end] = child, taken
            end += 1
    return end


@compiled
def most_on_a_server(world: World, vm: int, vms: int) -> int:
    """A VM that needs all of a resource, and holds some, clashes with its own kind."""
    extras, most = world.extras, vms
    if extras.count > 0:
        for entry in range(extras.first[extras.kind_of[vm]], extras.first[extras.kind_of[vm] + 1]):
            most = 1 if extras.needs[entry] > 0 and extras.holds[entry] > 0 else most
    return most


@hook(Part.LOWEST_SUBTREE)
def search(world: World, view: FreeResources, limit: FreeResources, job: int) -> int:
    """Book a job's VMs and list its crossings, if it fits. Return STARTED, or why it does not."""
    allocations, both, vm = world.allocations, (view, limit), int(world.requests.first_pod[job])
    count, servers = int(world.requests.first_pod[job + 1]) - vm, world.cluster.servers
    if world.policy.filters:
        filter_servers(world, view, limit, vm, ThreadGroup.LEADER)
    world.scratch.subtrees.most_on_a_server = most_on_a_server(world, vm, count)
    node = lowest_subtree(world, both, count, reservation_of(world, job))
    if node == NONE:
        slots = 0  # only `immediate` reports the reason
        for server in range(servers if world.policy.dispatch == Dispatch.IMMEDIATE else 0):
            slots += slots_on(world, both, server)
        return Status.NO_SERVER if slots < count else Status.NO_BANDWIDTH
    crossing = end = first_crossing(world, job)
    while True:
        if node < servers:
            for offset in range(count):
                claim_minimum(world, view, limit, vm + offset, node)
            vm += count
        else:
            end = deal(world, node, count, end)
        if crossing == end:
            allocations.crossings[job] = end - first_crossing(world, job)
            return Status.STARTED
        node, count = int(allocations.crossed[crossing]), int(allocations.below[crossing])
        crossing += 1


@hook(Part.VIRTUAL_CLUSTERS)
def route_or_search(
    world: World, view: FreeResources, limit: FreeResources, job: int, placed: bool
) -> int:
    """Finish an elastic job's attempt. The exact search is its `locality`, and also its retry."""
    outcome: int = Status.NO_SERVER
    if placed:
        find_crossings(world, job)
        outcome = Status.STARTED
        if not can_reserve(world, view, limit, job, reservation_of(world, job)):
            undo_pods(world, view, limit, job, world.requests.first_pod[job + 1])
            retries = world.policy.on_no_route == OnNoRoute.RETRY
            is_found = retries and search(world, view, limit, job) == Status.STARTED
            outcome = Status.STARTED if is_found else Status.NO_BANDWIDTH
    elif world.policy.placement == Placement.LOCALITY:
        outcome = search(world, view, limit, job)
    if outcome == Status.STARTED:
        claim_crossings(world, view, limit, job)
    return outcome
