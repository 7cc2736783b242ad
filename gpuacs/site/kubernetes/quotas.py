"""Kueue's queues as trees of limits.

A request's limits cannot change, so it does not choose a flavour. It gets the nodes of all that
suit it, and a tree whose quotas are their sum. It also counts in each tree of more flavours.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuacs.build.site import NO_LIMIT, Limits
from gpuacs.engine.codes import NONE, WHOLE_GPU, Counted, Reclaim
from gpuacs.engine.language import Int32s
from gpuacs.site.kubernetes.nodes import untolerated
from gpuacs.workload.arrays import firsts_of
from gpuacs.workload.kubernetes import Flavour, Kueue, NodeChoice, PodRules, Queue, selects

COUNTED = {"gpu": Counted.GPU, "cpu": Counted.CPU, "memory": Counted.RAM, "pods": Counted.NODES}
RECLAIMS = {"Never": 0, "Any": Reclaim.BORROWED_ANY}
ANY_NODE = Flavour({})

Flavours = frozenset[str]
Place = tuple[bool, str]  # in a tree of quotas: whether it is a cohort, and its name


class NotAdmittedError(Exception):
    """Kueue would never admit the pod, for this cause."""


class Claim(NamedTuple):
    """What decides a request's limits."""

    queue: str
    flavours: tuple[tuple[str, Flavours], ...]  # that it may have of each resource
    asked: frozenset[str]  # the resources of which it needs any


class Amounts(NamedTuple):
    """One resource, at one place in a tree."""

    nominal: int
    pool: int  # with what its children lend
    kept: int
    most: int  # that it may hold, if no other holds any


def suits(flavour: Flavour, choice: NodeChoice) -> bool:
    """Return whether a pod may have a flavour. Only the labels that the flavour sets count."""
    taints = untolerated(flavour.taints, choice.tolerations + flavour.tolerations)
    terms = (choice.selector + term for term in choice.terms or [()])
    known = (tuple(each for each in term if each.key in flavour.labels) for term in terms)
    is_tolerated = all(each.effect == "PreferNoSchedule" for each in taints)
    return is_tolerated and any(selects(term, flavour.labels) for term in known)


def rights_of(queue: Queue) -> int:
    own = Reclaim.OWN_LOWER * (queue.within != "Never") | Reclaim.BLOCKS * queue.is_strict
    return own | RECLAIMS.get(queue.reclaim, Reclaim.BORROWED_LOWER)


