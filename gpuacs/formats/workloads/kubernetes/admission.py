"""What Kubernetes does to a pod as it creates it, by LimitRanges and RuntimeClasses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import model_validator

from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest
from gpuacs.formats.kubernetes.resources import ResourceList, quantity
from gpuacs.formats.workloads.kubernetes.pods import NO_DEFAULTS, KubernetesPod
from gpuacs.formats.workloads.kubernetes.specs import (
    RESOURCES,
    PodResourceList,
    Requirement,
    first_stated,
)
from gpuacs.text.validation import EMPTY, Items, Name, parsed_by

Thousandths = Annotated[int | None, parsed_by(quantity, 1000, 10**15)]


class LimitRequestRatios(ApiRecord):
    cpu: Thousandths = None
    memory: Thousandths = None


class LimitRangeItem(ApiRecord, extra="forbid"):
    type: Name
    min: PodResourceList = EMPTY
    max: PodResourceList = EMPTY
    default: PodResourceList = EMPTY
    default_request: PodResourceList = EMPTY
    max_limit_request_ratio: LimitRequestRatios = EMPTY

    @model_validator(mode="before")
    @classmethod
    def skip_storage(cls, given: Any) -> Any:
        """Leave out the bounds of other types, such as a PersistentVolumeClaim's storage."""
        is_other = isinstance(given, dict) and given.get("type") not in ("Container", "Pod", None)
        return {"type": given["type"]} if is_other else given

    def defaults(self) -> list[Requirement]:
        """Return a container's defaults. A limit falls back on max, a request on that, then min."""
        limits = list(map(first_stated, self.default.amounts, self.max.amounts))
        requests = map(first_stated, self.default_request.amounts, limits, self.min.amounts)
        return list(map(Requirement, requests, limits))

    def violations(self, pod: KubernetesPod) -> Iterator[str]:
        """Yield each bound that the pod, or one of its containers, does not meet."""
        ratios = self.max_limit_request_ratio.cpu, self.max_limit_request_ratio.memory, None
        bounds = zip(RESOURCES, self.min.amounts, self.max.amounts, ratios, strict=True)
        for resource, (name, least, most, ratio) in enumerate(bounds):
            bounded = [pod.total(resource)] if self.type == "Pod" else pod.requirements(resource)
            for request, limit in bounded:
                if least and (request or 0) < least:
                    yield f"{name} below min"
                if most is not None and (limit is None or max(limit, request or 0) > most):
                    yield f"{name} not limited to max"
                if ratio and not (request and limit and limit * 1000 <= request * ratio):
                    yield f"{name} beyond maxLimitRequestRatio"


class LimitRangeSpec(ApiRecord):
    limits: Items[LimitRangeItem] = ()


class PodRefusedError(Exception):
    """Kubernetes would not create the pod, for this cause."""


class Admission:
    """The LimitRanges and RuntimeClasses of a cluster."""

    def __init__(self, limit_ranges: list[Manifest], runtime_classes: list[Manifest]) -> None:
        self.limits: dict[str, list[LimitRangeItem]] = defaultdict(list)  # by namespace
        for each in limit_ranges:
            self.limits[each.metadata.namespace] += each.read(LimitRangeSpec, "spec").limits
        self.runtime_classes = {each.name: each for each in runtime_classes}

    def defaults(self, namespace: str) -> Sequence[Requirement]:
        """Return a container's defaults. Of two, the first counts; Kubernetes leaves that open."""
        found: Sequence[Requirement] = NO_DEFAULTS
        for item in self.limits[namespace]:
            if item.type == "Container":
                found = list(map(Requirement.with_default, found, item.defaults()))
        return found

    def runtime_class(self, pod: KubernetesPod) -> Manifest | None:
        return self.runtime_classes.get(str(pod.spec.runtime_class_name))

    def admit(self, pod: KubernetesPod, namespace: str) -> KubernetesPod:
        """Give a new pod its overhead and its defaults, or raise a PodRefusedError."""
        has_overhead = pod.overhead and pod.overhead.model_fields_set
        if not has_overhead and (runtime_class := self.runtime_class(pod)):
            pod.overhead = runtime_class.read(ResourceList, "overhead", "podFixed")
        pod.defaults = self.defaults(namespace)
        for item in self.limits[namespace]:
            if cause := next(item.violations(pod), None):
                raise PodRefusedError(cause)
        for resource, name in enumerate(RESOURCES):
            for request, limit in pod.requirements(resource):
                if limit is not None and (request or 0) > limit:
                    raise PodRefusedError(f"{name} above the default limit")
        if excess := pod.overcommitted():
            raise PodRefusedError(f"default {excess} above the pod's own")
        return pod
