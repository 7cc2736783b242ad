"""Building a data centre from a user's graph. Bad input raises ValueError."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpuacs.datacenter.arrays import MAX_TOTAL, Datacenter, check_size
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.graph import Graph, link_name
from gpuacs.datacenter.kinds import with_equipment
from gpuacs.errors import quoted
from gpuacs.text import units


@dataclass(frozen=True)
class BuiltDatacenter:
    """A data centre that was built from a user's description, and what to tell them of it."""

    datacenter: Datacenter
    node_names: list[str]  # by node id
    notes: list[str]  # what was assumed


def cables_of(graph: Graph, default: int | None) -> tuple[Counter[tuple[int, int]], list[str]]:
    """Return the capacity between each pair of the graph's nodes, and notes on what was assumed."""
    links = [link for link in graph.links if link[0] != link[1]]
    notes = []
    if unstated := [link for link in links if link[2] is None]:
        if default is None:
            names = list(graph.nodes)
            others = f", like {len(unstated) - 1:,} more" if len(unstated) > 1 else ""
            raise ValueError(
                f"{link_name(names[unstated[0][0]], names[unstated[0][1]])} states no speed"
                f"{others}. Give it a bandwidth such as 10Gbps, or set "
                "datacenter.default_bandwidth."
            )
        speed = units.BANDWIDTH.spell(default)
        notes.append(f"links without a speed get {speed}: {len(unstated):,} of {len(links):,}")
    cables: Counter[tuple[int, int]] = Counter()
    for one, other, stated in links:
        cables[one, other] += (default or 0) if stated is None else stated
    if repeats := len(links) - len(cables):
        notes.append(f"links that repeat a pair of nodes add to its bandwidth: {repeats:,}")
    if loops := len(graph.links) - len(links):
        notes.append(f"links from a node to itself are left out: {loops:,}")
    return cables, notes


def network(servers: int, nodes: int, cables: dict[tuple[int, int], int]) -> Datacenter:
    """Build a data centre from its cables. The servers' capacities are all 0."""
    if sum(cables.values()) > MAX_TOTAL:
        raise ValueError("its links add up to more than 2^62 bit/s")
    ends = np.sort(np.array(list(cables), np.int32).reshape(-1, 2))
    order = np.lexsort((ends[:, 1], ends[:, 0]))
    cpu, ram, gpu = np.zeros((3, servers), np.int64)
    return Datacenter(
        cpu=cpu,
        ram=ram,
        gpu=gpu,
        forwards=np.zeros(servers, bool),
        nodes=nodes,
        cable_source=ends[order, 0],
        cable_target=ends[order, 1],
        cable_capacity=np.array(list(cables.values()), np.int64)[order],
    )


def check_servers(nodes: Mapping[str, ServerSpec | None]) -> None:
    """Refuse no servers or too many, watts on only some, and totals too large to add up."""
    servers = {name: server for name, server in nodes.items() if server}
    if not servers:
        raise ValueError(
            "has no servers, which are the nodes with cpu, ram or gpu. "
            "To attach some to every node, set datacenter.servers_per_node."
        )
    check_size(len(servers), 0)
    without = [name for name, server in servers.items() if not server.watts]
    if 0 < len(without) < len(servers):
        raise ValueError(
            f"the server {quoted(without[0])} states no watts, though others do. "
            "Energy needs idle_watts and peak_watts for every server."
        )
    for resource, unit in (("cpu", "millicores"), ("ram", "bytes")):
        if sum(getattr(server, resource) for server in servers.values()) > MAX_TOTAL:
            raise ValueError(f"its {resource} adds up to more than 2^62 {unit}")


def with_servers(bare: Datacenter, names: list[str], servers: list[ServerSpec]) -> Datacenter:
    """Return the network with these servers' names and capacities."""
    cpu, ram, gpu, forwards, watts, *_ = zip(*servers, strict=True)
    return replace(
        with_equipment(bare, servers, [1] * len(servers)),
        cpu=np.array(cpu, np.int64),
        ram=np.array(ram, np.int64),
        gpu=np.array(gpu, np.int64),
        forwards=np.array(forwards, bool),
        watts=np.array(watts, np.float64) if watts[0] else None,
        names=tuple(names[: len(servers)]),
    )


def with_own_servers(graph: Graph, default_bandwidth: int | None) -> BuiltDatacenter:
    """Build a graph that has servers. They are numbered first, then the switches, in order."""
    check_servers(graph.nodes)
    names, servers = list(graph.nodes), graph.servers
    order = sorted(range(len(names)), key=lambda place: graph.nodes[names[place]] is None)
    number = {place: node for node, place in enumerate(order)}
    cables, notes = cables_of(graph, default_bandwidth)
    renumbered = {(number[one], number[other]): speed for (one, other), speed in cables.items()}
    for resource in ("cpu", "ram"):
        if lacking := sum(not getattr(server, resource) for server in servers):
            notes.append(f"servers that state no {resource} have none: {lacking:,}")
    node_names = [names[place] for place in order]
    degree = Counter(node for ends in renumbered for node in ends)
    if dead_ends := [node for node in range(len(servers), len(names)) if degree[node] == 1]:
        notes.append(  # most likely servers whose attributes are misspelt
            f"nodes with one link and no capacities are taken as switches: {len(dead_ends):,}, "
            f"such as {quoted(node_names[dead_ends[0]])}"
        )
    bare = network(len(servers), len(names), renumbered)
    return BuiltDatacenter(with_servers(bare, node_names, servers), node_names, notes)


def with_attached_servers(
    graph: Graph, default_bandwidth: int | None, per_node: int, bandwidth: int
) -> BuiltDatacenter:
    """Build a graph whose nodes are all switches, and attach servers of capacity 0 to each."""
    if own := [name for name, server in graph.nodes.items() if server]:
        raise ValueError(
            f"has servers of its own, such as {quoted(own[0])}, "
            "but datacenter.servers_per_node is for a network without any"
        )
    servers = per_node * len(graph.nodes)
    check_size(servers, servers + len(graph.links))
    cables, notes = cables_of(graph, default_bandwidth)
    joined = {(server, servers + server // per_node): bandwidth for server in range(servers)}
    joined |= {(servers + one, servers + other): speed for (one, other), speed in cables.items()}
    names = tuple(f"{node}/{index}" for node in graph.nodes for index in range(per_node))
    datacenter = replace(network(servers, servers + len(graph.nodes), joined), names=names)
    return BuiltDatacenter(datacenter, [*names, *graph.nodes], notes)
