"""Notes on what manifests state that could change a schedule, and is not simulated."""

import re
from collections.abc import Iterator
from typing import Any

from gpuacs.formats.kubernetes.objects import (
    OTHERS_READ,
    RULE_KINDS,
    ByKind,
    Manifest,
    TemplateMeta,
    note_names,
)
from gpuacs.formats.kubernetes.resources import GPU_DETAILS
from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import AppGroupSpec
from gpuacs.formats.workloads.kubernetes.gangs import GROUP_NAMES, group_name
from gpuacs.formats.workloads.kubernetes.pod_sets import QUEUE_LABEL, PodSet, RoleSet
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.formats.workloads.kubernetes.scheduling import QUEUE_NAME
from gpuacs.text.tally import RowTally

RULES = ("schedulingGates", "schedulingGroup", "workloadRef")
SCHEDULING_LABEL = re.compile(
    rf"{QUEUE_LABEL.pattern}|.*(pod-group|/group-name|/podset-).*"
    r"|(.+/)?gpu-(memory|index|fraction-num-devices)|nvidia\.com/(no)?use-gpu(type|uuid)"
)
MODELLED_LABELS = {*GROUP_NAMES, QUEUE_NAME, "kueue.x-k8s.io/pod-group-total-count"}
INJECTION = re.compile(r"istio-injection|istio\.io/rev|.*\.io/(agent-)?inject|dapr\.io/enabled")
SCHEDULING_KINDS = {
    *("ResourceQuota", "ClusterResourceQuota", "ElasticQuota"),
    *("Queue", "NetworkTopology", "Reservation", "PodDisruptionBudget"),
    *("VerticalPodAutoscaler", "KubeSchedulerConfiguration"),
}
UNRENDERED_KINDS = {"Kustomization", "HelmRelease", "HelmChart"}
RESIZING = {"PodResizePending", "PodResizeInProgress"}


def scheduling_labels(metadata: TemplateMeta) -> Iterator[str]:
    keys = metadata.labels_and_annotations.keys() - MODELLED_LABELS
    return filter(SCHEDULING_LABEL.fullmatch, keys)


def ignored_rules(pod: KubernetesPod) -> Iterator[str]:
    """Yield the keys that restrict where or when a pod runs. Empty ones, as charts leave, don't."""
    spec = pod.spec
    yield from filter((spec.model_extra or {}).get, RULES)
    if spec.scheduler_name not in (None, "", "default-scheduler"):
        yield "schedulerName"
    claims = (
        each.get(key) for each in spec.volumes for key in ("persistentVolumeClaim", "ephemeral")
    )
    if any(claim is not None for claim in claims):
        yield "persistentVolumeClaim"
    yield from scheduling_labels(pod.metadata)


def claims_of(pod: KubernetesPod) -> Iterator[str]:
    """Yield the name of each of a pod's resourceClaims."""
    for claim in pod.spec.resource_claims:
        source = claim.source or claim
        name = source.resource_claim_template_name or source.resource_claim_name or claim.name
        yield str(name or "unnamed")


def injection_keys(metadata: TemplateMeta) -> Iterator[str]:
    """Yield the labels and annotations that ask a cluster to add a sidecar."""
    for key, value in metadata.labels_and_annotations.items():
        if INJECTION.fullmatch(key) and str(value).lower() not in ("false", "disabled"):
            yield key


def describes_pods(manifest: Manifest) -> bool:
    """Return whether an object of any kind has containers, replicas or requests in its spec."""
    waiting: list[Any] = [manifest.get("spec"), manifest.get("objects")]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, dict):
            amounts = (value.get(end) for end in ("requests", "limits"))
            if (
                isinstance(value.get("containers"), list)
                or any(isinstance(value.get(key), int) for key in ("replicas", "instances"))
                or any(isinstance(each, dict) and {"cpu", "memory"} & {*each} for each in amounts)
            ):
                return True
            waiting += value.values()
    return False


def note_pods(tally: RowTally, running: list[PodSet]) -> None:
    """Note the resources and the scheduling rules of pods that are not simulated."""
    pods = [pod for each in running for pod in dict.fromkeys(each.pods)]
    sizeless = sum(not any((*c.cpu, *c.ram, c.gpu)) for pod in pods for c in pod.containers)
    tally.note("containers with no requests or limits, which take nothing", sizeless)
    stated = {key for pod in pods for listed in pod.resource_lists() for key in listed.others}
    note_names(tally, "resources that are ignored", stated.intersection(GPU_DETAILS))
    claims = (claim for pod in pods for claim in claims_of(pod))
    note_names(tally, "resourceClaims, whose GPUs or other devices are not counted", claims)
    rules = {rule for pod in pods for rule in ignored_rules(pod)}
    for each in running:
        rules.update(scheduling_labels(each.metadata))
        if isinstance(each, RoleSet) and each.training.queue not in ("", "default"):
            rules.add("Volcano's queue")
        if each.spec.volume_claim_templates:
            rules.add("volumeClaimTemplates")
    note_names(tally, "scheduling rules that are ignored", rules, most=40)
    resized = sum(bool(pod.status.true_conditions & RESIZING) for pod in pods)
    tally.note("pods that are being resized, and count at their new size", resized)


