"""The Kubernetes objects that run pods."""

from dataclasses import dataclass
from functools import cached_property

from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.units import truth, whole_number
from gpuacs.workload.assembly import Container
from gpuacs.workload.readers.kubernetes.pods import check_spelling, containers_of

MAX_ROWS = 1_000_000  # containers and links; Kubernetes supports 300,000 containers a cluster


def count(value: object) -> int:
    return whole_number(value, 0, 2**31 - 1)


@dataclass
class Member:
    """An object that runs pods."""

    kind: str
    entry: Entry
    row: int

    def __post_init__(self) -> None:
        self.metadata, self.spec = self.entry.child("metadata"), self.entry.child("spec")
        check_spelling(self.spec)
        if self.metadata.has("name") or not self.metadata.has("generateName"):
            self.name = self.metadata.need("name", as_name)
        else:  # several may share the prefix, to which Kubernetes adds random letters
            self.name = f"{self.metadata.need('generateName', as_name)}{self.row}"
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
    def least_rows(self) -> int:
        """Without reading its containers, of which aliases can make millions."""
        listed = self.template.child("spec").fields.get("containers")
        return self.replicas * len(listed) if isinstance(listed, list) else 0

    @property
    def has_ended(self) -> bool:
        status = self.entry.child("status")
        conditions = (each.fields for each in status.entries("conditions"))
        return (
            status.has("completionTime")
            or status.fields.get("phase") in ("Succeeded", "Failed")
            or any((c.get("type"), str(c.get("status"))) == ("Failed", "True") for c in conditions)
        )

    def owners(self) -> set[tuple[str, str, str]]:
        """A Deployment owns pods through a ReplicaSet, which it names after itself."""
        named = self.metadata.entries("ownerReferences")
        owners = {(each.need("kind", as_name), each.need("name", as_name)) for each in named}
        owners |= {
            ("Deployment", n.rpartition("-")[0]) for kind, n in owners if kind == "ReplicaSet"
        }
        return {(self.namespace, *owner) for owner in owners}


def check_size(entry: Entry, rows: int) -> None:
    if rows > MAX_ROWS:
        cause = f"takes the application to {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise entry.error(cause)
