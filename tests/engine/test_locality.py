"""`locality`, on cases worked by hand. In a fat-tree of k = 4, servers 0 and 1 share a rack."""

from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest

import gpuacs
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.inputs import Inputs
from tests.audit.damage import complaints, files_of
from tests.audit.test_sound_runs import DATACENTERS, WORKLOAD
from tests.cases import container, fat_tree, job, link, pair, rejections, request, simulate, values
from tests.reference.simulation import DISPATCHES


def placed(datacenter, requests):
    return simulate(datacenter, requests, placement="locality", dispatch="immediate")


def linked(name, submit, pods, links, **amounts):
    members = [container(each, **amounts) for each in pods]
    return request(name, submit, 100, members, [link(*each) for each in links])


def servers(result, name):
    return values(result.containers, "server", name)


def test_a_request_goes_whole_to_the_fullest_server_that_holds_it():
    jobs = [job("A", 0, 100, cpu=7), job("B", 1, 100, cpu=4), pair("C", 2, 100, "1Mbps", cpu=1)]
    assert servers(placed(fat_tree(4, cpu=8), jobs), "C") == [1, 1]  # 0 has room for one pod only


def test_pods_that_talk_most_share_a_server_whatever_their_order():
    links = [("a", "c", "900Mbps"), ("b", "d", "900Mbps"), ("a", "b", "200Mbps")]
    result = placed(fat_tree(4, cpu=2), [linked("A", 0, "abcd", links, cpu=1)])
    assert servers(result, "A") == [0, 1, 0, 1]


def test_a_request_goes_to_a_rack_that_holds_all_of_it():
    jobs = [job("A", 0, 100, cpu=2), pair("B", 1, 100, "1Mbps", cpu=2)]
    assert servers(placed(fat_tree(4, cpu=2), jobs), "B") == [2, 3]


def test_a_server_whose_link_is_full_is_passed_over():
    jobs = [pair("A", 0, 100, "900Mbps", cpu=5), pair("B", 1, 100, "200Mbps", cpu=3, ram="5GB")]
    result = placed(fat_tree(4, cpu=8, ram="8GB"), jobs)
    assert (servers(result, "A"), servers(result, "B")) == ([0, 1], [2, 3])


def test_a_server_takes_fewer_pods_than_fit_if_its_link_could_not_carry_more():
    """Of four pods that all talk, one or three leave 3 × 300Mbps, but two leave 4 × 300Mbps."""
    links = [(*ends, "300Mbps") for ends in combinations("abcd", 2)]
    tree = {"topology": "tree", "fanout": [4], "server": {"cpu": 2}}
    assert sorted(servers(placed(tree, [linked("A", 0, "abcd", links, cpu=1)]), "A")) == [
        0,
        1,
        2,
        3,
    ]


def test_a_ring_over_two_racks_crosses_between_them_twice():
    links = [(*ends, "500Mbps") for ends in pairwise("aebfcgdha")]
    tree = {"topology": "tree", "fanout": [2, 2], "server": {"cpu": 2}}
    result = placed(tree, [linked("A", 0, "abcdefgh", links, cpu=1)])
    assert sorted(map(len, values(result.links, "path", "A"))) == [0, 0, 0, 0, 3, 3, 5, 5]


@pytest.mark.parametrize(("bandwidth", "cores"), [("1Gbps", [4, 4]), ("2Gbps", [4, 1])])
def test_pods_are_parted_for_their_maximums_only_if_the_network_allows(bandwidth, cores):
    result = placed(fat_tree(2, cpu=5), [pair("A", 0, 100, bandwidth, cpu=[1, 4])])
    assert values(result.containers, "cpu", "A") == cores


def test_the_reason_for_a_rejection_is_the_step_that_failed():
    jobs = [pair("A", 0, 100, "2Gbps", cpu=3), job("B", 1, 9, cpu=3), pair("C", 2, 9, "0", cpu=2.5)]
    reasons = rejections(placed(fat_tree(2, cpu=4), jobs))
    assert reasons == {"A": ("no_bandwidth", 0), "C": ("no_server", 2)}


