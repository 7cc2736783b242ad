"""The templates of a workload's pods, and the nodes that each may use."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from gpuacs.build.extras import numbered
from gpuacs.build.site import Limits, Mask, Partitions
from gpuacs.engine.codes import NONE, WHOLE_GPU
from gpuacs.formats.kubernetes.selectors import equal_to
from gpuacs.site.kubernetes.nodes import Condition, Nodes, untolerated, why_none
from gpuacs.site.kubernetes.quotas import Claim, Flavours, NotAdmittedError, Quotas
from gpuacs.workload.arrays import Workload, owners
from gpuacs.workload.kubernetes import TEMPLATE, Expression, Manifests, PodRules
from gpuacs.workload.schema import column_of

MOST_NOTES = 10


class Templates:
    """The templates that a workload uses. `refused` has the cause for each that no node suits."""

    def __init__(self, manifests: Manifests, workload: Workload, nodes: Nodes) -> None:
        column = column_of(workload, TEMPLATE, "containers")
        assert column is not None
        self.workload, self.nodes, self.quotas = workload, nodes, Quotas(manifests.kueue)
        self.names: list[str] = column.unique().sort().to_list()
        self.rules = [manifests.templates[name] for name in self.names]
        self.of_pod = np.zeros(workload.first_pod[-1], np.int32)
        self.of_pod[workload.pod] = column.rank("dense").to_numpy() - 1
        self.request_of = owners(workload.first_pod)
        self.first_pod = np.unique(self.of_pod, return_index=True)[1]
        moves = (manifests.repacks and each.is_live for each in self.rules)
        bound = [
            "" if move else each.node_name for each, move in zip(self.rules, moves, strict=True)
        ]
        self.pins = np.array([nodes.number.get(name, NONE) for name in bound], np.int32)
        self.homeless = [
            number for number, name in enumerate(bound) if name and name not in nodes.number
        ]
        self.refused: dict[int, str] = {}
        self.flavours: dict[int, dict[str, Flavours]] = {}
        self.asked = self.amounts()
        for number in self.homeless:
            if nodes.is_real and not self.rules[number].is_live:
                self.refused[number] = f"no node that takes work is named {bound[number]}"
        self.sets = [self.set_of(number) for number in range(len(self.rules))]

    def amounts(self) -> list[dict[str, int]]:
        """Return what a pod of each template asks for, as quotas count it."""
        workload, share = self.workload, self.workload.gpu_share
        gpu = workload.gpu * WHOLE_GPU + (0 if share is None else share)
        columns = {"gpu": gpu, "cpu": workload.cpu_min, "memory": workload.ram_min}
        sums = {name: np.bincount(workload.pod, each) for name, each in columns.items()}
        return [
            {name: int(each[pod]) for name, each in sums.items() if each[pod]} | {"pods": 1}
            for pod in self.first_pod
        ]

    def conditions(self, pod: PodRules, is_bound: bool) -> Iterator[Condition]:
        """Yield all that a pod needs of a node but tolerable taints. A bound one skips some."""
        nodes = self.nodes
        yield from nodes.by_labels(pod.nodes)
        yield from nodes.by_gpus(pod.nodes)
        for name, amount in pod.resources:
            offered = nodes.capacity(name)
            yield f"{amount:,} of {name}" if offered.any() else name, offered >= amount
        terms = [*pod.affinity, *(each.term for each in pod.spread if each.is_hard)]
        for key in (each.topology for each in terms if not is_bound and nodes.knows(each.topology)):
            yield f"the label {key}", nodes.values(key)[0] != NONE

    def admitted(self, number: int) -> Iterator[tuple[list[Condition], Mask]]:
        """Yield each choice of flavours: what it asks of a node, and the nodes it can tolerate."""
        pod, nodes = self.rules[number], self.nodes
        groups = {
            flavours
            for name, flavours in self.flavours.get(number, {}).items()
            if name in self.asked[number]
        }
        for names in product(*map(sorted, groups)):
            flavours = [self.quotas.flavour(name) for name in names]
            labels: list[Expression] = [e for each in flavours for e in equal_to(each.labels)]
            tolerations = pod.nodes.tolerations + sum((each.tolerations for each in flavours), ())
            conditions = [(f"its flavour's label {each}", nodes.matching(each)) for each in labels]
            yield conditions, nodes.tolerable(tolerations)

    def set_of(self, number: int) -> Mask:
        """Return the nodes that a template may use, and note the cause if there are none."""
        pod, nodes, pin = self.rules[number], self.nodes, int(self.pins[number])
        if pod.queue and self.quotas.kueue.queues:
            try:
                self.flavours[number] = self.quotas.flavours_of(pod, self.asked[number])
            except NotAdmittedError as error:
                self.refused[number] = str(error)
        if number in self.refused or (pin != NONE and pod.is_live):
            return nodes.everything
        own, choices = list(self.conditions(pod, pin != NONE)), list(self.admitted(number))
        if pin != NONE:  # only its node's kubelet looks at it
            own.append((f"the name {pod.node_name}", np.arange(nodes.count) == pin))
            choices = [([], np.equal(nodes.count_taints(pod.nodes.tolerations, "NoExecute"), 0))]
        suited = [nodes.within(mask for _, mask in own + more) for more, _ in choices]
        usable: Mask = np.any([a & b for a, (_, b) in zip(suited, choices, strict=True)], axis=0)
        if usable.any():
            return usable if pin == NONE else nodes.everything
        if (tainted := np.any(suited, axis=0)).any():
            taints = untolerated(nodes.nodes[int(tainted.argmax())].taints, pod.nodes.tolerations)
            taint = min(taints, key=lambda each: each.effect)
            self.refused[number] = f"each node that suits it has a taint, such as {taint}"
        else:
            self.refused[number] = why_none(own + choices[0][0])
        return nodes.everything

    def partitions(self) -> Partitions | None:
        numbers: dict[bytes, int] = {}
        set_of = [numbers.setdefault(each.tobytes(), len(numbers)) for each in self.sets]
        sets = np.frombuffer(b"".join(numbers), bool).reshape(len(numbers), -1).copy()
        if sets.all():
            return None
        partition_of = np.zeros(self.workload.requests, np.int32)
        of_pod = np.array(set_of, np.int32)[self.of_pod]
        return Partitions(self.nodes.everything[None], partition_of, sets, of_pod)

    def limits(self) -> Limits | None:
        """Return the quotas of the requests that Kueue admits."""
        queued = np.flatnonzero(np.isin(self.of_pod, list(self.flavours)))
        pairs = queued[numbered(self.request_of[queued], self.of_pod[queued])[0]]
        members: dict[int, list[int]] = defaultdict(list)
        for pod in pairs:
            members[self.request_of[pod]].append(self.of_pod[pod])
        claims: dict[Claim, int] = {}
        class_of = np.zeros(self.workload.requests, np.int32)
        for request, numbers in members.items():
            class_of[request] = claims.setdefault(self.claim_of(numbers), len(claims) + 1)
        return self.quotas.limits(list(claims), class_of)

    def claim_of(self, numbers: list[int]) -> Claim:
        """Return the claim of a request with these templates, in the queue of the first."""
        queues = [self.quotas.queue_of(self.rules[number]).name for number in numbers]
        numbers = [n for n, queue in zip(numbers, queues, strict=True) if queue == queues[0]]
        flavours = []
        for resource in self.flavours[numbers[0]]:
            asking = [number for number in numbers if resource in self.asked[number]] or numbers
            flavours.append(
                (resource, Flavours().union(*(self.flavours[n][resource] for n in asking)))
            )
        return Claim(
            queues[0], tuple(flavours), frozenset(r for n in numbers for r in self.asked[n])
        )

    def notes(self) -> Iterator[str]:
        by_cause: dict[str, list[str]] = defaultdict(list)
        for number, cause in sorted(self.refused.items()):
            by_cause[cause].append(self.names[number])
        for cause, names in list(by_cause.items())[:MOST_NOTES]:
            more = f" and {len(names) - 3:,} more" * (len(names) > 3)
            yield f"the pods of {', '.join(names[:3])}{more} are rejected (no_match): {cause}"
        if len(by_cause) > MOST_NOTES:
            yield f"further causes for which pods match no node: {len(by_cause) - MOST_NOTES:,}"
        if moved := len(set(self.homeless) - self.refused.keys()):
            yield f"pods that are scheduled anew, since no server has their nodeName: {moved:,}"
        if any(len(each) > 1 for own in self.flavours.values() for each in own.values()):
            yield "a pod that several of Kueue's flavours suit has their quotas and nodes pooled"
