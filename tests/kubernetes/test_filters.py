"""Where a pod may run, and what is on the nodes before it."""

import shutil
from collections import Counter

import pytest

import gpuacs
from gpuacs import InputError
from tests.formats.manifests import listing, made, other, sized
from tests.formats.samples import replay
from tests.kubernetes.objects import (
    GPU,
    REQUIRED,
    ZONE,
    app,
    hosts,
    priority_class,
    run,
    running,
    starts,
    term,
    worker,
)
from tests.pipeline.store.test_released import FOLDERS

MIG = "nvidia.com/mig-1g.5gb"
NODES = [
    worker("a", labels={"disk": "ssd", "gen": 3, ZONE: "x"}, offered={MIG: 2, "pods": 3}),
    worker("b", labels={"gen": 5, ZONE: "x", "nvidia.com/gpu.product": "T4"}, offered={GPU: 1}),
    worker("c", labels={ZONE: "y"}, taints=["db:NoSchedule"], offered={"amd.com/gpu": 2}),
]
ANY = [{"operator": "Exists"}]
GREEDY = {"dispatch": "greedy"}


def affinity(*terms):
    keys = "key", "operator", "values"
    listed = [{"matchExpressions": [dict(zip(keys, each, strict=False))]} for each in terms]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}}


def spread(key, **rest):
    return {"topologySpreadConstraints": [term("p", key, maxSkew=1, **rest)]}


def test_replicas_are_scheduled_one_by_one(file):
    result = run(file, [worker("n", 8)], [app("web", 9)], GREEDY)
    assert list(starts(result).values()) == [0] * 8 + [100]
    assert starts(run(file, [worker("n", 8)], [app("web", 9)], gang=True)) == {"application": None}


def test_copies_keep_off_a_tainted_node(file):
    nodes = worker("open"), worker("reserved", 16, taints=["dedicated:NoSchedule"])
    assert run(file, nodes, [made("Pod", "p")], copies=100).summary["accepted"] == 4


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "aaabbbb"),
        ({"tolerations": ANY}, "aaabbbbcccc"),
        ({"tolerations": [{"key": "db", "value": "other"}]}, "aaabbbb"),
        ({"tolerations": [{"key": "db", "effect": "NoSchedule"}]}, "aaabbbbcccc"),
        ({"nodeName": "c"}, "cccc"),
        ({"nodeSelector": {"disk": "ssd"}}, "aaa"),
        (affinity(("gen", "Gt", [3])), "bbbb"),
        (affinity(("disk", "NotIn", ["ssd"])), "bbbb"),
        (affinity(("disk", "Exists"), ("gen", "In", ["5"])), "aaabbbb"),
        ({"more": {MIG: 1}}, "aa"),
        ({"more": {GPU: 1}, "tolerations": ANY}, "b"),
        ({"more": {"koordinator.sh/gpu": 30}}, "bbb"),
        ({"more": {GPU: 1, "nvidia.com/gpumem-percentage": 50, "nvidia.com/gpucores": 10}}, "bb"),
        ({"containers": [sized(requests={"cpu": 1}) | {"ports": [{"hostPort": 80}]}]}, "ab"),
        ({"affinity": {"podAntiAffinity": {REQUIRED: [term("p")]}}}, "ab"),
        (
            {"affinity": {"podAntiAffinity": {REQUIRED: [term("p", ZONE)]}}, "tolerations": ANY},
            "ac",
        ),
        ({"affinity": {"podAffinity": {REQUIRED: [term("p")]}}}, "aaa"),
        (spread(ZONE), "a"),
        (spread(ZONE, nodeTaintsPolicy="Honor"), "aaabbbb"),
        (spread(ZONE) | {"tolerations": ANY}, "aaabbcccc"),
    ],
)
def test_a_pod_uses_only_the_nodes_that_pass_its_filters(file, spec, expected):
    result = run(file, NODES, [app("p", 12, **spec)], {"placement": "first_fit"})
    assert "".join(sorted(hosts(result).values())) == expected


