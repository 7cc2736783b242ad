"""Kubernetes manifests. All that they run is one application, which is one request."""

from collections import Counter, defaultdict
from itertools import accumulate

from gpuacs.formats.kubernetes.objects import (
    OTHERS_READ,
    POD_KINDS,
    Manifest,
    has_objects,
    note_names,
    objects,
)
from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import links_of
from gpuacs.formats.workloads.kubernetes.autoscalers import autoscale
from gpuacs.formats.workloads.kubernetes.omissions import note_omissions
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet, check_size, top_level
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Request, from_requests
from gpuacs.workload.reading import Reading, ReadOptions

DEFAULT_LIFETIME = TIME.units["d"]


def recognises(source: Source, options: ReadOptions) -> bool:
    return has_objects(source)


def split_objects(
    source: Source, tally: RowTally
) -> tuple[list[PodSet], dict[str, list[Manifest]]]:
    """Return the objects that run pods, and the others by kind."""
    pod_sets, others = [], defaultdict(list)
    for manifest in objects(source, tally):
        if manifest.kind in POD_KINDS:
            pod_sets.append(PodSet(manifest, tally.rows))
            continue
        others[manifest.kind].append(manifest)
        if manifest.kind not in OTHERS_READ:
            tally.skipped[f"of kind {manifest.kind[:80]}"] += 1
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
        elif not each.pods:
            tally.skipped["with no replicas"] += 1
    refused = (each.name for each in pod_sets if each.refusal)
    note_names(tally, "objects that get no pods under their LimitRange", refused)


def containers_of(pod_sets: list[PodSet]) -> list[Container]:
    """Return the containers of all replicas, named as in web/0/server."""
    uses, containers = Counter(each.name for each in pod_sets), []
    for each in pod_sets:
        name = each.name if uses[each.name] == 1 else "/".join(each.key)
        for replica, made in enumerate(each.pods):
            pod = f"{name}/{replica}"
            containers += [Container(f"{pod}/{c.name}", pod, *c[2:]) for c in made.containers]
    return containers


def lifetime_of(pod_sets: list[PodSet], options: ReadOptions, tally: RowTally) -> int:
    """Return how long the application runs, and note where that comes from."""
    if options.lifetime is not None:
        return options.lifetime
    limits = [each.deadline for each in pod_sets]
    if all(limits):
        tally.notes.append("the application runs for its longest activeDeadlineSeconds")
        return max(limits)
    tally.notes.append("manifests have no times, so it runs for a day (workload.lifetime)")
    tally.note("objects whose activeDeadlineSeconds is ignored", sum(map(bool, limits)))
    return DEFAULT_LIFETIME


def read(source: Source, options: ReadOptions) -> Reading:
    pod_sets, others = split_objects(source, tally := RowTally())
    admission, groups = Admission(others["LimitRange"], others["RuntimeClass"]), others["AppGroup"]
    autoscale(others, pod_sets, tally)
    make_pods(pod_sets, admission, tally)
    links = links_of(groups, pod_sets)
    if not (running := [each for each in pod_sets if each.pods]):
        return Reading(from_requests([]), tally)
    lifetime = lifetime_of(running, options, tally)
    note_omissions(tally, running, others, admission)
    tally.note("links from minBandwidth, which is read as bit/s", len(links))
    name = groups[0].name if groups and groups[0].metadata.name is not None else "application"
    application = name, 0, lifetime, lifetime, NO_DEADLINE
    return Reading(from_requests([Request(*application, containers_of(running), links)]), tally)
