"""What Kubernetes does to a pod as it creates it, by LimitRanges and RuntimeClasses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuacs.formats.workloads.kubernetes.pods import (
    NAMES,
    NO_DEFAULTS,
    Need,
    Pod,
    first_of,
    stated_resources,
)
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import Resources, quantity

LIMIT_KEYS = ("type", "min", "max", "default", "defaultRequest", "maxLimitRequestRatio")


def namespace_of(entry: Entry) -> str:
    metadata = entry.child("metadata")
    return metadata.need("namespace", as_name) if metadata.fields.get("namespace") else "default"


class Bounds(NamedTuple):
    """An item of a LimitRange."""

    is_of_pod: bool
    least: Resources
    most: Resources
    ratio: Resources  # of limit to request, in thousandths
    defaults: list[Need]

    @classmethod
    def of(cls, item: Entry) -> "Bounds":
        """A default limit falls back on max, and a default request on that and then on min."""
        least, most, limit, request = (stated_resources(item.child(k)) for k in LIMIT_KEYS[1:5])
        limits = list(map(first_of, limit, most))
        defaults = list(map(Need, map(first_of, request, limits, least), limits))
        cpu, memory = (
            item.child("maxLimitRequestRatio").get(key, lambda v: quantity(v, 1000, 10**15), None)
            for key in ("cpu", "memory")
        )
        return cls(
            item.fields["type"] == "Pod", least, most, Resources(cpu, memory, None), defaults
        )

    def breaches(self, pod: Pod) -> Iterator[str]:
        for place, name in enumerate(NAMES):
            least, most, ratio = self.least[place], self.most[place], self.ratio[place]
            for request, limit in [pod.whole(place)] if self.is_of_pod else pod.needs(place):
                if least and (request or 0) < least:
                    yield f"{name} below min"
                if most is not None and (limit is None or max(limit, request or 0) > most):
                    yield f"{name} not limited to max"
                if ratio and not (request and limit and limit * 1000 <= request * ratio):
                    yield f"{name} beyond maxLimitRequestRatio"


class RefusedError(Exception):
    """Kubernetes would not create the pod, for this cause."""


def checked(pod: Pod) -> Pod:
    if name := pod.excess():
        raise pod.spec.error(f"has less {name} than the pod's containers request", "resources")
    return pod


class Admission:
    def __init__(self, limit_ranges: list[Entry], runtime_classes: list[Entry]) -> None:
        self.bounds: dict[str, list[Bounds]] = defaultdict(list)
        for entry in limit_ranges:
            items = entry.child("spec").entries("limits", LIMIT_KEYS)
            self.bounds[namespace_of(entry)] += [
                Bounds.of(item)
                for item in items
                if item.need("type", as_name) in ("Container", "Pod")
            ]
        self.classes = {e.child("metadata").need("name", as_name): e for e in runtime_classes}

    def defaults(self, namespace: str) -> Sequence[Need]:
        """Kubernetes leaves open which of two defaults counts. Here it is the first."""
        found: Sequence[Need] = NO_DEFAULTS
        for bounds in self.bounds.get(namespace, ()):
            if not bounds.is_of_pod:
                found = list(map(Need.otherwise, found, bounds.defaults))
        return found

    def runtime_class(self, spec: Entry) -> Entry | None:
        return self.classes.get(str(spec.fields.get("runtimeClassName")))

    def create(self, template: Entry, namespace: str) -> Pod:
        """The pod that Kubernetes would make of a template. Raises a RefusedError if none."""
        pod = checked(Pod(template))
        if runtime_class := self.runtime_class(pod.spec):
            pod.class_overhead = runtime_class.child("overhead", "podFixed")
        pod.defaults = self.defaults(namespace)
        for bounds in self.bounds.get(namespace, ()):
            if cause := next(bounds.breaches(pod), None):
                raise RefusedError(cause)
        for place, name in enumerate(NAMES):
            if any(n.limit is not None and (n.request or 0) > n.limit for n in pod.needs(place)):
                raise RefusedError(f"{name} above the default limit")
        if excess := pod.excess():
            raise RefusedError(f"default {excess} above the pod's own")
        return pod
