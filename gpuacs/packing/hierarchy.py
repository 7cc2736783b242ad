"""A network seen as a tree: servers in racks, racks under aggregation switches, and so on.

A switch's height is its distance from the nearest server, and a node hangs under its lowest-numbered
neighbour one higher. Switches that serve the same nodes, as in a fat-tree's pod, count as one.
"""

import numpy as np

from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.model import Hierarchy, Totals
from gpuacs.engine.placement.own.views import CORE, GB, MBPS

MOST_LEVELS = 4  # of switches; whatever is above them is the root


def no_hierarchy() -> Hierarchy:
    none, zero = np.zeros(0, np.int32), np.zeros(0)
    totals = Totals(zero, zero, np.zeros(0, np.int64), zero)
    return Hierarchy(0, none, none, none, none, none, none, none, totals)


def climb(datacenter: Datacenter, node: Int32s, neighbour: Int32s) -> tuple[Int64s, Int64s, Int64s]:
    """Each node's height and parent, and the switch that stands for it. The root is one more node."""
    root = datacenter.nodes
    height, parent = np.full(root + 1, MOST_LEVELS + 1), np.full(root + 1, root)
    head, height[: datacenter.servers] = np.arange(root + 1), 0
    for level in range(1, MOST_LEVELS + 1):
        rising = (height[node] == level - 1) & (height[neighbour] >= level)
        below, above = node[rising], neighbour[rising]
        height[above] = level
        np.minimum.at(parent, below, above)
        np.minimum.at(head, above, parent[below])
    return height, parent, head


def ancestry(servers: int, parent: Int64s) -> tuple[Int64s, Int64s]:
    """The nodes above servers, each after all that hang under it; and how many those are."""
    root = len(parent) - 1
    lines = [np.arange(servers)]
    for _ in range(MOST_LEVELS):
        lines.append(parent[lines[-1]])
    paths = np.stack([*lines, np.full(servers, root)], axis=1)[np.lexsort(lines)]
    # A node comes where its last server does, and holds all since its first.
    nodes, from_end = np.unique(paths.ravel()[::-1], return_index=True)
    _, from_start = np.unique(paths.ravel(), return_index=True)
    last = paths.size - 1 - from_end
    order, width = np.argsort(last), paths.shape[1]
    first = np.searchsorted(last[order], from_start[order] // width * width)
    return nodes[order], first


def hierarchy_of(datacenter: Datacenter, bandwidth: Int64s) -> Hierarchy:
    servers, cables = datacenter.servers, len(datacenter.cable_capacity)
    node = np.concatenate((datacenter.cable_source, datacenter.cable_target))
    neighbour = np.roll(node, cables)
    height, parent, head = climb(datacenter, node, neighbour)
    nodes, first = ancestry(servers, parent)
    number = np.full(len(parent), NONE)
    number[nodes] = np.arange(len(nodes))
    leaving = (height[neighbour] >= height[node]) & (head[neighbour] != head[node])
    ports = np.flatnonzero(leaving & (height[node] > 0) & (number[head[node]] != NONE))
    owner = number[head[node[ports]]]
    alone = parent[:servers] == datacenter.nodes
    racks = np.where(alone, np.arange(servers), parent[:servers])
    return Hierarchy(
        count=len(nodes),
        server=np.where(nodes < servers, nodes, NONE).astype(np.int32),
        parent=number[parent[nodes]].astype(np.int32),
        first=first.astype(np.int32),
        height=height[nodes].astype(np.int32),
        first_uplink=np.searchsorted(np.sort(owner), np.arange(len(nodes) + 1)).astype(np.int32),
        uplinks=(ports[np.argsort(owner, kind="stable")] % max(cables, 1)).astype(np.int32),
        rack=np.unique(racks, return_inverse=True)[1].astype(np.int32),
        totals=Totals(datacenter.cpu / CORE, datacenter.ram / GB, datacenter.gpu, bandwidth / MBPS),
    )
