import json
import re
import shlex

import pytest

from gpuacs import InputError
from gpuacs.formats.kubernetes.resources import quantity
from gpuacs.scenario.sources import as_scenario
from gpuacs.text import yaml12
from pipeline.study.model import read_study
from tests.formats.manifests import container, listing, made, other
from tests.formats.samples import (
    DATACENTERS,
    GIB,
    MIB,
    WORKLOADS,
    digest,
    example,
    facts,
    replay,
    times,
)

SHOP = WORKLOADS["kubernetes"]


def test_a_linked_application_is_one_request(file):
    result = replay(file(SHOP), grow=True)
    assert times(result) == [("shop", 0, 86400, 86400)]
    columns = "container", "pod", "cpu_min", "cpu_max", "ram_min_gb", "ram_max_gb"
    assert result.containers.select(columns).rows() == [
        ("web/0/server", "web/0", 0.5, 2, 256 * MIB / 1e9, GIB / 1e9),
        ("web/1/server", "web/1", 0.5, 2, 256 * MIB / 1e9, GIB / 1e9),
        ("db/0/postgres", "db/0", 4, 4, 8, 8),
    ]
    assert result.links.select("source", "target", "bandwidth_min_mbps").rows() == [
        ("web/0/server", "db/0/postgres", 100),
        ("web/1/server", "db/0/postgres", 100),
    ]


def test_documents_a_list_several_files_and_a_folder_are_the_same(file, tmp_path):
    (folder := tmp_path / "app").mkdir()
    (folder / "values.yaml").write_text("replicas: 3")
    parts = [folder / f"{number}.yaml" for number in range(3)]
    for path, text in zip(parts, SHOP.split("---"), strict=True):
        path.write_text(f"---\n# a remark\n---\n{text}---\n")
    as_list = file(listing(*yaml12.load(SHOP, many=True)))
    assert {digest(parts), digest(folder), digest(as_list)} == {digest(file(SHOP))}


def test_one_command_counts_the_copies_that_fit(cli, tmp_path):
    """Each needs 5 cores, and the two usable nodes have 31.5."""
    workloads, _, group = SHOP.rpartition("---")
    for name, text in (
        ("shop.yaml", workloads),
        ("g", group),
        ("nodes.json", DATACENTERS["kubernetes"]),
    ):
        (tmp_path / name).write_text(text)
    command = shlex.split(example("kubernetes", "Kubernetes manifests", 1).replace("\\\n", ""))
    settings = "--set", "scheduler.placement=first_fit", "--set", "workload.grow=false"
    done = cli(*command[1:], "--trace", "g", *settings, "--json")
    summary = json.loads(done.stdout)
    assert (summary["requests"], summary["accepted"], summary["link_utility"]) == (100, 6, 1)


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        *[("100m", 100), (0.1, 100), ("1k", 10**6), ("1Ki", 1_024_000), ("1.5Mi", 1500 * MIB)],
        *[("12e2", 1_200_000), ("1E-3", 1), ("+.5", 500), ("1100u", 2), ("1n", 1), ("1E", 10**21)],
    ],
)
def test_quantities_round_up(text, thousandths):
    assert quantity(text, 1000, 10**30) == thousandths


@pytest.mark.parametrize(
    ("pod", "cores"),
    [
        ({"initContainers": [container("a", 0.5), container("b", 1)]}, [1]),
        ({"initContainers": [container("a", 3), container("b", 2)]}, [1, 2]),
        (
            {"initContainers": [container("a", 1, restartPolicy="Always"), container("b", 3)]},
            [1, 1, 2],
        ),
        (
            {"initContainers": [container("a", 3), container("b", 1, restartPolicy="Always")]},
            [1, 1, 1],
        ),
        ({"overhead": {"cpu": "250m"}}, [1, 0.25]),
        ({"resources": {"requests": {"cpu": 4}}}, [1, 3]),
        ({"resources": {"limits": {"cpu": 4}}}, [1, 0]),
    ],
)
def test_a_pod_takes_its_effective_request(file, pod, cores):
    result = replay(file(listing(made("Pod", "p", pod=pod))), grow=True)
    assert result.containers["cpu_min"].to_list() == cores


def test_jobs_run_their_parallel_pods_until_their_deadline(file):
    with_gpu = {"containers": [{"name": "c", "resources": {"limits": {"nvidia.com/gpu": 2}}}]}
    jobs = listing(
        made("Job", "a", {"parallelism": 5, "completions": 2, "activeDeadlineSeconds": 60}),
        made("Job", "b", {"completions": 9, "activeDeadlineSeconds": 90}, with_gpu),
    )
    result = replay(file(jobs))
    assert result.containers.select("pod", "gpu").rows() == [("a/0", 0), ("a/1", 0), ("b/0", 2)]
    assert times(result) == [("a/0", 0, 60, 60), ("a/1", 0, 60, 60), ("b/0", 0, 90, 90)]
    assert times(replay(file(jobs), gang=True)) == [("application", 0, 90, 90)]
    assert times(replay(file(jobs), lifetime="2h"))[0][2] == 7200


