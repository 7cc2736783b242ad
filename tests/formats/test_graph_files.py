import gzip
import json
import pickle
import re

import networkx as nx
import pytest

from gpuacs import InputError, Scenario
from gpuacs.formats.datacenters import registry as formats
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from tests.datacenter.building import CORE, GB, GBPS, MBPS, build, cables, rack

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
KEYS = (
    '<key id="c" for="node" attr.name="cpu" attr.type="int"><default>4</default></key>'
    '<key id="b" for="edge" attr.name="bandwidth_gbps" attr.type="int"><default>2</default></key>'
)
TWO_NODES = '<node id="a"/><node id="b"/>'


def node_link(graph, key):
    data = nx.node_link_data(graph)
    data[key] = data.pop("edges" if "edges" in data else "links")
    return json.dumps(data)


WRITERS = {
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "links": lambda graph: node_link(graph, "links"),
    "edges": lambda graph: node_link(graph, "edges"),
}
ENCODERS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def graphml(body, keys=KEYS, edges="undirected"):
    graph = f'<graph edgedefault="{edges}">\n{body}</graph>'
    return f'<graphml xmlns="{NAMESPACE}">{keys}{graph}</graphml>'


def input_hash(settings):
    scenario = Scenario(datacenter=settings)
    return Inputs.read([scenario]).hash_of(scenario)


