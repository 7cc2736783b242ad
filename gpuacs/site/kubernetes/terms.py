"""Reducing the rules between pods to the engine's terms, and to rows that count pods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuacs.build.site import Mask
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s
from gpuacs.engine.state.kubernetes import Rule, Terms
from gpuacs.site.kubernetes.nodes import Nodes
from gpuacs.workload.arrays import firsts_of
from gpuacs.workload.kubernetes import (
    HOSTNAME,
    NAMESPACE,
    Labels,
    NodeChoice,
    PodRules,
    PodTerm,
    Spread,
    selects,
)

HARD_AFFINITY_WEIGHT = 1  # with which a pod draws those that it requires to be near

Group = frozenset[int]  # of pods, by their place in the list of templates and residents


class Term(NamedTuple):
    rule: Rule
    row: int
    map: int
    amount: int = 0
    counts_itself: bool = False
    lacks_domains: bool = False


class PodIndex:
    """Finds the pods that a term selects."""

    def __init__(self, pods: Sequence[PodRules], namespaces: dict[str, Labels]) -> None:
        self.pods, self.selected = pods, cache(self.find)
        self.namespaces = {
            name: {**namespaces.get(name, {}), NAMESPACE: name}
            for name in {p.namespace for p in pods}
        }
        self.by_label: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, pod in enumerate(pods):
            for label in pod.labels.items():
                self.by_label[label].append(number)

    def find(self, term: PodTerm) -> Group:
        narrow = (
            [number for value in each.values for number in self.by_label[each.key, value]]
            for each in term.selector
            if each.operator == "In"
        )
        return frozenset(
            number
            for number in min(narrow, key=len, default=range(len(self.pods)))
            for pod in [self.pods[number]]
            if selects(term.selector, pod.labels)
            and any(selects(each, self.namespaces[pod.namespace]) for each in term.namespaces)
        )


class TermTable:
    """The terms of some templates. `pods` has those first, and then the residents.

    A pod that is bound to a node is counted, but has no terms of its own.
    """

    def __init__(
        self, nodes: Nodes, pods: Sequence[PodRules], is_free: Mask, namespaces: dict[str, Labels]
    ) -> None:
        self.nodes, self.pods, self.index = nodes, pods, PodIndex(pods, namespaces)
        self.rows: dict[Group, int] = {}
        self.maps: dict[tuple[bytes, int], int] = {}
        self.needed: dict[int, Group] = {}  # for a template: the pods that it must join
        self.domains, self.label_terms = cache(self.domains_of), cache(self.label_terms_of)
        imposed = self.imposed()
        self.terms = [
            sorted({*imposed[number], *self.own(number)}) if free else []
            for number, free in enumerate(is_free)
        ]

    def row(self, group: Group) -> int:
        return self.rows.setdefault(group, len(self.rows))

    def map(self, values: Int32s, domains: int = 0) -> int:
        return self.maps.setdefault((values.astype(np.int32).tobytes(), domains), len(self.maps))

    def domains_of(
        self,
        key: str,
        keys: tuple[str, ...] = (),
        accepted: NodeChoice | None = None,
        tolerated: NodeChoice | None = None,
    ) -> tuple[int, int]:
        """Return the map of a label's domains and their number, among the nodes that count.

        Those have all the `keys`, and pass the given choices' affinity and taints.
        """
        counts = np.all([self.nodes.values(each)[0] != NONE for each in (key, *keys)], axis=0)
        counts &= self.nodes.accepted(accepted) if accepted else True
        counts &= self.nodes.tolerable(tolerated.tolerations) if tolerated else True
        distinct, numbers = np.unique(self.nodes.values(key)[0][counts], return_inverse=True)
        domain = np.full(self.nodes.count, NONE, np.int32)
        domain[counts] = numbers
        is_own = key == HOSTNAME and len(distinct) == len(numbers)
        return self.map(domain, 0 if is_own else len(distinct)), len(distinct)

    def term(self, rule: Rule, group: Group, key: str, amount: int = 0) -> Iterator[Term]:
        """Yield a term over all the domains of a label, unless it can have no effect."""
        if group and self.nodes.knows(key) and self.domains(key)[1]:
            yield Term(rule, self.row(group), self.domains(key)[0], amount)

    def imposed(self) -> dict[int, set[Term]]:
        """Return the terms that each pod gets from the rules of the pods that select it.

        The preferences of a pod are here too, so that those of one row and map add up.
        """
        owners: dict[tuple[Rule, PodTerm, int], set[int]] = defaultdict(set)
        found: dict[int, list[Term]] = defaultdict(list)
        for number, pod in enumerate(self.pods):
            for each in pod.anti_affinity:
                owners[Rule.APART, each, 0].add(number)
                found[number] += self.term(Rule.APART, self.index.selected(each), each.topology)
            for each in pod.affinity:
                owners[Rule.NEAR, each, HARD_AFFINITY_WEIGHT].add(number)
            for weight, each in pod.preferred:
                owners[Rule.NEAR, each, weight].add(number)
                found[number] += self.term(
                    Rule.NEAR, self.index.selected(each), each.topology, weight
                )
        for (rule, each, weight), group in owners.items():
            for number in self.index.selected(each):
                found[number] += self.term(rule, frozenset(group), each.topology, weight)
        summed: dict[int, set[Term]] = defaultdict(set)
        for number, terms in found.items():
            amounts: dict[Term, int] = defaultdict(int)
            for term in terms:
                amounts[term._replace(amount=0)] += term.amount
            summed[number] = {term._replace(amount=amount) for term, amount in amounts.items()}
        return summed

    def own(self, number: int) -> Iterator[Term]:
        pod = self.pods[number]
        if joins := [each for each in pod.affinity if self.nodes.knows(each.topology)]:
            group = self.needed[number] = frozenset.intersection(*map(self.index.selected, joins))
            for each in joins:
                domains = self.domains(each.topology)[0]
                yield Term(Rule.TOGETHER, self.row(group), domains, 0, number in group)
        for is_hard in (True, False):
            yield from self.spreads(number, [s for s in pod.spread if s.is_hard == is_hard])
        yield from self.label_terms(pod.nodes)

    def spreads(self, number: int, spreads: list[Spread]) -> Iterator[Term]:
        choice = self.pods[number].nodes
        spreads = [s for s in spreads if s.is_default or self.nodes.knows(s.term.topology)]
        keys = tuple(each.term.topology for each in spreads if not each.is_default)
        for each in spreads:
            honoured = (
                choice if does else None for does in (each.honours_affinity, each.honours_taints)
            )
            domains, count = self.domains(each.term.topology, keys, *honoured)
            if count or each.is_hard:
                rule = Rule.DEFAULT_SPREAD if each.is_default else Rule.SOFT_SPREAD
                group, lacks = self.index.selected(each.term), count < each.min_domains
                rule = Rule.SPREAD if each.is_hard else rule
                yield Term(rule, self.row(group), domains, each.max_skew, number in group, lacks)

    def label_terms_of(self, choice: NodeChoice) -> list[Term]:
        taints = self.nodes.count_taints(choice.tolerations, "PreferNoSchedule")
        weights = np.zeros(self.nodes.count, np.int32)
        for weight, selector in choice.preferred:
            weights += weight * self.nodes.selected(selector)
        raw = (Rule.TAINTS, taints), (Rule.PREFERRED, weights)
        return [Term(rule, NONE, self.map(values)) for rule, values in raw if values.any()]

    def packed(self, template_of: Int32s, unstated_row: int) -> Terms:
        listed = np.array([each for own in self.terms for each in own], np.int32)
        unstated = [pod.unstated for pod in self.pods[: len(self.terms)]]
        columns = dict(
            zip(Term._fields, listed.reshape(-1, len(Term._fields)).T.copy(), strict=True)
        )
        return Terms(
            template_of=template_of,
            first=firsts_of([len(own) for own in self.terms]),
            **columns,
            maps=np.frombuffer(b"".join(values for values, _ in self.maps), np.int32).copy(),
            domains=np.array([domains for _, domains in self.maps], np.int32),
            unstated=np.array(unstated, np.int32).ravel(),
            unstated_row=unstated_row,
        )
