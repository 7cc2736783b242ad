"""Choosing a path between two servers of any graph."""

import networkx as nx

ROUTINGS = {
    "widest": lambda ledger, path: (-ledger.bottleneck(path), path),
    "shortest": lambda ledger, path: path,
}


def goes_up_then_down(graph, path):
    levels = [graph.nodes[node].get("level", 0) for node in path]
    top = levels.index(max(levels))
    return levels[:top] == sorted(levels[:top]) and levels[top:] == sorted(levels[top:])[::-1]


def shortest_paths(graph, ledger, source, target, minimum):
    """Every shortest legal path that has the minimum free.

    In a fat-tree no path is shorter than one that goes up and then down, so filtering loses none.
    """
    nodes = {node for node, forwards in graph.nodes(data="forwards") if forwards} | {source, target}
    usable = nx.Graph()
    usable.add_edges_from(
        key for key, free in ledger.bandwidth.items() if free >= minimum and nodes.issuperset(key)
    )
    try:
        paths = [tuple(path) for path in nx.all_shortest_paths(usable, source, target)]
    except (nx.NetworkXNoPath, nx.NodeNotFound):
        return []
    return [path for path in paths if goes_up_then_down(graph, path)]


def route(graph, routing, ledger, source, target, minimum):
    paths = shortest_paths(graph, ledger, source, target, minimum)
    return min(paths, key=lambda path: ROUTINGS[routing](ledger, path), default=None)
