"""Notes on what manifests state that could change a schedule, and is not simulated."""

import re
from collections.abc import Iterator
from typing import Any

from gpuacs.formats.kubernetes.objects import OTHERS_READ, Manifest, TemplateMeta, note_names
from gpuacs.formats.kubernetes.resources import ResourceList, note_resources
from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import AppGroupSpec
from gpuacs.formats.workloads.kubernetes.pod_sets import QUEUE_LABEL, PodSet
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.text.tally import RowTally

RULES = (
    *("nodeName", "nodeSelector", "topologySpreadConstraints", "priorityClassName", "priority"),
    *("schedulingGates", "schedulingGroup", "workloadRef"),
)
DEFAULT_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
SCHEDULING_LABEL = re.compile(
    rf"{QUEUE_LABEL.pattern}|.*(pod-group|/group-name|/priority-class|/podset-).*"
    r"|(.+/)?gpu-(fraction|memory|milli|card-model|index)"
)
INJECTION = re.compile(r"istio-injection|istio\.io/rev|.*\.io/(agent-)?inject|dapr\.io/enabled")
SCHEDULING_KINDS = {
    *("ResourceQuota", "ClusterResourceQuota", "ElasticQuota", "PriorityClass"),
    *("ClusterQueue", "LocalQueue", "Queue", "PodGroup", "NetworkTopology", "Reservation"),
    *("VerticalPodAutoscaler", "KubeSchedulerConfiguration"),
}
UNRENDERED_KINDS = {"Kustomization", "HelmRelease", "HelmChart"}
RESIZING = {"PodResizePending", "PodResizeInProgress"}

ByKind = dict[str, list[Manifest]]


def rules_of(pod: KubernetesPod, admission: Admission) -> Iterator[str]:
    """Yield the keys that restrict where or when a pod runs. Empty ones, as charts leave, don't."""
    spec = pod.spec
    yield from filter((spec.model_extra or {}).get, RULES)
    yield from filter(spec.affinity.get, spec.affinity)
    if any(each.get("key") not in DEFAULT_TOLERATIONS for each in spec.tolerations):
        yield "tolerations"
    if spec.scheduler_name not in (None, "", "default-scheduler"):
        yield "schedulerName"
    ports = (port for container in pod.all_containers for port in container.ports)
    if any(port.get("hostPort") or spec.host_network for port in ports):
        yield "hostPort"
    claims = (
        each.get(key) for each in spec.volumes for key in ("persistentVolumeClaim", "ephemeral")
    )
    if any(claim is not None for claim in claims):
        yield "persistentVolumeClaim"
    if (runtime_class := admission.runtime_class(pod)) and runtime_class.get("scheduling"):
        yield "a RuntimeClass's scheduling"
    yield from filter(SCHEDULING_LABEL.fullmatch, pod.metadata.labels_and_annotations)


def claims_of(pod: KubernetesPod) -> Iterator[str]:
    """Yield the name of each of a pod's resourceClaims."""
    for claim in pod.spec.resource_claims:
        source = claim.source or claim
        name = source.resource_claim_template_name or source.resource_claim_name or claim.name
        yield str(name or "unnamed")


def resource_lists(pod: KubernetesPod) -> Iterator[ResourceList]:
    if pod.overhead:
        yield pod.overhead
    for each in (pod.spec.resources, *(container.resources for container in pod.all_containers)):
        yield from (each.requests, each.limits)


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


def note_pods(tally: RowTally, running: list[PodSet], admission: Admission) -> None:
    """Note the resources and the scheduling rules of pods that are not simulated."""
    pods = [pod for each in running for pod in dict.fromkeys(each.pods)]
    sizeless = sum(not any((*c.cpu, *c.ram, c.gpu)) for pod in pods for c in pod.containers)
    tally.note("containers with no requests or limits, which take nothing", sizeless)
    note_resources(tally, (listed for pod in pods for listed in resource_lists(pod)))
    claims = (claim for pod in pods for claim in claims_of(pod))
    note_names(tally, "resourceClaims, whose GPUs or other devices are not counted", claims)
    rules = {rule for pod in pods for rule in rules_of(pod, admission)}
    for each in running:
        rules.update(filter(SCHEDULING_LABEL.fullmatch, each.metadata.labels_and_annotations))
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
        for kind in others.keys() - {*OTHERS_READ, *SCHEDULING_KINDS, *UNRENDERED_KINDS}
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


def note_omissions(
    tally: RowTally, running: list[PodSet], others: ByKind, admission: Admission
) -> None:
    """Add all the notes. `others` has the objects that are not sets of pods."""
    note_pod_sets(tally, running)
    note_pods(tally, running, admission)
    note_admission(tally, running, others, admission)
    note_others(tally, running, others)
