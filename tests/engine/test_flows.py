"""Shared cables, against arithmetic and plain progressive filling."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from gpuacs.engine.codes import NONE
from tests.cases import column, fat_tree, pair
from tests.engine.problems import downtimes, prepared, rebuilt, result_of
from tests.reference import flows


def shared(datacenter, requests, servers, volumes=None, shares=None, down=None, **scheduler):
    """Run requests of one link each, whose ends are fixed to these servers."""
    run = prepared({"datacenter": datacenter, "scheduler": scheduler}, requests)
    arrays = {"server": np.array(servers, np.int32).ravel()}
    arrays["link_volume"] = None if volumes is None else np.array(volumes, np.int64)
    arrays["network_share"] = None if shares is None else np.array(shares, float)
    return result_of(rebuilt(run, arrays, shares_cables=True, downtimes=down))


@pytest.mark.parametrize("dispatch", ["immediate", "greedy", "easy", "reserve"])
def test_three_jobs_on_one_link_each_get_a_third(dispatch):
    requests = [pair(name, 0, 100, "1Gbps", cpu=1) for name in "ABC"]
    result = shared(fat_tree(2), requests, [(0, 1)] * 3, shares=[0.5] * 3, dispatch=dispatch)
    assert column(result, "finish") == pytest.approx(dict.fromkeys("ABC", 50 + 150), abs=1e-3)
    assert result.summary["mean_bounded_slowdown"] == pytest.approx(2, abs=1e-5)
    assert result.summary["bandwidth_footprint"] == pytest.approx(0.5, abs=1e-6)


def test_the_two_directions_of_a_cable_are_apart():
    requests = [pair(name, 0, 100, "1Gbps", cpu=1) for name in "AB"]
    assert column(shared(fat_tree(2), requests, [(0, 1), (1, 0)]), "finish") == {"A": 100, "B": 100}


@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_a_request_ends_when_its_runtime_is_over_and_its_transfer_has_arrived(dispatch):
    requests = [pair("A", 0, 0, 0, cpu=1), pair("B", 0, 50, 0, cpu=1), pair("C", 0, 1, 0, cpu=1)]
    servers, volumes = [(0, 1), (0, 1), (1, 1)], [250 * 10**6, 125 * 10**6, 10**15]
    result = shared(fat_tree(2), requests, servers, volumes, dispatch=dispatch)
    assert column(result, "finish") == {"A": 3, "B": 50, "C": 1}


def test_a_transfer_goes_on_over_another_path():
    first_core = 16 + 20 - 4
    request, down = [pair("A", 0, 1, 0, cpu=1)], downtimes((first_core, 2, 100))
    result = shared(fat_tree(4), request, [(0, 15)], [10**9], down=down)
    assert column(result, "finish") == {"A": 8}
    assert first_core not in result.links["path"][0]


@pytest.mark.parametrize("routing", ["widest", "shortest", "ecmp", "dmodk"])
@pytest.mark.parametrize("seed", range(3))
def test_random_traffic_ends_as_under_plain_progressive_filling(seed, routing):
    random, count = np.random.default_rng(seed), 90
    submit, runtime = np.sort(random.integers(60, size=count)), random.integers(1, 20, size=count)
    mbps, share = random.choice([100, 400, 1000], count), random.random(count)
    volume = np.where(random.random(count) < 0.6, random.integers(1, 10**9, size=count), NONE)
    requests = [
        pair(str(n), int(submit[n]), int(runtime[n]), f"{mbps[n]}Mbps", cpu=0.1)
        for n in range(count)
    ]
    servers = random.integers(16, size=(count, 2))
    result = shared(fat_tree(4), requests, servers, volume, share, routing=routing)
    lanes = [list(pairwise(path)) for path in result.links["path"].to_list()]
    links = [
        (lanes[n], *((mbps[n] * 1e6, 0) if volume[n] == NONE else (0, 8.0 * volume[n])))
        for n in range(count)
    ]
    plain = {str(n): (submit[n], runtime[n], share[n], [links[n]]) for n in range(count)}
    expected = flows.ends(plain, {lane: 1e9 for path in lanes for lane in path})
    assert column(result, "finish") == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("radix", [2, 0])
def test_ecmp_and_dmodk_use_every_core(radix):
    requests = [pair(str(n), n, 1, "1Mbps", cpu=1) for n in range(200)]
    targets, cores = 4 + np.arange(200) % 12, {}
    for routing in ("ecmp", "dmodk"):
        run = prepared({"datacenter": fat_tree(4), "scheduler": {"routing": routing}}, requests)
        packed = replace(run.problem.packed, datacenter=replace(run.datacenter, radix=radix))
        servers = np.column_stack((0 * targets, targets)).ravel().astype(np.int32)
        paths = result_of(rebuilt(run, {"server": servers}, packed=packed)).links["path"]
        cores[routing] = paths.list.get(3).to_numpy() - 32
    assert (cores["dmodk"] == targets % 2 * 2 + targets // 2 % 2).all()
    assert np.bincount(cores["ecmp"]).min() > 30  # one hash at every switch would leave two unused