def test_annotations_ask_for_a_share_of_a_model(file):
    asked = {"gpu-fraction": "0.5", "alibabacloud.com/gpu-card-model": "A10|T4"}
    nodes = [worker("v", labels={"nvidia.com/gpu.product": "V100"}, offered={GPU: 8}), NODES[1]]
    assert (
        run(file, nodes, [made("Pod", "p", annotations=asked)], copies=5).summary["accepted"] == 2
    )


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"nodeSelector": {"disk": "nvme"}}, "no node has the label disk=nvme"),
        ({"nodeSelector": {"disk": "ssd", "gen": 5}}, "label disk=ssd and the label gen=5"),
        ({"nodeSelector": {ZONE: "y"}}, "has a taint, such as db:NoSchedule"),
        ({"nodeName": "d"}, "is named d"),
        ({"more": {"example.com/fpga": 1}}, "no node has example.com/fpga"),
        ({"more": {MIG: 3}}, f"no node has 3 of {MIG}"),
        (spread("rack"), "no node has the label rack"),
    ],
)
def test_a_pod_that_matches_no_node_is_rejected_with_the_cause(file, caplog, spec, cause):
    result = run(file, NODES, [app("p", **spec), app("q")], GREEDY)
    assert result.requests["reason"].to_list() == ["no_match", None]
    assert cause in caplog.text


def test_rules_about_what_other_servers_cannot_have_are_noted(file, caplog):
    apart = {"podAntiAffinity": {REQUIRED: [term("p")]}}
    item = app("p", 3, more={MIG: 1}, nodeSelector={"disk": "ssd"}, affinity=apart)
    assert replay(file(listing(item))).containers["server"].drop_nulls().n_unique() == 3
    assert f"rules about them are ignored: disk, {MIG}" in caplog.text


@pytest.mark.parametrize("dispatch", ["immediate", "greedy", "easy", "reserve"])
def test_a_pod_joins_one_that_is_listed_after_it(file, dispatch):
    near = app("cache", affinity={"podAffinity": {REQUIRED: [term("db")]}})
    result = run(file, NODES, [near, app("db", nodeSelector={"gen": 5})], {"dispatch": dispatch})
    assert (hosts(result), set(starts(result).values())) == ({"cache/0": "b", "db/0": "b"}, {0})


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
def test_a_backfill_does_not_take_the_zone_of_a_reservation(file, dispatch):
    """The large pod waits for node b. The small one would outlast that wait, and keep it away."""
    big = app("big", cpu=4, at=1, affinity={"podAntiAffinity": {REQUIRED: [term("small", ZONE)]}})
    nodes = [worker(name, cpu, {ZONE: "x"}) for name, cpu in (("a", 1), ("b", 4))]
    result = run(
        file, nodes, [app("first", cpu=4), big, app("small", at=2)], {"dispatch": dispatch}
    )
    assert starts(result) == {"first/0": 0, "big/0": 100, "small/0": 200}


def test_a_daemon_set_takes_room_once_on_each_node_that_suits_it(file):
    daemons = [app("log", kind="DaemonSet"), app("ssd", kind="DaemonSet", nodeSelector={"gen": 3})]
    nodes = [*NODES, running("log-b", "b", 2, owner="log")]
    result = run(file, nodes, [*daemons, app("p", 12, tolerations=ANY)])
    assert Counter(hosts(result).values()) == {"a": 1, "b": 2, "c": 4}


SNAPSHOT = [
    *(worker(name) for name in "ab"),
    running("late", None, 2),
    running("db", "a", 1, {"app": "db"}),
    running("web", "b", 1),
    *(running(f"log-{name}", name, 0.5, owner="log") for name in "ab"),
]


