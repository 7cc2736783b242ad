"""Runs that combine features pass the audit, and damage to them is found."""

from dataclasses import replace
from random import Random

import polars as pl
import pytest

import gpuacs
from gpuacs.audit.checks import audit_files
from tests import cases
from tests.audit.damage import changed, complaints, edited, files_of
from tests.engine.elastic.cases import job, tree
from tests.engine.neighbours.cases import HALF, classed, crowded, run, servers

ORDINARY = ["immediate", "greedy", "strict", "easy", "reserve"]
DISPATCHES = [*ORDINARY, "jsa", "oktopus_edf", "oktopus", "psp"]
PLACEMENTS = ["locality", "first_fit", "worst_fit", "topsis", "round_robin", "random"]
COMBINATIONS = [
    ("elastic",),
    ("elastic", "interference"),
    ("interference",),
    ("virtualization",),
    ("interference", "virtualization"),
]
POWER = {"idle": 100, "peak": 300, "empty": 10}
A, B, C, JOB, PAIR = ({"request": name} for name in ("A", "B", "C", "job", "pair"))


def drawn_request(rng, name, features, origin, tick):
    submit, walltime = origin + tick * rng.randint(0, 60), tick * rng.randint(0, 20)
    deadline = rng.choice([None, f"{submit + walltime + tick * rng.randint(0, 30)}us"])
    if "elastic" in features and rng.random() < 0.5:
        times = [f"{tick * t}us" for t in sorted(rng.sample(range(10, 30), 3), reverse=True)]
        profile = dict(zip(sorted(rng.sample(range(5, 60), 3)), times, strict=True))
        return job(name, rng.randint(1, 9), profile, submit=f"{submit}us", deadline=deadline)
    members = [
        cases.container(f"c{n}", cpu=[rng.choice([0.5, 1, 2]), 2], ram=f"{rng.randint(1, 4)}GB")
        for n in range(rng.randint(1, 3))
    ]
    has_link = len(members) > 1 and "virtualization" not in features
    links = [cases.link("c0", "c1", [f"{rng.choice([1, 40, 70])}Mbps", "100Mbps"])] * has_link
    times = {"runtime": f"{max(0, walltime + tick * rng.randint(-8, 2))}us", "deadline": deadline}
    return cases.request(name, f"{submit}us", f"{walltime}us", members, links, **times)


def drawn_run(features, dispatch, seed, folder, origin=0, tick=10**6):
    """Forty requests on six servers. Times are whole ticks, so that many events coincide."""
    rng = Random(f"{features} {dispatch} {seed}")
    requests = [drawn_request(rng, name, features, origin, tick) for name in range(40)]
    scenario = {
        "seed": seed,
        "datacenter": {"topology": "tree"} | tree([3, 2], 4, ram="64GB", power=POWER),
        "workload": cases.write_workload(folder, requests),
        "scheduler": {
            "dispatch": dispatch,
            "placement": rng.choice(PLACEMENTS + ["affinity"] * ("interference" in features)),
            "overrun": ["continue", "kill"][seed % 2],
        },
    }
    if "interference" in features:
        matrix = {a: {b: rng.choice([1, 0.9, 0.5, 0.3]) for b in "abc"} for a in "abc"}
        matrix["a"][rng.choice("abc")] = 0
        scenario["interference"], scenario["workload"]["classes"] = {"matrix": matrix}, [*"abc"]
    if "virtualization" in features:
        cloud = {"tenants": rng.randint(1, 2), "start": "packed", "penalty": f"{4 * tick}us"}
        scenario["virtualization"] = cloud | {"migration": rng.choice(["none", "vm", "pod", "pod"])}
    return gpuacs.simulate(scenario)


@pytest.mark.parametrize("features", COMBINATIONS, ids="+".join)
def test_each_combination_passes_under_every_dispatch(features, tmp_path):
    for dispatch in DISPATCHES if "elastic" in features else ORDINARY:
        for seed in range(2):
            files = files_of(drawn_run(features, dispatch, seed, tmp_path))
            assert files.features >= set(features)
            assert complaints(files) == {}, (dispatch, seed)


