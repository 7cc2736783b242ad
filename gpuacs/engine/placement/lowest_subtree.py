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
from gpuacs.engine.language import compiled, same
from gpuacs.engine.network.virtual_clusters import (
    can_reserve,
    claim_crossings,
    find_crossings,
    reservation_of,
)
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import filter_servers
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.scratch import STALE
from gpuacs.engine.world import World
from gpuacs.scale import CORE


@compiled
def count_free(world: World, view: FreeResources, limit: FreeResources) -> None:
    """Count each subtree's free slots and each cable's free bandwidth, if they have changed."""
    tree, subtrees, servers = world.tree, world.scratch.subtrees, world.cluster.servers
    is_plain = same(view, world.live) and same(view, limit) and not world.policy.filters
    if (
        is_plain and subtrees.changes == view.changes and servers > 1
    ):  # a lone server has no journal
        return
    subtrees.changes = view.changes if is_plain else STALE
    for server in range(servers):  # a VM needs one core. A product vectorises; a quotient does not.
        subtrees.slots[server] = int((min(view.cpu[server], limit.cpu[server]) + 0.5) * (1 / CORE))
    for server in range(servers if world.scratch.filter.active else 0):
        subtrees.slots[server] *= world.scratch.filter.allowed[server]
    for cable in range(world.cluster.cables):
        subtrees.free[cable] = spare(view, limit, cable)
    for switch in range(servers, world.cluster.cables + 1):
        slots = 0
        for child in range(tree.first_child[switch], tree.first_child[switch + 1]):
            slots += subtrees.slots[child]
        subtrees.slots[switch] = slots


@compiled
def limit_by_uplink(
    world: World, node: int, vms: int, bandwidth: int, spread: int, most: int
) -> None:
    """Record a subtree's minority and majority, as far as the cable above it allows them."""
    room = room_in(world.scratch.subtrees.free[node], bandwidth, vms)
    world.scratch.subtrees.minority[node] = min(spread, vms >> 1, room)
    world.scratch.subtrees.majority[node] = most * int((2 * most > vms) & (vms - most <= room))


@compiled
def room_in(free: int, bandwidth: int, most: int) -> int:
    """Return min(most, free // bandwidth), from an estimate that is at most 1 over."""
    estimate = (np.float64(free) + 1) * (1 / max(np.float64(bandwidth), 1e-9)) + 0.5
    room = int(min(np.float64(most), estimate))
    return room - int(room * bandwidth > free)


@compiled
def most_within(world: World, switch: int, vms: int, bandwidth: int) -> int:
    """Return the most VMs that the cables below a switch allow. Lower switches must be done."""
    tree, search = world.tree, world.scratch.subtrees
    first, end = int(tree.first_child[switch]), int(tree.first_child[switch + 1])
    if first < world.cluster.servers:
        most = search.most_on_a_server
        for server in range(first, end):
            slots = min(search.slots[server], most)
            limit_by_uplink(world, server, vms, bandwidth, slots, slots)
    spread, gain = 0, 0
    for child in range(first, end):
        spread += search.minority[child]
        gain = max(gain, search.majority[child] - search.minority[child])
    search.spread[switch] = spread
    return min(vms, spread + gain)


@compiled
def lowest_subtree(world: World, vms: int, bandwidth: int) -> int:
    """Return the root of the lowest subtree that holds the job (the first of several), or NONE."""
    search, servers = world.scratch.subtrees, world.cluster.servers
    if vms <= min(world.tree.most_slots, search.most_on_a_server):
        for server in range(servers):
            if search.slots[server] >= vms:
                return server
    for switch in range(servers, world.cluster.cables + 1):
        if search.slots[switch] == 0:
            search.minority[switch] = search.majority[switch] = 0
            continue
        most = most_within(world, switch, vms, bandwidth)
        if most == vms:
            return switch
        limit_by_uplink(world, switch, vms, bandwidth, search.spread[switch], most)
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
def split_among_children(world: World, switch: int, count: int, end: int) -> int:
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
    """Return how many of a job's VMs one server may take: 1 if their class clashes with itself."""
    extras, most = world.extras, vms
    if extras.count > 0:
        for entry in range(extras.first[extras.kind_of[vm]], extras.first[extras.kind_of[vm] + 1]):
            most = 1 if extras.needs[entry] > 0 and extras.holds[entry] > 0 else most
    return most


@hook(Part.LOWEST_SUBTREE)
def search(world: World, view: FreeResources, limit: FreeResources, job: int) -> int:
    """Book a job's VMs and list its crossings, if it fits. Return STARTED, or why it does not."""
    allocations, subtrees = world.allocations, world.scratch.subtrees
    vm = int(world.requests.first_pod[job])
    count, servers = int(world.requests.first_pod[job + 1]) - vm, world.cluster.servers
    if world.policy.filters:
        filter_servers(world, view, limit, job, vm, ThreadGroup.LEADER)
    count_free(world, view, limit)
    subtrees.most_on_a_server = most_on_a_server(world, vm, count)
    node = lowest_subtree(world, count, reservation_of(world, job))
    if node == NONE:
        slots = 0  # only `immediate` reports the reason
        for server in range(servers if world.policy.dispatch == Dispatch.IMMEDIATE else 0):
            slots += min(subtrees.slots[server], subtrees.most_on_a_server)
        return Status.NO_SERVER if slots < count else Status.NO_BANDWIDTH
    crossing = end = first_crossing(world, job)
    while True:
        if node < servers:
            for offset in range(count):
                claim_minimum(world, view, limit, vm + offset, node)
            vm += count
        else:
            end = split_among_children(world, node, count, end)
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
