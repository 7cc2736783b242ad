"""Kubernetes manifests. All that they run is one application, which is one request."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from gpuacs.errors import quoted
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import RUNNERS, objects, quantity
from gpuacs.text.source import Source
from gpuacs.text.tally import Tally
from gpuacs.text.units import BANDWIDTH, TIME, truth, whole_number
from gpuacs.workload.assembly import Container, Link, Request, from_requests
from gpuacs.workload.readers.pods import containers_of
from gpuacs.workload.reading import Options, Reading
from gpuacs.workload.table import NO_DEADLINE

WORKLOAD_LABEL = "appgroup.diktyo.x-k8s.io.workload"
PLACEMENT_RULES = ("nodeName", "nodeSelector", "affinity", "topologySpreadConstraints")
MAX_ROWS = 1_000_000  # containers and links; Kubernetes supports 300,000 containers a cluster
DEFAULT_LIFETIME = TIME.units["d"]


def recognises(source: Source, options: Options) -> bool:
    return source.has_keys("apiVersion") or source.has_keys("kind", "metadata")


def count(value: object) -> int:
    return whole_number(value, 0, 2**31 - 1)


@dataclass
class Member:
    """An object that runs pods."""

    kind: str
    entry: Entry

    def __post_init__(self) -> None:
        self.metadata, self.spec = self.entry.child("metadata"), self.entry.child("spec")
        self.name = self.metadata.get("generateName", as_name, "")
        if self.metadata.has("name") or not self.name:
            self.name = self.metadata.need("name", as_name)
        self.namespace = self.metadata.get("namespace", as_name, "default")
        self.template = self.entry if self.kind == "Pod" else self.spec.child("template")

    @property
    def key(self) -> tuple[str, str, str]:
        return self.namespace, self.kind, self.name

    @cached_property
    def replicas(self) -> int:
        """How many of its pods run at once."""
        if self.kind != "Job":
            return 1 if self.kind == "Pod" else self.spec.get("replicas", count, 1)
        at_once = (
            0 if self.spec.get("suspend", truth, False) else self.spec.get("parallelism", count, 1)
        )
        return min(at_once, self.spec.get("completions", count, at_once))

    @cached_property
    def containers(self) -> list[Container]:
        return containers_of(self.template.child("spec"))

    @property
    def has_ended(self) -> bool:
        status = self.entry.child("status")
        return status.has("completionTime") or status.fields.get("phase") in ("Succeeded", "Failed")

    def owners(self) -> set[tuple[str, str, str]]:
        """A Deployment owns pods through a ReplicaSet, which it names after itself."""
        named = self.metadata.entries("ownerReferences")
        owners = {(each.need("kind", as_name), each.need("name", as_name)) for each in named}
        owners |= {
            ("Deployment", n.rpartition("-")[0]) for kind, n in owners if kind == "ReplicaSet"
        }
        return {(self.namespace, *owner) for owner in owners}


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
        elif members.setdefault((member := Member(kind, entry)).key, member) is not member:
            raise member.metadata.error(
                f"the {kind} {quoted(member.name)} is defined twice", "name"
            )
    kept = []
    for member in members.values():
        if any(owner in members for owner in member.owners()):
            tally.skipped["that a listed object owns"] += 1
        elif member.has_ended:
            tally.skipped["that have ended"] += 1
        else:
            kept.append(member)
    return kept, groups


class Directory:
    """Finds what an AppGroup refers to: by its pods' label, as the scheduler does, or by name."""

    def __init__(self, members: list[Member]) -> None:
        self.found: dict[tuple[str, str], list[int]] = {}
        for place, member in enumerate(members):
            label = member.template.child("metadata", "labels").get(WORKLOAD_LABEL, as_name, None)
            for key in (("name", member.name), *([("label", label)] if label else [])):
                self.found.setdefault(key, []).append(place)
        self.members = members

    def places(self, holder: Entry) -> list[int]:
        workload = holder.child("workload")
        name = workload.need("name", as_name)
        selector = workload.get("selector", as_name, name)
        namespace = workload.get("namespace", as_name, "default")
        for key in (("label", selector), ("name", name), ("name", selector)):
            if places := self.found.get(key):
                return [p for p in places if self.members[p].namespace == namespace] or places
        raise workload.error(
            f"the AppGroup names {quoted(name)}, which no manifest here defines, so it has no "
            "sizes. Give the manifests too, each file with a --trace of its own."
        )


def links_of(groups: list[Entry], members: list[Member], firsts: list[int]) -> list[Link]:
    """Each pod of a workload has a link to one pod of each dependency, taken in turn."""
    directory = Directory(members)
    links: list[Link] = []

    def pods(holder: Entry) -> list[int]:
        places = directory.places(holder)
        spans = (range(firsts[p], firsts[p + 1], len(members[p].containers)) for p in places)
        return [first_container for span in spans for first_container in span]

    for workload in (each for group in groups for each in group.child("spec").entries("workloads")):
        directory.places(workload)
        for dependency in workload.entries("dependencies"):
            least = dependency.get("minBandwidth", lambda v: quantity(v, 1, BANDWIDTH.most), 0)
            directory.places(dependency)
            if least and (sources := pods(workload)) and (targets := pods(dependency)):
                check_size(dependency, firsts[-1] + len(links) + len(sources))
                links += [
                    Link(source, targets[turn % len(targets)], (least, least))
                    for turn, source in enumerate(sources)
                ]
    return links


def check_size(entry: Entry, rows: int) -> None:
    if rows > MAX_ROWS:
        cause = f"takes the application to {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise entry.error(cause)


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
    tally.note("links from minBandwidth, which is read as bit/s", len(links))
    name = groups[0].child("metadata").get("name", as_name, "") if groups else ""
    application = name or "application", 0, lifetime, lifetime, NO_DEADLINE
    return Reading(from_requests([Request(*application, replicated(running), links)]), tally)
