"""The `scheduler` section."""

from enum import IntEnum
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from gpuacs.build.elastic import DISPATCHES
from gpuacs.build.model import Scheduler
from gpuacs.build.neighbours import PICKS
from gpuacs.build.queue_order import QUEUE_ORDERS
from gpuacs.engine.codes import Dispatch, OnNoRoute, Placement, Routing
from gpuacs.policies.code import Code
from gpuacs.scenario.elastic import ElasticScheduler, is_elastic
from gpuacs.scenario.fields import Section, SettingError, check_name, number, one_of
from gpuacs.scenario.own_code import AS_TEXT, KINDS, Parameters, Values, is_own, name_or_code

Weight = Annotated[float, number(0, 10**6)]


class Weights(Section):
    """Only their proportions matter."""

    cpu: Weight = 0.0
    ram: Weight = 0.0
    fragmentation: Weight = 0.0
    bandwidth: Weight = 0.0

    @model_validator(mode="after")
    def not_all_zero(self) -> Self:
        if not self.cpu + self.ram + self.fragmentation + self.bandwidth:
            raise ValueError("needs at least one weight above 0")
        return self


DEFAULT_WEIGHTS = "network"
NAMED_WEIGHTS = {
    "flat": Weights(cpu=0.25, ram=0.25, fragmentation=0.25, bandwidth=0.25),
    "consolidation": Weights(cpu=0.17, ram=0.17, fragmentation=0.5, bandwidth=0.16),
    "network": Weights(cpu=0.17, ram=0.17, fragmentation=0.16, bandwidth=0.5),
}


def name_or_weights(given: Any) -> Any:
    if isinstance(given, dict | list | Weights):
        return Weights.model_validate(given)
    return check_name(given, "set of weights", NAMED_WEIGHTS)


def names(codes: type[IntEnum]) -> list[str]:
    return [code.name.lower() for code in codes]


PLACEMENTS = [*(name for name in names(Placement) if name != "own"), *PICKS]


class SchedulerSettings(Section):
    misplaced: ClassVar = {"priority": "is a setting of jsa. Other dispatches take a queue."}

    placement: Annotated[Any, name_or_code("placement", PLACEMENTS), AS_TEXT] = "ahp"
    weights: Annotated[str | Weights, BeforeValidator(name_or_weights)] = DEFAULT_WEIGHTS
    queue: Annotated[Any, name_or_code("queue", QUEUE_ORDERS), AS_TEXT] = "fcfs"
    dispatch: Annotated[str, one_of("dispatch", [*names(Dispatch), *DISPATCHES])] = "greedy"
    routing: Annotated[str, one_of("routing", names(Routing))] = "widest"
    on_no_route: Annotated[str, one_of("rule", names(OnNoRoute))] = "retry"
    groups: Annotated[str, one_of("grouping", ["none", "mcl"])] = "none"
    parameters: Parameters = Values({})

    @model_validator(mode="after")
    def plugins_take_no_groups(self) -> Self:
        if self.groups != "none" and self.placement_kind in ("locality", "own"):
            raise SettingError(("groups",), f"{self.placement} ranks no groups")
        return self

    @model_serializer(mode="wrap")
    def without_empty_parameters(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value != {}}

    @property
    def placement_kind(self) -> str:
        return "own" if is_own(self.placement) else str(self.placement)

    def own(self) -> dict[str, Code | str]:
        """The keys that give a user's code."""
        return {key: getattr(self, key) for key in KINDS if is_own(getattr(self, key))}

    def build(self) -> Scheduler:
        """A user's code is not in it yet: see `OwnPolicies`."""
        given = NAMED_WEIGHTS[self.weights] if isinstance(self.weights, str) else self.weights
        weights = given.cpu, given.ram, given.fragmentation, given.bandwidth
        policies = self.queue, self.dispatch, self.routing
        return Scheduler(self.placement_kind, weights, *policies, on_no_route=self.on_no_route)


def by_dispatch(given: Any) -> Any:
    return (ElasticScheduler if is_elastic(given) else SchedulerSettings).model_validate(given)


AnyScheduler = Annotated[SchedulerSettings | ElasticScheduler, BeforeValidator(by_dispatch)]
