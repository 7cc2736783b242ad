"""Kubernetes manifests. All that they run is one application, which is one request."""

from collections import Counter, defaultdict
from itertools import accumulate

from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import links_of
from gpuacs.formats.workloads.kubernetes.autoscalers import autoscale
from gpuacs.formats.workloads.kubernetes.members import Member, check_size, independent
from gpuacs.formats.workloads.kubernetes.omissions import note_omissions
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import OTHERS_READ, RUNNERS, has_objects, note_names, objects
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Request, from_requests
from gpuacs.workload.reading import Reading, ReadOptions

DEFAULT_LIFETIME = TIME.units["d"]


def recognises(source: Source, options: ReadOptions) -> bool:
    return has_objects(source)


def collected(source: Source, tally: RowTally) -> tuple[list[Member], dict[str, list[Entry]]]:
    """The objects that run pods, and the others by kind."""
    members, others = [], defaultdict(list)
    for kind, entry in objects(source, tally):
        if kind in RUNNERS:
            members.append(Member(kind, entry, tally.rows))
            continue
        others[kind].append(entry)
        if kind not in OTHERS_READ:
            tally.skipped[f"of kind {kind[:80]}"] += 1
    return independent(members, tally), others


def make_pods(members: list[Member], admission: Admission, tally: RowTally) -> None:
    """Gives each member its pods, unless together they would be too many."""
    for member, rows in zip(members, accumulate(each.least_rows for each in members), strict=True):
        check_size(member.spec, rows)
    rows = 0
    for member in members:
        member.make_pods(admission)
        check_size(member.spec, rows := rows + sum(len(pod.containers) for pod in member.pods))
        if member.refusal:
            tally.skipped[f"that a LimitRange refuses ({member.refusal})"] += 1
        elif not member.pods:
            tally.skipped["with no replicas"] += 1
    refused = (member.name for member in members if member.refusal)
    note_names(tally, "objects that get no pods under their LimitRange", refused)


def replicated(members: list[Member]) -> list[Container]:
    uses, containers = Counter(member.name for member in members), []
    for member in members:
        name = member.name if uses[member.name] == 1 else "/".join(member.key)
        for replica, made in enumerate(member.pods):
            pod = f"{name}/{replica}"
            containers += [Container(f"{pod}/{c.name}", pod, *c[2:]) for c in made.containers]
    return containers


def lifetime_of(members: list[Member], options: ReadOptions, tally: RowTally) -> int:
    if options.lifetime is not None:
        return options.lifetime
    limits = [member.deadline for member in members]
    if all(limits):
        tally.notes.append("the application runs for its longest activeDeadlineSeconds")
        return max(limits)
    tally.notes.append("manifests have no times, so it runs for a day (workload.lifetime)")
    tally.note("objects whose activeDeadlineSeconds is ignored", sum(map(bool, limits)))
    return DEFAULT_LIFETIME


def read(source: Source, options: ReadOptions) -> Reading:
    members, others = collected(source, tally := RowTally())
    admission, groups = Admission(others["LimitRange"], others["RuntimeClass"]), others["AppGroup"]
    autoscale(others, members, tally)
    make_pods(members, admission, tally)
    links = links_of(groups, members)
    if not (running := [member for member in members if member.pods]):
        return Reading(from_requests([]), tally)
    lifetime = lifetime_of(running, options, tally)
    note_omissions(tally, running, others, admission)
    tally.note("links from minBandwidth, which is read as bit/s", len(links))
    name = groups[0].child("metadata").get("name", as_name, "") if groups else ""
    application = name or "application", 0, lifetime, lifetime, NO_DEADLINE
    return Reading(from_requests([Request(*application, replicated(running), links)]), tally)
