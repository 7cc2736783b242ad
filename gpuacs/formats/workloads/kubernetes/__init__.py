"""Kubernetes manifests. Each pod is a request, unless it must start together with others."""

from collections import Counter, defaultdict
from itertools import accumulate

from gpuacs.formats.kubernetes.nodes import why_unusable
from gpuacs.formats.kubernetes.objects import (
    OTHERS_READ,
    POD_KINDS,
    RULE_KINDS,
    ByKind,
    Manifest,
    has_objects,
    note_names,
    objects,
)
from gpuacs.formats.kubernetes.selectors import labels_of
from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import applications_of
from gpuacs.formats.workloads.kubernetes.autoscalers import autoscale
from gpuacs.formats.workloads.kubernetes.gangs import Gang, gangs_of, units_of
from gpuacs.formats.workloads.kubernetes.kueue import kueue_of
from gpuacs.formats.workloads.kubernetes.omissions import note_omissions
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet, RoleSet, check_size, top_level
from gpuacs.formats.workloads.kubernetes.requests import Clock, Templates, frames_of
from gpuacs.formats.workloads.kubernetes.residents import is_daemon, residents_of
from gpuacs.formats.workloads.kubernetes.training_jobs import ROLES
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.workload.assembly import from_requests
from gpuacs.workload.kubernetes import Kueue, Manifests
from gpuacs.workload.reading import Reading, ReadOptions


def recognises(source: Source, options: ReadOptions) -> bool:
    return has_objects(source)


def stays_on(pod: Manifest, nodes: set[str], options: ReadOptions) -> bool:
    """Return whether a pod is bound to one of some nodes. A node's static pod is never moved."""
    is_there = str(pod.get("spec", "nodeName")) in nodes
    return is_there and (not options.repack or pod.metadata.is_owned_by("Node"))


def split_objects(
    listed: list[Manifest], options: ReadOptions, tally: RowTally
) -> tuple[list[PodSet], ByKind]:
    """Return the objects that run pods, and the others by kind.

    The pods of DaemonSets are under DaemonSet too.
    """
    pod_sets, others, has_rules = list[PodSet](), defaultdict(list), not options.sizes_only
    nodes = (each for each in listed if each.kind == "Node" and has_rules)
    closed = {str(each.metadata.name) for each in nodes if why_unusable(each)}
    makers = (each for each in listed if each.kind in (*POD_KINDS, *ROLES))
    owners = {key for each in makers for key in each.metadata.owners}
    for row, each in enumerate(listed, 1):
        if has_rules and is_daemon(each):
            others["DaemonSet"].append(each)
        elif each.kind == "Pod" and stays_on(each, closed, options):
            tally.skipped["on nodes that take no work"] += 1
        elif each.kind in POD_KINDS:
            pod_sets.append(PodSet(each, row))
        elif has_rules and each.kind in ROLES:
            kind, name = each.kind.partition(".")[0], str(each.metadata.name)
            if (each.metadata.namespace, kind, name) in owners:
                tally.skipped["whose pods are listed"] += 1
            else:
                pod_sets += RoleSet.all_of(each, row, tally)
        else:
            others[each.kind].append(each)
            if each.kind not in OTHERS_READ and not (has_rules and each.kind in RULE_KINDS):
                tally.skipped[f"of kind {each.kind[:80]}"] += 1
    return top_level(pod_sets, tally), others


def make_pods(pod_sets: list[PodSet], admission: Admission, tally: RowTally) -> None:
    """Give each set its pods, unless together they would be too many."""
    for each, rows in zip(pod_sets, accumulate(s.min_containers for s in pod_sets), strict=True):
        check_size(each.manifest.place.at("spec"), rows)
    rows = 0
    for each in pod_sets:
        each.make_pods(admission)
        rows += sum(len(pod.containers) for pod in each.pods)
        check_size(each.manifest.place.at("spec"), rows)
        if each.refusal:
            tally.skipped[f"that a LimitRange refuses ({each.refusal})"] += 1
        elif not each.pods and not isinstance(each, RoleSet):
            tally.skipped["with no replicas"] += 1
    refused = (each.name for each in pod_sets if each.refusal)
    note_names(tally, "objects that get no pods under their LimitRange", refused)


def read(source: Source, options: ReadOptions) -> Reading:
    pod_sets, others = split_objects(list(objects(source, tally := RowTally())), options, tally)
    admission, groups = Admission(others["LimitRange"], others["RuntimeClass"]), others["AppGroup"]
    autoscale(others, pod_sets, tally)
    make_pods(pod_sets, admission, tally)
    applications, links = applications_of(groups, pod_sets)
    if not (running := [each for each in pod_sets if each.pods]):
        if others["DaemonSet"]:
            tally.skipped["that only take room on nodes"] += len(others["DaemonSet"])
        return Reading(from_requests([]), tally)
    uses = Counter(each.name for each in running)
    for each in running:
        each.label = each.name if uses[each.name] == 1 else "/".join(each.key)
    if options.gang:
        gangs = [Gang(applications[0].name if applications else "application", "", running)]
    else:
        gangs = gangs_of(running, others, applications)
    templates, kueue, manifests = None, Kueue(), None
    if not options.sizes_only:
        templates, kueue = Templates(running, others, admission), kueue_of(others, tally)
        templates.note(tally)
        manifests = Manifests(
            templates=templates.rules,
            residents=list(residents_of(others["DaemonSet"], admission)),
            live=tuple(name for each in running for name in each.live_names()),
            namespaces={each.name: labels_of(each.metadata.labels) for each in others["Namespace"]},
            kueue=kueue,
            repacks=options.repack,
        )
    clock = Clock(running, options)
    frames = frames_of(list(units_of(running, gangs)), links, clock, templates, kueue)
    clock.note(tally)
    note_omissions(tally, running, others, admission, templates is not None)
    tally.note("links from minBandwidth, which is read as bit/s", len(links))
    return Reading(frames, tally, manifests=manifests)
