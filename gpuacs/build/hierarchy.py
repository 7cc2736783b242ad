"""A network seen as a tree: servers in racks, racks under aggregation switches, and so on.

A switch's height is its distance from the nearest server, and it hangs under its lowest-numbered
neighbour one higher. Switches that serve the same nodes, as in a fat-tree's pod, count as one. A
server that is in several racks, as in BCube, is a leaf of each.
"""

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int64s
from gpuacs.engine.state.inputs import Hierarchy, Totals, TreeLayout
from gpuacs.scale import CORE, GB, MBPS

MOST_LEVELS = 4  # of switches; whatever is above them is the root


def totals_of(cpu: Int64s, ram: Int64s, gpu: Int64s, bandwidth: Int64s) -> Totals:
    return Totals(cpu / CORE, ram / GB, gpu, bandwidth / MBPS)


def tree_of(datacenter: Datacenter) -> TreeLayout:
    """Build the record of a `tree` topology, whose cables are in the order of their lower ends."""
    parent, first_node = datacenter.cable_target, [0]
    while first_node[-1] < len(parent):
        first_node.append(int(parent[first_node[-1]]))
    return TreeLayout(
        levels=len(first_node) - 1,
        first_node=np.array([*first_node, datacenter.nodes], np.int32),
        first_child=np.searchsorted(parent, np.arange(datacenter.nodes + 1)).astype(np.int32),
        parent=np.append(parent, NONE).astype(np.int32),
        most_slots=int(datacenter.cpu.max()) // CORE,
    )


def first_with_same_servers(switch: Int64s, server: Int64s, nodes: int) -> Int64s:
    """Return, for each switch, the lowest-numbered one that has the same servers.

    Sets of servers are compared by three sums: their count, their ids and their ids squared.
    """
    marks = [np.bincount(switch, server.astype(float) ** power, nodes) for power in range(3)]
    _, first, kind = np.unique(marks, axis=1, return_index=True, return_inverse=True)
    return np.where(marks[0] > 0, first[kind.ravel()], np.arange(nodes))


def switch_levels(servers: int, root: int, node: Int64s, neighbour: Int64s) -> tuple[Int64s, ...]:
    """Return each node's height, each switch's parent, and the switch that represents it."""
    height, parent = np.full(root + 1, MOST_LEVELS + 1), np.full(root + 1, root)
    height[:servers] = 0
    for level in range(1, MOST_LEVELS + 1):
        rising = (height[node] == level - 1) & (height[neighbour] >= level)
        below, above = node[rising], neighbour[rising]
        height[above] = level
        if level == 1:
            head = first_with_same_servers(above, below, root + 1)
        else:
            np.minimum.at(parent, below, above)
            np.minimum.at(head, above, parent[below])
    return height, parent, head


def post_order(leaves: Int64s, parent: Int64s) -> tuple[Int64s, Int64s]:
    """Return the leaves and their ancestors in post-order, and where each one's subtree begins."""
    lines = [leaves]
    for _ in range(MOST_LEVELS + 1):
        lines.append(parent[lines[-1]])
    paths = np.stack(lines, axis=1)[np.lexsort(lines)].ravel()
    nodes, from_end = np.unique(paths[::-1], return_index=True)
    last, begins = len(paths) - 1 - from_end, np.unique(paths, return_index=True)[1]
    order = np.argsort(last)
    return nodes[order], np.searchsorted(last[order], begins[order] // len(lines) * len(lines))


def hierarchy_of(datacenter: Datacenter, totals: Totals, group_totals: Totals) -> Hierarchy:
    """Build the tree that placements see.

    While it is built, the root is numbered after the network's nodes, and the leaves after that.
    """
    servers, root, cables = datacenter.servers, datacenter.nodes, len(datacenter.cable_capacity)
    node = np.concatenate((datacenter.cable_source, datacenter.cable_target)).astype(np.int64)
    neighbour = np.roll(node, cables)
    height, parent, head = switch_levels(servers, root, node, neighbour)

    racked, width = (node < servers) & (neighbour >= servers), root + 1
    loose = np.bincount(node[racked], minlength=width) == 0
    leaf_of = node * width + np.where(racked, head[neighbour], root)  # each server's port
    leaves = np.union1d(leaf_of[racked], np.flatnonzero(loose[:servers]) * width + root)
    server, rack = np.divmod(leaves, width)
    parent, height = np.append(parent, rack), np.append(height, np.zeros_like(rack))
    nodes, first = post_order(width + np.arange(len(leaves)), parent)
    number = np.full(len(parent), NONE)
    number[nodes] = np.arange(len(nodes))

    leaving = (height[neighbour] >= height[node]) & (head[neighbour] != head[node])
    owner = np.where(leaving, number[head[node]], NONE)
    of_leaf = (node < servers) & (racked | loose[node])
    owner[of_leaf] = number[width + np.searchsorted(leaves, leaf_of[of_leaf])]
    ports = np.argsort(owner, kind="stable")
    own_rack = np.where(rack == root, server, rack)[np.searchsorted(server, np.arange(servers))]
    return Hierarchy(
        count=len(nodes),
        has_detours=int(len(leaves) > servers or of_leaf.sum() < (node < servers).sum()),
        server=np.append(np.full(width, NONE), server)[nodes].astype(np.int32),
        parent=number[parent[nodes]].astype(np.int32),
        first=first.astype(np.int32),
        height=height[nodes].astype(np.int32),
        first_uplink=np.searchsorted(owner[ports], np.arange(len(nodes) + 1)).astype(np.int32),
        uplinks=(ports % max(cables, 1)).astype(np.int32),
        rack=np.unique(own_rack, return_inverse=True)[1].astype(np.int32),
        totals=totals,
        group_totals=group_totals,
    )
