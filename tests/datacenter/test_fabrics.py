"""Today's fabrics, and tables of hosts with their switches."""

import networkx as nx
import polars as pl
import pytest

from benchmarks.cases.flows import scenario_of
from gpuacs import InputError, simulate


def built(**datacenter):
    return simulate({"datacenter": datacenter, "workload": {"requests": 0}})


def graph_of(result):
    graph = nx.Graph()
    graph.add_weighted_edges_from(result.network.rows())
    assert graph.number_of_edges() == len(result.network)
    return graph


def test_a_leaf_has_its_servers_bandwidth_over_the_oversubscription():
    graph = graph_of(
        built(topology="leaf_spine", leaves=3, servers_per_leaf=8, spines=2, oversubscription=4)
    )
    assert (len(graph), nx.diameter(graph)) == (24 + 3 + 2, 4)
    assert sorted(each["weight"] for each in graph[24].values()) == [100_000] * 10


def test_a_rail_joins_each_servers_card_to_the_leaf_of_its_number():
    graph = graph_of(built(topology="rail", groups=2, servers_per_group=4, rails=3, spines=2))
    assert (set(graph[0]), set(graph[7])) == ({8, 9, 10}, {11, 12, 13})
    assert graph[8][14]["weight"] == 4 * 100_000 / 2


@pytest.mark.parametrize(("groups", "between"), [(None, 1), (5, 2), (3, 4), (2, 8)])
def test_every_two_groups_of_a_dragonfly_have_as_many_links(groups, between):
    count = groups or 9
    graph = graph_of(
        built(topology="dragonfly", routers=4, servers_per_router=2, global_links=2, groups=groups)
    )
    routers = [set(range(8 * count + 4 * each, 8 * count + 4 * each + 4)) for each in range(count)]
    for other in routers[1:]:
        assert nx.cut_size(graph, routers[0], other, "weight") == between * 100_000
    assert {graph.degree(router, "weight") for group in routers for router in group} == {700_000}
    assert nx.diameter(graph) <= 5


def test_a_dragonfly_with_too_many_groups_is_refused():
    with pytest.raises(InputError, match=r"datacenter\.groups.* which is 9"):
        built(topology="dragonfly", groups=10)


def test_a_torus_is_a_grid_that_wraps_around():
    result = built(topology="torus", shape=[3, 4, 2])
    assert nx.is_isomorphic(graph_of(result), nx.grid_graph([3, 4, 2], periodic=True))
    assert result.servers["forwards"].all()


def test_a_switch_is_known_by_those_above_it(file):
    path = file("Host;Pod;Rack\na;p1;r1\nb;p2;r1\nc;p1;r1\nd;p1;r2\n")
    result = built(file=path, server={"gpu": 8}, bandwidth="10Gbps", oversubscription=2)
    graph, number = graph_of(result), dict(result.servers.select("name", "server").rows())
    assert [nx.shortest_path_length(graph, number["a"], number[x]) for x in "cdb"] == [2, 4, 6]
    path = nx.shortest_path(graph, number["a"], number["b"])
    assert [graph[x][y]["weight"] / 1000 for x, y in nx.utils.pairwise(path)] == [
        10,
        10,
        15,
        5,
        5,
        10,
    ]
    assert result.servers["gpu"].to_list() == [8] * 4
    assert simulate(result.scenario.settings()).network.equals(result.network)


def test_a_host_without_a_switch_is_refused_with_its_line(file):
    with pytest.raises(InputError, match=r":3: column .leaf.*is empty"):
        built(file=file("host,leaf\na,s1\nb,\n"))


def test_lingjun_has_its_published_hosts_racks_and_pods(data):
    result = built(file=data / "lingjun/topo.csv.gz")
    assert (len(result.servers), len(graph_of(result))) == (847, 847 + 119 + 3 + 1)


@pytest.mark.parametrize(
    ("name", "datacenter"),
    [
        ("two_flows.csv", {"leaves": 2, "servers_per_leaf": 2, "spines": 2, "bandwidth": "8Gbps"}),
        (
            "hosts16_flows200.csv",
            {"leaves": 4, "servers_per_leaf": 4, "spines": 2, "oversubscription": 2},
        ),
        ("hosts1024_flows10000.csv.gz", {"topology": "fat_tree", "k": 16}),
    ],
)
def test_every_flow_ends_when_it_does_in_simgrid(data, tmp_path, name, datacenter):
    flows = pl.read_csv(data / "flows" / name)
    result = simulate(scenario_of(flows, datacenter, tmp_path))
    assert result.requests["finish"].to_list() == pytest.approx(flows["end"].to_list(), abs=1e-4)
