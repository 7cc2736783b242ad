import pickle
import re
from contextlib import nullcontext
from itertools import combinations

import networkx as nx
import pytest

import gpuacs
from gpuacs import InputError, Scenario
from gpuacs.scenario.sources import as_scenario
from pipeline.study.model import read_study
from tests.datacenter.building import CORE, GB, GBPS, MBPS, build, cables, rack, with_options

WORKLOAD = {"requests": 30, "cpu": [0.1, 0.2]}


def rack_with(node=(), link=()):
    graph = rack()
    graph.add_node("extra", **dict(node))
    graph.add_edge("extra", "tor", **dict(link or {"bandwidth": "1Gbps"}))
    return graph


def servers(graph, **traits):
    graph.add_nodes_from(list(graph), cpu=1, ram="1GB", **traits)
    nx.set_edge_attributes(graph, "1Gbps", "bandwidth")
    return graph


def test_a_graph_may_be_the_section_or_a_key_of_it_or_node_link_data():
    forms = rack(), {"graph": rack()}, {"graph": nx.node_link_data(rack())}
    scenarios = {as_scenario({"datacenter": form}) for form in forms}
    scenarios |= {Scenario(datacenter=form) for form in forms}
    assert scenarios == {pickle.loads(pickle.dumps(Scenario(datacenter=rack())))}


def test_a_scenario_does_not_change_with_its_graph():
    graph = rack()
    scenario = Scenario(datacenter=graph)
    graph.nodes["big"]["cpu"] = 1
    assert Scenario(datacenter=rack()) == scenario != Scenario(datacenter=graph)


@pytest.mark.parametrize(
    ("node", "link"),
    [
        ({"cpu": "2000m", "ram": "2048 MiB"}, {"bandwidth": "2.5 Gbps"}),
        ({"Cores": "2", "RAM_GiB": "2"}, {"bandwidth_gbps": 2.5, "weight": 7}),
        ({"vcpu": 2.0, "memory_mib": 2048, "gpu": float("nan")}, {"LinkSpeedRaw": 2.5e9}),
    ],
)
def test_a_unit_is_in_the_value_or_in_the_name(node, link):
    site = build(rack_with(node, link))
    assert (site.cpu[2], site.ram[2], cables(site)[2, 3]) == (2 * CORE, 2**31, 2500 * MBPS)


def test_a_node_whose_capacities_are_all_zero_is_a_switch():
    assert build(rack_with({"cpu": 0, "ram": 0})).names == ("big", "small")


def test_what_was_assumed_is_noted(caplog):
    graph = nx.MultiGraph(rack_with({"cpu": 1}))
    graph.add_edges_from([("big", "tor"), ("tor", "tor")])
    site = build({"graph": graph, "default_bandwidth": "5Gbps"})
    assert cables(site) == {(0, 3): 15 * GBPS, (1, 3): 100 * MBPS, (2, 3): GBPS}
    assert [message.removeprefix("datacenter.graph: ") for message in caplog.messages] == [
        "links without a speed get 5Gbps: 1 of 4",
        "links that repeat a pair of nodes add to its bandwidth: 1",
        "links from a node to itself are left out: 1",
        "servers that state no ram have none: 1",
    ]


