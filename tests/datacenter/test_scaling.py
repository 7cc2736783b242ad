"""`datacenter.scale` adds or removes servers of each kind in proportion."""

from collections import Counter

import numpy as np
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.datacenter.connectivity import check_connected
from gpuacs.inputs import Inputs

KINDS = [{"cpu": 64, "gpu": 4, "count": 5}, {"cpu": 8}]
STAR = {
    "nodes": [{"id": "switch"}, {"id": "a", "cpu": 4}, {"id": "b", "cpu": 8}],
    "edges": [
        {"source": "a", "target": "switch", "bandwidth": "1Gbps"},
        {"source": "b", "target": "switch", "bandwidth": "2Gbps"},
    ],
}


def built(**datacenter):
    scenario = Scenario(datacenter=datacenter)
    return Inputs.read([scenario]).datacenter(scenario.layout)


@pytest.mark.parametrize(("scale", "large", "small"), [(1.2, 6, 13), (0.5, 3, 5), (3, 15, 33)])
def test_each_kind_grows_or_shrinks_in_proportion(scale, large, small):
    tree = built(k=4, server=KINDS, scale=scale)
    assert Counter(tree.cpu.tolist()) == {64_000: large, 8_000: small}
    assert (tree.nodes - tree.servers, len(tree.cable_source) - tree.servers) == (20, 32)
    check_connected(tree, list(map(str, range(tree.nodes))))


def test_new_servers_are_spread_over_the_racks():
    tree = built(topology="tree", fanout=[5, 4], scale=1.2)
    assert list(Counter(tree.cable_target[:24].tolist()).values()) == [6] * 4


def test_a_copy_has_the_links_of_its_original_and_a_name_of_its_own():
    star = built(graph=STAR, scale=2)
    assert star.names == ("a", "a+1", "b", "b+1")
    assert star.cable_capacity.tolist() == [10**9, 10**9, 2 * 10**9, 2 * 10**9]


def test_a_pool_scales_in_whole_cores_and_gpus():
    server = {"cpu": 13, "ram": "10GB", "gpu": 3, "power": {"idle": 100, "peak": 200}}
    pool = built(topology="pool", server=server, scale=1.2)
    assert (pool.cpu.tolist(), pool.ram.tolist(), pool.gpu.tolist()) == ([16_000], [12e9], [4])
    assert np.allclose(pool.watts, [[120, 240, 120]])


def test_requests_with_links_reach_the_new_servers():
    requests = {"requests": 300, "arrival_window": 1}
    result = simulate({"datacenter": {"k": 2, "scale": 2.5}, "workload": requests})
    assert result.summary["accepted"] == 300
    assert result.containers["server"].n_unique() == 5


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"datacenter": {"topology": "bcube", "scale": 1.2}}, "carry each other's traffic"),
        ({"datacenter": {"k": 64, "scale": 100}}, "the limit is 524,288"),
        ({"datacenter": {"scale": 1.2}, "workload": {"generator": "elastic"}}, "Set fanout"),
        ({"datacenter": {"scale": 0}}, "0.001"),
    ],
)
def test_a_scale_without_a_meaning_is_refused(settings, cause):
    with pytest.raises(InputError, match=f"datacenter.scale: .*{cause}"):
        Scenario(**settings)
