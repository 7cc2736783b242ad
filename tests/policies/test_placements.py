"""A user's function decides as it would in plain Python."""

import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import gpuacs
from gpuacs.backends import cpu
from gpuacs.backends.comparison import ReferenceBatch, differing_field
from gpuacs.backends.samples import sample_worlds
from gpuacs.build.plugin import Plugin
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import ALL, USERS, Part, union
from tests.audit.damage import complaints, files_of
from tests.audit.test_sound_runs import DATACENTERS, WORKLOAD
from tests.cases import fat_tree, job, rejections, simulate, values
from tests.policies.examples import PLUGIN, everything
from tests.reference.simulation import DISPATCHES


@gpuacs.placement
def worst_fit(server, pod):
    return np.float32(3.5) + (server.cpu_share + server.ram_share + server.gpu_share)


def dial(server, pod, slope=0.0, base=0.0, *, least=0.0):
    return -math.inf if server.number < least else base + slope * server.number / server.total_ram


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize("name", DATACENTERS)
def test_a_rewrite_of_worst_fit_gives_its_schedule(name, dispatch):
    scenario = {
        "datacenter": DATACENTERS[name],
        "workload": WORKLOAD,
        "scheduler.dispatch": dispatch,
    }
    own, built_in = (
        gpuacs.simulate(scenario | {"scheduler.placement": each})
        for each in (worst_fit, "worst_fit")
    )
    assert own.requests.equals(built_in.requests)
    assert own.containers.equals(built_in.containers)


def test_and_so_it_does_through_the_default_scenarios_near_ties():
    own, built_in = (gpuacs.simulate({"scheduler.placement": p}) for p in (worst_fit, "worst_fit"))
    assert own.containers.equals(built_in.containers)


