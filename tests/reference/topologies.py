"""Data centres as graphs."""

from itertools import count, product
from math import prod

import networkx as nx

from tests.reference.problem import Datacenter


def pool(server):
    return unwired([server])


def fat_tree(k, server, bandwidth):
    graph, numbers, half = nx.Graph(), count(), range(k // 2)

    def layer(level, *axes):
        nodes = {place: next(numbers) for place in product(*axes)}
        graph.add_nodes_from(nodes.values(), level=level, forwards=level > 0)
        return nodes

    servers = layer(0, range(k), half, half)
    edge = layer(1, range(k), half)
    aggregation = layer(2, range(k), half)
    core = layer(3, half, half)
    for pod, i, j in product(range(k), half, half):
        graph.add_edge(servers[pod, i, j], edge[pod, i], bandwidth=bandwidth)
        graph.add_edge(edge[pod, i], aggregation[pod, j], bandwidth=bandwidth)
        graph.add_edge(aggregation[pod, i], core[i, j], bandwidth=bandwidth)
    return Datacenter([server] * len(servers), graph)


def tree(fanout, server, bandwidth):
    """Nodes are numbered a level at a time, from the servers up."""
    graph, level = nx.Graph(), range(prod(fanout))
    graph.add_nodes_from(level, forwards=False)
    speeds = bandwidth if isinstance(bandwidth, list) else [bandwidth] * len(fanout)
    for children, speed in zip(fanout, speeds, strict=True):
        above = range(level.stop, level.stop + len(level) // children)
        graph.add_nodes_from(above, forwards=True)
        for place, node in enumerate(level):
            graph.add_edge(node, above[place // children], bandwidth=speed)
        level = above
    return Datacenter([server] * prod(fanout), graph, fanout=fanout)


def unwired(servers):
    graph = nx.Graph()
    graph.add_nodes_from(range(len(servers)), forwards=False)
    return Datacenter(servers, graph)


TOPOLOGIES = {"pool": pool, "fat_tree": fat_tree, "tree": tree}