@pytest.fixture
def file(tmp_path):
    """Writes a file whose name says nothing of its format."""

    def write(content, name="net"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return {"file": str(tmp_path / name)}

    return write


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_format_gives_the_same_data_centre(file, write, encode):
    settings = file(encode(write(rack())))
    site = build(settings)
    assert (site.names, site.nodes) == (("big", "small"), 3)
    assert (site.cpu.tolist(), site.ram.tolist()) == ([8 * CORE, 500], [32 * GB, 4 * GB])
    assert (site.gpu.tolist(), site.forwards.tolist()) == ([2, 0], [True, False])
    assert cables(site) == {(0, 2): 10 * GBPS, (1, 2): 100 * MBPS}
    assert input_hash(settings) == input_hash(rack())


def test_the_hash_follows_the_content(file):
    text = WRITERS["gml"](rack())
    first = input_hash(file(text))
    assert input_hash(file(text, "other")) == first != input_hash(file(text.replace("32", "33")))


def test_a_path_is_relative_to_its_scenario_and_workers_need_no_file(file, tmp_path):
    file(WRITERS["gml"](rack()))
    scenario = as_scenario(file("datacenter: {file: net}", "s.yaml")["file"])
    sent = pickle.dumps((scenario, Inputs.read([scenario])))
    (tmp_path / "net").unlink()
    scenario, inputs = pickle.loads(sent)
    assert inputs.datacenter(scenario.layout).names == ("big", "small")
    assert inputs.hash_of(scenario) == input_hash(rack())


def test_graphml_defaults_apply_and_parallel_links_add_up(file):
    links = '<edge source="a" target="b"/><edge source="b" target="a"><data key="b">1</data></edge>'
    site = build(file(graphml(TWO_NODES + links)))
    assert (site.cpu.tolist(), cables(site)) == ([4 * CORE] * 2, {(0, 1): 3 * GBPS})


def test_gml_may_repeat_labels_and_links_and_write_bare_exponents(file):
    node, edge = 'node [ id {} label "a 1e3" cpu 1 ]', "edge [ source 0 target 1 LinkSpeedRaw {} ]"
    body = " ".join([node.format(0), node.format(1), edge.format("1e+9"), edge.format("5.0E8")])
    site = build(file(f'# graph [\nCreator "graph [ tool"\ngraph\n[ {body} ]'))
    assert (site.names, cables(site)) == (("a 1e3 #0", "a 1e3 #1"), {(0, 1): 1500 * MBPS})


def two_nodes(**rest):
    return json.dumps({"nodes": [{"id": 0}, {"id": 1}]} | rest)


LINK = {"source": 0, "target": 1}
FAULTS = [
    (" \n", ": is empty"),
    ("source,target\na,b", ": is not a data centre in any format"),
    (gzip.compress(b"graph [ ]" * 99)[:30], ": the gzip data is damaged"),
    ("<gexf/>", ':1: is XML, but not GraphML: it begins with "gexf"'),
    ('<?xml version="1.0" encoding="what"?><graphml/>', ":1: is not valid XML: unknown encoding"),
    (graphml("<node id='a'>"), ":2: is not valid XML: mismatched tag"),
    ('<!DOCTYPE g [<!ENTITY a "b"><!ENTITY c "&a;&a;">]>' + graphml("&c;"), ":1: declares an XML"),
    (graphml("<a>" * 99), ":2: is nested deeper than the limit of 32"),
    (graphml(TWO_NODES, edges="directed"), ": is a directed graph"),
    (graphml(TWO_NODES * 2), ':2: two nodes have the id "a"'),
    (graphml("<node/>"), ":2: this node has no id"),
    (graphml(TWO_NODES + '<edge source="a" target="c"/>'), ':2: a link ends at "c", which is not'),
    (graphml(TWO_NODES + '<edge id="e" source="a" target="b"/>' * 2), ": two links between the"),
    (graphml('<node id="a"><graph/></node>'), ":2: a second or nested graph begins"),
    (graphml('<node id="a"><data key="c">many</data></node>'), ": is not valid GraphML: invalid"),
    (graphml("", KEYS.replace("int", "huge")), ": is not valid GraphML: 'huge' is not a known"),
    (graphml("", "<key id='c'/>"), ": is not valid GraphML"),
    ("graph [\n node [ id 0 ]\n node { ]", ":3: is not valid GML"),
    ("graph [ node [ id 0 ] node [ id 0 ] ]", ": is not valid GML: node id 0 is duplicated"),
    ("graph [ node 5 ]", ": is not valid GML"),
    ("graph [ directed 1 node [ id 0 ] ]", ": is a directed graph"),
    ("graph [ " + "a [ " * 5000, ": is nested too deeply"),
    ("[" * 100_000, ": is nested too deeply"),
    ('{\n"nodes": [', ":2: is not valid JSON"),
    ('{"nodes": [], "nodes": []}', ": a key is given twice"),
    ("[]", ": is not node-link data"),
    (two_nodes(), ": needs its list of links under one key"),
    (two_nodes(edges=[], directed=True), ": is a directed graph"),
    (two_nodes(edges={}), ": edges: {} is not a list"),
    (two_nodes(links=[[0, 1]]), ": links[0]: [0, 1] is not a mapping with source and target"),
    (two_nodes(edges=[LINK | {"target": 2}]), ": a link ends at 2, which is not a node"),
    (two_nodes(edges=[LINK | {"target": {}}]), ": {} is not the id of a node"),
    (two_nodes(edges=[LINK] * 2, multigraph=False), ': the link between "0" and "1" is listed 2'),
    ('{"nodes": [{"id": 0}, {"id": 0}], "edges": []}', ": two nodes have the id 0"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(file, content, message):
    with pytest.raises(InputError, match=re.escape(f"net{message}")):
        build(file(content))


def test_a_file_is_refused_once_it_unpacks_past_the_limit(file):
    with pytest.raises(InputError, match="holds more than the limit of 64 MiB"):
        build(file(gzip.compress(b" " * (formats.MAX_BYTES + 1), 1)))


@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("Geant2012.gml", 40, 61),
        ("Geant2012.graphml", 40, 61),
        ("Rnp.graphml", 31, 34),
        ("SwitchL3.gml", 42, 63),
    ],
)
def test_the_topology_zoo_gets_servers_attached(data, name, nodes, links):
    path = data / "topology" / name
    site = build({"file": path, "servers_per_node": 2, "default_bandwidth": "1Mbps"})
    assert (len(set(site.names)), site.nodes) == (2 * nodes, 3 * nodes)
    assert len(cables(site)) == 2 * nodes + links
    graph = nx.read_gml(path, label="id") if name.endswith(".gml") else nx.read_graphml(path)
    backbone = sum(speed for *_, speed in graph.edges(data="LinkSpeedRaw", default=MBPS))
    assert site.cable_capacity.sum() == backbone + 2 * nodes * GBPS


def test_a_zoo_file_says_how_many_links_lack_a_speed(data):
    with pytest.raises(InputError, match=r'link between ".+" states no speed, like 21 more'):
        build({"file": data / "topology" / "Geant2012.gml", "servers_per_node": 1})
