"""What a Kubernetes pod takes of a node, by the rules of its API server and scheduler."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import Manifest, NamedRecord
from gpuacs.formats.kubernetes.resources import ResourceList, amount_under, gpus_under
from gpuacs.formats.workloads.kubernetes.specs import (
    RESOURCES,
    ContainerSpec,
    PodTemplate,
    Requirement,
    first_stated,
)
from gpuacs.text.validation import errors_at
from gpuacs.workload.assembly import Container, Range

RESERVE = "(reserve)"  # no real container can have this name
GPU_ANNOTATION = "alibabacloud.com/gpu-count"  # how the pods of Alibaba's trace ask for GPUs
SHARES = {"alibabacloud.com/gpu-milli": 1, "gpu-fraction": WHOLE_GPU}  # with their scales
NO_DEFAULTS = (Requirement(),) * len(RESOURCES)


def capped(ranges: list[Range], room: int) -> list[Range]:
    """Lower the maximums in proportion, until together they exceed the minimums by `room`."""
    wanted = [0, *accumulate(high - low for low, high in ranges)]
    if wanted[-1] <= room:
        return ranges
    shares = pairwise(each * room // wanted[-1] for each in wanted)
    return [(low, low + end - start) for (low, _), (start, end) in zip(ranges, shares, strict=True)]


class KubernetesPod:
    """The pod or template under some keys of an object. A `resource` is an index of RESOURCES."""

    def __init__(self, manifest: Manifest, *keys: str | int) -> None:
        template = manifest.read(PodTemplate, *keys)
        self.manifest, self.keys, self.namespace = manifest, keys, manifest.metadata.namespace
        self.place = manifest.place.at(*keys)
        self.metadata, self.spec, self.status = template.metadata, template.spec, template.status
        self.all_containers = self.spec.containers + self.spec.init_containers
        # A sidecar is an init container that keeps running.
        self.keeps_running = [True] * len(self.spec.containers)
        self.keeps_running += [c.restart_policy == "Always" for c in self.spec.init_containers]
        self.stated = [each.resources.by_resource for each in self.all_containers]
        self.pod_level = self.spec.resources.by_resource
        self.defaults: Sequence[Requirement] = NO_DEFAULTS  # for its containers, by a LimitRange
        self.overhead = self.spec.overhead
        if name := self.overcommitted():
            cause = f"has less {name} than the pod's containers request"
            raise self.place.at("spec", "resources").error(cause)

    def requirements(self, resource: int) -> list[Requirement]:
        """Return each container's. A request defaults to the limit before a LimitRange applies."""
        stated, default = (each[resource] for each in self.stated), self.defaults[resource]
        return [Requirement(first_stated(*r), r.limit).with_default(default) for r in stated]

    def peak(self, amounts: Sequence[int | None]) -> int | None:
        """Return the most that the containers have at once, or None if none has an amount.

        An init container runs alone but for the sidecars before it.
        """
        if first_stated(*amounts) is None:
            return None
        sidecars = at_start = 0
        first_init = len(self.spec.containers)
        for amount, stays in zip(
            amounts[first_init:], self.keeps_running[first_init:], strict=True
        ):
            at_start = max(at_start, sidecars + (amount or 0))
            sidecars += (amount or 0) * stays
        return max(at_start, sidecars + sum(filter(None, amounts[:first_init])))

    def total(self, resource: int) -> Requirement:
        """Return the pod's requirement without its overhead: its own, or else its containers'."""
        own, parts = self.pod_level[resource], self.requirements(resource)
        if not any(first_stated(*each[resource]) is not None for each in self.stated):
            own = Requirement(first_stated(*own), own.limit)
        return own.with_default(Requirement(*map(self.peak, zip(*parts, strict=True))))

    def overcommitted(self) -> str | None:
        """Return a resource of which the containers request more than the pod states, if any."""
        for resource, name in enumerate(RESOURCES):
            if (own := first_stated(*self.pod_level[resource])) is None:
                continue
            if own < (self.peak([each.request for each in self.requirements(resource)]) or 0):
                return name
        return None

    def ranges(self, resource: int, overhead: int) -> list[Range]:
        """Return the range of each running container, and then of the rest that the pod holds."""
        every = [each.range for each in self.requirements(resource)]
        low, high = self.total(resource).range
        if self.pod_level[resource].limit is None:
            high = max(high, self.peak([most for _, most in every]) or 0)
        running = capped(list(compress(every, self.keeps_running)), high - low)
        least, most = map(sum, zip(*running, strict=True))
        return [*running, (low - least + overhead, high - most + overhead)]

    def keyed(self) -> Iterator[tuple[tuple[str, int], ContainerSpec]]:
        """Yield all the containers, each with its keys in the pod's spec."""
        for key, own in (
            ("containers", self.spec.containers),
            ("initContainers", self.spec.init_containers),
        ):
            yield from (((key, index), each) for index, each in enumerate(own))

    @property
    def running(self) -> list[ContainerSpec]:
        return list(compress(self.all_containers, self.keeps_running))

    def names(self) -> list[str]:
        """Return the names of the containers that keep running, which must differ."""
        names: dict[str, None] = {}
        for key, each in compress(self.keyed(), self.keeps_running):
            with errors_at(self.place, "spec", *key):
                name = NamedRecord(name=each.name).name
            if name in names:
                cause = f"{quoted(name)} names another container of this pod too"
                raise self.place.at("spec", *key, "name").error(cause)
            names[name] = None
        return list(names)

    @cached_property
    def containers(self) -> list[Container]:
        """Its containers and sidecars, and one more if the pod holds anything beyond them."""
        overhead = enumerate(self.overhead.amounts if self.overhead else (0, 0, 0))
        cpu, ram, gpu = (self.ranges(resource, amount or 0) for resource, amount in overhead)
        gpus = [high for _, high in gpu]
        with errors_at(self.place, "metadata", "annotations"):
            annotated = gpus_under(self.metadata.annotations, GPU_ANNOTATION)
        gpus[0] += max(0, math.ceil(annotated) - sum(gpus))
        *found, rest = map(Container, (*self.names(), RESERVE), repeat(""), cpu, ram, gpus)
        return [*found, rest] if any((*rest.cpu, *rest.ram, rest.gpu)) else found

    def annotated_share(self) -> int:
        """Return the thousandths of one GPU that an annotation asks for, or 0."""
        with errors_at(self.place, "metadata", "annotations"):
            stated = self.metadata.annotations
            return max(amount_under(stated, key, scale, WHOLE_GPU) for key, scale in SHARES.items())

    @cached_property
    def sharing_containers(self) -> list[Container]:
        """Its containers, with each share of one GPU as it is and not rounded up."""
        found = list(self.containers)
        for index, (key, each) in enumerate(compress(self.keyed(), self.keeps_running)):
            end = "limits" if each.resources.limits.gpu else "requests"
            with errors_at(self.place, "spec", *key, "resources", end):
                share = math.ceil(getattr(each.resources, end).gpu_part() * WHOLE_GPU)
            if found[index].gpu == 1 and 0 < share < WHOLE_GPU:
                found[index] = found[index]._replace(gpu=0, gpu_share=share)
        if (share := self.annotated_share()) and sum(each.gpu for each in found) <= 1:
            found = [each._replace(gpu=0, gpu_share=0) for each in found]
            found[0] = found[0]._replace(gpu=share // WHOLE_GPU, gpu_share=share % WHOLE_GPU)
        return found

    def resource_lists(self) -> Iterator[ResourceList]:
        if self.overhead:
            yield self.overhead
        for each in (self.spec.resources, *(own.resources for own in self.all_containers)):
            yield from (each.requests, each.limits)

    @property
    def gpu_names(self) -> tuple[str, ...]:
        return tuple(sorted({name for each in self.resource_lists() for name in each.gpu_names}))

    @property
    def further_resources(self) -> tuple[tuple[str, int], ...]:
        """What it requests of the resources that are only counted."""
        stated = []
        for keys, each in (
            *((key, c.resources) for key, c in self.keyed()),
            ((), self.spec.resources),
        ):
            with errors_at(self.place, "spec", *keys, "resources", "limits"):
                limits = each.limits.further()
            with errors_at(self.place, "spec", *keys, "resources", "requests"):
                stated.append(limits | each.requests.further())
        own = stated.pop()
        names = {name for each in stated for name in each}
        totals = {name: self.peak([each.get(name) for each in stated]) or 0 for name in names} | own
        return tuple(sorted(each for each in totals.items() if each[1]))

    def unstated(self, resource: int) -> int:
        """Return how many containers request none of a resource. A score assumes some for each."""
        if first_stated(*self.pod_level[resource]) is not None:
            return 0
        running = compress(self.requirements(resource), self.keeps_running)
        return sum(each.request is None for each in running)
