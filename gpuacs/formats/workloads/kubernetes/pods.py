"""What a Kubernetes pod takes of a node, by the rules of its API server and scheduler."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple

from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import Resources, gpus_under, resources
from gpuacs.workload.assembly import Container, Range

RESOURCE_KEYS = ("requests", "limits", "claims")
NAMES = ("cpu", "memory", "GPUs")
RESERVE = "(reserve)"  # no real container can have this name
GPU_ANNOTATION = "alibabacloud.com/gpu-count"  # how the pods of Alibaba's trace ask for GPUs

STANDARD = ("cpu", "memory", "ephemeral-storage")
EXTENDED = re.compile(r".+/.+|hugepages-.+")
SIZING_KEYS = ("replicas", "parallelism", "completions", "initContainers", "resources")


class Need(NamedTuple):
    """The request and the limit of one resource. Each is None where there is none."""

    request: int | None = None
    limit: int | None = None

    @property
    def range(self) -> Range:
        """Without a limit, no more than the request is taken."""
        return self.request or 0, max(self.request or 0, self.limit or 0)

    def otherwise(self, default: "Need") -> "Need":
        return Need(first_of(self.request, default.request), first_of(self.limit, default.limit))


NO_DEFAULTS = (Need(),) * len(NAMES)


def first_of(*amounts: int | None) -> int | None:
    return next((each for each in amounts if each is not None), None)


@lru_cache(maxsize=1024)
def meant(key: str) -> str:
    return next(iter(get_close_matches(key[:80], SIZING_KEYS, n=1, cutoff=0.85)), key)


def check_spelling(entry: Entry) -> None:
    """Keys of no interest are ignored, and so would be a slip that kubectl refuses."""
    for key in entry.fields:
        if key in ("requests", "limits"):
            raise entry.error("belongs under resources. Check its indent.", key)
        if meant(key) != key:
            raise entry.error(f'unknown key. Did you mean "{meant(key)}"?', key)


def stated_resources(listed: Entry) -> Resources:
    for key in listed.fields:
        if key not in STANDARD and not EXTENDED.fullmatch(key):
            advice = suggestion(key, (*STANDARD, "nvidia.com/gpu"))
            raise listed.error(f"is not a resource. {advice}", key)
    return resources(listed)


def stated_needs(holder: Entry) -> list[Need]:
    """The CPU, memory and GPUs under the `resources` of a container or a pod."""
    check_spelling(holder)
    stated = holder.child("resources").expect(RESOURCE_KEYS)
    requests, limits = (stated_resources(stated.child(end)) for end in ("requests", "limits"))
    needs = list(map(Need, requests, limits))
    for name, (request, limit) in zip(NAMES, needs, strict=True):
        if limit is not None and (request or 0) > limit:
            raise stated.error(f"requests more {name} than its limit", "requests")
    return needs


def capped(ranges: list[Range], room: int) -> list[Range]:
    """Lowers the maximums in proportion, until together they exceed the minimums by `room`."""
    wanted = [0, *accumulate(high - low for low, high in ranges)]
    if wanted[-1] <= room:
        return ranges
    shares = pairwise(each * room // wanted[-1] for each in wanted)
    return [(low, low + end - start) for (low, _), (start, end) in zip(ranges, shares, strict=True)]


@dataclass(eq=False)
class Pod:
    """A Pod, or a template for one. Its methods take a resource's place in NAMES."""

    entry: Entry
    defaults: Sequence[Need] = NO_DEFAULTS  # for its containers, from a LimitRange
    class_overhead: Entry | None = None  # of its RuntimeClass

    def __post_init__(self) -> None:
        self.spec = self.entry.child("spec")
        if not (lasting := self.spec.entries("containers")):
            raise self.spec.error("needs at least one container")
        initial = self.spec.entries("initContainers")
        self.holders = lasting + initial
        self.lasts = [True] * len(lasting)  # a sidecar is an init container that lasts
        self.lasts += [each.fields.get("restartPolicy") == "Always" for each in initial]
        self.first_initial = len(lasting)
        self.stated = [stated_needs(holder) for holder in self.holders]
        self.own = stated_needs(self.spec)

    @property
    def overhead(self) -> Entry:
        own = self.spec.child("overhead")
        return own if own.fields else self.class_overhead or own

    def needs(self, place: int) -> list[Need]:
        """Of each container. A request defaults to the stated limit before a LimitRange applies."""
        stated = (needs[place] for needs in self.stated)
        return [
            Need(first_of(*need), need.limit).otherwise(self.defaults[place]) for need in stated
        ]

    def peak(self, amounts: Sequence[int | None]) -> int | None:
        """The most that the containers have at once, or None if none has an amount.

        An init container runs alone but for the sidecars before it.
        """
        if first_of(*amounts) is None:
            return None
        sidecars = at_start = 0
        initial = slice(self.first_initial, None)
        for amount, lasts in zip(amounts[initial], self.lasts[initial], strict=True):
            at_start = max(at_start, sidecars + (amount or 0))
            sidecars += (amount or 0) * lasts
        return max(at_start, sidecars + sum(filter(None, amounts[: self.first_initial])))

    def whole(self, place: int) -> Need:
        """Of the pod without its overhead. What it does not state itself comes from its parts."""
        own, needs = self.own[place], self.needs(place)
        if not any(first_of(*each[place]) is not None for each in self.stated):
            own = Need(first_of(*own), own.limit)
        return own.otherwise(Need(*map(self.peak, zip(*needs, strict=True))))

    def excess(self) -> str | None:
        """The resource of which the containers request more than the pod's own amount, if any."""
        for place, name in enumerate(NAMES):
            own = first_of(*self.own[place])
            if own is not None and own < (self.peak([n.request for n in self.needs(place)]) or 0):
                return name
        return None

    def ranges(self, place: int, overhead: int) -> list[Range]:
        """Of each container that lasts, and then of the rest that the pod has set aside."""
        every = [need.range for need in self.needs(place)]
        low, high = self.whole(place).range
        if self.own[place].limit is None:
            high = max(high, self.peak([most for _, most in every]) or 0)
        lasting = [each for each, lasts in zip(every, self.lasts, strict=True) if lasts]
        lasting = capped(lasting, high - low)
        least, most = map(sum, zip(*lasting, strict=True))
        return [*lasting, (low - least + overhead, high - most + overhead)]

    @cached_property
    def containers(self) -> list[Container]:
        """Its containers and sidecars, and one more if it sets anything else aside."""
        names: dict[str, None] = {}
        for holder in (each for each, lasts in zip(self.holders, self.lasts, strict=True) if lasts):
            if (name := holder.need("name", as_name)) in names:
                cause = f"{quoted(name)} names another container of this pod too"
                raise holder.error(cause, "name")
            names[name] = None
        overhead = enumerate(resources(self.overhead))
        cpu, ram, gpu = (self.ranges(place, amount or 0) for place, amount in overhead)
        gpus = [high for _, high in gpu]
        annotated = gpus_under(self.entry.child("metadata", "annotations"), GPU_ANNOTATION)
        gpus[0] += max(0, math.ceil(annotated) - sum(gpus))
        *found, rest = map(Container, (*names, RESERVE), repeat(""), cpu, ram, gpus)
        return [*found, rest] if any((*rest.cpu, *rest.ram, rest.gpu)) else found
