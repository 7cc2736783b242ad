"""A data centre's servers as Kubernetes' nodes, and which of them a pod may use."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np

from gpuacs.build.site import Mask
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.formats.kubernetes.resources import is_gpu
from gpuacs.workload.kubernetes import (
    GPU_MODEL_LABELS,
    HOSTNAME,
    NODE_NAME,
    Expression,
    Node,
    NodeChoice,
    Selector,
    Snapshot,
    Taint,
    Toleration,
)

UNLIMITED = 2**61
UNLIMITED_IF_UNSTATED = ("pods", "ephemeral-storage")  # every real node states these

Condition = tuple[str, Mask]  # what a node must have, in words, and the nodes that have it


def untolerated(taints: Iterable[Taint], tolerations: Sequence[Toleration]) -> list[Taint]:
    return [taint for taint in taints if not any(each.tolerates(taint) for each in tolerations)]


def plain_nodes(datacenter: Datacenter) -> Iterator[Node]:
    """Yield a node for each server that Kubernetes did not describe."""
    for server, model in enumerate(datacenter.gpu_models or [None] * datacenter.servers):
        own = tuple((name, int(each[server])) for name, each in datacenter.resources.items())
        yield Node(dict.fromkeys(GPU_MODEL_LABELS, model) if model else {}, (), own)


class Nodes:
    """The labels, taints and further resources of the servers.

    Servers that are not Kubernetes' have few of these. A rule about one that none of them has is
    then ignored, and its key is added to `ignored`.
    """

    def __init__(self, datacenter: Datacenter, snapshot: Snapshot | None) -> None:
        self.count, self.is_real, self.ignored = datacenter.servers, bool(snapshot), set[str]()
        self.names = datacenter.names or tuple(map(str, range(self.count)))
        self.is_named = datacenter.names is not None
        self.number = {name: server for server, name in enumerate(datacenter.names or ())}
        self.originals = self.names  # a server that scaling adds is named like a+1
        if snapshot:
            known = snapshot.nodes
            self.originals = tuple(n if n in known else n.rpartition("+")[0] for n in self.names)
        self.nodes = (
            [snapshot.nodes[n] for n in self.originals] if snapshot else [*plain_nodes(datacenter)]
        )
        self.offers = [dict(node.resources) for node in self.nodes]
        self.stated = {name for each in self.offers for name in each}
        self.has_gpus = datacenter.gpu > 0
        kinds: dict[tuple[Taint, ...], int] = {}
        self.taints_of = np.array([kinds.setdefault(n.taints, len(kinds)) for n in self.nodes])
        self.taints, self.everything = list(kinds), np.ones(self.count, bool)
        self.values, self.matching = cache(self.values_of), cache(self.find_matching)
        self.capacity, self.accepted = cache(self.capacity_of), cache(self.find_accepted)

    def values_of(self, key: str) -> tuple[Int32s, list[str]]:
        """Return the number of each node's value of a label, or NONE, and those values."""
        stated = [node.labels.get(key) for node in self.nodes]
        if key in (HOSTNAME, NODE_NAME):
            each = zip(stated, self.names, self.originals, strict=True)
            stated = [own if own and name == original else name for own, name, original in each]
        found: dict[str, int] = {}
        numbers = [NONE if each is None else found.setdefault(each, len(found)) for each in stated]
        return np.array(numbers, np.int32), list(found)

    def knows(self, key: str) -> bool:
        """Return whether a rule about this label can be applied."""
        if not (is_known := self.is_real or bool(self.values(key)[1])):
            self.ignored.add(key)
        return is_known

    def find_matching(self, expression: Expression) -> Mask:
        key = expression.key
        if key in (HOSTNAME, NODE_NAME) and not self.is_named:
            self.ignored.add(key)
            return self.everything
        if key and not self.knows(key):
            return self.everything
        numbers, values = self.values(key)
        labels: list[dict[str, str]] = [*({key: value} for value in values), {}]
        return np.array([expression.matches(each) for each in labels])[numbers]

    def within(self, masks: Iterable[Mask]) -> Mask:
        """Return the nodes that are in all of some sets."""
        return reduce(np.logical_and, masks, self.everything)

    def selected(self, selector: Selector) -> Mask:
        return self.within(map(self.matching, selector))

    def capacity_of(self, name: str) -> Int64s:
        """Return each node's amount of a further resource."""
        is_unknown = not self.is_real and name not in self.stated
        if is_unknown and name != "pods":
            self.ignored.add(name)
        default = UNLIMITED if is_unknown or name in UNLIMITED_IF_UNSTATED else 0
        return np.array([each.get(name, default) for each in self.offers], np.int64)

    def count_taints(self, tolerations: Sequence[Toleration], *effects: str) -> Int32s:
        """Return how many taints with these effects are not tolerated on each node."""
        counts = [
            sum(taint.effect in effects for taint in untolerated(each, tolerations))
            for each in self.taints
        ]
        return np.array(counts, np.int32).take(self.taints_of)

    def tolerable(self, tolerations: Sequence[Toleration]) -> Mask:
        return np.equal(self.count_taints(tolerations, "NoSchedule", "NoExecute"), 0)

    def by_labels(self, choice: NodeChoice) -> Iterator[Condition]:
        """Yield the conditions of a pod's nodeSelector and of its required node affinity."""
        for each in choice.selector + (choice.terms[0] if len(choice.terms) == 1 else ()):
            yield (
                f"the label {each}" if each.key else "a match for an empty term",
                self.matching(each),
            )
        if len(choice.terms) > 1:
            words = " or ".join(" and ".join(map(str, term)) for term in choice.terms)
            yield f"the labels {words}", np.any([self.selected(t) for t in choice.terms], axis=0)

    def find_accepted(self, choice: NodeChoice) -> Mask:
        return self.within(mask for _, mask in self.by_labels(choice))

    def by_gpus(self, choice: NodeChoice) -> Iterator[Condition]:
        """Yield the conditions on the GPUs' vendor and model."""
        if gpu_names := choice.gpu_names and [*filter(is_gpu, self.stated)]:
            is_unnamed = ~np.any([self.capacity(name) for name in gpu_names], axis=0)
            for name in choice.gpu_names:
                has = self.capacity(name) > 0 if name in gpu_names else ~self.everything
                yield name, has | (is_unnamed & self.has_gpus)
        if choice.gpu_models and (keys := [k for k in GPU_MODEL_LABELS if self.values(k)[1]]):
            masks = [self.matching(Expression(key, "In", choice.gpu_models)) for key in keys]
            yield f"the GPU model {' or '.join(choice.gpu_models)}", np.any(masks, axis=0)
        elif choice.gpu_models:
            self.ignored.add("the GPU model")


def why_none(conditions: Sequence[Condition]) -> str:
    """Say which of some conditions no node meets, or else which no node meets together."""
    if alone := [words for words, mask in conditions if not mask.any()]:
        return f"no node has {alone[0]}"
    left, needed = np.ones(len(conditions[0][1]), bool), []
    for words, mask in conditions:
        if (left & ~mask).any():
            left &= mask
            needed.append(words)
    return f"no node has {' and '.join(needed)}"
