"""Kubernetes manifests. All that they run is one application, which is one request."""

from collections import Counter
from itertools import accumulate

from gpuacs.errors import quoted
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import RUNNERS, objects
from gpuacs.text.source import Source
from gpuacs.text.tally import Tally
from gpuacs.text.units import TIME
from gpuacs.workload.assembly import Container, Request, from_requests
from gpuacs.workload.readers.kubernetes.app_groups import links_of
from gpuacs.workload.readers.kubernetes.members import Member, check_size
from gpuacs.workload.readers.kubernetes.pods import other_resources
from gpuacs.workload.reading import Options, Reading
from gpuacs.workload.table import NO_DEADLINE

PLACEMENT_RULES = ("nodeName", "nodeSelector", "affinity", "topologySpreadConstraints")
DEFAULT_LIFETIME = TIME.units["d"]


def recognises(source: Source, options: Options) -> bool:
    return source.has_keys("apiVersion") or source.has_keys("kind", "metadata")


def foreign_group(entry: Entry) -> str:
    """The API group of an add-on's own kind that only shares a name, as Volcano's Job does."""
    group = entry.get("apiVersion", as_name, "").rpartition("/")[0]
    return group if "." in group and not entry.child("spec").has("template") else ""


def collected(source: Source, tally: Tally) -> tuple[list[Member], list[Entry]]:
    """The objects that run pods, and the AppGroups."""
    members: dict[tuple[str, str, str], Member] = {}
    groups = []
    for kind, entry in (found for each in (source, *source.others) for found in objects(each)):
        tally.rows += 1
        if kind == "AppGroup":
            groups.append(entry)
        elif kind not in RUNNERS:
            tally.skipped[f"of kind {kind[:60]}"] += 1
        elif group := foreign_group(entry):
            tally.skipped[f"of kind {kind}.{group[:60]}"] += 1
        elif (member := Member(kind, entry, tally.rows)).key in members:
            raise member.metadata.error(
                f"the {kind} {quoted(member.name)} is defined twice", "name"
            )
        else:
            members[member.key] = member
    kept = []
    for member in members.values():
        if any(owner in members for owner in member.owners()):
            tally.skipped["that a listed object owns"] += 1
        elif member.has_ended:
            tally.skipped["that have ended"] += 1
        else:
            kept.append(member)
    return kept, groups


def replicated(members: list[Member]) -> list[Container]:
    uses, containers = Counter(member.name for member in members), []
    for member in members:
        name = member.name if uses[member.name] == 1 else "/".join(member.key)
        for pod in (f"{name}/{replica}" for replica in range(member.replicas)):
            containers += [Container(f"{pod}/{c.name}", pod, *c[2:]) for c in member.containers]
    return containers


def lifetime_of(members: list[Member], options: Options, tally: Tally) -> int:
    if options.lifetime is not None:
        return options.lifetime
    limits = [member.spec.get("activeDeadlineSeconds", TIME.parse, 0) for member in members]
    if all(limits):
        tally.notes.append("the application runs for its longest activeDeadlineSeconds")
        return max(limits)
    tally.notes.append("manifests have no times, so it runs for a day (workload.lifetime)")
    return DEFAULT_LIFETIME


def read(source: Source, options: Options) -> Reading:
    tally, firsts = Tally(), [0]
    members, groups = collected(source, tally)
    for member, rows in zip(members, accumulate(each.least_rows for each in members), strict=True):
        check_size(member.spec, rows)
    for member in members:
        firsts.append(firsts[-1] + member.replicas * len(member.containers))
        check_size(member.spec, firsts[-1])
    links = links_of(groups, members, firsts)
    running = [member for member in members if member.replicas]
    tally.skipped += Counter({"with no replicas": len(members) - len(running)})
    if not running:
        return Reading(from_requests([]), tally)
    lifetime = lifetime_of(running, options, tally)
    sizeless = sum(not any((*c.cpu, *c.ram, c.gpu)) for each in running for c in each.containers)
    tally.note("containers with no requests or limits, which take nothing", sizeless)
    ruled = sum(any(map(each.template.child("spec").has, PLACEMENT_RULES)) for each in running)
    tally.note("objects whose node selectors and affinities are ignored", ruled)
    others = {key for each in running for key in other_resources(each.template.child("spec"))}
    if others:
        tally.notes.append(f"resources that are ignored: {', '.join(sorted(others)[:10])}")
    tally.note("links from minBandwidth, which is read as bit/s", len(links))
    name = groups[0].child("metadata").get("name", as_name, "") if groups else ""
    application = name or "application", 0, lifetime, lifetime, NO_DEADLINE
    return Reading(from_requests([Request(*application, replicated(running), links)]), tally)
