"""Finding the Kubernetes objects in files and folders."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, PlainValidator
from pydantic.alias_generators import to_camel

from gpuacs.errors import quoted
from gpuacs.storage.urls import local_file, matching
from gpuacs.text import yaml12
from gpuacs.text.document import DOCUMENT_COSTS, Place, as_name
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import Items, Name, Record, errors_at
from gpuacs.text.yaml12 import RepeatedKeys

Model = TypeVar("Model", bound=Record)

COSTS = DOCUMENT_COSTS | {"containers": 8000}  # each template of a pod is read in full
POD_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "Pod")
OTHERS_READ = ("AppGroup", "HorizontalPodAutoscaler", "ScaledObject", "LimitRange", "RuntimeClass")
RULE_KINDS = (
    *("PriorityClass", "PodGroup", "ClusterQueue", "LocalQueue", "Cohort", "ResourceFlavor"),
    "WorkloadPriorityClass",
)
KNOWN_KINDS = {
    folded(kind): kind
    for kind in (*POD_KINDS, *OTHERS_READ, *RULE_KINDS, "DaemonSet", "Node", "List")
}
FILE_NAME = re.compile(r".*\.(ya?ml|json)(\.gz)?", re.IGNORECASE)


def kind_name(value: object) -> str:
    """Parse a kind. A misspelt one is refused, since it would be skipped as of no interest."""
    kind = as_name(value)
    if kind != (meant := KNOWN_KINDS.get(folded(kind), kind)):
        raise ValueError(f'{quoted(kind)} is not a kind. Did you mean "{meant}"?')
    return kind


class ApiRecord(Record, alias_generator=to_camel):
    """The fields that gpuacs reads of one of Kubernetes' types, whose keys are in camel case."""


class TypeMeta(ApiRecord):
    kind: Annotated[str, PlainValidator(kind_name)] = ""
    api_version: Any = ""


class ObjectList(ApiRecord):
    items: Items[Any] = ()


class NamedRecord(ApiRecord):
    name: Name


class OwnerReference(NamedRecord):
    kind: Name


class TemplateMeta(ApiRecord):
    labels: dict[str, Any] = Field(default_factory=dict)
    annotations: dict[str, Any] = Field(default_factory=dict)

    @property
    def labels_and_annotations(self) -> dict[str, Any]:
        return self.labels | self.annotations


class ObjectMeta(TemplateMeta):
    name: Any = None  # see Manifest.name
    generate_name: Annotated[str, PlainValidator(lambda name: as_name(name) if name else "")] = ""
    namespace: Annotated[str, PlainValidator(lambda name: as_name(name or "default"))] = "default"
    owner_references: Items[OwnerReference] = ()
    creation_timestamp: Any = ""
    deletion_timestamp: Any = None

    @property
    def owners(self) -> list[tuple[str, str, str]]:
        """The namespace, kind and name of each owner."""
        return [(self.namespace, owner.kind, owner.name) for owner in self.owner_references]

    def is_owned_by(self, kind: str) -> bool:
        return any(owner.kind == kind for owner in self.owner_references)


class StatusCondition(ApiRecord):
    type: Any = None
    status: Any = None

    @property
    def holds(self) -> bool:
        return str(self.status) == "True"


@dataclass(eq=False)
class Manifest:
    """One Kubernetes object. A part is validated when it is read, since most parts never are."""

    kind: str
    fields: dict[str, Any]
    place: Place

    def get(self, *keys: str | int) -> Any:
        """Return the value under these keys, or None if there is none."""
        value: Any = self.fields
        for depth, key in enumerate(keys):
            if isinstance(key, int):  # of a list that has been validated
                value = value[key]
            elif isinstance(value, dict | None):
                value = (value or {}).get(key)
            else:
                raise self.place.at(*keys[:depth]).error("needs a mapping")
        return value

    def read(self, model: type[Model], *keys: str | int) -> Model:
        """Validate the mapping under these keys. A missing one counts as empty."""
        given = self.get(*keys)
        with errors_at(self.place, *keys):
            return model.model_validate({} if given is None else given)

    @cached_property
    def metadata(self) -> ObjectMeta:
        return self.read(ObjectMeta, "metadata")

    @cached_property
    def name(self) -> str:
        """The name of an object that must have one."""
        return self.read(NamedRecord, "metadata").name


ByKind = dict[str, list[Manifest]]


def note_names(tally: RowTally, what: str, names: Iterable[str], most: int = 10) -> None:
    """Add a note with the first few names that it is true of, unless there are none."""
    if found := sorted(set(names)):
        more = f" and {len(found) - most:,} more" if len(found) > most else ""
        shown = (name if name.isprintable() else repr(name) for name in found[:most])
        tally.notes.append(f"{what}: {', '.join(name[:120] for name in shown)}{more}")


def has_objects(source: Source) -> bool:
    return source.has_keys("apiVersion") or source.has_keys("kind", "metadata")


def manifests_in(folder: Path, limit: int) -> list[Source]:
    """Return the files of Kubernetes objects in a folder. Like kubectl, this skips subfolders."""
    named = (local_file(path) for path in matching(folder, "*") if FILE_NAME.fullmatch(path.name))
    return list(filter(has_objects, (Source(p, limit) for p in filter(os.path.isfile, named))))


def note_subfolders(folder: Path, tally: RowTally) -> None:
    within = (path for path in matching(folder, "*/*") if FILE_NAME.fullmatch(path.name))
    names = sorted({path.parent.name for path in within if not path.parent.name.startswith(".")})
    note_names(tally, "subfolders that are not read", names)


def objects_in(fields: Any, place: Place, kind: str, repeated: RepeatedKeys) -> Iterator[Manifest]:
    """Yield an object, or the items of a list of objects. `kind` counts if it states none."""
    with errors_at(place):
        meta = TypeMeta.model_validate(fields)
    if not (kind := meta.kind or kind):
        raise place.error("has no kind")
    if (*place.path, "kind") in repeated:
        raise place.at("kind").error("is given twice. Is a --- or a - missing between two objects?")
    manifest = Manifest(kind, fields, place)
    if kind.endswith("List") and "items" in fields:
        if len(place.path) > yaml12.MAX_STREAM_DEPTH:  # JSON's parser has no such limit
            raise place.error(yaml12.TOO_DEEP.format(yaml12.MAX_STREAM_DEPTH))
        for index, item in enumerate(manifest.read(ObjectList).items):
            # The API's own lists, such as a PodList, leave out their items' kind.
            yield from objects_in(item, place.at("items", index), kind[:-4], repeated)
        return
    group = str(meta.api_version).rpartition("/")[0]
    if kind in (*POD_KINDS, "Node") and "." in group and manifest.get("spec", "template") is None:
        manifest.kind += f".{group}"  # an add-on's kind that only shares a name, as Volcano's Job
    yield manifest


def objects(source: Source, tally: RowTally) -> Iterator[Manifest]:
    """Yield each object of a source's files, their documents and the lists in them.

    Of two equal keys the last counts, as it does for Helm, whose charts often repeat a label.
    """
    overridden: set[str] = set()
    for file in source.each:
        document, repeated = file.document(many=True, costs=COSTS), RepeatedKeys()
        for index, fields in enumerate(document.load(repeated)):
            if fields not in (None, {}):
                for manifest in objects_in(fields, Place(document, path=(index,)), "", repeated):
                    tally.rows += 1
                    yield manifest
        overridden |= {str(path[-1]) for path, differs in repeated.items() if differs}
    note_names(tally, "keys that are given two values, of which the last counts", overridden)
