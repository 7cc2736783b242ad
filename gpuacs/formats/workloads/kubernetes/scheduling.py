"""Where a pod may run, and how urgent it is."""

from collections.abc import Iterator
from functools import cache
from types import MappingProxyType
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest
from gpuacs.formats.kubernetes.resources import GPU_MODEL_ANNOTATION
from gpuacs.formats.kubernetes.selectors import (
    NOTHING,
    LabelSelector,
    NodeSelectorTerm,
    Text,
    TolerationSpec,
    choice,
    equal_to,
    labels_of,
)
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.text.units import truth, whole_number
from gpuacs.text.validation import EMPTY, Items, Name, parsed_by
from gpuacs.workload.kubernetes import (
    HOSTNAME,
    NAMESPACE,
    Expression,
    Labels,
    NodeChoice,
    PodRules,
    PodTerm,
    Selector,
    Spread,
)

DEFAULT_SKEWS = {HOSTNAME: 3, "topology.kubernetes.io/zone": 5}
QUEUE_NAME = "kueue.x-k8s.io/queue-name"

Weight = Annotated[int, parsed_by(whole_number, 1, 100)]
Positive = Annotated[int, parsed_by(whole_number, 1, 2**30)]
PriorityValue = Annotated[int, parsed_by(whole_number, -(2**31), 2**31 - 1)]
PreemptionPolicy = Annotated[str, parsed_by(choice, ("PreemptLowerPriority", "Never"))]
InclusionPolicy = Annotated[str, parsed_by(choice, ("Honor", "Ignore"))]


class NodeSelector(ApiRecord, extra="forbid"):
    node_selector_terms: Items[NodeSelectorTerm] = ()


class NodePreference(ApiRecord, extra="forbid"):
    weight: Weight
    preference: NodeSelectorTerm = EMPTY


class NodeAffinity(ApiRecord, extra="forbid"):
    required: NodeSelector = Field(
        {}, alias="requiredDuringSchedulingIgnoredDuringExecution", validate_default=True
    )
    preferred: Items[NodePreference] = Field(
        (), alias="preferredDuringSchedulingIgnoredDuringExecution"
    )


class PodSelection(ApiRecord):
    topology_key: Name
    label_selector: LabelSelector | None = None
    namespaces: Items[Name] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: Items[Name] = ()
    mismatch_label_keys: Items[Name] = ()

    def term(self, namespace: str, labels: Labels) -> PodTerm:
        """Return the term as a pod with this namespace and these labels means it."""
        named = self.namespaces or (() if self.namespace_selector else (namespace,))
        spaces: list[Selector] = [(Expression(NAMESPACE, "In", named),)] if named else []
        spaces += [self.namespace_selector.plain] if self.namespace_selector else []
        own = (
            Expression(key, operator, (labels[key],))
            for operator, keys in (
                ("In", self.match_label_keys),
                ("NotIn", self.mismatch_label_keys),
            )
            for key in keys
            if key in labels
        )
        selector = (*self.label_selector.plain, *own) if self.label_selector else NOTHING
        return PodTerm(self.topology_key, tuple(spaces), selector)


class PodPreference(ApiRecord, extra="forbid"):
    weight: Weight
    pod_affinity_term: PodSelection


