"""Any network seen as a tree: servers in racks, racks under the switches above them, and so on."""

from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx

from tests.reference.problem import cable

MOST_LEVELS = 4  # of switches; whatever is above them is the root


@dataclass(eq=False)
class Subtree:
    height: int
    uplinks: list  # of cables. Without any, nothing is known to limit what leaves it.
    server: int | None = None
    children: list = field(default_factory=list)


class Hierarchy:
    def __init__(self, datacenter):
        self.graph, self.servers = datacenter.graph, range(len(datacenter.servers))

    @cached_property
    def heights(self):
        """Each node's distance from the nearest server."""
        found = nx.multi_source_dijkstra_path_length(self.graph, set(self.servers), MOST_LEVELS)
        return {node: found.get(node, MOST_LEVELS + 1) for node in self.graph}

    def neighbours(self, node, step):
        return {n for n in self.graph[node] if self.heights[n] == self.heights[node] + step}

    def parent(self, switch):
        """Its lowest-numbered neighbour one higher, or None for the root."""
        is_top = self.heights[switch] >= MOST_LEVELS
        return None if is_top else min(self.neighbours(switch, 1), default=None)

    @cached_property
    def heads(self):
        """The switch that stands for each, since those that serve the same nodes count as one."""
        heads = {}
        for node, height in self.heights.items():
            below, alike = self.neighbours(node, -1), []
            if height == 1:
                alike = [n for n in self.graph[min(below)] if self.neighbours(n, -1) == below]
            elif 1 < height <= MOST_LEVELS:
                alike = [self.parent(each) for each in below]
            heads[node] = min([node, *alike])
        return heads

    def racks_of(self, server):
        return sorted({self.heads[switch] for switch in self.neighbours(server, 1)})

    @cached_property
    def racks(self):
        """The number of each server's first rack. One without a switch is a rack by itself."""
        firsts = [min(self.racks_of(server), default=server) for server in self.servers]
        return [sorted(set(firsts)).index(first) for first in firsts]

    @cached_property
    def has_detours(self):
        """Whether a server has links that lead elsewhere than to one rack's switches."""
        racks = {server: self.racks_of(server) for server in self.servers}
        return any(len(own) > 1 or (own and self.neighbours(s, 0)) for s, own in racks.items())

    def uplinks(self, switch):
        heights, heads = self.heights, self.heads
        members = [node for node in self.graph if heads[node] == switch]
        ends = [(node, other) for node in members for other in self.graph[node]]
        return [cable(a, b) for a, b in ends if heights[b] >= heights[a] and heads[b] != switch]

    def leaves(self, rack):
        """The servers of a rack, or with None those that have no switch."""
        for server in self.servers:
            if rack in (self.racks_of(server) or [None]):
                ends = [n for n in self.graph[server] if rack in (None, self.heads[n])]
                yield Subtree(0, [cable(server, end) for end in ends], server)

    def subtree(self, switch):
        """With None, the root. A switch that has no server under it is left out."""
        lower = [n for n in sorted(self.graph) if self.heights[n] and self.parent(n) == switch]
        children = [each for each in map(self.subtree, lower) if each.children]
        children = [*sorted(children, key=lambda each: -each.height), *self.leaves(switch)]
        if switch is None:
            return Subtree(MOST_LEVELS + 1, [], None, children)
        return Subtree(self.heights[switch], self.uplinks(switch), None, children)

    @cached_property
    def root(self):
        root = self.subtree(None)
        while len(root.children) == 1 and root.children[0].server is None:
            [root] = root.children
        return root
