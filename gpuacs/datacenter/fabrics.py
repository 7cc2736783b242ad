"""The fabrics of today's clusters, with servers that have no size yet. Speeds are bit/s."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.datacenter.topologies import Cables, from_layers, without_network
from gpuacs.engine.language import Int64s

NO_SIZE = 0, 0, 0


def all_pairs(lower: Int64s, upper: Int64s, speed: int) -> Cables:
    return lower.repeat(len(upper)), np.tile(upper, len(lower)), speed


def leaf_spine(leaves: int, per_leaf: int, spines: int, speed: int, uplink: int) -> Datacenter:
    """Build a two-level Clos network: the servers, the leaves, and then the spines."""
    server = np.arange(leaves * per_leaf)
    leaf, spine = len(server) + np.arange(leaves), len(server) + leaves + np.arange(spines)
    layers = [(server, leaf[server // per_leaf], speed), all_pairs(leaf, spine, uplink)]
    return from_layers(len(server), NO_SIZE, layers, forwards=False)


def rail(
    groups: int, per_group: int, rails: int, spines: int, speed: int, uplink: int
) -> Datacenter:
    """Build a rail-optimised network. Card i of each server of a group is on the group's leaf i."""
    server, card = np.divmod(np.arange(groups * per_group * rails), rails)
    leaf = groups * per_group + np.arange(groups * rails)
    cards = server, leaf[server // per_group * rails + card], speed
    uplinks = all_pairs(leaf, leaf[-1] + 1 + np.arange(spines), uplink)
    return from_layers(groups * per_group, NO_SIZE, [cards, uplinks], forwards=False)


def dragonfly(
    groups: int, routers: int, per_router: int, ports: int, speed: int, global_speed: int
) -> Datacenter:
    """Build a dragonfly (Kim et al., ISCA 2008), in which each router has so many global ports.

    Every two groups get the same number of links. A group deals its ports, in order, to the other
    groups in turn.
    """
    server = np.arange(groups * routers * per_router)
    first = len(server) + routers * np.arange(groups)[:, None]
    lower, higher = np.triu_indices(routers, 1)
    layers: list[Cables] = [
        (server, len(server) + server // per_router, speed),
        ((first + lower).ravel(), (first + higher).ravel(), speed),
    ]
    if groups > 1:
        one, other = np.triu_indices(groups, 1)
        earlier = (groups - 1) * np.arange(routers * ports // (groups - 1))[:, None]
        ends = (
            first[one, 0] + (earlier + other - 1) // ports,
            first[other, 0] + (earlier + one) // ports,
        )
        pairs, counts = np.unique(np.reshape(ends, (2, -1)), axis=1, return_counts=True)
        for count in np.unique(counts).tolist():  # links between the same two routers are one
            layers.append(
                (pairs[0, counts == count], pairs[1, counts == count], count * global_speed)
            )
    return from_layers(len(server), NO_SIZE, layers, forwards=False)


def torus(shape: Sequence[int], speed: int) -> Datacenter:
    """Build a torus, whose servers forward traffic. The last coordinate varies fastest."""
    grid = np.arange(math.prod(shape)).reshape(shape)
    layers: list[Cables] = []
    for axis, length in enumerate(shape):
        ends = np.sort([grid.ravel(), np.roll(grid, 1, axis).ravel()], axis=0)
        lower, higher = np.unique(ends, axis=1)
        layers.append((lower, higher, speed * (2 if length == 2 else 1)))
    return from_layers(grid.size, NO_SIZE, layers, forwards=True)


def tree_of_hosts(above: Sequence[Int64s], speed: int, oversubscription: float) -> Datacenter:
    """Build the tree in which each host has these switches, numbered from 0 on each level.

    A switch's uplink carries all that the links below it can, divided by the oversubscription at
    the lowest level.
    """
    hosts = len(above[0])
    lower, first, speeds = np.arange(hosts), hosts, np.full(hosts, speed)
    sources, targets, capacities = [], [], []
    for level, switch in enumerate(above):
        source, rows = np.unique(lower, return_index=True)
        sources.append(source)
        targets.append(first + switch[rows])
        capacities.append(speeds)
        total = np.bincount(switch[rows], speeds) / (1 if level else oversubscription)
        lower, first = first + switch, first + len(total)
        speeds = np.maximum(np.rint(total), 1).astype(np.int64)
    return replace(
        without_network(*np.zeros((3, hosts), np.int64)),
        nodes=first,
        cable_source=np.concatenate(sources, dtype=np.int32),
        cable_target=np.concatenate(targets, dtype=np.int32),
        cable_capacity=np.concatenate(capacities, dtype=np.int64),
    )
