"""Kubernetes objects and quantities, which manifests and lists of nodes share."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from gpuacs.errors import quoted
from gpuacs.text import units
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.header import folded
from gpuacs.text.source import Source

QUANTITY = re.compile(
    r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
SUFFIXES |= {f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)}
GPU = re.compile(r"[^/]+/gpu|gpu\.intel\.com/(i915|xe)")
RUNNERS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job", "Pod")
KNOWN_KINDS = {folded(kind): kind for kind in (*RUNNERS, "AppGroup", "Node", "List")}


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


def resources(listed: Entry) -> Resources:
    gpus = [
        listed.get(key, lambda value: quantity(value, 1, units.MAX_GPUS), 0)
        for key in listed.fields
        if GPU.fullmatch(key)
    ]
    return Resources(
        listed.get("cpu", lambda value: quantity(value, 1000, units.CPU.most), None),
        listed.get("memory", lambda value: quantity(value, 1, units.MEMORY.most), None),
        sum(gpus) if gpus else None,
    )


def kind_name(value: object) -> str:
    """A misspelt kind would be skipped as one of no interest."""
    kind = as_name(value)
    if kind != (meant := KNOWN_KINDS.get(folded(kind), kind)):
        raise ValueError(f'{quoted(kind)} is not a kind. Did you mean "{meant}"?')
    return kind


def objects(source: Source) -> Iterator[tuple[str, Entry]]:
    """Each object with its kind, from all documents and the lists in them."""
    document = source.document(many=True)
    for index, fields in enumerate(document.load()):
        if fields is None:
            continue
        top = Entry(document, (index,), fields).expect()
        kind = top.need("kind", kind_name)
        if not kind.endswith("List") or "items" not in fields:
            yield kind, top
            continue
        for item in top.entries("items"):  # the API's own lists leave out their items' kind
            yield item.get("kind", kind_name, kind[:-4]) or item.need("kind", kind_name), item