def seen_by_a_pod(result, request):
    """Each pod's view of every server, worked out from the tables alone, and where it went."""
    running = result.requests.filter(
        pl.col("order") < request["order"], pl.col("finish") > request["start"]
    )["request"].to_list()
    servers = result.servers.to_dicts()
    free = [dict(each, pods=0, bandwidth=50.0) for each in servers]

    def book(members, cpu, ram):
        room = free[members["server"][0]]
        room["pods"] += 1
        for name, column in (("cpu", cpu), ("ram_gb", ram), ("gpu", "gpu")):
            room[name] = round(room[name] - members[column].sum(), 9)

    held = result.containers.filter(pl.col("request").is_in(running))
    ends = dict(result.requests.select("request", pl.col("start") + pl.col("walltime")).rows())
    for members in held.partition_by("request", "pod"):
        book(members, "cpu", "ram_gb")
    for each in result.links.filter(pl.col("request").is_in(running)).to_dicts():
        for end in each["path"][:1] + each["path"][-1:]:
            free[end]["bandwidth"] -= each["bandwidth_mbps"]
    own = result.containers.filter(request=request["request"])
    pod_of, traffic, placed = dict(own["container", "pod"].rows()), defaultdict(float), {}
    for each in result.links.filter(request=request["request"]).to_dicts():
        traffic[frozenset((pod_of[each["source"]], pod_of[each["target"]]))] += each[
            "bandwidth_min_mbps"
        ]
    for number, members in enumerate(own.partition_by("pod")):
        name = members["pod"][0]
        talks = {other: traffic[frozenset((name, other))] for other in set(own["pod"]) - {name}}
        pod = SimpleNamespace(
            number=number,
            request_pods=own["pod"].n_unique(),
            **{key: round(members[key].sum(), 9) for key in ("cpu_min", "cpu_max", "gpu")},
            **{key: members[f"{key}_gb"].sum() for key in ("ram_min", "ram_max")},
            bandwidth=sum(talks.values()),
            **{key: request[key] for key in ("walltime", "submit")},
            **dict.fromkeys(("gpu_part", "user", "priority"), 0),
            now=request["start"],
        )
        views = []
        for index, (room, total) in enumerate(zip(free, servers, strict=True)):
            here = [other for other, server in placed.items() if server == index]
            near = [other for other, server in placed.items() if server // 2 == index // 2]
            view = {"number": index, "rack": index // 2, "pods": room["pods"]}
            for key, column in (("cpu", "cpu"), ("ram", "ram_gb"), ("gpu", "gpu")):
                view |= {f"free_{key}": room[column], f"total_{key}": total[column]}
                view[f"{key}_share"] = room[column] / result.servers[column].max()
            view |= {"free_bandwidth": room["bandwidth"], "total_bandwidth": 50}
            view["gpus"] = [float(device < room["gpu"]) for device in range(16)]
            on_it = held.filter(server=index)["request"]
            view["next_end"] = min(map(ends.get, on_it), default=math.inf)
            for prefix, peers in (("", here), ("rack_", near)):
                view[f"{prefix}peers"] = len(peers)
                view[f"{prefix}peer_bandwidth"] = sum(talks[other] for other in peers)
            views.append(SimpleNamespace(**view))
        yield pod, views, members["server"][0]
        placed[name] = members["server"][0]
        book(members, "cpu_min", "ram_min_gb")


def test_a_function_sees_what_the_tables_say():
    workload = WORKLOAD | {"containers": 5, "pods": 4, "bandwidth": ["1Mbps", "6Mbps"]}
    workload |= {"walltime": [1, 20], "deadline_factor": None}
    scenario = {"datacenter": DATACENTERS["fat_tree"], "workload": workload}
    result = gpuacs.simulate(
        scenario | {"scheduler": {"placement": everything, "on_no_route": "give_up"}}
    )
    assert not complaints(files_of(result))
    accepted = result.requests.drop_nulls("start").to_dicts()
    assert len(accepted) > 40
    for request in accepted:
        for pod, views, chosen in seen_by_a_pod(result, request):
            scores = {
                each.number: everything(each, pod)
                for each in views
                if each.free_cpu >= pod.cpu_min
                and each.free_ram >= pod.ram_min
                and each.free_gpu >= pod.gpu
            }
            assert scores[chosen] > max(scores.values()) - 1e-5


def test_in_a_retry_its_peers_are_the_pods_that_hold_a_server(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    world, asked = sample_worlds(requests=60, plugin=PLUGIN)[0], []
    retry, demand, servers = world.scratch.retry, world.requests, world.allocations.server

    def spy(plugin, policy, server, pod):
        if retry.active:
            placed = {retry.first_pod + each for each in retry.order[: retry.placed]}
            here = {each for each in placed if servers[each] == server.number}
            links = zip(demand.link_source, demand.link_target, demand.link_min, strict=True)
            pairs = [{retry.first_pod + pod.number, each} for each in here]
            traffic = sum(amount for *ends, amount in links if set(ends) in pairs)
            assert (server.peers, server.peer_bandwidth) == (len(here), traffic / 1e6)
            asked.append((pod.number, len(here)))
        return server.free_cpu

    monkeypatch.setattr(Plugin, "score", spy)
    cpu.run([world])
    assert (1, 1) in asked


def dialled(ram="1GB", **parameters):
    scheduler = {"placement": dial, "parameters": parameters}
    return simulate(fat_tree(4, ram=ram), [job("A", 0, 1, cpu=1)], **scheduler)


@pytest.mark.parametrize(
    ("parameters", "server"),
    [
        ({}, 0),
        ({"slope": 1}, 15),
        ({"slope": -1, "least": 3}, 3),
        ({"slope": 1, "base": -1e15}, 15),  # no 32-bit float could tell these apart
        ({"slope": -0.0, "base": -0.0, "least": 2}, 2),
    ],
)
def test_the_highest_score_wins_and_the_first_of_equals(parameters, server):
    assert values(dialled(**parameters).containers, "server", "A") == [server]


def test_a_request_for_which_every_server_is_passed_over_is_rejected():
    assert rejections(dialled(least=16)) == {"A": ("unplaceable", 0)}


def test_a_score_that_is_not_a_number_is_an_error():
    with pytest.raises(gpuacs.InputError, match="the function gave NaN"):
        simulate(fat_tree(4), [job("A", 0, 1, cpu=1)], placement=lambda s, p: s.pods * math.inf)


@pytest.mark.parametrize(
    "model",
    [
        {"interference": {}, "workload.classes": ["resnet18", "lm"]},
        {"virtualization": {"tenants": 3, "node": {"cpu": 8}}, "workload.links": "none"},
    ],
)
def test_a_function_places_neighbours_too(model):
    scenario = {"datacenter.k": 4, "workload.requests": 200, "workload.arrival_window": 200} | model
    own, built_in = (
        gpuacs.simulate(scenario | {"scheduler.placement": p}) for p in (worst_fit, "worst_fit")
    )
    assert own.containers.equals(built_in.containers)


@pytest.mark.filterwarnings("error")
def test_plain_python_gives_the_compiled_result_with_every_part(monkeypatch):
    expected, worlds = (sample_worlds(requests=14, parts=ALL, plugin=PLUGIN) for _ in range(2))
    assert USERS | Part.OWN_VIEWS in union(world.parts for world in worlds)
    reference = ReferenceBatch.of(expected)
    cpu.run(expected)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    cpu.run(worlds)
    assert {world.done for world in worlds} == set(reference.expected.done) == {Stop.FINISHED}
    assert set(map(differing_field, worlds, expected)) == {None}
