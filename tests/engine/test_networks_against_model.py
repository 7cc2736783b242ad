"""Routing and placement on BCube, DCell, trees and users' graphs, against the model."""

from collections import Counter
from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import given

from tests.cases import container, link, request, simulate, values
from tests.modelled import check_problem, check_sample, examples, seeds, simulated, workloads
from tests.reference import topologies
from tests.reference.networks import NETWORKS
from tests.reference.problem import CORE, GB, MBPS, Server
from tests.reference.ranking import PLACEMENTS
from tests.reference.routing import ROUTINGS
from tests.reference.samples import mesh
from tests.reference.simulation import DISPATCHES

ONE_CORE = Server(CORE, GB, 0)
each_routing = pytest.mark.parametrize("routing", ROUTINGS)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("dispatch", DISPATCHES)
@examples(5)
@given(seeds, workloads)
def test_each_dispatch_follows_the_model_on_each_network(dispatch, network, seed, workload):
    check_sample(seed, workload, network, dispatch=dispatch)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_each_placement_follows_the_model_in_uneven_groups(placement):
    uneven = 0
    for seed, network in enumerate([*NETWORKS, "graph", "graph", "graph"]):
        run = check_sample(seed, range(20), network, placement=placement, groups="mcl")
        uneven += len(set(map(len, run.problem.datacenter.groups))) > 1
    assert uneven


@pytest.mark.parametrize("network", NETWORKS)
def test_locality_divides_requests_as_the_model_does(network):
    seen = Counter()
    for seed, dispatch in enumerate(DISPATCHES):
        scheduler = {"placement": "locality", "dispatch": dispatch, "groups": "none"}
        seen += check_sample(seed, range(12), network, containers=4, **scheduler).seen
    assert seen["divided among subtrees"] > 10


def paths_of(run):
    return [path for started in run.started.values() for path in started.allocation.paths if path]


def extra_hops(run):
    """For each path, how much longer it is than the shortest on an idle network."""
    graph = run.problem.datacenter.graph
    for path in paths_of(run):
        usable = {node for node, forwards in graph.nodes(data="forwards") if forwards} | {*path}
        yield len(path) - 1 - nx.shortest_path_length(graph.subgraph(usable), path[0], path[-1])


@each_routing
@pytest.mark.parametrize(
    ("topology", "n", "level", "servers", "mbps"),
    [
        ("bcube", 4, 1, 16, 8),
        ("bcube", 2, 3, 16, 6),
        ("dcell", 4, 1, 20, 16),
        ("dcell", 2, 2, 42, 12),
    ],
)
def test_detours_round_full_links_follow_the_model(routing, topology, n, level, servers, mbps):
    layout = {"topology": topology, "n": n, "level": level}
    layout |= {"server": ONE_CORE, "bandwidth": mbps * MBPS}
    runs = [check_problem(layout, mesh(seed, servers, routing)) for seed in range(6)]
    assert any(extra for run in runs for extra in extra_hops(run))


@each_routing
def test_detours_on_random_graphs_follow_the_model(routing):
    extras = Counter()
    for seed in range(15):
        extras.update(extra_hops(check_sample(seed, range(20), "graph", routing=routing)))
    assert extras.keys() >= {0, 1, 2}


def drawn(servers, *paths, forwarding=(), **speeds):
    """One-core servers on links of 10 Mbps. `speeds` gives others, by the name of one end."""
    graph = nx.Graph()
    graph.add_nodes_from((n, {"cpu": 1, "forwards": n in forwarding}) for n in range(servers))
    graph.add_nodes_from(range(max(map(max, paths)) + 1))  # their order gives their ids
    for path in paths:
        for one, other in pairwise(path):
            graph.add_edge(one, other, bandwidth=speeds.get(str(one), "10Mbps"))
    return {"graph": graph}


def linked(name, submit, *bandwidths):
    """Two pods that take half a core each, and so go to servers 0 and 1 under worst fit."""
    links = [link("a", "b", bandwidth) for bandwidth in bandwidths]
    return request(name, submit, 10, [container(end, cpu=0.5) for end in "ab"], links)


@each_routing
@pytest.mark.parametrize("dispatch", DISPATCHES)
def test_a_full_link_sends_traffic_the_long_way_round_a_ring(dispatch, routing):
    ring = [*range(2, 42), 2]
    datacenter = drawn(2, ring, [0, 2], [1, 3], **{"0": "1Gbps", "1": "1Gbps"})
    jobs = [linked("A", 0, "10Mbps"), linked("B", 1, "4Mbps", ["1Mbps", "11Mbps"])]
    result = simulate(datacenter, jobs, placement="worst_fit", dispatch=dispatch, routing=routing)
    assert values(result.links, "path", of="A") == [[0, 2, 3, 1]]
    assert values(result.links, "path", of="B") == [[0, 2, *range(41, 2, -1), 1]] * 2
    assert values(result.links, "bandwidth_mbps", of="B") == [4, 6]


@pytest.mark.parametrize(("forwarding", "path"), [((), [0, 3, 4, 1]), ((2,), [0, 2, 1])])
def test_a_path_passes_through_a_server_only_if_it_forwards(forwarding, path):
    datacenter = drawn(3, [0, 3, 4, 1], [0, 2, 1], forwarding=forwarding)
    result = simulate(datacenter, [linked("A", 0, "1Mbps")], placement="worst_fit")
    assert values(result.links, "path", of="A") == [path]


@each_routing
def test_a_tie_goes_to_the_least_path_though_another_is_wider_until_the_last_link(routing):
    # Both paths end on the 10 Mbps link from 4, so the wider start through 3 gains nothing.
    speeds = {"0": "1Gbps", "2": "20Mbps", "3": "1Gbps"}
    datacenter = drawn(2, [0, 2, 4, 1], [0, 3, 4], **speeds)
    result = simulate(datacenter, [linked("A", 0, "1Mbps")], placement="worst_fit", routing=routing)
    assert values(result.links, "path", of="A") == [[0, 2, 4, 1]]


@each_routing
@pytest.mark.parametrize("k", [4, 6])
def test_a_fat_tree_drawn_as_a_graph_gives_the_same_paths(k, routing):
    shape = {"k": k, "server": ONE_CORE, "bandwidth": 12 * MBPS}
    compared = []
    for seed in range(6):
        problem = mesh(seed, k**3 // 4, routing)
        built_in = simulated({"topology": "fat_tree", **shape}, problem)
        if built_in.summary["accepted"]:  # else a link had no path up and down, and may detour
            as_graph = simulated({"graph": topologies.fat_tree(**shape)}, problem)
            assert as_graph.links.equals(built_in.links)
            compared += built_in.links["path"].to_list()
    assert len({path[3] for path in compared if len(path) == 7}) > 1, "only one core was used"
