"""Exact placement of a virtual cluster in the lowest subtree that can hold it.

A link with m of a job's N VMs below it carries min(m, N − m) times their bandwidth, so the counts
that it allows have a hole in the middle. Two numbers tell all that matters of a subtree's counts.
Up to half the job, fewer VMs ask less of every link, so all counts up to the `minority` are
feasible. Above half, more VMs ask less of the links above, so only the greatest, the `majority`,
is of use. At most one child of a switch holds a majority. A search is one pass over the tree.
"""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.models.elastic.world import World


@compiled
def room_in(free: int, bandwidth: int, most: int) -> int:
    """min(most, free // bandwidth), in a form that vectorises. The estimate is at most 1 over."""
    estimate = (np.float64(free) + 1) * (1 / max(np.float64(bandwidth), 1e-9)) + 0.5
    room = int(min(np.float64(most), estimate))
    return room - int(room * bandwidth > free)


@compiled
def offer(world: World, node: int, vms: int, bandwidth: int, spread: int, most: int) -> None:
    """Note what is left of a subtree's counts once its link upwards has had its say."""
    room = room_in(world.usage.free_bandwidth[node], bandwidth, vms)
    world.search.minority[node] = min(spread, vms >> 1, room)
    world.search.majority[node] = most * int((2 * most > vms) & (vms - most <= room))


@compiled
def most_within(world: World, switch: int, vms: int, bandwidth: int) -> int:
    """The most VMs that the links below a switch allow. Switches below it have made offers."""
    tree, search = world.tree, world.search
    first, end = int(tree.first_child[switch]), int(tree.first_child[switch + 1])
    if first < tree.first_node[1]:
        for server in range(first, end):
            slots = min(world.usage.free_slots[server], vms)
            offer(world, server, vms, bandwidth, slots, slots)
    spread, gain = 0, 0
    for child in range(first, end):
        spread += search.minority[child]
        gain = max(gain, search.majority[child] - search.minority[child])
    search.spread[switch] = spread
    return min(vms, spread + gain)


@compiled
def lowest_subtree(world: World, vms: int, bandwidth: int) -> int:
    """Its root, or NONE. Of several on one level, it is the first."""
    tree, search, free_slots = world.tree, world.search, world.usage.free_slots
    if vms <= tree.most_slots:
        for server in range(tree.first_node[1]):
            if free_slots[server] >= vms:
                return server
    for switch in range(tree.first_node[1], tree.first_node[tree.levels + 1]):
        if free_slots[switch] == 0:
            search.minority[switch] = search.majority[switch] = 0
            continue
        most = most_within(world, switch, vms, bandwidth)
        if most == vms:
            return switch
        offer(world, switch, vms, bandwidth, search.spread[switch], most)
    return NONE


@compiled
def leading_child(world: World, switch: int, count: int) -> int:
    """The first child that can take a majority while its siblings take the rest, or NONE."""
    tree, search = world.tree, world.search
    for child in range(tree.first_child[switch], tree.first_child[switch + 1]):
        others = search.spread[switch] - search.minority[child]
        if 0 < search.majority[child] <= count <= search.majority[child] + others:
            return child
    return NONE


@compiled
def deal(world: World, switch: int, count: int, end: int) -> int:
    """Add a part for each child that gets some of a switch's VMs. Returns where the parts end."""
    tree, search, clusters = world.tree, world.search, world.clusters
    leader = leading_child(world, switch, count)
    left = count if leader == NONE else count - search.majority[leader]
    for child in range(tree.first_child[switch], tree.first_child[switch + 1]):
        if child == leader:
            taken = search.majority[child]
        else:
            taken = min(left, search.minority[child])
            left -= taken
        if taken > 0:
            clusters.link[end], clusters.below[end] = child, taken
            end += 1
    return end


@compiled
def size(world: World, job: int) -> int:
    return int(world.jobs.first_vm[job + 1] - world.jobs.first_vm[job])


@compiled
def first_part(world: World, job: int) -> int:
    return int(world.jobs.first_vm[job]) * world.tree.levels


@compiled
def place(world: World, job: int, bandwidth: int) -> bool:
    """Write a job's servers and parts, if it fits. Nothing is booked yet."""
    clusters, vms = world.clusters, size(world, job)
    node = lowest_subtree(world, vms, bandwidth)
    if node == NONE:
        return False
    first, vm, count = first_part(world, job), int(world.jobs.first_vm[job]), vms
    part = end = first
    while True:
        if node < world.tree.first_node[1]:
            for offset in range(count):
                world.allocations.server[vm + offset] = node
            vm += count
        else:
            end = deal(world, node, count, end)
        if part == end:
            clusters.parts[job] = end - first
            return True
        node, count = int(clusters.link[part]), int(clusters.below[part])
        part += 1
