"""Notes on what manifests state that could change a schedule, and is not simulated."""

import re
from collections.abc import Iterator
from typing import Any

from gpuacs.formats.workloads.kubernetes.admission import Admission, namespace_of
from gpuacs.formats.workloads.kubernetes.members import QUEUE, Member, conditions, marks, owners_of
from gpuacs.formats.workloads.kubernetes.pods import Pod
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import OTHERS_READ, note_names, note_resources
from gpuacs.text.tally import RowTally

RULES = (
    *("nodeName", "nodeSelector", "topologySpreadConstraints", "priorityClassName", "priority"),
    *("schedulingGates", "schedulingGroup", "workloadRef"),
)
GIVEN_TO_ALL = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")  # tolerations
SCHEDULING_MARK = re.compile(
    rf"{QUEUE.pattern}|.*(pod-group|/group-name|/priority-class|/podset-).*"
    r"|(.+/)?gpu-(fraction|memory|milli|card-model|index)"
)
INJECTION = re.compile(r"istio-injection|istio\.io/rev|.*\.io/(agent-)?inject|dapr\.io/enabled")
SCHEDULING_KINDS = {
    *("ResourceQuota", "ClusterResourceQuota", "ElasticQuota", "PriorityClass"),
    *("ClusterQueue", "LocalQueue", "Queue", "PodGroup", "NetworkTopology", "Reservation"),
    *("VerticalPodAutoscaler", "KubeSchedulerConfiguration"),
}
UNRENDERED_KINDS = {"Kustomization", "HelmRelease", "HelmChart"}


def rules_of(pod: Pod, admission: Admission) -> Iterator[str]:
    """The keys that restrict where or when a pod runs. Charts and clusters fill in empty ones."""
    spec = pod.spec
    yield from (key for key in RULES if spec.fields.get(key))
    yield from (key for key, terms in spec.child("affinity").fields.items() if terms)
    if any(each.fields.get("key") not in GIVEN_TO_ALL for each in spec.entries("tolerations")):
        yield "tolerations"
    if spec.fields.get("schedulerName") not in (None, "", "default-scheduler"):
        yield "schedulerName"
    ports = (port for holder in pod.holders for port in holder.entries("ports"))
    if any(port.fields.get("hostPort") or spec.fields.get("hostNetwork") for port in ports):
        yield "hostPort"
    if any(v.has("persistentVolumeClaim") or v.has("ephemeral") for v in spec.entries("volumes")):
        yield "persistentVolumeClaim"
    if (runtime_class := admission.runtime_class(spec)) and runtime_class.fields.get("scheduling"):
        yield "a RuntimeClass's scheduling"
    yield from filter(SCHEDULING_MARK.fullmatch, marks(pod.entry))


def claims_of(pod: Pod) -> Iterator[str]:
    for claim in pod.spec.entries("resourceClaims"):
        fields = claim.fields | claim.child("source").fields
        keys = ("resourceClaimTemplateName", "resourceClaimName", "name")
        yield str(next(filter(None, map(fields.get, keys)), "unnamed"))


def resource_lists(pod: Pod) -> Iterator[Entry]:
    yield pod.overhead
    for holder in (pod.spec, *pod.holders):
        yield from (holder.child("resources", end) for end in ("requests", "limits"))


def injectors(entry: Entry) -> list[str]:
    """The labels and annotations that ask a cluster to add a sidecar."""
    switched_on = (
        k for k, v in marks(entry).items() if str(v).lower() not in ("false", "disabled")
    )
    return list(filter(INJECTION.fullmatch, switched_on))


def describes_pods(entry: Entry) -> bool:
    """Whether an object of any kind has containers, replicas or requests in its spec."""
    waiting: list[Any] = [entry.fields.get("spec"), entry.fields.get("objects")]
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