class Quotas:
    def __init__(self, kueue: Kueue) -> None:
        self.kueue, self.children = kueue, defaultdict[Place, list[Place]](list)
        self.places = {(False, name): each for name, each in kueue.queues.items()}
        self.places |= {(True, name): each for name, each in kueue.cohorts.items()}
        for place, each in list(self.places.items()):
            if each.cohort:
                self.children[True, each.cohort].append(place)
                self.places.setdefault((True, each.cohort), Queue(each.cohort, "", {}))
        self.pool, self.amounts = cache(self.pool_of), cache(self.amounts_of)

    def lineage(self, place: Place) -> list[Place]:
        """Return a place and the cohorts above it."""
        found = [place]
        while cohort := self.places[found[-1]].cohort:
            found.append((True, cohort))
        return found

    def pool_of(self, place: Place, resource: str, flavour: str) -> tuple[int, int]:
        """Return a place's quota with what its children lend, and how much of that it keeps."""
        quota = self.places[place].quotas.get(resource, {}).get(flavour)
        lent = (self.pool(child, resource, flavour) for child in self.children[place])
        pool = (quota.nominal if quota else 0) + sum(pool - kept for pool, kept in lent)
        return pool, 0 if not quota or quota.lending is None else max(0, pool - quota.lending)

    def amounts_of(self, place: Place, resource: str, flavour: str) -> Amounts:
        queue, (pool, kept) = self.places[place], self.pool(place, resource, flavour)
        quota, most = queue.quotas.get(resource, {}).get(flavour), pool
        if queue.cohort and (quota or place[0]):
            most = kept + self.amounts((True, queue.cohort), resource, flavour).most
        if quota and quota.borrowing is not None:
            most = min(most, pool + quota.borrowing)
        return Amounts(quota.nominal if quota else 0, pool, kept, most)

    def queue_of(self, pod: PodRules) -> Queue:
        name = self.kueue.local_queues.get((pod.namespace, pod.queue))
        if name is None:
            raise NotAdmittedError(
                f"the LocalQueue {pod.namespace}/{pod.queue} is missing or stopped"
            )
        if name not in self.kueue.queues or self.kueue.queues[name].is_stopped:
            raise NotAdmittedError(f"the ClusterQueue {name} is missing or stopped")
        return self.kueue.queues[name]

    def flavours_of(self, pod: PodRules, asked: Mapping[str, int]) -> dict[str, Flavours]:
        """Return the flavours that a pod may have of each resource that its queue covers.

        Resources with the same flavours are one group, in which a pod has one flavour.
        """
        queue = self.queue_of(pod)
        if uncovered := [name for name in asked if name not in (*queue.quotas, "pods")]:
            raise NotAdmittedError(f"the ClusterQueue {queue.name} has no quota of {uncovered[0]}")
        found = {}
        for resource in filter(queue.quotas.get, COUNTED):
            listed = queue.quotas[resource]
            group = [name for name in asked if queue.quotas.get(name, {}).keys() == listed.keys()]
            suited = [name for name in listed if suits(self.flavour(name), pod.nodes)]
            if group and not suited:
                raise NotAdmittedError(f"no flavour of the ClusterQueue {queue.name} suits it")
            roomy = [
                flavour
                for flavour in suited
                if all(
                    asked[r] <= self.amounts((False, queue.name), r, flavour).most for r in group
                )
            ]
            found[resource] = frozenset(roomy or suited)
        return found

    def flavour(self, name: str) -> Flavour:
        return self.kueue.flavours.get(name, ANY_NODE)

    def trees(self, claims: Sequence[Claim]) -> Iterator[tuple[list[int], dict[str, Flavours]]]:
        """Yield the claims that each tree counts, and its flavours of each resource."""
        by_root: dict[Place, list[int]] = defaultdict(list)
        for number, claim in enumerate(claims):
            by_root[self.lineage((False, claim.queue))[-1]].append(number)
        for numbers in by_root.values():
            found: list[tuple[list[int], dict[str, Flavours]]] = []
            wanted = (f for n in numbers for f in claims[n].flavours if f[0] in claims[n].asked)
            for resource, flavours in dict.fromkeys(wanted):
                own = (dict(claims[n].flavours).get(resource, flavours) for n in numbers)
                members = [n for n, each in zip(numbers, own, strict=True) if each <= flavours]
                like = (tree for each, tree in found if each == members and resource not in tree)
                if (tree := next(like, None)) is None:
                    found.append((members, tree := {}))
                tree[resource] = flavours
            yield from found

    def row(self, place: Place, tree: dict[str, Flavours]) -> list[list[int]]:
        """Return what a place may hold, keeps and owns, in a tree."""
        most, kept, nominal = ([each] * len(Counted) for each in (NO_LIMIT, 0, NO_LIMIT))
        for resource, flavours in tree.items():
            each = [self.amounts(place, resource, flavour) for flavour in flavours]
            unit = WHOLE_GPU if resource == "gpu" else 1
            own, _, keeps, limit = (min(sum(n) // unit, NO_LIMIT) for n in zip(*each, strict=True))
            counted = COUNTED[resource]
            most[counted], kept[counted], nominal[counted] = limit, keeps, own
        return [most, kept, nominal]

    def limits(self, claims: Sequence[Claim], class_of: Int32s) -> Limits | None:
        """Return the limits of requests with these claims. Class 0 has none, and 1 the first."""
        names, rows, parents, rights = list[str](), [], [], []
        listed: list[list[tuple[bool, bool, int, int]]] = [[] for _ in claims]
        for members, tree in self.trees(claims):
            numbers: dict[Place, int] = {}
            flavours = ", ".join(sorted(frozenset[str]().union(*tree.values())))
            for member in members:
                parent, claim = NONE, claims[member]
                for place in reversed(self.lineage((False, claim.queue))):
                    if place not in numbers:
                        numbers[place] = len(names)
                        names.append(
                            f"{('ClusterQueue', 'cohort')[place[0]]} {place[1]} ({flavours})"
                        )
                        rows.append(self.row(place, tree))
                        parents.append(parent)
                        rights.append(rights_of(self.places[place]))
                    parent = numbers[place]
                if used := claim.asked & tree.keys():  # the first is the one that it reclaims
                    is_wider = any(dict(claim.flavours).get(name) != tree[name] for name in used)
                    listed[member].append((is_wider, "gpu" not in used, len(members), parent))
        if not names:
            return None
        most, kept, nominal = np.array(rows, np.int64).transpose(1, 0, 2).copy()
        return Limits(
            names=tuple(names),
            most=most,
            most_ahead=np.full(most.shape, np.inf),
            class_of=class_of,
            first=firsts_of([0, *map(len, listed)]),
            listed=np.array([each[-1] for own in listed for each in sorted(own)], np.int32),
            parent=np.array(parents, np.int32),
            kept=kept,
            nominal=nominal,
            reclaim=np.array(rights, np.int8),
        )
