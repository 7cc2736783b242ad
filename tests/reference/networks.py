"""Random layouts of each topology, with servers of one kind or several.

A layout is a `datacenter` section in the model's units. `server` is a Server, or a list of kinds
as (Server, count), where the last count is None. A `graph` is a Datacenter.
"""

import networkx as nx

from tests.reference.problem import Datacenter, Power, Server


def variant(rng, server):
    """Some are larger than the requests were drawn for, and some lack a resource."""
    return Server(
        cpu=server.cpu * rng.choice([1, 2, 2, 3, 4]) // 2,
        ram=server.ram * rng.choice([0, 1, 2, 2, 2, 3, 5]) // 2,
        gpu=server.gpu * rng.choice([0, 1, 1, 2]),
        power=server.power and Power(rng.randint(0, 99), rng.randint(99, 400), rng.randint(0, 9)),
    )


def kinds(rng, server):
    """For a network of at least four servers."""
    others = [(variant(rng, server), rng.randint(1, 3 - index)) for index in (1, 2)]
    return rng.choice([server, [*others, (server, None)], [(server, 2), (others[0][0], None)]])


def shaped(topology, *shapes):
    def layout(rng, server, bandwidth):
        shape = rng.choice(shapes)
        if topology == "tree":
            bandwidth = [bandwidth * rng.choice([1, 2, 2, 4]) // 2 for _ in shape["fanout"]]
        return {"topology": topology, **shape, "server": kinds(rng, server), "bandwidth": bandwidth}

    return layout


def random_graph(rng, server, bandwidth):
    """A sparse mesh of switches and forwarding servers, with the other servers hung from it."""
    count, switches = rng.randint(3, 12), rng.randint(1, 12)
    graph, forwarding = nx.Graph(), rng.choice([0, 0.4, 1])
    for node in range(count + switches):
        graph.add_node(node, forwards=node >= count or rng.random() < forwarding)
    relays = [node for node, forwards in graph.nodes(data="forwards") if forwards]
    rng.shuffle(relays)
    pairs = [(node, rng.choice(relays[:i][-2:])) for i, node in enumerate(relays) if i]
    for node in range(count):
        pairs += [(node, rng.choice(relays)) for _ in range(rng.randint(node not in relays, 2))]
    pairs += [rng.sample(range(len(graph)), 2) for _ in range(rng.randint(0, len(graph)))]
    speeds = rng.choice([[2], [1, 2, 2, 4], [1, 2, 3, 20]])
    for one, other in pairs:
        if one != other:
            graph.add_edge(one, other, bandwidth=bandwidth * rng.choice(speeds) // 2)
    sizes = [server, server, rng.choice([server, variant(rng, server)])]
    return {"graph": Datacenter([rng.choice(sizes) for _ in range(count)], graph)}


def levels(*sizes):
    return [{"n": n, "level": level} for n, level in sizes]


NETWORKS = {
    "fat_tree": shaped("fat_tree", {"k": 4}),
    "tree": shaped("tree", *({"fanout": f} for f in ([5], [3, 2], [2, 2, 3], [1, 4, 1, 2]))),
    "bcube": shaped("bcube", *levels((4, 0), (2, 1), (3, 1), (4, 1), (2, 2), (2, 3))),
    "dcell": shaped("dcell", *levels((4, 0), (2, 1), (2, 1), (3, 1), (3, 1), (4, 1))),
    "graph": random_graph,
}
