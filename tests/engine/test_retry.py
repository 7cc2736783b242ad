"""A request whose links have no paths goes to the next best servers."""

from collections import Counter
from itertools import product
from random import Random

import pytest

import gpuacs
from gpuacs.scenario.scheduler import PLACEMENTS
from gpuacs.scenario.sources import as_scenario
from tests.audit.damage import complaints, files_of
from tests.cases import container, fat_tree, link, rejections, request, simulate, starts, values
from tests.engine.neighbours.cases import run
from tests.modelled import check_generated
from tests.reference.problem import CORE, GB, MBPS, Server
from tests.reference.ranking import PLACEMENTS as RANKINGS
from tests.reference.simulation import DISPATCHES


def two(name, cpus, mbps, submit=0):
    pods = [container(end, cpu=cpu) for end, cpu in zip("ab", cpus, strict=True)]
    return request(name, submit, 100, pods, [link("a", "b", f"{mbps}Mbps")])


# The first leaves room on server 0, but only 400 Mbps on its link.
JOBS = [two("first", (13, 24), 600), two("second", (4, 24), 600)]


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize("placement", [*RANKINGS, "locality"])
def test_an_idle_data_centre_starts_both_at_once(placement, dispatch):
    result = simulate({}, JOBS, placement=placement, dispatch=dispatch)
    assert starts(result) == {"first": 0, "second": 0}


def test_only_the_request_without_a_path_moves_and_to_the_next_best_servers():
    result = simulate({}, JOBS, placement="first_fit")
    assert result.containers["server"].to_list() == [0, 1, 2, 3]


def test_give_up_tries_no_other_server():
    rule = {"placement": "first_fit", "on_no_route": "give_up"}
    assert starts(simulate({}, JOBS, **rule)) == {"first": 0, "second": 100}
    result = simulate({}, JOBS, dispatch="immediate", **rule)
    assert rejections(result) == {"second": ("no_bandwidth", 0)}


def test_pods_that_talk_more_than_a_link_carries_share_servers():
    pods = [container(name, cpu=2) for name in "abcd"]
    links = [link("a", "c", "5Gbps"), link("b", "d", "5Gbps"), link("a", "b", "1Gbps")]
    result = simulate(fat_tree(4, cpu=4), [request("A", 0, 1, pods, links)], placement="worst_fit")
    assert values(result.containers, "server", "A") == [0, 1, 0, 1]


@pytest.mark.parametrize("placement", [*RANKINGS, "locality", "round_robin"])
@pytest.mark.parametrize("cpus", [(14, 12, 2, 2), (12, 14, 2, 2)])
def test_a_hub_takes_along_the_small_pods_if_a_large_one_does_not_fit(placement, cpus):
    pods = [container(name, cpu=cpu) for name, cpu in zip("habc", cpus, strict=True)]
    star = request("A", 0, 1, pods, [link("h", leaf, "400Mbps") for leaf in "abc"])
    assert starts(simulate({}, [star], placement=placement)) == {"A": 0}


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize("placement", ["ahp", "worst_fit", "first_fit"])
def test_small_pods_do_not_keep_a_large_one_from_its_only_server(placement, dispatch):
    site = {"k": 4, "server": [{"cpu": 64, "gpu": 8, "count": 1}, {"cpu": 32}]}
    pods = [container("web", cpu=5), container("api", cpu=5), container("train", cpu=58, gpu=8)]
    jobs = [request("running", 0, 9, [container("c", cpu=1)]), request("A", 1, 1, pods)]
    assert starts(simulate(site, jobs, placement=placement, dispatch=dispatch))["A"] == 1


@pytest.mark.parametrize("dispatch", DISPATCHES)
def test_an_empty_data_centre_takes_a_request_that_fits_with_its_large_pods_first(dispatch):
    pods = [container(str(number), cpu=cpu) for number, cpu in enumerate((2, 2, 4))]
    jobs, rule = [request("A", 0, 1, pods)], {"placement": "worst_fit", "dispatch": dispatch}
    assert simulate(fat_tree(2, cpu=4), jobs, **rule).containers["server"].to_list() == [1, 1, 0]
    assert not starts(simulate(fat_tree(2, cpu=4), jobs, on_no_route="give_up", **rule))


