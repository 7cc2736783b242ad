"""The built-in topologies. Amounts are millicores, bytes and bit/s."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.language import Int64s

Cables = tuple[Int64s, Int64s, int]  # lower ends, higher ends, and the capacity of each


def without_network(cpu: Int64s, ram: Int64s, gpu: Int64s) -> Datacenter:
    """Build servers of these capacities, with no cables between them."""
    no_ends = np.zeros(0, np.int32)
    return Datacenter(
        cpu=cpu,
        ram=ram,
        gpu=gpu,
        forwards=np.zeros(len(cpu), bool),
        nodes=len(cpu),
        cable_source=no_ends,
        cable_target=no_ends,
        cable_capacity=np.zeros(0, np.int64),
    )


def pool(cpu: int, ram: int, gpu: int) -> Datacenter:
    """Build one server with no network, which is how batch schedulers see a machine."""
    return without_network(*(np.array([amount], np.int64) for amount in (cpu, ram, gpu)))


def fat_tree(k: int, cpu: int, ram: int, gpu: int, bandwidth: int) -> Datacenter:
    """Build a fat-tree: k³/4 servers, then edge, aggregation and core switches.

    Each of the three layers has one cable per server, in the order that the router expects.
    """
    radix, servers = k // 2, k**3 // 4
    first_edge = servers
    first_aggregation = first_edge + k * radix
    first_core = first_aggregation + k * radix
    cable = np.arange(servers)
    switch, port = np.divmod(cable, radix)
    layers: list[Cables] = [
        (cable, first_edge + switch, bandwidth),
        (first_edge + switch, first_aggregation + switch // radix * radix + port, bandwidth),
        (first_aggregation + switch, first_core + switch % radix * radix + port, bandwidth),
    ]
    return replace(from_layers(servers, (cpu, ram, gpu), layers, forwards=False), radix=radix)


def from_layers(
    servers: int, size: tuple[int, int, int], layers: Sequence[Cables], forwards: bool
) -> Datacenter:
    """Build a data centre of identical servers from its layers of cables."""
    cpu, ram, gpu = (np.full(servers, amount, np.int64) for amount in size)
    sources, targets, capacities = zip(*layers, strict=True)
    target = np.concatenate(targets, dtype=np.int32)
    return Datacenter(
        cpu=cpu,
        ram=ram,
        gpu=gpu,
        forwards=np.full(servers, forwards),
        nodes=int(target.max()) + 1,
        cable_source=np.concatenate(sources, dtype=np.int32),
        cable_target=target,
        cable_capacity=np.repeat(np.array(capacities, np.int64), list(map(len, sources))),
    )


def tree_widths(fanout: Sequence[int]) -> list[int]:
    """Return the number of nodes at each level, from the servers up to the root."""
    widths = [1]
    for children in reversed(fanout):
        widths.insert(0, widths[0] * children)
    return widths


def tree(
    fanout: Sequence[int], cpu: int, ram: int, gpu: int, bandwidth: Sequence[int]
) -> Datacenter:
    """Build a tree. Fan-outs, bandwidths and node ids all run from the servers up."""
    widths = tree_widths(fanout)
    layers: list[Cables] = []
    first = 0
    for width, children, capacity in zip(widths[:-1], fanout, bandwidth, strict=True):
        child = np.arange(width)
        layers.append((first + child, first + width + child // children, capacity))
        first += width
    return from_layers(widths[0], (cpu, ram, gpu), layers, forwards=False)


def bcube(n: int, level: int, cpu: int, ram: int, gpu: int, bandwidth: int) -> Datacenter:
    """Build a BCube (Guo et al., SIGCOMM 2009). Switches follow the servers, level by level.

    A switch of level l joins the n servers whose ids, in base n, differ only in digit l.
    """
    servers, switches = n ** (level + 1), n**level
    server = np.arange(servers)
    layers: list[Cables] = []
    for digit in range(level + 1):
        other_digits = server // n ** (digit + 1) * n**digit + server % n**digit
        layers.append((server, servers + digit * switches + other_digits, bandwidth))
    return from_layers(servers, (cpu, ram, gpu), layers, forwards=True)


def dcell_sizes(n: int, level: int) -> list[int]:
    """Return the number of servers in a cell of each level, from level 0."""
    sizes = [n]
    for _ in range(level):
        sizes.append(sizes[-1] * (sizes[-1] + 1))
    return sizes


def dcell(n: int, level: int, cpu: int, ram: int, gpu: int, bandwidth: int) -> Datacenter:
    """Build a DCell (Guo et al., SIGCOMM 2008). A cell of level 0 is n servers on a switch.

    Each level joins t + 1 cells of t servers: for i < j, server j − 1 of cell i to server i of j.
    """
    *inner, servers = dcell_sizes(n, level)
    server = np.arange(servers)
    layers: list[Cables] = [(server, servers + server // n, bandwidth)]
    for size in inner:
        i, j = np.triu_indices(size + 1, 1)
        first = np.arange(0, servers, size * (size + 1))[:, None]
        lower, higher = first + i * size + j - 1, first + j * size + i
        layers.append((lower.ravel(), higher.ravel(), bandwidth))
    return from_layers(servers, (cpu, ram, gpu), layers, forwards=True)
