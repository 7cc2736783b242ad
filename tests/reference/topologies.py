"""Data centres as graphs."""

from itertools import count, product

import networkx as nx

from tests.reference.problem import Datacenter


def pool(server):
    graph = nx.Graph()
    graph.add_node(0, forwards=False)
    return Datacenter([server], graph)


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


TOPOLOGIES = {"pool": pool, "fat_tree": fat_tree}
