"""The `scheduler` section."""

from enum import IntEnum
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.engine.codes import Dispatch, Placement, Routing
from gpuacs.packing.elastic import DISPATCHES
from gpuacs.packing.model import Scheduler
from gpuacs.packing.neighbours import PICKS
from gpuacs.packing.queue_order import QUEUE_ORDERS
from gpuacs.scenario.elastic import ElasticScheduler, is_elastic
from gpuacs.scenario.fields import Section, check_name, number, one_of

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


class SchedulerSettings(Section):
    misplaced: ClassVar = {"priority": "is a setting of jsa. Other dispatches take a queue."}

    placement: Annotated[str, one_of("placement", [*names(Placement), *PICKS])] = "ahp"
    weights: Annotated[str | Weights, BeforeValidator(name_or_weights)] = DEFAULT_WEIGHTS
    queue: Annotated[str, one_of("queue order", QUEUE_ORDERS)] = "fcfs"
    dispatch: Annotated[str, one_of("dispatch", [*names(Dispatch), *DISPATCHES])] = "greedy"
    routing: Annotated[str, one_of("routing", names(Routing))] = "widest"
    groups: Annotated[str, one_of("grouping", ["none", "mcl"])] = "none"

    def build(self) -> Scheduler:
        given = NAMED_WEIGHTS[self.weights] if isinstance(self.weights, str) else self.weights
        weights = given.cpu, given.ram, given.fragmentation, given.bandwidth
        return Scheduler(self.placement, weights, self.queue, self.dispatch, self.routing)


def by_dispatch(given: Any) -> Any:
    return (ElasticScheduler if is_elastic(given) else SchedulerSettings).model_validate(given)


AnyScheduler = Annotated[SchedulerSettings | ElasticScheduler, BeforeValidator(by_dispatch)]
