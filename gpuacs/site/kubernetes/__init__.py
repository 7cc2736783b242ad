"""Kubernetes' rules for one workload on one data centre, reduced to what the engine takes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuacs.build.kubernetes_rules import KubernetesRules
from gpuacs.build.memory import blank
from gpuacs.build.site import Preemption, Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import NONE, Status
from gpuacs.engine.language import Int64s
from gpuacs.engine.state.inputs import Extras
from gpuacs.engine.state.kubernetes import Terms
from gpuacs.site.kubernetes.extras import Rows
from gpuacs.site.kubernetes.nodes import Nodes
from gpuacs.site.kubernetes.residents import Occupancy
from gpuacs.site.kubernetes.templates import Templates
from gpuacs.site.kubernetes.terms import Group, TermTable
from gpuacs.workload.arrays import Workload
from gpuacs.workload.kubernetes import Manifests, Resident, Snapshot

MOST_ROUNDS = 16  # of pods that each wait for one that they must join


class Applied(NamedTuple):
    datacenter: Datacenter  # without what DaemonSets and running pods take
    workload: Workload
    site: Site | None
    extras: Extras | None
    rules: KubernetesRules | None
    notes: list[str]


def scheduler_defaults(manifests: Manifests | None, workload: Workload) -> dict[str, str]:
    """Return the policies that Kubernetes has. Its scores know nothing of links."""
    if manifests is None:
        return {}
    defaults = {} if len(workload.link_min) else {"placement": "kube_scheduler"}
    if workload.priority is not None:
        defaults["queue"] = "priority"
    queues = manifests.kueue.queues.values()
    reclaims = any(each.within != "Never" or each.reclaim != "Never" for each in queues)
    if reclaims or any(each.priority for each in manifests.templates.values()):
        defaults["preemption"] = "requeue"
    return defaults


def residents_of(manifests: Manifests | None, snapshot: Snapshot | None) -> list[Resident]:
    """Return each pod that takes room and is not in the workload, once."""
    listed = [
        *(snapshot.residents if snapshot else ()),
        *(manifests.residents if manifests else ()),
    ]
    simulated = set(manifests.live if manifests else ())
    found = {(each.name, bool(each.rules.node_name)): each for each in listed}
    return [each for (name, is_pod), each in found.items() if not (is_pod and name in simulated)]


def preemption_of(templates: Templates) -> Preemption:
    """Return who may stop whom. A quota goes by the request's priority, and a node by its pods'."""
    workload, starts = templates.workload, templates.workload.first_pod[:-1]
    of_pods = np.array([(each.priority, each.preempts) for each in templates.rules], np.int64)
    of_requests = np.maximum.reduceat(of_pods[templates.of_pod], starts)
    own = of_requests[:, 0] if workload.priority is None else workload.priority
    levels, level = np.unique(np.column_stack((own, of_requests)), axis=0, return_inverse=True)
    may_preempt = (levels[:, 1, None] > levels[:, 1]) & (levels[:, 2, None] > 0)
    return Preemption(level.ravel().astype(np.int32), may_preempt, youngest_first=True)


def rounds_of(templates: Templates, needed: dict[int, Group]) -> Int64s:
    """Return the microseconds for which each request is held, so that others come first.

    Pods that are bound to nodes come before the rest. A pod comes after one that it must join, as
    it would in Kubernetes by being tried again.
    """
    workload, request = templates.workload, templates.request_of[templates.first_pod]
    is_free = templates.pins == NONE
    rounds = (is_free & ~is_free.all()).astype(np.int64)
    urgency = np.zeros(workload.requests) if workload.priority is None else workload.priority

    def turn(number: int) -> tuple[int, int, int]:
        own = request[number]
        return workload.submit[own] + rounds[number], -urgency[own], own

    for _ in range(MOST_ROUNDS):
        for number, group in needed.items():
            if group and number not in group and max(group) < len(rounds):
                first = min(map(turn, group))
                rounds[number] += turn(number) < first and first[0] - turn(number)[0] < MOST_ROUNDS
    return np.maximum.reduceat(rounds[templates.of_pod], workload.first_pod[:-1])


def bound(templates: Templates, needed: dict[int, Group]) -> Workload:
    """Return the workload with its pods bound to their nodes, and in the order that they need."""
    workload, rounds = templates.workload, rounds_of(templates, needed)
    if (templates.pins != NONE).any():
        workload = replace(workload, server=templates.pins[templates.of_pod][workload.pod])
    return replace(workload, not_before=workload.submit + rounds) if rounds.any() else workload


def notes_without_manifests(snapshot: Snapshot) -> Iterator[str]:
    if tainted := sum(bool(node.taints) for node in snapshot.nodes.values()):
        yield f"nodes whose taints are ignored, since only manifests can tolerate any: {tainted:,}"


def apply(
    manifests: Manifests | None,
    snapshot: Snapshot | None,
    workload: Workload,
    datacenter: Datacenter,
    empty: bool = False,
) -> Applied:
    """Apply the rules of a workload's manifests, of a list of nodes, or of both.

    `empty` leaves out the pods that the list of nodes has.
    """
    nodes = Nodes(datacenter, snapshot)
    occupancy = Occupancy(nodes, datacenter, residents_of(manifests, None if empty else snapshot))
    rest, notes = occupancy.rest(), list(occupancy.notes())
    taken = datacenter.cpu - rest.cpu, datacenter.ram - rest.ram, datacenter.gpu - rest.gpu
    if not manifests or not workload.requests:
        notes += notes_without_manifests(snapshot) if snapshot and not manifests else ()
        rules = KubernetesRules(blank(Terms), taken) if occupancy.placed else None
        return Applied(rest, workload, None, None, rules, notes)

    templates = Templates(manifests, workload, nodes)
    pods = [*templates.rules, *(each.resident.rules for each in occupancy.placed)]
    table = TermTable(nodes, pods, templates.pins == NONE, manifests.namespaces)
    rows = Rows(templates.rules, occupancy)
    rows.add_groups(list(table.rows))
    terms = table.packed(templates.of_pod, rows.add_unstated(pods))
    rows.add_resources(np.bincount(templates.of_pod))
    refused = np.zeros(workload.requests, np.int8)
    refused[templates.request_of[np.isin(templates.of_pod, list(templates.refused))]] = (
        Status.NO_MATCH
    )
    site = Site(
        refused=refused if refused.any() else None,
        partitions=templates.partitions(),
        limits=templates.limits(),
        preemption=preemption_of(templates),
    )
    notes += templates.notes()
    if ignored := sorted(nodes.ignored):
        notes.append(
            f"no server has these, so rules about them are ignored: {', '.join(ignored[:20])}"
        )
    extras, workload = rows.packed(templates.of_pod), bound(templates, table.needed)
    return Applied(rest, workload, site, extras, KubernetesRules(terms, taken), notes)