class PodAffinity(ApiRecord, extra="forbid"):
    required: Items[PodSelection] = Field(
        (), alias="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: Items[PodPreference] = Field(
        (), alias="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(ApiRecord, extra="forbid"):
    node_affinity: NodeAffinity = Field(default_factory=cache(NodeAffinity))
    pod_affinity: PodAffinity = Field(default_factory=cache(PodAffinity))
    pod_anti_affinity: PodAffinity = Field(default_factory=cache(PodAffinity))


class SpreadSpec(PodSelection):
    max_skew: Positive
    when_unsatisfiable: Annotated[str, parsed_by(choice, ("DoNotSchedule", "ScheduleAnyway"))] = ""
    min_domains: Positive = 1
    node_affinity_policy: InclusionPolicy = ""
    node_taints_policy: InclusionPolicy = ""

    def spread(self, namespace: str, labels: Labels) -> Spread:
        return Spread(
            self.term(namespace, labels),
            self.max_skew,
            is_hard=self.when_unsatisfiable != "ScheduleAnyway",
            min_domains=self.min_domains,
            honours_affinity=self.node_affinity_policy != "Ignore",
            honours_taints=self.node_taints_policy == "Honor",
        )


class RuntimeScheduling(ApiRecord):
    """What a RuntimeClass adds to its pods."""

    node_selector: dict[str, Text] = Field(default_factory=dict)
    tolerations: Items[TolerationSpec] = ()


class SchedulingSpec(RuntimeScheduling):
    node_name: Text = ""
    affinity: Affinity = Field(default_factory=cache(Affinity))
    topology_spread_constraints: Items[SpreadSpec] = ()
    priority_class_name: Text = ""
    priority: PriorityValue | None = None
    preemption_policy: PreemptionPolicy = ""


class PriorityClassSpec(ApiRecord):
    value: PriorityValue
    global_default: Annotated[bool, parsed_by(truth)] = False
    preemption_policy: PreemptionPolicy = ""


class Priority(NamedTuple):
    value: int = 0
    preempts: bool = True


class Priorities:
    """A cluster's PriorityClasses, or Kueue's WorkloadPriorityClasses."""

    def __init__(self, classes: list[Manifest]) -> None:
        self.missing: set[str] = set()
        self.by_name = {
            "system-cluster-critical": Priority(2_000_000_000),
            "system-node-critical": Priority(2_000_001_000),
        }
        defaults = []
        for each in classes:
            spec = each.read(PriorityClassSpec)
            self.by_name[each.name] = Priority(spec.value, spec.preemption_policy != "Never")
            defaults += [self.by_name[each.name]] * spec.global_default
        self.by_name[""] = min(defaults, default=Priority())

    def of(self, name: str) -> Priority:
        """Return a class's priority. One that is not defined is remembered, and has the default."""
        if name not in self.by_name:
            self.missing.add(name)
        return self.by_name.get(name, self.by_name[""])


def host_ports(pod: KubernetesPod) -> Iterator[str]:
    for container in pod.running:
        for port in container.ports:
            number: Any = port.get("hostPort") or (
                pod.spec.host_network and port.get("containerPort")
            )
            if number:
                yield f"{number}/{port.get('protocol') or 'TCP'}"


def node_choice(pod: KubernetesPod, spec: SchedulingSpec, runtime: RuntimeScheduling) -> NodeChoice:
    affinity = spec.affinity.node_affinity
    models = str(pod.metadata.annotations.get(GPU_MODEL_ANNOTATION) or "")
    return NodeChoice(
        selector=equal_to(runtime.node_selector | spec.node_selector),
        terms=tuple(each.plain for each in affinity.required.node_selector_terms),
        tolerations=tuple(each.toleration for each in spec.tolerations + runtime.tolerations),
        preferred=tuple((each.weight, each.preference.plain) for each in affinity.preferred),
        gpu_names=pod.gpu_names,
        gpu_models=tuple(filter(None, models.split("|"))),
    )


class Owner(NamedTuple):
    """What the object that makes a pod adds to its rules."""

    labels: Labels = MappingProxyType({})
    siblings: Selector = ()  # selects the pods among which the scheduler spreads it by default
    priority_class: str = ""
    queue: str = ""


def rules_of(
    pod: KubernetesPod, owner: Owner, priorities: Priorities, runtime_class: Manifest | None
) -> PodRules:
    spec, namespace = pod.manifest.read(SchedulingSpec, *pod.keys, "spec"), pod.namespace
    runtime = runtime_class.read(RuntimeScheduling, "scheduling") if runtime_class else None
    labels = {**owner.labels, **labels_of(pod.metadata.labels)}
    near, far = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    spread = tuple(each.spread(namespace, labels) for each in spec.topology_spread_constraints)
    if owner.siblings and not spread:
        own = (equal_to({NAMESPACE: namespace}),)
        spread = tuple(
            Spread(PodTerm(key, own, owner.siblings), skew, is_hard=False, is_default=True)
            for key, skew in DEFAULT_SKEWS.items()
        )
    priority = Priority(spec.priority or 0)
    if spec.priority is None:
        priority = priorities.of(spec.priority_class_name or owner.priority_class)
    return PodRules(
        namespace=namespace,
        labels=labels,
        nodes=node_choice(pod, spec, runtime or RuntimeScheduling()),
        node_name=spec.node_name,
        is_live=pod.status.phase is not None and not pod.manifest.metadata.is_owned_by("Node"),
        resources=pod.further_resources,
        ports=tuple(sorted(set(host_ports(pod)))),
        affinity=tuple(each.term(namespace, labels) for each in near.required),
        anti_affinity=tuple(each.term(namespace, labels) for each in far.required),
        preferred=tuple(
            (sign * each.weight, each.pod_affinity_term.term(namespace, labels))
            for sign, affinity in ((1, near), (-1, far))
            for each in affinity.preferred
        ),
        spread=spread,
        unstated=(pod.unstated(0), pod.unstated(1)),
        priority=priority.value,
        preempts=priority.preempts and spec.preemption_policy != "Never",
        queue=owner.queue or labels.get(QUEUE_NAME, ""),
    )
