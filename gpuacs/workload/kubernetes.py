"""What Kubernetes' objects say beyond sizes and times: where pods may run, and under which quotas.

These are plain values. The readers make them, and `site/kubernetes` applies them to servers.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

TEMPLATE = "pod_template"  # the column of the containers that names their pod's rules
HOSTNAME = "kubernetes.io/hostname"
NODE_NAME = "metadata.name"  # a node's name and a pod's namespace are matched as these labels
NAMESPACE = "kubernetes.io/metadata.name"
PORT = "host port "  # begins the name of such a resource
GPU_MODEL_LABELS = (
    *("nvidia.com/gpu.product", "alibabacloud.com/gpu-card-model", "amd.com/gpu.product-name"),
    *("cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator"),
)

Labels = Mapping[str, str]


class Expression(NamedTuple):
    """One condition on labels."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            excess = int(value or "") - int(self.values[0])
        except ValueError:
            return False
        return excess > 0 if self.operator == "Gt" else excess < 0

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator} {', '.join(self.values)}".rstrip()


Selector = tuple[Expression, ...]  # all of which must hold


def selects(selector: Selector, labels: Labels) -> bool:
    return all(each.matches(labels) for each in selector)


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{'=' * bool(self.value)}{self.value}:{self.effect}"


class Toleration(NamedTuple):
    """An empty key or effect stands for any, and so does a value of None."""

    key: str
    value: str | None
    effect: str

    def tolerates(self, taint: Taint) -> bool:
        is_named = self.key in ("", taint.key) and self.effect in ("", taint.effect)
        return is_named and self.value in (None, taint.value)


class NodeChoice(NamedTuple):
    """Which nodes a pod accepts, and which it prefers."""

    selector: Selector = ()
    terms: tuple[Selector, ...] = ()  # if there are any, one must hold
    tolerations: tuple[Toleration, ...] = ()
    preferred: tuple[tuple[int, Selector], ...] = ()  # each with its weight
    gpu_names: tuple[str, ...] = ()  # of vendors' resources, such as amd.com/gpu
    gpu_models: tuple[str, ...] = ()


class PodTerm(NamedTuple):
    """Some pods, and the label whose values divide the nodes into domains."""

    topology: str
    namespaces: tuple[Selector, ...]  # one of which must hold
    selector: Selector


class Spread(NamedTuple):
    term: PodTerm
    max_skew: int
    is_hard: bool
    min_domains: int = 1
    honours_affinity: bool = True  # whether only the nodes that the pod accepts count
    honours_taints: bool = False
    is_default: bool = False  # whether the scheduler adds it to a pod that states none


class PodRules(NamedTuple):
    """All that the scheduler reads of a pod, besides its cores, memory and GPUs."""

    namespace: str
    labels: Labels
    nodes: NodeChoice
    node_name: str = ""
    is_live: bool = False  # whether it comes from a cluster's dump, and could run on another node
    resources: tuple[tuple[str, int], ...] = ()  # the further ones
    ports: tuple[str, ...] = ()  # of the host, such as 80/TCP
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    preferred: tuple[tuple[int, PodTerm], ...] = ()  # the weight is negative for anti-affinity
    spread: tuple[Spread, ...] = ()
    unstated: tuple[int, int] = (0, 0)  # how many containers request no CPU, and no memory
    priority: int = 0
    preempts: bool = True
    queue: str = ""  # Kueue's LocalQueue, in its namespace

    @property
    def counted(self) -> list[tuple[str, int]]:
        """What it takes of a node, besides cores, memory and GPUs."""
        return [("pods", 1), *self.resources, *((PORT + each, 1) for each in self.ports)]


class Resident(NamedTuple):
    """A pod that is not simulated but takes room: one that runs already, or a DaemonSet's."""

    name: str  # with its namespace
    daemon_set: str  # likewise, or empty
    rules: PodRules
    cpu: int
    ram: int
    gpu: int  # thousandths


class Node(NamedTuple):
    labels: Labels
    taints: tuple[Taint, ...] = ()
    resources: tuple[
        tuple[str, int], ...
    ] = ()  # the further ones, and 1 under each name of its GPUs


class Quota(NamedTuple):
    """One flavour of one resource, in millicores, bytes, thousandths of a GPU, or pods."""

    nominal: int
    borrowing: int | None
    lending: int | None


class Queue(NamedTuple):
    """A ClusterQueue of Kueue, or a cohort."""

    name: str
    cohort: str
    quotas: Mapping[str, Mapping[str, Quota]]  # by resource and then by flavour
    is_strict: bool = False
    is_stopped: bool = False
    within: str = "Never"  # withinClusterQueue
    reclaim: str = "Never"  # reclaimWithinCohort


class Flavour(NamedTuple):
    labels: Labels
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True)
class Kueue:
    local_queues: dict[tuple[str, str], str] = field(default_factory=dict)  # to ClusterQueues
    queues: dict[str, Queue] = field(default_factory=dict)
    cohorts: dict[str, Queue] = field(default_factory=dict)
    flavours: dict[str, Flavour] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifests:
    """What a workload's manifests say that its frames do not."""

    templates: dict[str, PodRules]  # by the names in the column TEMPLATE
    residents: list[Resident]  # DaemonSets, and their live pods
    live: tuple[str, ...]  # the live pods that the workload stands for
    namespaces: dict[str, Labels]
    kueue: Kueue
    repacks: bool  # whether the live pods are free to go to any node

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(repr(self).encode()).digest()


@dataclass(frozen=True)
class Snapshot:
    """What a list of Kubernetes nodes says beyond their sizes."""

    nodes: dict[str, Node]
    residents: list[Resident]