def test_in_bcube_a_servers_other_switch_is_a_rack_too():
    """Switches join 0 and 1, 2 and 3, 0 and 2, and 1 and 3. Only 1 and 3 stay free."""
    jobs = [job(name, time, 100 if name != "B" else 3, cpu=1) for time, name in enumerate("ABC")]
    bcube = {"topology": "bcube", "n": 2, "level": 1, "server": {"cpu": 1}}
    result = placed(bcube, [*jobs, pair("D", 9, 9, "1Gbps", cpu=1)])
    assert [len(path) for path in values(result.links, "path", "D")] == [3]


@pytest.mark.parametrize(("name", "dispatch"), list(product(DATACENTERS, DISPATCHES)))
def test_its_schedules_pass_the_audit(name, dispatch):
    workload = WORKLOAD | {"containers": 6, "pods": 5, "bandwidth": ["1Mbps", "5Mbps"]}
    scheduler = {"placement": "locality", "dispatch": dispatch}
    scenario = {"datacenter": DATACENTERS[name], "workload": workload, "scheduler": scheduler}
    result = gpuacs.simulate(scenario)
    assert result.summary["accepted"] > 0
    assert not complaints(files_of(result))


def test_it_accepts_nearly_all_where_the_network_binds():
    scenario = {
        "datacenter.k": 8,
        "workload": {"requests": 8000, "bandwidth": ["1Mbps", "100Mbps"]},
    }
    result = gpuacs.simulate(scenario | {"scheduler": {"placement": "locality"}})
    assert result.summary["max_delay"] == 0


@pytest.mark.parametrize("links", ["none", "ring", "star"])
def test_a_large_request_fills_each_server_that_it_uses(links):
    """The search stops early among so many servers. Arcs of a ring cut one link each."""
    workload = {"requests": 1, "containers": 2400, "pods": 2400, "cpu": 1, "ram": "1MB"}
    workload |= {"links": links, "bandwidth": "1Kbps"}
    result = gpuacs.simulate(
        {"datacenter.k": 22, "workload": workload, "scheduler.placement": "locality"}
    )
    assert result.containers["server"].n_unique() == 100
    cut = sum(len(path) > 0 for path in result.links["path"])
    assert cut == {"none": 0, "ring": 100, "star": 2400 - 24}[links]


def hierarchy(datacenter):
    scenario = gpuacs.simulate({"datacenter": datacenter, "workload.requests": 1}).scenario
    return PackedDatacenter(Inputs.read([scenario]).datacenter(scenario.layout)).hierarchy


def test_a_fat_tree_is_seen_as_racks_and_pods_with_all_their_uplinks():
    tree = hierarchy({"k": 4})
    assert np.bincount(tree.height).tolist() == [16, 8, 4, 1, 0, 1]
    uplinks = set(zip(tree.height.tolist(), np.diff(tree.first_uplink).tolist(), strict=True))
    assert uplinks == {(0, 1), (1, 2), (2, 4), (3, 0), (5, 0)}


@pytest.mark.parametrize("seed", range(8))
def test_in_any_graph_each_subtree_is_numbered_after_just_those_within_it(seed):
    graph = nx.connected_watts_strogatz_graph(30, 2 + 2 * (seed % 2), 0.3, seed=seed)
    nx.set_edge_attributes(graph, "1Gbps", "bandwidth")
    for node in range(0, 30, 1 + 3 * (seed // 2)):
        graph.nodes[node].update(cpu=1, ram="1GB", forwards=True)
    tree = hierarchy(graph)
    below = nx.DiGraph((int(above), each) for each, above in enumerate(tree.parent[:-1]))
    for each in range(tree.count):
        assert nx.descendants(below, each) == set(range(tree.first[each], each))
    assert set(tree.server[tree.height == 0]) == set(range(len(tree.rack)))
