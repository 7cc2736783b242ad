"""Which pods start together, and under which of Kueue's quotas."""

from collections import Counter

import pytest

from tests.formats.manifests import listing, made, other
from tests.formats.samples import read
from tests.kubernetes.objects import (
    GPU,
    app,
    hosts,
    priority_class,
    run,
    starts,
    template,
    worker,
)

POD = {"template": template()}
VOLCANO = {"apiVersion": "batch.volcano.sh/v1alpha1"}
TASKS = [{"name": "ps", "replicas": 2} | POD, {"name": "w", "replicas": 2, "minAvailable": 2} | POD]
ROLES = {"Master": POD, "Worker": {"replicas": 3} | POD}
WORKERS = {"groupName": "g", "replicas": 1, "minReplicas": 2, "numOfHosts": 2} | POD
RAY = {"headGroupSpec": POD, "workerGroupSpecs": [WORKERS]}
JOBS = [{"name": "w", "replicas": 2, "template": {"spec": {"parallelism": 3} | POD}}]
GROUPED = {"replicas": 3, "template": template(labels={"scheduling.x-k8s.io/pod-group": "j"})}
OWNED = {"ownerReferences": [{"kind": "TFJob", "name": "j"}]}
GREEDY = {"dispatch": "greedy"}


def queued(queue, **labels):
    named = {f"kueue.x-k8s.io/{key.replace('_', '-')}": value for key, value in labels.items()}
    return {"labels": {"kueue.x-k8s.io/queue-name": queue} | named}


@pytest.mark.parametrize(
    ("items", "sizes"),
    [
        ([app("j", 3, kind="Job")], [1, 1, 1]),
        ([app("j", 3, kind="Job", meta=queued("q"))], [3]),
        ([app("j", 2, meta=queued("q"))], [1, 1]),
        ([other("Job", "j", {"tasks": TASKS}) | VOLCANO], [4]),
        ([other("Job", "j", {"tasks": TASKS, "minAvailable": 3}) | VOLCANO], [3, 1]),
        ([other("PyTorchJob", "j", {"pytorchReplicaSpecs": ROLES})], [4]),
        ([other("RayCluster", "j", RAY)], [5]),
        ([other("RayJob", "j", {"rayClusterSpec": RAY})], [5]),
        ([other("JobSet", "j", {"replicatedJobs": JOBS})], [6]),
        ([made("Deployment", "d", GROUPED), other("PodGroup", "j", {"minMember": 2})], [2, 1]),
        (
            [
                other("TFJob", "j", {"tfReplicaSpecs": ROLES}),
                *(made("Pod", n, **OWNED) for n in "ab"),
            ],
            [2],
        ),
    ],
)
def test_only_a_gangs_pods_are_one_request(file, items, sizes):
    containers = read(file(listing(*items))).frames.containers
    assert list(Counter(containers["request"]).values()) == sizes


def test_a_gangs_further_pods_wait_for_it_and_then_for_room(file):
    job = other("Job", "j", {"tasks": TASKS, "minAvailable": 3}) | VOLCANO
    result = run(file, [worker("n", 3)], [app("first"), job], GREEDY)
    assert starts(result) == {"first/0": 0, "j": 100, "j-ps/1": 200}


def queue(name, cohort=None, flavours=("any",), spec=None, **quota):
    """A ClusterQueue with a quota of cores in each flavour, and its LocalQueue."""
    resources = [{"name": "cpu"} | quota, {"name": "memory", "nominalQuota": "1Ti"}]
    groups = [{"flavors": [{"name": each, "resources": resources} for each in flavours]}]
    own = {"cohortName": cohort, "resourceGroups": groups} | (spec or {})
    return [other("ClusterQueue", name, own), other("LocalQueue", name, {"clusterQueue": name})]


def pods(name, count, **rest):
    return app(name, count, meta=queued(name), **rest)


def job(name, into, size, at=None, **labels):
    return app(name, size, kind="Job", meta=queued(into, **labels), at=at)


NODE = [worker("n", 64)]
COHORT = other(
    "Cohort", "all", {"resourceGroups": queue("x", nominalQuota=10)[0]["spec"]["resourceGroups"]}
)