def test_so_does_an_idle_tenant_on_its_own_nodes():
    pods = [container(str(number), cpu=cpu) for number, cpu in enumerate((2, 2, 4))]
    jobs = [request(name, 0, 1, pods) for name in "AB"]
    cloud = {"tenants": 2, "nodes": 2, "node": {"cpu": 4}}
    result = run(fat_tree(4), jobs, {"placement": "worst_fit"}, virtualization=cloud)
    assert result.containers["node"].to_list() == [1, 1, 0, 3, 3, 2]


def apart(server, pod):
    return -float("inf") if server.peers else -server.number


def test_a_retry_takes_no_server_that_a_function_passes_over():
    result = simulate(fat_tree(4), [two("A", (1, 1), 600), two("B", (1, 1), 600)], placement=apart)
    assert result.containers["server"].to_list() == [0, 1, 2, 3]
    result = simulate(fat_tree(4), [two("A", (1, 1), 2000)], placement=apart)
    assert rejections(result) == {"A": ("unplaceable", 0)}


@pytest.mark.parametrize("requests", [200, 1000])
@pytest.mark.parametrize("placement", PLACEMENTS)
def test_a_lightly_used_network_rejects_next_to_nothing(placement, requests):
    settings = as_scenario("network-bound").settings()
    settings["scheduler"]["placement"], settings["workload"]["requests"] = placement, requests
    if placement == "affinity":
        settings["interference"], settings["workload"]["classes"] = {}, ["resnet18", "lm", "a3c"]
    result = gpuacs.simulate(settings)
    assert result.summary["acceptance_ratio"] >= 0.995
    assert placement == "affinity" or not complaints(files_of(result))


@pytest.mark.parametrize("placement", ["best_fit", "worst_fit", "topsis", "round_robin"])
@pytest.mark.parametrize("seed", range(4))
def test_two_pods_on_a_tree_lack_bandwidth_only_if_no_two_servers_would_do(placement, seed):
    rng, mbps = Random(seed), (100, 120, 150)
    asked = [((rng.randint(1, 8), rng.randint(1, 8)), rng.randint(10, 90)) for _ in range(40)]
    tree = {"topology": "tree", "fanout": [3, 3, 3], "server": {"cpu": 8}}
    tree["bandwidth"] = [f"{each}Mbps" for each in mbps]
    jobs = [two(str(number), *each) for number, each in enumerate(asked)]
    result = simulate(tree, jobs, placement=placement, dispatch="immediate")
    cpu, booked, refused = [8] * 27, Counter(), rejections(result)

    def uplinks(a, b):
        return [(h, end // 3**h) for h in range(3) if a // 3**h != b // 3**h for end in (a, b)]

    for number, ((one, other), need) in enumerate(asked):
        if str(number) not in refused:
            a, b = values(result.containers, "server", str(number))
            cpu[a] -= one
            cpu[b] -= other
            booked.update(dict.fromkeys(uplinks(a, b), need))
        elif refused[str(number)][0] == "no_bandwidth":
            for a, b in product(range(27), repeat=2):
                fits = cpu[a] >= one + (a == b) * other and cpu[b] >= other
                assert not fits or any(booked[u] + need > mbps[u[0]] for u in uplinks(a, b))
    assert "no_bandwidth" in {reason for reason, _ in refused.values()}


SMALL = Server(4 * CORE, 8 * GB, 0)
NETWORKS = {
    "fat_tree": {"topology": "fat_tree", "k": 4},
    "tree": {"topology": "tree", "fanout": [3, 2, 3]},
    "bcube": {"topology": "bcube", "n": 4, "level": 1},
}


@pytest.mark.parametrize("network", NETWORKS)
def test_retries_on_a_full_network_follow_the_model(network):
    layout, seen = NETWORKS[network] | {"server": SMALL, "bandwidth": 100 * MBPS}, Counter()
    placements, shapes = [*RANKINGS][::-1], ["all", "ring", "star", "ring", "star"]
    for dispatch, placement, links in zip(DISPATCHES, placements, shapes, strict=False):
        workload = {"requests": 16, "arrival_window": 30, "walltime": [5, 30], "links": links}
        workload |= {"containers": 5, "pods": 4, "cpu": [0.5, 2], "bandwidth": ["5Mbps", "90Mbps"]}
        seen += check_generated(layout, workload, dispatch=dispatch, placement=placement).seen
    assert seen.keys() >= {"retried", "pod taken along"}
    assert "confined" in seen or network == "fat_tree"
