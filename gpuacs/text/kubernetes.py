"""Kubernetes objects, quantities and resources, which manifests and lists of nodes share."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from gpuacs.errors import quoted
from gpuacs.text import units, yaml12
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.yaml12 import RepeatedKeys

QUANTITY = re.compile(
    r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
SUFFIXES |= {f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)}

VENDORS_GPU = re.compile(r"[^/]+/gpu|gpu\.intel\.com/(i915|xe)|alpha\.kubernetes\.io/nvidia-gpu")
# Schedulers' own names for the same devices, with the amount that makes one GPU.
SCHEDULERS_GPU = {
    "alibabacloud.com/gpu-count": 1,
    "aliyun.com/gpu-count": 1,
    "volcano.sh/gpu-number": 1,
    "tencent.com/vcuda-core": 100,
    **{
        f"{domain}/{name}": 100
        for domain in ("koordinator.sh", "kubernetes.io")
        for name in ("gpu", "gpu-core", "gpu-memory-ratio")
    },
}

RUNNERS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "Pod")
OTHERS_READ = ("AppGroup", "HorizontalPodAutoscaler", "ScaledObject", "LimitRange", "RuntimeClass")
KNOWN_KINDS = {folded(kind): kind for kind in (*RUNNERS, *OTHERS_READ, "Node", "List")}
FILE_NAME = re.compile(r".*\.(ya?ml|json)(\.gz)?", re.IGNORECASE)


class Resources(NamedTuple):
    """None where a list of resources states none."""

    cpu: int | None
    memory: int | None
    gpu: int | None


def quantity(value: object, scale: int, most: int) -> int:
    """In parts of 1/scale, rounded up as Kubernetes does."""
    text = str(value).strip()
    if len(text) > units.LONGEST or not (found := QUANTITY.fullmatch(text)):
        raise ValueError(f"{quoted(value)} is not a Kubernetes quantity such as 2, 250m or 512Mi")
    size = SUFFIXES[found[3]] if found[3] else Fraction(10) ** int(found[2] or 0)
    if (amount := math.ceil(Fraction(found[1]) * size * scale)) > most:
        raise ValueError(f"{quoted(value)} is above the limit of {most // scale:,}")
    return amount


def is_gpu(key: str) -> bool:
    return key in SCHEDULERS_GPU or bool(VENDORS_GPU.fullmatch(key))


def gpus_under(listed: Entry, key: str) -> Fraction:
    one = 1000 * SCHEDULERS_GPU.get(key, 1)
    amount = listed.get(key, lambda value: quantity(value, 1000, one * units.MAX_GPUS), 0)
    return Fraction(amount, one)


def gpus(listed: Entry) -> int | None:
    """Whole GPUs. Vendors' add up, but a node lists the same ones again under schedulers' names."""
    found = {key: gpus_under(listed, key) for key in listed.fields if is_gpu(key)}
    of_vendors = sum(math.ceil(found[key]) for key in found if key not in SCHEDULERS_GPU)
    return max(of_vendors, *map(math.ceil, found.values())) if found else None


def resources(listed: Entry) -> Resources:
    return Resources(
        listed.get("cpu", lambda value: quantity(value, 1000, units.CPU.most), None),
        listed.get("memory", lambda value: quantity(value, 1, units.MEMORY.most), None),
        gpus(listed),
    )


def note_names(tally: RowTally, what: str, names: Iterable[str], most: int = 10) -> None:
    """Notes something with the first few names that it is true of, unless there are none."""
    if found := sorted(set(names)):
        more = f" and {len(found) - most:,} more" if len(found) > most else ""
        shown = (name if name.isprintable() else repr(name) for name in found[:most])
        tally.notes.append(f"{what}: {', '.join(name[:120] for name in shown)}{more}")


def note_resources(
    tally: RowTally, lists: Iterable[Entry], unremarked: tuple[str, ...] = ()
) -> None:
    """Notes what these lists state that cores, memory and a count of like GPUs cannot hold."""
    ignored, shares, vendors = set(), set(), set()
    for listed in lists:
        for key, value in listed.fields.items():
            if key in ("cpu", "memory") or key.startswith(unremarked) or value in (None, 0, "0"):
                continue
            if not is_gpu(key):
                ignored.add(key)
                continue
            if gpus_under(listed, key).denominator > 1:
                shares.add(key)
            if key not in SCHEDULERS_GPU:
                vendors.add(key)
    note_names(tally, "resources that are ignored", ignored)
    note_names(tally, "shares of a GPU that are rounded up to whole ones", shares)
    note_names(tally, "kinds of GPU that are not told apart", vendors if len(vendors) > 1 else ())


def has_objects(source: Source) -> bool:
    return source.has_keys("apiVersion") or source.has_keys("kind", "metadata")


def manifests_in(folder: Path, limit: int) -> list[Source]:
    """The files of Kubernetes objects in a folder. Like kubectl, this leaves subfolders out."""
    named = sorted(path for path in folder.glob("*") if FILE_NAME.fullmatch(path.name))
    return list(filter(has_objects, (Source(p, limit) for p in filter(os.path.isfile, named))))


def note_subfolders(folder: Path, tally: RowTally) -> None:
    within = (path for path in folder.glob("*/*") if FILE_NAME.fullmatch(path.name))
    names = sorted({path.parent.name for path in within if not path.parent.name.startswith(".")})
    note_names(tally, "subfolders that are not read", names)


def kind_name(value: object) -> str:
    """A misspelt kind would be skipped as one of no interest."""
    kind = as_name(value)
    if kind != (meant := KNOWN_KINDS.get(folded(kind), kind)):
        raise ValueError(f'{quoted(kind)} is not a kind. Did you mean "{meant}"?')
    return kind


def qualified(kind: str, entry: Entry) -> str:
    """Adds the API group to an add-on's kind that only shares a name, as Volcano's Job does."""
    if kind not in (*RUNNERS, "Node"):
        return kind
    group = entry.get("apiVersion", as_name, "").rpartition("/")[0]
    return f"{kind}.{group}" if "." in group and not entry.child("spec").has("template") else kind


def unpacked(kind: str, entry: Entry, repeated: RepeatedKeys) -> Iterator[tuple[str, Entry]]:
    if (*entry.path, "kind") in repeated:
        raise entry.error("is given twice. Is a --- or a - missing between two objects?", "kind")
    if not kind.endswith("List") or "items" not in entry.fields:
        yield qualified(kind, entry), entry
        return
    if len(entry.path) > yaml12.MAX_STREAM_DEPTH:  # JSON's parser has no such limit
        raise entry.error(yaml12.TOO_DEEP.format(yaml12.MAX_STREAM_DEPTH))
    for item in entry.entries("items"):  # the API's own lists leave out their items' kind
        own = item.get("kind", kind_name, kind[:-4]) or item.need("kind", kind_name)
        yield from unpacked(own, item, repeated)


def objects(source: Source, tally: RowTally) -> Iterator[tuple[str, Entry]]:
    """Each object with its kind, from all files, their documents and the lists in them.

    Of two equal keys the last counts, as it does for Helm, whose charts often repeat a label.
    """
    overridden: set[str] = set()
    for file in (source, *source.others):
        document, repeated = file.document(many=True), RepeatedKeys()
        for index, fields in enumerate(document.load(repeated)):
            if fields not in (None, {}):
                top = Entry(document, (index,), fields).expect()
                for found in unpacked(top.need("kind", kind_name), top, repeated):
                    tally.rows += 1
                    yield found
        overridden |= {str(path[-1]) for path, differs in repeated.items() if differs}
    note_names(tally, "keys that are given two values, of which the last counts", overridden)