def test_the_pods_of_a_snapshot_take_room_and_are_seen_by_rules(file):
    assert len(hosts(run(file, SNAPSHOT, [app("p", 9)]))) == 4
    assert len(hosts(run(file, SNAPSHOT, [app("p", 9)], datacenter={"empty": True}))) == 8
    shy = app("p", 9, affinity={"podAntiAffinity": {REQUIRED: [term("db")]}})
    assert list(hosts(run(file, SNAPSHOT, [shy])).values()) == ["b", "b"]
    jobs = file("submit,runtime,cpu\n" + "0,10,1\n" * 5)
    assert [*starts(replay(jobs, {"file": file(listing(*SNAPSHOT))})).values()] == [0] * 4 + [10]


def test_the_scores_of_any_workload_see_the_pods_of_a_snapshot(file):
    """Of the cores that are free, the job would take more on the small node."""
    nodes = file(listing(worker("small", 2), worker("busy", 16), running("db", "busy", 12)))
    settings = {"workload.trace": file("runtime,cpu\n1,1"), "scheduler.placement": "most_allocated"}
    assert gpuacs.simulate(settings | {"datacenter.file": nodes}).containers["server"][0] == 1


def test_a_snapshot_as_both_files_counts_each_pod_once(file):
    packed = {"placement": "most_allocated"}
    assert hosts(run(file, SNAPSHOT, SNAPSHOT, packed)) == {
        "late/0": "a",
        "db/0": "a",
        "web/0": "b",
    }
    items = [each for each in SNAPSHOT if each["metadata"]["name"] != "late"]
    assert hosts(run(file, items, items, packed, repack=True)) == {"db/0": "a", "web/0": "a"}


@pytest.mark.parametrize(("policy", "start"), [("PreemptLowerPriority", 10), ("Never", 100)])
def test_a_higher_priority_preempts_the_fewest_and_lowest(file, policy, start):
    classes = priority_class("high", 9, preemptionPolicy=policy), priority_class("mid", 5)
    pods = [app("low", 2), app("mid", 2, priorityClassName="mid")]
    pods.append(app("high", at=10, priorityClassName="high"))
    result = run(file, [worker("n")], [*classes, *pods], GREEDY)
    assert starts(result)["high/0"] == start
    stopped = result.attempts.filter(cause="preempted")["request"].to_list()
    assert stopped == ["low/1"] * (start == 10)


def test_pods_that_arrive_together_go_by_priority(file):
    classes = priority_class("usual", 5, globalDefault=True), priority_class("low", 1)
    result = run(file, [worker("n", 1)], [*classes, app("a", priorityClassName="low"), app("b")])
    assert list(hosts(result)) == ["b/0"]


def test_a_result_of_version_0_1_repeats_as_one_request_under_no_rule(file, tmp_path):
    folder = shutil.copytree(FOLDERS["run_1"], tmp_path / "stored")
    items = app("p", 12, nodeSelector={"disk": "nvme"}), app("log", kind="DaemonSet")
    (folder / "nodes").write_text(listing(*NODES, running("db", "a")))
    (folder / "app").write_text(listing(*items))
    (stored := folder / "scenario.yaml").write_text(
        "{datacenter: {file: nodes}, workload: {trace: app}}"
    )
    assert starts(gpuacs.simulate(stored)) == {"application": 0}


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (app("p", **affinity(("gen", "in", [1]))), 'operator: "in" is not allowed here. Did you'),
        (app("p", affinity={"podAntiaffinity": {}}), 'Did you mean "podAntiAffinity"'),
        (app("p", topologySpreadConstraints=[term("p")]), "has no maxSkew"),
        (app("p", more={MIG: "many"}), f"requests.{MIG}: .many. is not a Kubernetes quantity"),
        (priority_class("p", "high"), 'value: "high" is not a whole number'),
        (other("Cohort", "c", {"parentName": "c"}), "makes this cohort its own ancestor"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_key(file, item, message):
    with pytest.raises(InputError, match=message):
        gpuacs.simulate({"workload.trace": file(listing(item, app("q")))})