@pytest.mark.parametrize("features", COMBINATIONS, ids="+".join)
def test_each_combination_passes_at_vast_times(features, tmp_path):
    dispatch = "psp" if "elastic" in features else "easy"
    for seed, tick in enumerate([3, 3, 10**9 + 1, 10**9 + 1]):
        result = drawn_run(features, dispatch, seed, tmp_path, 9 * 10**16, tick)
        assert complaints(files_of(result)) == {}, seed


def mixed(dispatch):
    """Both have a core on each of two servers, and the pair takes 60 of their links' 100Mbps."""
    ends = [cases.container(end, cpu=1, ram="1GB") for end in "ab"]
    pair = cases.request("pair", 0, 10, ends, [cases.link("a", "b", "60Mbps")])
    requests = [pair, job("job", 2, {40: 20, 100: 8}, submit=1)]
    site = {"topology": "tree"} | tree([2], 2, ram="1GB")
    return run(site, requests, {"dispatch": dispatch, "placement": "worst_fit"})


def migrating():
    """B overloads A's host at 10 s, so A moves from node 0 to 2. C and D then take node 0."""
    requests = [classed("A", 0, 1000, cpu=6, ram="8GB"), classed("B", 10, 100, "b", cpu=4)]
    requests += [classed("C", 20, 50, "b", cpu=2), classed("D", 20, 50, "b", cpu=2)]
    cloud = {"tenants": 1, "ratio": 2, "nodes": 3, "start": "packed", "migration": "pod"}
    sections = {
        "virtualization": cloud | {"node": {"cpu": 8, "ram": "16GB"}},
        "interference": {"matrix": {"a": {"a": 1, "b": 0}, "b": {"a": 1, "b": 0.5}}},
    }
    return run(servers(2, cpu=8, ram="64GB"), requests, **sections)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    # A and B halve each other's speed. C is alone, and needs exactly its walltime.
    slowed = [classed("A", 0, 100), classed("B", 0, 50), classed("C", 200, 10)]
    # Two jobs on one server, which cross no link.
    neighbours = [job("job", 1, {40: 20}), job("other", 1, {40: 10})]
    workload = cases.write_workload(tmp_path_factory.mktemp("jobs"), neighbours)
    slowed_psp = {
        "datacenter": tree([2], 2),
        "workload": workload | {"classes": ["a"]},
        "scheduler.dispatch": "psp",
        "interference.matrix": HALF,
    }
    results = {
        "kill": crowded(servers(1, cpu=8), slowed, overrun="kill"),
        "easy": crowded(servers(1, cpu=8), slowed, dispatch="easy"),
        "reserved": mixed("greedy"),
        "shared": mixed("psp"),
        "slowed_psp": gpuacs.simulate(slowed_psp),
        "migrating": migrating(),
    }
    return {name: files_of(result) for name, result in results.items()}


def test_they_are_sound_before_they_are_damaged(runs):
    assert [complaints(files) for files in runs.values()] == [{}] * len(runs)


def test_a_run_has_the_checks_of_all_its_features(runs):
    def added(name):
        common = {"values", "names", "outcomes", "attempts", "times", "pods", "grants", "paths"}
        common |= {"servers", "network", "summary", "timeline"}
        return {each.check for each in audit_files(runs[name]).findings} ^ common

    assert added("migrating") == {"classes", "clashes", "nodes", "moves", "work"}
    assert added("reserved") == {"tree", "jobs", "clusters", "shares"}
    assert added("slowed_psp") == added("reserved") | {"classes", "clashes", "work"}


