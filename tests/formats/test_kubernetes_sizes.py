"""How many pods manifests run and how large they are, worked out by Kubernetes' rules."""

import random

import pytest

from gpuacs import InputError
from gpuacs.formats.workloads.trace import read_trace
from gpuacs.workload.reading import ReadOptions
from tests.formats.manifests import container, listing, live, made, other, sized
from tests.formats.samples import GIB, MIB, facts, replay


@pytest.fixture
def read(file):
    return lambda *items: read_trace(str(file(listing(*items))), ReadOptions())


def cores(trace):
    """The minimum and the maximum, over all containers."""
    return trace.workload.cpu_min.sum() / 1000, trace.workload.cpu_max.sum() / 1000


def pod_of(*containers, **spec):
    return made("Pod", "p", pod={"containers": containers, **spec})


def cpu(amount):
    return None if amount is None else {"cpu": amount}


def test_each_resource_of_a_pod_is_defaulted_by_itself(read):
    own = {"requests": cpu(2), "limits": {"cpu": 4, "memory": "8Gi"}}
    trace = read(pod_of(sized(requests={"memory": "1Gi"}), resources=own))
    assert cores(trace) == (2, 4)
    assert (trace.workload.ram_min.sum(), trace.workload.ram_max.sum()) == (GIB, 8 * GIB)


@pytest.mark.parametrize(("stated", "booked"), [(None, 4), (0, 0), (1, 1)])
def test_a_pods_limit_is_its_request_only_if_no_container_states_one(read, stated, booked):
    pod = pod_of(sized(requests=cpu(stated)), resources={"limits": cpu(4)})
    assert cores(read(pod)) == (booked, 4)


@pytest.mark.parametrize(("grow", "granted"), [(True, [2, 2]), (False, [1, 1])])
def test_containers_share_their_pods_limit(file, grow, granted):
    pod = pod_of(*(sized(name, cpu(1), cpu(4)) for name in "ab"), resources={"limits": cpu(4)})
    assert replay(file(listing(pod)), grow=grow).containers["cpu"].to_list() == granted


def test_a_pod_has_the_largest_sum_of_any_moment_of_its_start(read):
    dice = random.Random(3)

    def drawn(name):
        request = dice.randrange(5)
        return sized(name, cpu(request), cpu(request + dice.randrange(5)))

    for _ in range(60):
        main = [drawn(f"m{n}") for n in range(dice.randint(1, 3))]
        initial = [drawn(f"i{n}") for n in range(dice.randrange(4))]
        running, moments = [], []
        for each in initial:
            moments.append([*running, each])
            if dice.random() < 0.4:
                each["restartPolicy"] = "Always"
                running.append(each)
        moments.append(running + main)
        low, high = (
            max(sum(each["resources"][end]["cpu"] for each in moment) for moment in moments)
            for end in ("requests", "limits")
        )
        own = None
        if dice.random() < 0.5:
            low += dice.randrange(3)
            high = low + dice.randrange(6)
            own = {"requests": cpu(low), "limits": cpu(high)}
        trace = read(pod_of(*main, initContainers=initial, resources=own, overhead=cpu(1)))
        assert cores(trace) == (low + 1, high + 1)
        assert (trace.workload.cpu_min <= trace.workload.cpu_max).all()


@pytest.mark.parametrize(
    ("limits", "gpus"),
    [
        ({"koordinator.sh/gpu": "200"}, 2),
        ({"koordinator.sh/gpu-core": 300, "koordinator.sh/gpu-memory-ratio": 300}, 3),
        ({"tencent.com/vcuda-core": 200, "tencent.com/vcuda-memory": 60}, 2),
        ({"volcano.sh/gpu-number": 2}, 2),
        ({"gpu.intel.com/i915": 1, "amd.com/gpu": 2}, 3),
    ],
)
def test_gpus_are_counted_in_their_own_units(read, limits, gpus):
    assert read(pod_of(sized(limits=limits))).workload.gpu.tolist() == [gpus]


def test_alibabas_pods_ask_for_gpus_in_an_annotation(read):
    pod = made("Pod", "p", annotations={"alibabacloud.com/gpu-count": "2"})
    assert read(pod).workload.gpu.tolist() == [2]


def limit_range(namespace=None, kind="Container", **amounts):
    item = {"type": kind} | {key: cpu(amount) for key, amount in amounts.items()}
    return other("LimitRange", "bounds", {"limits": [item]}, namespace=namespace)


def web(request=None, limit=None, **pod):
    containers = [sized("main", cpu(request), cpu(limit))]
    return made("Deployment", "web", {"replicas": 2}, {"containers": containers} | pod)