def test_servers_are_attached_to_each_node_of_a_bare_network():
    network = {"graph": nx.Graph([("a", "b")]), "default_bandwidth": "10Gbps"}
    site = build(network | {"servers_per_node": 2, "bandwidth": "2Gbps", "server": {"ram": "1GB"}})
    assert cables(site) == {(s, 4 + s // 2): 2 * GBPS for s in range(4)} | {(4, 5): 10 * GBPS}
    assert site.names == ("a/0", "a/1", "b/0", "b/1")
    assert site.ram.tolist() == [GB] * 4 and not site.forwards.any()


def test_names_are_made_distinct():
    graph = servers(nx.complete_graph(3))
    nx.set_node_attributes(graph, {0: "Bern", 1: "Bern"}, "label")
    assert build(graph).names == ("Bern #0", "Bern #1", "2")
    assert build(servers(nx.Graph([(1, "1")]))).names == ("#0 1 #1", "#1 1 #1")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (rack_with({"ram": 4}), 'node "extra": ram: "4" needs a unit, as in 512MB or 4GiB, or the'),
        (rack_with({"ram_gb": "4GB"}), 'node "extra": ram_gb: "4GB" is not a number'),
        (rack_with({"cpu": -1}), 'node "extra": cpu: "-1" is negative'),
        (rack_with({"gpu": 0.5}), "gpu: 0.5 is not a whole number"),
        (rack_with({"cpu": 1, "cores": 2}), "cpu and cores disagree"),
        (rack_with({"cpu": 1, "forwards": "maybe"}), '"maybe" is neither true nor false'),
        (rack_with({"cpu": 1, "peak_watts": 5}), "needs both idle_watts and peak_watts"),
        (rack_with({"cpu": 1, "power": 300}), "power: 300 is not a mapping of idle, peak"),
        (rack_with({"cpu": 1, "power": {"idle": 2, "peak": 1}}), "1 W is less than idle_watts"),
        (rack_with({"cpu": 1, "power": {"idle": 1, "peak": 2}}), 'server "big" states no watts'),
        (rack_with(link={"bandwidth": 10}), '"tor" and "extra": bandwidth: "10" needs a unit'),
        (rack_with(link={"weight": 1}), 'the link between "tor" and "extra" states no speed. Give'),
        (nx.union(rack(), servers(nx.empty_graph(1))), 'the server "0" has no link'),
        (
            nx.union(rack(), servers(nx.path_graph(2))),
            'the network is disconnected: it has 2 parts, and no path joins "big" and "0"',
        ),
        (servers(nx.path_graph(3)), 'between "0" and "2" crosses a server that does not forward'),
        (nx.DiGraph(rack()), "is a directed graph"),
        (nx.Graph(), "has no nodes"),
        (nx.path_graph(2), "has no servers, which are the nodes with cpu, ram or gpu. To attach"),
        ({"graph": rack(), "servers_per_node": 1}, 'has servers of its own, such as "big"'),
        ({"graph": nx.path_graph(2), "servers_per_node": 2**19}, "would have 1,048,576 servers"),
        (
            {"graph": nx.empty_graph(1), "servers_per_node": 2, "server": [{"count": 3}]},
            "datacenter.server: the kinds add up to 3 servers, but the network has 2",
        ),
        ({"graph": rack(), "bandwidth": "1Gbps"}, "For links that state no speed, set default_b"),
        ({"graph": rack(), "server": {"cpu": 1}}, "datacenter.server: is for attached servers"),
        ({"graph": rack(), "k": 4}, "datacenter.k: cannot be set beside a graph"),
        ({"graph": "net.gml"}, "datacenter.graph: is not node-link data"),
    ],
)
def test_a_faulty_graph_is_refused_with_the_node_or_link(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build(settings)


@pytest.mark.parametrize("seed", range(60))
def test_a_network_is_accepted_if_networkx_finds_a_route_between_all_servers(seed):
    graph = nx.connected_watts_strogatz_graph(7, 2 + seed % 3, 0.5, seed=seed)
    nx.set_edge_attributes(graph, "1Gbps", "bandwidth")
    hosts = range(2 + seed % 5)
    graph.add_nodes_from(hosts, cpu=1)
    graph.nodes[0]["forwards"] = seed % 2
    relays = [node for node, own in graph.nodes.items() if own.get("forwards") or not own]
    routed = all(
        nx.has_path(graph.subgraph([*relays, *pair]), *pair) for pair in combinations(hosts, 2)
    )
    with nullcontext() if routed else pytest.raises(InputError, match="does not forward"):
        assert build(graph).servers == len(hosts)


def test_a_graph_too_large_for_a_scenario_file_is_sent_to_a_file_of_its_own(monkeypatch):
    monkeypatch.setattr("gpuacs.scenario.datacenter.MAX_INLINE_BYTES", 100)
    with pytest.raises(InputError, match="Write it to a file"):
        build(rack())


def test_a_graph_inherits_servers_only_if_it_attaches_some():
    base = {"datacenter": {"k": 4, "server": {"cpu": 3}, "bandwidth": "2Gbps"}}
    bare = "datacenter.graph={nodes: [{id: a}], edges: []}"
    own = with_options(base, bare)
    assert set(own.settings()["datacenter"]) == {"graph", "servers_per_node", "default_bandwidth"}
    attached = with_options(base, bare, "datacenter.servers_per_node=2")
    assert (attached.datacenter.server.cpu, attached.datacenter.bandwidth) == (3, "2Gbps")
    assert with_options(attached, "datacenter.servers_per_node=null") == own
    assert with_options(attached, "datacenter.topology=fat_tree", "datacenter.k=4") == Scenario(
        **base
    )


def test_a_saved_result_runs_again_without_the_graph(tmp_path):
    graph = servers(nx.grid_2d_graph(2, 2), forwards=True, idle_watts=0.1, peak_watts=2)
    nx.set_node_attributes(graph, {(0, 0): "010", (0, 1): "Zürich: no"}, "name")
    first = gpuacs.simulate({"datacenter": graph, "workload": WORKLOAD})
    first.save(tmp_path)
    again = gpuacs.simulate(tmp_path / "scenario.yaml")
    assert again.servers["name"].to_list() == ["010", "Zürich: no", "(1, 0)", "(1, 1)"]
    assert again.summary | {"engine_seconds": 0} == first.summary | {"engine_seconds": 0}
    assert again.links.equals(first.links)


def test_a_study_compares_graphs_with_topologies_and_can_be_saved():
    variants = {"drawn": {"datacenter": rack()}, "built": {"datacenter.k": 4}}
    study = read_study({"base": "default", "variants": variants}, [])
    expected = [Scenario(datacenter=rack()), Scenario(datacenter={"k": 4})]
    assert [each.scenario for each in study.configurations] == expected
    assert [each.scenario for each in read_study(study.settings(), []).configurations] == expected


def test_a_node_that_looks_like_a_misspelt_server_is_noted(caplog):
    graph = nx.star_graph(["switch", "good", "typo"])
    nx.set_edge_attributes(graph, "1Gbps", "bandwidth")
    nx.set_node_attributes(graph, {"good": {"cpu": 4, "ram": "8GB"}, "typo": {"cpu_cores": 4}})
    assert len(gpuacs.simulate({"datacenter": graph, "workload.requests": 1}).servers) == 1
    assert 'taken as switches: 1, such as "typo"' in caplog.text