@pytest.mark.parametrize(
    ("run", "table", "where", "values", "check", "words"),
    [
        ("kill", "requests", B, {"status": "completed"}, "work", "work is done only at 100 s"),
        ("kill", "requests", C, {"status": "killed"}, "work", "but its work is done at 210 s"),
        ("kill", "requests", A, {"finish": 100.000001}, "work", "runs past its walltime of 100 s"),
        ("kill", "requests", A, {"finish": 99.999999}, "times", "is killed at 99.999999 s"),
        ("kill", "interference", {"class": "a"}, {"speed": 0.6}, "summary", "work_ratio"),
        ("kill", "attempts", B, {"cause": "completed"}, "attempts", 'its request is "killed"'),
        ("easy", "requests", B, {"finish": 50, "status": "killed"}, "times", "is killed at 50 s"),
        ("easy", "requests", B, {"finish": 99.999999}, "work", "its work is done at 100 s"),
        ("reserved", "links", PAIR, {"path": [0, 1]}, "paths", "which no physical link joins"),
        ("reserved", "links", PAIR, {"target": "2"}, "names", "its target is not a container"),
        ("reserved", "links", JOB, {"bandwidth_mbps": 39}, "clusters", "make 40 Mbps"),
        ("reserved", "network", {"source": 0}, {"bandwidth_mbps": 99}, "network", "holds 100 Mbps"),
        ("reserved", "servers", {"server": 0}, {"cpu": 1.5}, "servers", "holds 2 cores of its 1.5"),
        ("reserved", "requests", PAIR, {"reward": 1}, "values", "only some of the columns"),
        ("reserved", "requests", JOB, {"reserves": None}, "values", "only some of the columns"),
        ("reserved", "requests", JOB, {"status": "killed"}, "times", "is killed at 21 s"),
        # 9 s at 40Mbps leave 11/20 of the work, which takes 4.4 s at 100Mbps.
        ("shared", "requests", JOB, {"finish": 14}, "shares", "do its work by 14.4 s"),
        ("shared", "links", PAIR, {"bandwidth_mbps": 0}, "shares", "its shares give 100 Mbps"),
        # 20 s at half speed leave 10 s of work.
        ("slowed_psp", "requests", JOB, {"finish": 29}, "shares", "do its work by 30 s"),
        ("migrating", "containers", C, {"node": 2, "server": 1}, "clashes", '"a" on node 2'),
        ("migrating", "migrations", A, {"target_node": 1}, "moves", "not to the host of"),
        # C and D share a node, and B only their host.
        ("migrating", "requests", C, {"finish": 121}, "work", "its work is done at 120 s"),
        ("migrating", "requests", B, {"finish": 111}, "work", "its work is done at 110 s"),
    ],
)
def test_a_wrong_cell_is_found(runs, run, table, where, values, check, words):
    assert words in " ".join(complaints(edited(runs[run], table, where, **values))[check])


def test_a_move_into_a_clash_is_found(runs):
    files = edited(runs["migrating"], "containers", C, node=2, server=1)
    early = edited(files, "requests", C, submit=5, start=5, order=1)
    assert complaints(edited(early, "requests", B, order=2))["clashes"] == [
        'request "A", at 10 s: puts "a" beside "b" on node 2'
    ]


def test_a_reservation_that_is_dropped_from_a_mixed_run_is_found(runs):
    files = changed(runs["reserved"], "links", lambda rows: rows.filter(pl.col("source") != "1"))
    assert complaints(files)["clusters"] == [
        'request "job", physical link 1-2: reserves nothing, but needs 40 Mbps'
    ]


def test_kills_are_found_in_a_run_that_does_not_list_them(runs):
    summary = runs["kill"].summary | {"features": ["interference"]}
    assert {"times", "work"} <= complaints(replace(runs["kill"], summary=summary)).keys()


@pytest.mark.parametrize(
    ("run", "metric", "value"),
    [
        ("kill", "work_ratio", (75 + 25 + 10) / 160),
        ("kill", "throughput", 3600 / 210),
        ("reserved", "reward_ratio", 1),
        ("slowed_psp", "mean_affinity", (20 * 0.5 + 10) / 30),
        ("migrating", "mean_affinity", (100 * 0.5 + 100 + 1120) / (100 + 100 + 1120)),
    ],
)
def test_a_metric_has_its_value_and_a_wrong_one_is_found(runs, run, metric, value):
    assert runs[run].summary[metric] == pytest.approx(value)
    summary = runs[run].summary | {metric: value - 1e-6}
    (words,) = complaints(replace(runs[run], summary=summary))["summary"]
    assert metric in words


def test_a_mixed_workload_has_no_work_ratio(runs):
    assert runs["reserved"].summary["work_ratio"] is None
    summary = runs["reserved"].summary | {"work_ratio": 1.0}
    (words,) = complaints(replace(runs["reserved"], summary=summary))["summary"]
    assert "work_ratio" in words
