"""What manifests state and the simulation leaves out is named, and nothing else is."""

import pytest

from tests.formats.manifests import listing, live, made, other, sized
from tests.formats.samples import facts


def notes(file, *items):
    return facts(file(listing(*items)), lifetime="1h")["assumed"]


def limited(**limits):
    return {"containers": [sized(limits={"cpu": 1} | limits)]}


def test_what_charts_and_clusters_fill_in_gets_no_note(file):
    empty = {"affinity": {}, "nodeSelector": {}, "tolerations": [], "priorityClassName": ""}
    dumped = live("p", 1)
    dumped["spec"] |= {"priority": 0, "schedulerName": "default-scheduler"}
    dumped["spec"]["tolerations"] = [{"key": "node.kubernetes.io/not-ready"}]
    schema = {"properties": {"containers": {"type": "array"}, "replicas": {"type": "integer"}}}
    items = other("Service", "s"), other("CustomResourceDefinition", "c", schema)
    assert notes(file, made("Deployment", "web", pod=empty), dumped, *items) == []


@pytest.mark.parametrize(
    ("pod", "named"),
    [
        ({"resourceClaims": [{"name": "g", "resourceClaimTemplateName": "one-gpu"}]}, "one-gpu"),
        (limited(**{"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}), "nvidia.com/gpumem"),
        ({"priorityClassName": "high"}, "default value: high"),
        ({"schedulerName": "volcano"}, "schedulerName"),
        ({"schedulingGates": [{"name": "g"}]}, "schedulingGates"),
        ({"volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}, "persistentVolumeClaim"),
        ({"runtimeClassName": "gvisor"}, "gvisor"),
    ],
)
def test_what_is_dropped_from_a_pod_is_named(file, pod, named):
    (note,) = notes(file, made("Deployment", "web", pod=pod))
    assert named in note


TEMPLATE = made("Job", "j")["spec"]
VOLCANO = {"apiVersion": "batch.volcano.sh/v1alpha1"}
SCALER = {"scaleTargetRef": {"name": "web"}, "maxReplicas": 9}


@pytest.mark.parametrize(
    ("item", "named"),
    [
        (other("CronJob", "night", {"jobTemplate": {"spec": TEMPLATE}}), "CronJob night"),
        (other("Job", "mpi", {"tasks": [TEMPLATE], "queue": "a"}) | VOLCANO, "Volcano's queue"),
        (other("ClusterQueue", "q", {"fairSharing": {"weight": 2}}), "fairSharing"),
        (made("Pod", "p", labels={"scheduling.x-k8s.io/pod-group": "g"}), "all their pods: g"),
        (other("Kafka", "bus", {"kafka": {"replicas": 3}}), "Kafka bus"),
        (other("ResourceQuota", "q", {"hard": {"cpu": 1}}), "ResourceQuota"),
        (other("VerticalPodAutoscaler", "v"), "VerticalPodAutoscaler"),
        (other("Kustomization", "k"), "Kustomization"),
        (other("LimitRange", "l", namespace="prod"), "a LimitRange but no pod: prod"),
        (other("HorizontalPodAutoscaler", "h", SCALER), "web at 1"),
        (other("HorizontalPodAutoscaler", "h", SCALER, namespace="prod"), "not here: prod/web"),
        (other("Namespace", "default", labels={"istio-injection": "enabled"}), "istio-injection"),
        (made("Job", "j", labels={"kueue.x-k8s.io/queue-name": "q"}), "queue-name"),
        (made("Job", "sweep", {"completions": 5}), "not all completions: sweep"),
        (made("StatefulSet", "db", {"volumeClaimTemplates": [{}]}), "volumeClaimTemplates"),
        (made("Pod", "p", annotations={"gpu-memory": "500"}), "gpu-memory"),
        (live("p", 2, "ReplicaSet/web-1"), "sized by their live pods"),
    ],
)
def test_what_is_dropped_from_other_objects_is_named(file, item, named):
    (note,) = notes(file, made("Deployment", "web"), item)
    assert named in note


def test_a_kind_whose_pods_are_listed_is_not_called_missing(file):
    assert notes(file, made("Rollout", "web"), live("a", 1, "Rollout/web")) == []