@pytest.mark.parametrize(
    ("queues", "admitted"),
    [
        (queue("a", nominalQuota=4) + queue("b", nominalQuota=6), 4),
        (queue("a", "all", nominalQuota=4) + queue("b", "all", nominalQuota=6), 9),
        (
            queue("a", "all", nominalQuota=4, borrowingLimit=2) + queue("b", "all", nominalQuota=6),
            6,
        ),
        (queue("a", "all", nominalQuota=4) + queue("b", "all", nominalQuota=6, lendingLimit=3), 7),
        (
            [
                COHORT,
                *queue("a", "all", nominalQuota=10),
                *queue("b", "all", nominalQuota=10, lendingLimit=9),
            ],
            29,
        ),
    ],
)
def test_a_queue_gets_its_quota_and_what_it_may_borrow(file, queues, admitted):
    """Queue b uses one core."""
    result = run(file, NODE, [*queues, pods("b", 1), pods("a", 32)])
    assert Counter(result.requests.drop_nulls("start")["account"]) == {"a": admitted, "b": 1}


@pytest.mark.parametrize(("policy", "start"), [("Any", 10), ("LowerPriority", 100), ("Never", 100)])
def test_a_queue_reclaims_what_others_have_borrowed(file, policy, start):
    lender = queue("b", "all", spec={"preemption": {"reclaimWithinCohort": policy}}, nominalQuota=2)
    jobs = job("a1", "a", 2), job("a2", "a", 2), job("b1", "b", 2, at=10)
    result = run(file, NODE, [*queue("a", "all", nominalQuota=2), *lender, *jobs], GREEDY)
    assert starts(result)["b1"] == start
    assert result.requests["finish"][0] == 100


def test_a_workloads_priority_preempts_within_its_queue(file):
    own = queue("a", spec={"preemption": {"withinClusterQueue": "LowerPriority"}}, nominalQuota=2)
    jobs = job("low", "a", 2), job("high", "a", 1, at=10, priority_class="up")
    items = [*own, priority_class("up", 5, "WorkloadPriorityClass"), *jobs]
    assert run(file, NODE, items, GREEDY).requests["finish"].to_list() == [210, 110]


@pytest.mark.parametrize(("strategy", "start"), [("StrictFIFO", 100), ("BestEffortFIFO", 0)])
def test_strict_fifo_lets_no_job_pass(file, strategy, start):
    own = queue("a", spec={"queueingStrategy": strategy}, nominalQuota=4)
    jobs = job("first", "a", 2), job("large", "a", 3), job("small", "a", 1), job("vast", "a", 5)
    result = run(file, NODE, [*own, *jobs], GREEDY)
    assert starts(result) == {"first": 0, "large": 100, "small": start, "vast": None}
    assert result.requests["reason"][3] == "limit"


@pytest.mark.parametrize("dispatch", ["greedy", "easy"])
@pytest.mark.parametrize("others", [1, 20])
def test_strict_fifo_holds_behind_a_job_that_also_has_no_room(file, dispatch, others):
    """Of 8 cores, 5 are in use until 100. Queue b's jobs wait for room, ahead of queue a's."""
    nodes = worker("n1", 4), worker("n2", 4)
    strict = queue("a", spec={"queueingStrategy": "StrictFIFO"}, nominalQuota=4)
    jobs = [job("first", "a", 2), job("beside", "b", 3)]
    jobs += [job(f"b{each}", "b", 4) for each in range(others)]
    jobs += [job("large", "a", 4), job("small", "a", 1)]
    items = [*strict, *queue("b", nominalQuota=1000), *jobs]
    started = starts(run(file, nodes, items, {"dispatch": dispatch}))
    assert started["small"] >= 100


def test_flavours_give_a_pod_their_nodes_and_their_quotas(file):
    names, tolerated = ("spot", "fixed"), [{"key": "spot", "operator": "Exists"}]
    nodes = worker("s", 9, {"pool": "spot"}, ["spot:NoSchedule"]), worker("f", 9, {"pool": "fixed"})
    flavours = [
        other("ResourceFlavor", n, {"nodeLabels": {"pool": n}, "tolerations": tolerated})
        for n in names
    ]
    picky = app("picky", 3, meta=queued("a"), nodeSelector={"pool": "spot"})
    items = [*queue("a", flavours=names, nominalQuota=2), *flavours, picky, pods("a", 9)]
    placed = hosts(run(file, [*nodes, worker("other", 64)], items))
    assert list(placed) == ["picky/0", "picky/1", "a/0", "a/1"]
    assert (placed["picky/0"], placed["picky/1"], {*placed.values()}) == ("s", "s", {"s", "f"})


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (pods("b", 1), "the LocalQueue default/b is missing"),
        (pods("a", 1, more={GPU: 1}), "the ClusterQueue a has no quota of gpu"),
    ],
)
def test_what_kueue_would_never_admit_is_rejected_with_the_cause(file, caplog, item, cause):
    result = run(file, NODE, [*queue("a", nominalQuota=1), item])
    assert result.requests["reason"].to_list() == ["no_match"]
    assert cause in caplog.text
