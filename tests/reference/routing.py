"""Choosing a path between two servers of any graph."""

from tests.reference.problem import cable

ROUTINGS = {
    "widest": lambda ledger, path: (-ledger.bottleneck(path), path),
    "shortest": lambda ledger, path: path,
}


def shortest_paths(graph, ledger, source, target, minimum):
    """Every shortest legal path that has the minimum free, by breadth-first search."""
    level, forwards = dict(graph.nodes(data="level", default=0)), dict(graph.nodes(data="forwards"))
    frontier = {(source, False): [(source,)]}  # by last node, and whether the path has turned down
    seen = set(frontier)
    while frontier:
        reached = {}
        for (node, descending), paths in frontier.items():
            if node != source and not forwards[node]:
                continue
            for other in graph[node]:
                state = other, level[other] < level[node]
                climbs_again = descending and level[other] > level[node]
                too_full = ledger.bandwidth[cable(node, other)] < minimum
                if not (state in seen or climbs_again or too_full):
                    reached.setdefault(state, []).extend((*path, other) for path in paths)
        if found := reached.get((target, False), []) + reached.get((target, True), []):
            return found
        seen.update(reached)
        frontier = reached
    return []


def route(graph, routing, ledger, source, target, minimum):
    paths = shortest_paths(graph, ledger, source, target, minimum)
    return min(paths, key=lambda path: ROUTINGS[routing](ledger, path), default=None)
