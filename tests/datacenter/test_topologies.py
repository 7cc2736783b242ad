import re
import subprocess
import sys
from itertools import product

import networkx as nx
import pytest

from gpuacs import InputError, Scenario
from pipeline.report.formatting import describe
from tests.conftest import ROOT
from tests.datacenter.building import GBPS, as_networkx, build, cables, with_options


@pytest.mark.parametrize(("n", "level"), [(2, 0), (2, 3), (3, 2), (4, 1)])
def test_a_bcube_switch_joins_the_servers_that_differ_in_one_digit(n, level):
    site = build({"topology": "bcube", "n": n, "level": level})
    graph, addresses = as_networkx(site), list(product(range(n), repeat=level + 1))
    expected = {
        frozenset(addresses.index((*a[:digit], value, *a[digit + 1 :])) for value in range(n))
        for a in addresses
        for digit in range(level + 1)
    }
    assert {frozenset(graph[switch]) for switch in range(site.servers, site.nodes)} == expected
    assert (site.servers, site.nodes - site.servers) == (n ** (level + 1), (level + 1) * n**level)
    assert len(cables(site)) == (level + 1) * site.servers
    assert site.forwards.all() and not site.radix


def build_dcells(graph, members, n):
    """The paper's recursion, on the list of a cell's servers."""
    if len(members) == n:
        graph.add_edges_from((server, ("switch", members[0] // n)) for server in members)
        return
    size = int(len(members) ** 0.5)  # the cell has size + 1 parts of this size
    parts = [members[i * size : (i + 1) * size] for i in range(size + 1)]
    for i, part in enumerate(parts):
        build_dcells(graph, part, n)
        graph.add_edges_from((part[j - 1], parts[j][i]) for j in range(i + 1, size + 1))


@pytest.mark.parametrize(
    ("n", "level", "servers"), [(3, 0, 3), (4, 1, 20), (4, 2, 420), (2, 3, 1806)]
)
def test_a_dcell_follows_the_papers_recursion(n, level, servers):
    site, expected = build({"topology": "dcell", "n": n, "level": level}), nx.Graph()
    build_dcells(expected, range(servers), n)
    nx.relabel_nodes(expected, {("switch", i): servers + i for i in range(servers // n)}, False)
    assert set(cables(site)) == {tuple(sorted(ends)) for ends in expected.edges}
    assert site.servers == servers and site.forwards.all() and not site.radix


def test_a_tree_is_numbered_and_cabled_from_the_servers_up():
    site = build({"topology": "tree", "fanout": [3, 2], "bandwidth": ["1Gbps", "10Gbps"]})
    racks = {(server, 6 + server // 3): GBPS for server in range(6)}
    assert cables(site) == racks | {(6, 8): 10 * GBPS, (7, 8): 10 * GBPS}
    assert site.servers == 6 and not site.forwards.any() and not site.radix


def test_a_tree_takes_one_bandwidth_for_all_levels():
    site = build({"topology": "tree", "fanout": [40, 20, 2], "bandwidth": "2Gbps"})
    assert (site.servers, site.nodes) == (1600, 1600 + 40 + 2 + 1)
    assert nx.is_tree(as_networkx(site))
    assert set(cables(site).values()) == {2 * GBPS}


@pytest.mark.parametrize(
    ("topology", "words"),
    [
        ("bcube", "BCube of 512 servers"),
        ("dcell", "DCell of 420 servers"),
        ("tree", "tree of 432 servers"),
    ],
)
def test_every_key_has_a_default_and_is_saved(topology, words):
    scenario = Scenario(datacenter={"topology": topology})
    assert Scenario(**scenario.settings()) == scenario
    size = f"(24 cores, 256GB), {24 * int(words.split()[-2]):,} cores in all"
    assert describe(scenario)["Data centre"] == f"{words} {size}, 1Gbps links"


def test_a_new_topology_keeps_only_the_keys_that_it_has():
    tree = {"topology": "tree", "fanout": [2, 2], "bandwidth": ["1Gbps", "4Gbps"], "server.cpu": 2}
    cube = with_options({"datacenter": tree}, "datacenter.topology=bcube", "datacenter.n=3")
    assert cube == Scenario(datacenter={"topology": "bcube", "n": 3, "server": {"cpu": 2}})
    assert with_options(cube, "datacenter.topology=dcell").datacenter.n == 3
    again = with_options({"datacenter": tree}, "datacenter.topology=tree")
    assert again.datacenter.bandwidth == ("1Gbps", "4Gbps")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 5}, "k: 5 is odd, and a fat-tree needs an even k"),
        ({"fanout": [2]}, "fanout: is not a setting of a fat-tree. Set datacenter.topology too."),
        ({"servers_per_node": 2}, "servers_per_node: is a setting of a file or graph"),
        ({"bandwidth": "10Pbps"}, "bandwidth: adds up to more than 2^62"),
        ({"topology": "bcube", "k": 2}, "k: the k of a BCube is called level here"),
        ({"topology": "bcube", "n": 1}, "n: 1 is not between 2 and"),
        ({"topology": "bcube", "n": 100}, "level: the network would have 1,000,000 servers"),
        ({"topology": "bcube", "n": 2, "level": 18}, "level: the network would have 9,961,472 li"),
        ({"topology": "dcell", "n": 500_000, "level": 3}, "level: the network would have over"),
        ({"topology": "dcell", "level": 100}, "level: 100 is not between 0 and 3"),
        ({"topology": "tree", "fanout": 4}, "fanout: 4 is not a list of 1 to 16 levels"),
        ({"topology": "tree", "fanout": [4, 0]}, "fanout[1]: 0 is not between 1 and"),
        ({"topology": "tree", "fanout": [1000, 1000]}, "fanout: the network would have 1,000,000"),
        ({"topology": "tree", "bandwidth": ["1Gbps"]}, "bandwidth: is a list of 1, but fanout is"),
        ({"topology": "tree", "bandwidth": ["1Gbps", 5, 0]}, 'bandwidth[1]: "5" needs a unit'),
    ],
)
def test_an_impossible_network_is_refused_before_it_is_built(settings, message):
    with pytest.raises(InputError, match=re.escape(f"datacenter.{message}")):
        Scenario(datacenter=settings)


def test_a_built_in_topology_loads_neither_networkx_nor_scipy():
    code = (
        "import sys\n"
        "from gpuacs.inputs import Inputs\n"
        "from gpuacs.scenario.model import Scenario\n"
        "scenario = Scenario(datacenter={'topology': 'dcell'})\n"
        "Inputs.read([scenario]).datacenter(scenario.layout)\n"
        "print('networkx' in sys.modules, 'scipy.sparse' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "False False\n", done.stderr