def note_pods(tally: RowTally, running: list[Member], admission: Admission) -> None:
    pods = [pod for member in running for pod in dict.fromkeys(member.pods)]
    sizeless = sum(not any((*c.cpu, *c.ram, c.gpu)) for pod in pods for c in pod.containers)
    tally.note("containers with no requests or limits, which take nothing", sizeless)
    note_resources(tally, (listed for pod in pods for listed in resource_lists(pod)))
    claims = (claim for pod in pods for claim in claims_of(pod))
    note_names(tally, "resourceClaims, whose GPUs or other devices are not counted", claims)
    rules = {rule for pod in pods for rule in rules_of(pod, admission)}
    for member in running:
        rules.update(filter(SCHEDULING_MARK.fullmatch, marks(member.entry)))
        rules.update(filter(member.spec.fields.get, ["volumeClaimTemplates"]))
    note_names(tally, "scheduling rules that are ignored", rules, most=40)
    resized = (p for p in pods if conditions(p.entry) & {"PodResizePending", "PodResizeInProgress"})
    tally.note("pods that are being resized, and count at their new size", len(list(resized)))


def note_members(tally: RowTally, running: list[Member]) -> None:
    owners = [member for member in running if member.live and member.kind != "Pod"]
    tally.note("objects that are sized by their live pods, not their templates", len(owners))
    surplus = sum(max(0, len(member.live) - member.replicas) for member in owners)
    tally.note("live pods beyond their owners' replicas, which are left out", surplus)
    longer = (m.name for m in running if m.kind == "Job" and m.completions_left > m.replicas)
    note_names(tally, "Jobs that run only their next round of pods, not all completions", longer)


def note_unadmitted(
    tally: RowTally, running: list[Member], others: dict[str, list[Entry]], admission: Admission
) -> None:
    """Notes what a cluster may add to the pods that are made from templates."""
    made = [member for member in running if not member.live]
    unknown = (
        str(name)
        for spec in (member.pods[0].spec for member in made)
        if (name := spec.fields.get("runtimeClassName"))
        and not (admission.runtime_class(spec) or spec.has("overhead"))
    )
    note_names(tally, "RuntimeClasses that are not here, so have no overhead", unknown)
    used = {member.namespace for member in made}
    asking = [member.template for member in made]
    asking += [
        e for e in others["Namespace"] if str(e.child("metadata").fields.get("name")) in used
    ]
    asked = (key for entry in asking for key in injectors(entry))
    note_names(tally, "sidecars that a cluster would inject are not counted", asked)
    unused = set(map(namespace_of, others["LimitRange"])) - {each.namespace for each in running}
    note_names(tally, "namespaces that have a LimitRange but no pod", unused)


def note_others(tally: RowTally, running: list[Member], others: dict[str, list[Entry]]) -> None:
    """Notes the objects that are not read. The pods of some are here as objects of their own."""
    owners = {key for member in running for key in owners_of(member.entry)}
    members = {member.key for member in running}
    unread = (
        f"{kind} {name}"
        for kind in others.keys() - {*OTHERS_READ, *SCHEDULING_KINDS, *UNRENDERED_KINDS}
        for entry in filter(describes_pods, others[kind])
        for name in [str(entry.child("metadata").fields.get("name", "without a name"))]
        if (namespace_of(entry), kind.partition(".")[0], name) not in owners
        and members.isdisjoint(owners_of(entry))
    )
    note_names(tally, "objects whose pods are not simulated", unread)
    kinds = {kind for kind, entries in others.items() if entries}
    note_names(tally, "kinds whose rules are ignored", kinds & SCHEDULING_KINDS)
    note_names(tally, "kinds that count only once they are rendered", kinds & UNRENDERED_KINDS)
    costed = sum(
        dependency.has("maxNetworkCost")
        for group in others["AppGroup"]
        for workload in group.child("spec").entries("workloads")
        for dependency in workload.entries("dependencies")
    )
    tally.note("dependencies whose maxNetworkCost is ignored", costed)


def note_omissions(
    tally: RowTally, running: list[Member], others: dict[str, list[Entry]], admission: Admission
) -> None:
    """`others` has the objects that are not members, by kind."""
    note_members(tally, running)
    note_pods(tally, running, admission)
    note_unadmitted(tally, running, others, admission)
    note_others(tally, running, others)