@pytest.mark.parametrize(
    ("bounds", "deployment", "of_two"),
    [
        (limit_range(defaultRequest="500m"), web(), (1, 1)),
        (limit_range("default", defaultRequest=1, default=3), web(), (2, 6)),
        (limit_range("elsewhere", defaultRequest=1), web(), (0, 0)),
        (limit_range(default=3), web(), (6, 6)),
        (limit_range(min=1, max=4), web(), (8, 8)),
        (limit_range(min=1), web(), (2, 2)),
        (limit_range(defaultRequest=1, default=3), web(limit=2), (4, 4)),
        (limit_range(defaultRequest=1, default=3), web(request=0), (0, 6)),
        (limit_range(default=3), web(1, 1, initContainers=[{"name": "setup"}]), (6, 6)),
        (limit_range(default=1), web(resources={"limits": cpu(4)}), (8, 8)),
        (limit_range(kind="Pod", max=4), web(1, 4), (2, 8)),
        (limit_range(maxLimitRequestRatio=2), web(1, 2), (2, 4)),
        (limit_range(min=2, max=3), live("older", 1), (1, 1)),
    ],
)
def test_a_limit_range_gives_its_namespace_defaults(read, bounds, deployment, of_two):
    assert cores(read(deployment, bounds)) == of_two


@pytest.mark.parametrize(
    ("bounds", "deployment", "cause"),
    [
        (limit_range(min=2), web(1), "cpu below min"),
        (limit_range(max=2), web(1, 3), "cpu not limited to max"),
        (limit_range(kind="Pod", max=2), web(1), "cpu not limited to max"),
        (limit_range(maxLimitRequestRatio=1.5), web(1, 2), "cpu beyond maxLimitRequestRatio"),
        (limit_range(default=1), web(2), "cpu above the default limit"),
        (limit_range(default=3), web(resources={"limits": cpu(2)}), "default cpu above the pod's"),
    ],
)
def test_what_a_limit_range_refuses_runs_no_pod(read, bounds, deployment, cause):
    trace = read(bounds, deployment, made("Pod", "p", namespace="free"))
    assert (list(trace.workload.pod_names), trace.tally.skipped.total()) == (["p/0"], 1)
    assert cause in trace.tally.reasons()
    assert "objects that get no pods under their LimitRange: web" in trace.tally.notes


@pytest.mark.parametrize("stated", [None, {"cpu": "250m", "memory": "160Mi"}])
def test_a_runtime_class_adds_its_overhead_once(read, stated):
    kata = other("RuntimeClass", "kata")
    kata["overhead"] = {"podFixed": {"cpu": "250m", "memory": "160Mi"}}
    trace = read(web("250m", runtimeClassName="kata", overhead=stated), kata)
    assert (cores(trace), trace.workload.ram_min.sum()) == ((1, 1), 320 * MIB)


QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}


@pytest.mark.parametrize(
    ("spec", "status", "metadata", "pods"),
    [
        ({"parallelism": 8, "completions": 10}, {"succeeded": 9, "active": 1}, {}, 1),
        ({"parallelism": 8, "completions": 10}, {"succeeded": 1, "failed": 5}, {}, 8),
        ({"parallelism": 8, "completions": 10}, {"succeeded": 11}, {}, 0),
        ({"parallelism": 8}, {"succeeded": 1, "active": 3}, {}, 3),
        ({"parallelism": 8}, {"active": 3}, {}, 8),
        ({}, {"conditions": [{"type": "Complete", "status": "True"}]}, {}, 0),
        ({"parallelism": 3, "suspend": True}, {}, QUEUED, 3),
        ({"parallelism": 3, "suspend": True}, {}, {}, 0),
    ],
)
def test_a_job_runs_what_is_left_of_it(read, spec, status, metadata, pods):
    job = made("Job", "j", spec, **metadata) | {"status": status}
    assert cores(read(job, made("Pod", "p")))[0] == pods + 1


def autoscaler(kind="HorizontalPodAutoscaler", namespace=None, **bounds):
    target = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}
    return other(kind, "scaler", target | bounds, namespace=namespace)


@pytest.mark.parametrize(
    ("replicas", "scaler", "pods"),
    [
        (None, autoscaler(minReplicas=6, maxReplicas=20), 6),
        (9, autoscaler(minReplicas=6, maxReplicas=20), 9),
        (30, autoscaler(minReplicas=6, maxReplicas=20), 20),
        (0, autoscaler(minReplicas=6, maxReplicas=20), 0),
        (2, autoscaler(namespace="elsewhere", minReplicas=6, maxReplicas=20), 2),
        (0, autoscaler("ScaledObject", minReplicaCount=3), 3),
    ],
)
def test_an_autoscaler_bounds_its_targets_replicas(read, replicas, scaler, pods):
    deployment = made("Deployment", "web", {"replicas": replicas})
    assert cores(read(scaler, deployment, made("StatefulSet", "web")))[0] == pods + 1