def note_pod_sets(tally: RowTally, running: list[PodSet]) -> None:
    """Note the objects whose pods are not all simulated, or not as their templates say."""
    owners = [each for each in running if each.live and each.kind != "Pod"]
    tally.note("objects that are sized by their live pods, not their templates", len(owners))
    surplus = sum(max(0, len(each.live) - each.replicas) for each in owners)
    tally.note("live pods beyond their owners' replicas, which are left out", surplus)
    longer = (s.name for s in running if s.kind == "Job" and s.completions_left > s.replicas)
    note_names(tally, "Jobs that run only their next round of pods, not all completions", longer)


def note_admission(
    tally: RowTally, running: list[PodSet], others: ByKind, admission: Admission
) -> None:
    """Note what a cluster may add to the pods that are made from templates."""
    templated = [each for each in running if not each.live]
    pods = [each.pods[0] for each in templated]
    unknown = (
        str(pod.spec.runtime_class_name)
        for pod in pods
        if pod.spec.runtime_class_name and not (admission.runtime_class(pod) or pod.spec.overhead)
    )
    note_names(tally, "RuntimeClasses that are not here, so have no overhead", unknown)
    used = {each.namespace for each in templated}
    labelled = [pod.metadata for pod in pods]
    labelled += [each.metadata for each in others["Namespace"] if str(each.metadata.name) in used]
    asked = (key for metadata in labelled for key in injection_keys(metadata))
    note_names(tally, "sidecars that a cluster would inject are not counted", asked)
    unused = {each.metadata.namespace for each in others["LimitRange"]}
    unused -= {each.namespace for each in running}
    note_names(tally, "namespaces that have a LimitRange but no pod", unused)


def note_others(tally: RowTally, running: list[PodSet], others: ByKind) -> None:
    """Note the objects that are not read, unless their pods are here as objects of their own."""
    owners = {key for each in running for key in each.metadata.owners}
    simulated = {each.key for each in running}
    unread = (
        f"{kind} {name}"
        for kind in others.keys()
        - {*OTHERS_READ, *RULE_KINDS, *SCHEDULING_KINDS, *UNRENDERED_KINDS, "DaemonSet"}
        for each in filter(describes_pods, others[kind])
        for name in [str(each.metadata.name or "without a name")]
        if (each.metadata.namespace, kind.partition(".")[0], name) not in owners
        and simulated.isdisjoint(each.metadata.owners)
    )
    note_names(tally, "objects whose pods are not simulated", unread)
    kinds = {kind for kind, manifests in others.items() if manifests}
    note_names(tally, "kinds whose rules are ignored", kinds & SCHEDULING_KINDS)
    note_names(tally, "kinds that count only once they are rendered", kinds & UNRENDERED_KINDS)
    costed = sum(
        dependency.max_network_cost is not None
        for group in others["AppGroup"]
        for workload in group.read(AppGroupSpec, "spec").workloads
        for dependency in workload.dependencies
    )
    tally.note("dependencies whose maxNetworkCost is ignored", costed)


def note_queues(tally: RowTally, running: list[PodSet], others: ByKind) -> None:
    """Note the queues and the groups that pods name, if the files do not describe them."""
    queues = (each.queue for each in running if each.queue and not others["ClusterQueue"])
    note_names(tally, "there is no ClusterQueue, so no quota holds for the queue-name", queues)
    known = {(each.metadata.namespace, each.name) for each in others["PodGroup"]}
    named = {(each.namespace, group_name(each)) for each in running if not each.queue}
    missing = (name for _, name in named - known if name)
    note_names(tally, "PodGroups that are not here, so need all their pods", missing)


def note_omissions(
    tally: RowTally, running: list[PodSet], others: ByKind, admission: Admission, has_rules: bool
) -> None:
    """Add all the notes. `others` has the objects that are not sets of pods."""
    note_pod_sets(tally, running)
    note_pods(tally, running)
    if has_rules:
        note_queues(tally, running, others)
    else:
        tally.notes.append("only the sizes of its pods are read (workload.sizes_only)")
    note_admission(tally, running, others, admission)
    note_others(tally, running, others)
