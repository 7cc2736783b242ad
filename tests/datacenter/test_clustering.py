import time
from dataclasses import replace

import markov_clustering
import networkx as nx
import numpy as np
import pytest

from gpuacs.datacenter import clustering
from gpuacs.datacenter.clustering import markov_groups
from tests.datacenter.building import as_networkx, build

RISING = ["1Gbps", "10Gbps", "100Gbps"]


def groups_of_package(site):
    weights = nx.to_numpy_array(as_networkx(site))
    np.fill_diagonal(weights, weights.max(axis=0))
    flow = markov_clustering.run_mcl(weights, expansion=2, inflation=2, loop_value=0)
    numbers = {}
    rows = (np.flatnonzero(flow[:, server] >= 0.5 - 1e-6) for server in range(site.servers))
    joined = (row[0] if len(row) else ("alone", server) for server, row in enumerate(rows))
    return [numbers.setdefault(row, len(numbers)) for row in joined]


@pytest.mark.parametrize("k", [2, 4, 6, 8, 12])
def test_the_clusters_of_a_fat_tree_are_its_racks(k):
    site, racks = build({"k": k}), [server // (k // 2) for server in range(k**3 // 4)]
    assert markov_groups(site).tolist() == racks
    assert markov_groups(replace(site, radix=0)).tolist() == racks == groups_of_package(site)


@pytest.mark.parametrize(
    "settings",
    [
        {"topology": "tree", "fanout": [8, 3, 2]},
        {"topology": "tree", "fanout": [4, 4], "bandwidth": ["1Gbps", "10Gbps"]},
        {"topology": "bcube", "n": 4, "level": 1},
        {"topology": "bcube", "n": 4, "level": 2},
        {"topology": "dcell", "n": 4, "level": 1},
        {"topology": "dcell", "n": 4, "level": 2},
    ],
)
def test_built_in_topologies_cluster_as_in_the_package(settings):
    site = build(settings)
    assert markov_groups(site).tolist() == groups_of_package(site)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_cluster_as_in_the_package_piece_by_piece(seed, monkeypatch):
    monkeypatch.setattr(clustering, "PRODUCTS_AT_ONCE", 2000)
    graph, rng = nx.connected_watts_strogatz_graph(60, 4, 0.2, seed=seed), np.random.PCG64(seed)
    for ends in graph.edges:
        graph.edges[ends]["bandwidth_mbps"] = 1 + rng.random_raw() % 1000
    for node in range(0, 60, 2):
        graph.add_node(node, cpu=1, ram="1GB", forwards=True)
    site = build(graph)
    assert markov_groups(site).tolist() == groups_of_package(site)


def test_rounding_does_not_favour_any_server_of_a_ring():
    site = build({"topology": "dcell", "n": 2, "level": 1})
    assert nx.is_isomorphic(as_networkx(site), nx.cycle_graph(9))
    assert markov_groups(site).tolist() == list(range(6))


def test_servers_without_bandwidth_stand_alone():
    assert markov_groups(build({"k": 4, "bandwidth": 0})).tolist() == list(range(16))
    assert markov_groups(build({"topology": "pool"})).tolist() == [0]


@pytest.mark.parametrize(
    ("settings", "group_size"),
    [
        ({"k": 44}, 22),
        ({"topology": "dcell", "n": 11, "level": 2}, 11),
        ({"topology": "tree", "fanout": [40, 25, 20], "bandwidth": RISING}, 40),
        ({"topology": "bcube", "n": 141, "level": 1}, 141),
        ({"topology": "bcube", "n": 27, "level": 2}, 1),  # three switches draw each server equally
    ],
)
def test_twenty_thousand_servers_take_seconds(settings, group_size):
    site = replace(build(settings), radix=0)
    began = time.process_time()
    groups = markov_groups(site)
    seconds = time.process_time() - began
    print(f"{settings}: {seconds:.1f} s")
    assert seconds < 20
    assert groups.dtype == np.int32
    assert groups.tolist() == [server // group_size for server in range(site.servers)]
