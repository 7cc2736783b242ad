"""Data centres from settings, and as NetworkX graphs to compare."""

import networkx as nx

from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import as_scenario, scenario_layer

CORE, GB, MBPS, GBPS = 1000, 10**9, 10**6, 10**9


def build(settings):
    scenario = as_scenario({"datacenter": settings})
    return Inputs.read([scenario]).datacenter(scenario.layout)


def with_options(base, *options):
    return resolve([scenario_layer(base), layer_of_options(options)])


def cables(datacenter):
    """Each cable's capacity by its ends, which must be in order and not repeat."""
    ends = zip(datacenter.cable_source.tolist(), datacenter.cable_target.tolist(), strict=True)
    found = dict(zip(ends, datacenter.cable_capacity.tolist(), strict=True))
    assert len(found) == len(datacenter.cable_source)
    assert all(0 <= source < target < datacenter.nodes for source, target in found)
    return found


def as_networkx(datacenter):
    graph = nx.empty_graph(datacenter.nodes)
    graph.add_weighted_edges_from((*ends, speed) for ends, speed in cables(datacenter).items())
    return graph


def rack():
    """A switch, and then two unlike servers."""
    graph = nx.Graph()
    graph.add_node("tor")
    graph.add_node("big", cpu=8, ram="32GB", gpu=2, forwards=True)
    graph.add_node("small", cpu=0.5, ram_gb=4)
    graph.add_edge("tor", "big", bandwidth="10Gbps")
    graph.add_edge("small", "tor", bandwidth_mbps=100)
    return graph
