"""The fields that are read of pods, and of the objects that run them.

A field of type Any is only compared, or tested for being set.
"""

import re
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, model_validator

from gpuacs.errors import suggestion
from gpuacs.formats.kubernetes.objects import ApiRecord, StatusCondition, TemplateMeta
from gpuacs.formats.kubernetes.resources import ResourceList
from gpuacs.text.units import truth, whole_number
from gpuacs.text.validation import EMPTY, FieldError, Items, Microseconds
from gpuacs.workload.assembly import Range

RESOURCES = ("cpu", "memory", "GPUs")  # as messages name them, in the order of Amounts
STANDARD_RESOURCES = ("cpu", "memory", "ephemeral-storage")
EXTENDED_RESOURCE = re.compile(r".+/.+|hugepages-.+")
SIZING_KEYS = ("replicas", "parallelism", "completions", "initContainers", "resources")


def count(value: object) -> int:
    return whole_number(value, 0, 2**31 - 1)


def count_indexes(value: object) -> int:
    """Return how many indexes a list such as 1,3-5 names."""
    spans = [[*map(count, part.split("-"))] for part in str(value).split(",") if part]
    return sum(max(span) - min(span) + 1 for span in spans)


def first_stated(*amounts: int | None) -> int | None:
    """Return the first amount that is not None, if any."""
    for amount in amounts:
        if amount is not None:
            return amount
    return None


@lru_cache(maxsize=1024)
def intended_key(key: str) -> str:
    """Return the sizing key that this key misspells, or else the key itself."""
    return next(iter(get_close_matches(key[:80], SIZING_KEYS, n=1, cutoff=0.85)), key)


Count = Annotated[int, PlainValidator(count)]


class Requirement(NamedTuple):
    """The request and the limit of one resource. Each is None where there is none."""

    request: int | None = None
    limit: int | None = None

    @property
    def range(self) -> Range:
        """The least and the most that is taken. Without a limit, both are the request."""
        return self.request or 0, max(self.request or 0, self.limit or 0)

    def with_default(self, default: "Requirement") -> "Requirement":
        return Requirement(*map(first_stated, self, default))


class PodResourceList(ResourceList):
    """A list of resources in which a name that Kubernetes would refuse is an error."""

    @model_validator(mode="before")
    @classmethod
    def check_names(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in STANDARD_RESOURCES and not EXTENDED_RESOURCE.fullmatch(key):
                advice = suggestion(key, (*STANDARD_RESOURCES, "nvidia.com/gpu"))
                raise FieldError((key,), f"is not a resource. {advice}")
        return given


class ResourceRequirements(ApiRecord, extra="forbid"):
    requests: PodResourceList = EMPTY
    limits: PodResourceList = EMPTY
    claims: Any = None

    @cached_property
    def by_resource(self) -> list[Requirement]:
        """The requirement for each of RESOURCES."""
        return list(map(Requirement, self.requests.amounts, self.limits.amounts))

    @model_validator(mode="after")
    def check_limits(self) -> Self:
        for name, (request, limit) in zip(RESOURCES, self.by_resource, strict=True):
            if limit is not None and (request or 0) > limit:
                raise FieldError(("requests",), f"requests more {name} than its limit")
        return self


NO_REQUIREMENTS: Any = Field(default_factory=cache(ResourceRequirements))  # one, shared by all


class SpellCheckedRecord(ApiRecord):
    """A mapping in which a misspelt or misplaced size is an error, as it is for kubectl."""

    @model_validator(mode="before")
    @classmethod
    def check_spelling(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key in ("requests", "limits"):
                raise FieldError((key,), "belongs under resources. Check its indent.")
            if intended_key(key) != key:
                raise FieldError((key,), f'unknown key. Did you mean "{intended_key(key)}"?')
        return given


class ContainerSpec(SpellCheckedRecord):
    name: Any = None
    resources: ResourceRequirements = NO_REQUIREMENTS
    restart_policy: Any = None
    ports: Items[dict[str, Any]] = ()


class ResourceClaim(ApiRecord):
    name: Any = None
    resource_claim_name: Any = None
    resource_claim_template_name: Any = None
    source: "ResourceClaim | None" = None  # where those two were before Kubernetes 1.31


class PodSpec(SpellCheckedRecord, extra="allow"):
    """A pod's spec. Its other keys are kept, for the note on scheduling rules."""

    containers: Items[ContainerSpec] = ()
    init_containers: Items[ContainerSpec] = ()
    resources: ResourceRequirements = NO_REQUIREMENTS
    overhead: ResourceList | None = None
    runtime_class_name: Any = None
    scheduler_name: Any = None
    host_network: Any = None
    volumes: Items[dict[str, Any]] = ()
    resource_claims: Items[ResourceClaim] = ()

    @model_validator(mode="after")
    def check_containers(self) -> Self:
        if not self.containers:
            raise ValueError("needs at least one container")
        return self


class RunStatus(ApiRecord):
    """The status of a pod, or of an object that runs pods."""

    phase: Any = None
    completion_time: Any = None
    conditions: Items[StatusCondition] = ()

    @property
    def true_conditions(self) -> set[str]:
        return {str(each.type) for each in self.conditions if each.holds}


class PodTemplate(ApiRecord):
    """A Pod, or a template for one."""

    metadata: TemplateMeta = EMPTY
    spec: PodSpec = EMPTY
    status: RunStatus = Field(default_factory=cache(RunStatus))


class DeadlineSpec(ApiRecord):
    active_deadline_seconds: Microseconds = 0


class ControllerSpec(SpellCheckedRecord):
    """What the spec of any object that runs pods may hold, beside its size and its template."""

    suspend: Annotated[bool, PlainValidator(truth)] = False
    volume_claim_templates: Any = None


class ReplicaSpec(ApiRecord):
    replicas: Count = 1


class JobSpec(ApiRecord):
    parallelism: Count = 1
    completions: Count | None = None


class ActiveStatus(ApiRecord):
    active: Count = 0


class JobStatus(ApiRecord):
    succeeded: Count = 0
    failed_indexes: Annotated[int, PlainValidator(count_indexes)] = 0
