"""The Kubernetes objects that run pods: how many, and which."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from gpuacs.errors import quoted
from gpuacs.formats.workloads.kubernetes.admission import (
    Admission,
    RefusedError,
    checked,
    namespace_of,
)
from gpuacs.formats.workloads.kubernetes.pods import Pod, check_spelling
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.tally import RowTally
from gpuacs.text.units import TIME, truth, whole_number

MAX_ROWS = 1_000_000  # containers and links; Kubernetes supports 300,000 containers a cluster
# Other owners only take their dependants with them when they go, as a Spark driver its executors.
CONTROLLERS = {
    "Pod": ("ReplicaSet", "StatefulSet", "ReplicationController", "Job"),
    "ReplicaSet": ("Deployment",),
}
ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")  # conditions of a Job
QUEUE = re.compile(r".+/queue(-name)?")

Key = tuple[str, str, str]  # namespace, kind and name


def count(value: object) -> int:
    return whole_number(value, 0, 2**31 - 1)


def count_indexes(value: object) -> int:
    """How many indexes a list such as 1,3-5 names."""
    spans = [[*map(count, part.split("-"))] for part in str(value).split(",") if part]
    return sum(max(span) - min(span) + 1 for span in spans)


def marks(entry: Entry) -> dict[str, object]:
    """An object's labels and annotations."""
    metadata = entry.child("metadata")
    return {**metadata.child("labels").fields, **metadata.child("annotations").fields}


def conditions(entry: Entry) -> set[str]:
    """The types of those that hold."""
    listed = (each.fields for each in entry.child("status").entries("conditions"))
    return {str(each.get("type")) for each in listed if str(each.get("status")) == "True"}


def owners_of(entry: Entry) -> list[Key]:
    named = entry.child("metadata").entries("ownerReferences")
    return [(namespace_of(entry), e.need("kind", as_name), e.need("name", as_name)) for e in named]


@dataclass(eq=False)
class Member:
    """An object that runs pods."""

    kind: str
    entry: Entry
    row: int
    live: list[Entry] = field(default_factory=list)  # its pods in a cluster's dump
    pods: list[Pod] = field(default_factory=list)  # what it runs here; replicas may share a Pod
    refusal: str | None = None

    def __post_init__(self) -> None:
        self.metadata, self.spec = self.entry.child("metadata"), self.entry.child("spec")
        check_spelling(self.spec)
        if self.metadata.has("name") or not self.metadata.has("generateName"):
            self.name = self.metadata.need("name", as_name)
        else:  # several may share the prefix, to which Kubernetes adds random letters
            self.name = f"{self.metadata.need('generateName', as_name)}{self.row}"
        self.namespace = namespace_of(self.entry)
        self.template = self.entry if self.kind == "Pod" else self.spec.child("template")
        if self.kind == "Pod" and self.entry.child("status").has("phase"):
            self.live.append(self.entry)

    @property
    def key(self) -> Key:
        return self.namespace, self.kind, self.name

    @cached_property
    def replicas(self) -> int:
        """How many of its pods run at once. An autoscaler may change this."""
        if self.kind != "Job":
            return 1 if self.kind == "Pod" else self.spec.get("replicas", count, 1)
        status, at_once = self.entry.child("status"), self.spec.get("parallelism", count, 1)
        if self.spec.has("completions"):
            return min(at_once, self.completions_left)
        has_succeeded = status.get("succeeded", count, 0)  # after which no pod is added
        return min(at_once, status.get("active", count, 0)) if has_succeeded else at_once

    @property
    def completions_left(self) -> int:
        status = self.entry.child("status")
        done = status.get("succeeded", count, 0) + status.get("failedIndexes", count_indexes, 0)
        return max(0, self.spec.get("completions", count, 0) - done)

    @property
    def deadline(self) -> int:
        """The lesser activeDeadlineSeconds of the object and of its pods, or 0 if there is none."""
        specs = self.spec, self.template.child("spec")
        limits = (spec.get("activeDeadlineSeconds", TIME.parse, 0) for spec in specs)
        return min(filter(None, limits), default=0)

    @property
    def least_rows(self) -> int:
        """Without reading its containers, of which aliases can make millions."""
        listed = self.template.child("spec").fields.get("containers")
        return self.replicas * (max(1, len(listed)) if isinstance(listed, list) else 1)

    def why_idle(self) -> str | None:
        """Why it runs nothing. A queue keeps a Job suspended only until there is room for it."""
        status = self.entry.child("status")
        if (
            status.has("completionTime")
            or status.fields.get("phase") in ("Succeeded", "Failed")
            or (self.kind == "Job" and conditions(self.entry).intersection(ENDINGS))
        ):
            return "that have ended"
        if self.metadata.has("deletionTimestamp"):
            return "that are being deleted"
        if self.spec.get("suspend", truth, False) and not any(
            map(QUEUE.fullmatch, marks(self.entry))
        ):
            return "that are suspended and in no queue"
        return None

    def controller(self, members: dict[Key, "Member"]) -> "Member | None":
        """The listed object at the top of those that made this one, if any."""
        owners = [key for key in owners_of(self.entry) if key[1] in CONTROLLERS.get(self.kind, ())]
        owners += [  # a Deployment names its ReplicaSets after itself, and they may not be listed
            (namespace, "Deployment", name.rpartition("-")[0])
            for namespace, kind, name in owners
            if kind == "ReplicaSet"
        ]
        found = next((members[key] for key in owners if key in members), None)
        return found and (found.controller(members) or found)

    def make_pods(self, admission: Admission) -> None:
        """Takes its newest live pods, which show what a cluster adds, or else its template."""
        if not self.replicas:
            return
        try:
            newest = sorted(self.live, key=created, reverse=True)[: self.replicas]
            made = [checked(Pod(each)) for each in newest]
            made = made or [admission.create(self.template, self.namespace)]
        except RefusedError as error:
            self.refusal = str(error)
        else:
            self.pods = made + made[:1] * (self.replicas - len(made))


def created(entry: Entry) -> str:
    return entry.child("metadata").get("creationTimestamp", str, "")


def independent(listed: list[Member], tally: RowTally) -> list[Member]:
    """Those that no other controls and that are not idle, each with its live pods."""
    members: dict[Key, Member] = {}
    for member in listed:
        if members.setdefault(member.key, member) is not member:
            cause = f"the {member.kind} {quoted(member.name)} is defined twice"
            raise member.metadata.error(cause, "name")
    kept = []
    for member in listed:
        idle = member.why_idle()
        if controller := member.controller(members):
            tally.skipped["that a listed object owns"] += 1
            if member.kind == "Pod" and member.spec.has("containers") and not idle:
                controller.live.append(member.entry)
        elif idle:
            tally.skipped[idle] += 1
        else:
            kept.append(member)
    return kept


def check_size(entry: Entry, rows: int) -> None:
    if rows > MAX_ROWS:
        cause = f"takes the application to {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise entry.error(cause)
