"""Choosing a path between two servers of any graph."""

import networkx as nx

ROUTINGS = {
    "widest": lambda free, path: (-free.bottleneck(path), path),
    "shortest": lambda free, path: path,
}


def goes_up_then_down(graph, path):
    levels = [graph.nodes[node].get("level", 0) for node in path]
    top = levels.index(max(levels))
    return levels[:top] == sorted(levels[:top]) and levels[top:] == sorted(levels[top:])[::-1]


def shortest_paths(graph, free, source, target, minimum):
    """Every shortest legal path that has the minimum free.

    In a fat-tree no path is shorter than one that goes up and then down, so filtering loses none.
    """
    nodes = {node for node, forwards in graph.nodes(data="forwards") if forwards} | {source, target}
    usable = nx.Graph()
    usable.add_edges_from(
        key for key, left in free.bandwidth.items() if left >= minimum and nodes.issuperset(key)
    )
    try:
        paths = [tuple(path) for path in nx.all_shortest_paths(usable, source, target)]
    except (nx.NetworkXNoPath, nx.NodeNotFound):
        return []
    return [path for path in paths if goes_up_then_down(graph, path)]


def route(graph, routing, free, source, target, minimum):
    paths = shortest_paths(graph, free, source, target, minimum)
    return min(paths, key=lambda path: ROUTINGS[routing](free, path), default=None)


def route_links(graph, routing, free, request, servers):
    """The path of each link at its minimum, in order; or None if one has none."""
    free, paths = free.copy(), []
    for link, (source, target) in zip(request.links, request.link_ends, strict=True):
        ends, (low, high), path = (servers[source], servers[target]), link.bandwidth, ()
        if high > 0 and ends[0] != ends[1]:
            if (path := route(graph, routing, free, *ends, low)) is None:
                return None
            free.book_path(path, low)
        paths.append(path)
    return paths