@pytest.mark.parametrize(
    ("scaler", "message"),
    [
        (autoscaler(minReplicas=3, maxReplicas=2), "spec.minReplicas: is more than maxReplicas"),
        (autoscaler(minReplicas=2 * 10**9), "the limit is 1,000,000"),
    ],
)
def test_an_autoscaler_with_impossible_bounds_is_refused(read, scaler, message):
    with pytest.raises(InputError, match=message):
        read(scaler, web(1))


def test_live_pods_have_their_injected_sidecars(file):
    small = {"cpu": "100m", "memory": "128Mi"}
    pods = [live(name, 0, "ReplicaSet/web-7f") for name in "ab"]
    for pod in pods:
        pod["spec"]["containers"] = [sized("main", small), sized("proxy", small)]
    found = facts(file(listing(web("100m"), *pods)))
    assert (found["offered_cpu"], found["offered_ram_gb"]) == pytest.approx((0.4, 512 * MIB / 1e9))


SET = "ReplicaSet/web-7f"
OLD, NEW = ({"creationTimestamp": f"2025-0{month}-01T00:00:00Z"} for month in (1, 2))
OWNED = {"ownerReferences": [{"kind": "Deployment", "name": "web"}]}


@pytest.mark.parametrize(
    ("items", "sizes"),
    [
        ([live("a", 2, SET), live("b", 3, SET)], [2, 3]),
        ([live("a", 3, SET)], [3, 3]),
        ([live("a", 5, SET, **OLD), live("b", 2, SET, **NEW), live("c", 3, SET, **NEW)], [2, 3]),
        ([live("a", 5, SET, "Failed"), live("b", 5, SET, deletionTimestamp="now")], [1, 1]),
        ([live("a", 3, "ReplicaSet/any"), made("ReplicaSet", "any", **OWNED)], [3, 3]),
        ([live("a", 3, SET), made("ReplicaSet", "web-7f")], [1, 1, 3]),
        ([live("a", 3, SET, namespace="elsewhere")], [1, 1, 3]),
        ([live("driver", 2), live("executor", 4, "Pod/driver")], [1, 1, 2, 4]),
        ([live("a", 3, "DaemonSet/agent"), made("DaemonSet", "agent")], [1, 1]),
    ],
)
def test_a_controller_gives_the_number_of_pods_and_live_ones_their_sizes(read, items, sizes):
    assert (read(web(1), *items).workload.cpu_min / 1000).tolist() == sizes


def test_links_join_the_first_containers_of_unlike_pods(file):
    pods = [live(name, 1, SET) for name in "ab"]
    pods[0]["spec"]["containers"].append(container("proxy", 1))
    needs = [{"workload": {"name": "db"}, "minBandwidth": "1M"}]
    workloads = [{"workload": {"name": "web"}, "dependencies": needs}]
    group = other("AppGroup", "g", {"workloads": workloads})
    links = replay(file(listing(web(1), *pods, made("Pod", "db"), group))).links
    assert links.select("source", "target").rows() == [
        (f"web/{n}/main", "db/0/main") for n in (0, 1)
    ]


def test_indexes_that_failed_for_good_run_no_more(read):
    job = made("Job", "j", {"parallelism": 9, "completions": 9})
    assert cores(read(job | {"status": {"succeeded": 1, "failedIndexes": "0,4-6"}})) == (4, 4)


def test_a_paused_autoscaler_holds_its_replicas(read):
    paused = {"autoscaling.keda.sh/paused-replicas": "5"}
    scaler = other("ScaledObject", "s", {"scaleTargetRef": {"name": "web"}}, annotations=paused)
    assert cores(read(made("Deployment", "web"), scaler)) == (5, 5)


def test_a_pods_own_deadline_ends_its_job(read):
    job = made("Job", "j", {"activeDeadlineSeconds": 90}, {"activeDeadlineSeconds": 60})
    assert read(job).workload.walltime.tolist() == [60 * 10**6]


def test_a_subfolder_that_is_left_out_is_named(tmp_path):
    (tmp_path / "db").mkdir()
    for path in ("web.json", "db/db.json"):
        (tmp_path / path).write_text(listing(made("Pod", "p")))
    assert (
        "subfolders that are not read: db" in read_trace(str(tmp_path), ReadOptions()).tally.notes
    )