def test_a_clusters_dump_counts_no_pod_twice(file):
    path = file(
        listing(
            made("Deployment", "web"),
            made("Deployment", "web", namespace="test"),
            made("Pod", "web-5d-x", ownerReferences=[{"kind": "ReplicaSet", "name": "web-5d"}]),
            made("Pod", "done") | {"status": {"phase": "Succeeded"}},
            made("Deployment", "off", {"replicas": 0}),
            made("DaemonSet", "agent"),
        )
    )
    pods = replay(path).containers["pod"].to_list()
    assert pods == ["default/Deployment/web/0", "test/Deployment/web/0"]
    reasons = "that a listed object owns", "that have ended", "with no replicas"
    assert facts(path)["skipped"] == dict.fromkeys(reasons, 1)


def test_an_app_group_finds_pods_by_their_label(file):
    label = "    metadata: {labels: {appgroup.diktyo.x-k8s.io.workload: db}}\n    spec:"
    text = SHOP.replace(
        "  name: db\nspec:\n  template:\n    spec:",
        "  name: pg\nspec:\n  replicas: 2\n  template:\n" + label,
    )
    assert replay(file(text)).links["target"].to_list() == ["pg/0/postgres", "pg/1/postgres"]


def test_the_last_of_two_equal_keys_counts(file):
    label = file(SHOP.replace("  name: web\n", "  name: web\n  labels: {app: a, app: a}\n"))
    assert digest(label) == digest(file(SHOP))
    assert facts(label)["assumed"] == facts(file(SHOP))["assumed"]
    as_json = listing(made("Deployment", "web", {"replicas": 2}))
    as_json = as_json.replace('"replicas"', '"replicas": 7, "replicas"')
    as_yaml = SHOP.replace("  replicas: 2", "  replicas: 7\n  replicas: 2")
    for text, containers in ((as_json, 2), (as_yaml, 3)):
        found = facts(file(text))
        assert found["containers"] == containers
        assert (
            "keys that are given two values, of which the last counts: replicas" in found["assumed"]
        )


def test_an_error_after_a_repeated_key_has_its_line(file):
    text = SHOP.replace("  name: web\n", "  name: web\n  name: web\n").replace("8G", "8GB")
    with pytest.raises(InputError, match="f:26: "):
        facts(file(text))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (as_scenario, "seed: 1\nseed: 1"),
        (lambda path: read_study(path, []), "repetitions: 2\nrepetitions: 2"),
        (facts, "requests:\n- {runtime: 1, runtime: 1, containers: [{cpu: 1}]}"),
        (facts, '{"requests":\n[{"runtime": 1, "runtime": 1, "containers": [{"cpu": 1}]}]}'),
    ],
)
def test_our_own_files_may_not_repeat_a_key(file, read, text):
    with pytest.raises(InputError, match=r'f:2: the key "\w+" is given twice'):
        read(file(text))


def test_lists_may_hold_lists_to_a_limit(file):
    inner = json.loads(listing(made("Pod", "a"), made("Pod", "b")))
    assert facts(file(f"{listing(inner, made('Pod', 'c'))}\n---\n{{}}"))["containers"] == 3
    for _ in range(70):
        inner = {"apiVersion": "v1", "kind": "List", "items": [inner]}
    with pytest.raises(InputError, match="nested deeper than the limit of 128"):
        facts(file(json.dumps(inner)))


def test_a_static_pod_and_a_volume_are_not_nodes(file):
    static = made("Pod", "etcd", ownerReferences=[{"kind": "Node", "name": "n"}])
    volume = other("PersistentVolumeClaim", "data") | {"status": {"capacity": {"storage": "2Gi"}}}
    found = facts(file(yaml12.dump(json.loads(listing(static, volume)))))
    assert (found["kind"], found["containers"]) == ("workload", 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("256Mi", "256MB", 'f:12: spec.template.spec.containers[0].resources.requests.memory: "2'),
        ("cpu: 500m", "cpu: 3", "f:12: spec.template.spec.containers[0].resources.requests: requ"),
        ("requests:", "request:", 'unknown key. Did you mean "requests"?'),
        ("cpu: 500m", "cpu 500m", "requests.cpu 500m: is not a resource"),
        ("replicas: 2", "replicas: no", 'f:6: spec.replicas: "no" is not a whole number'),
        ("kind: Deployment\n", "kind: deployment\n", 'f:2: kind: "deployment" is not a kind. Did'),
        ("kind: StatefulSet\n", "", "f:15: has no kind"),
        (
            "StatefulSet\nmetadata:\n  name: db",
            "Deployment\nmetadata:\n  name: web",
            "defined twice",
        ),
        ("  name: db\n", "  name: pg\n", 'the AppGroup names "db", which no manifest here defines'),
        ("---\napiVersion: apps/v1", "apiVersion: apps/v1", "f:15: kind: is given twice. Is a ---"),
        (
            "      containers:\n        - name: postgres",
            "      resources: {limits: {cpu: 3}}\n      containers:\n        - name: postgres",
            "f:22: spec.template.spec.resources: has less cpu than the pod's containers request",
        ),
        ("replicas: 2", "replicas: {{ .Values.n }}", "f:6: a key must be plain text"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_line(file, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(SHOP.replace(old, new)))
