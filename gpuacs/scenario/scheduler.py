"""The `scheduler` section. Validating it runs none of a user's code, so results open safely."""

from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from gpuacs.build.problem import Scheduler
from gpuacs.build.queue_order import QUEUE_ORDERS
from gpuacs.engine.codes import Dispatch, OnNoRoute, Overrun, Placement, Preempted, Routing
from gpuacs.errors import quoted
from gpuacs.policies import files
from gpuacs.policies.capture import capture, is_policy
from gpuacs.policies.code import PolicyCode
from gpuacs.scenario.fields import (
    NULL,
    TEXT,
    Parser,
    Seconds,
    Section,
    absolute_path,
    any_of,
    array,
    check_name,
    errors_at,
    named,
    number,
    one_of,
    setting,
)
from gpuacs.text.units import TIME
from gpuacs.text.validation import FieldError

KINDS = {"placement": "placement", "queue": "queue order", "dispatch": "dispatch"}
PARAMETER = number(-1e300, 1e300)
SERVICE = number(0.001, 10**9)
MOST_THRESHOLDS = 64
MOST_NUMBERS = 2**16  # in an array
NUMBERS = array(PARAMETER.schema)
OWN_CODE = {"type": "string", "pattern": r"\.[pP][yY]: *[^ :.]+ *$"}  # FILE.py:NAME


class FrozenParameters(Mapping[str, Any]):
    """Numbers and nested tuples of them by name. They cannot change, so scenarios can be hashed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values_by_name = dict(sorted(values.items()))

    def __getitem__(self, name: str) -> Any:
        return self.values_by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.values_by_name)

    def __len__(self) -> int:
        return len(self.values_by_name)

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    def __repr__(self) -> str:
        return repr(self.values_by_name)


def number_or_array(given: Any) -> Any:
    """Return a number, or a vector or a matrix as nested tuples."""
    if isinstance(given, np.ndarray) and given.size <= MOST_NUMBERS:
        given = given.tolist()
    if not isinstance(given, list | tuple | np.ndarray):
        return PARAMETER.parse(given)
    is_matrix = len(given) > 0 and all(isinstance(row, list | tuple | np.ndarray) for row in given)
    rows = given if is_matrix else [given]
    if not 0 < sum(map(len, rows)) <= MOST_NUMBERS:
        raise ValueError(f"an array needs from 1 to {MOST_NUMBERS:,} numbers")
    if len(set(map(len, rows))) > 1:
        raise ValueError("the rows of a matrix must all be as long")
    parsed = tuple(tuple(map(PARAMETER.parse, row)) for row in rows)
    return parsed if is_matrix else parsed[0]


def as_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: as_lists(each) for name, each in value.items()}
    return list(map(as_lists, value)) if isinstance(value, tuple) else value


def numbers_by_name(given: Any) -> FrozenParameters:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{quoted(given)} is not a mapping of numbers, as in {{weight: 0.5}}")
    values = {}
    for name, value in (given or {}).items():
        with errors_at(str(name)):
            values[str(name)] = number_or_array(value)
    return FrozenParameters(values)


def name_or_code(key: str, names: Collection[str]) -> Parser:
    """Take the name of a built-in policy, FILE.py:NAME or a function."""

    def check(given: Any) -> PolicyCode | str:
        if isinstance(given, PolicyCode):
            return given
        if is_policy(given, key):
            return capture(given, key)
        if named := files.split(given):
            return f"{absolute_path(named[0])}:{named[1]}"
        if ".py" in str(given):
            raise ValueError(f"{quoted(given)} is not FILE.py:NAME, as in my_policy.py:score")
        return check_name(given, KINDS[key], names)

    return Parser(check, any_of(one_of(KINDS[key], names).schema, OWN_CODE))


def is_own(value: object) -> bool:
    """Tell whether a policy is the user's own code."""
    return isinstance(value, PolicyCode) or files.split(value) is not None


AS_TEXT = PlainSerializer(str, when_used="json")
Parameters = Annotated[
    Any,
    PlainValidator(numbers_by_name),
    PlainSerializer(as_lists),
    WithJsonSchema(any_of(named(any_of(PARAMETER.schema, NUMBERS, array(NUMBERS))), NULL)),
]


def service_thresholds(given: Any) -> tuple[float, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(listed) <= MOST_THRESHOLDS:
        raise ValueError(f"needs from 1 to {MOST_THRESHOLDS} numbers, as in [3250, 7200]")
    return tuple(sorted(map(SERVICE.parse, listed)))


Thresholds = Annotated[
    tuple[float, ...], Parser(service_thresholds, any_of(SERVICE.schema, array(SERVICE.schema)))
]
Weight = Annotated[float, number(0, 10**6)]


class Weights(Section):
    """The weights of the criteria that servers are ranked on. Only their proportions matter."""

    cpu: Weight = setting(0.0, "The weight of a server's CPU, in proportion to the others.")
    ram: Weight = setting(0.0, "The weight of a server's memory, in proportion to the others.")
    fragmentation: Weight = setting(
        0.0,
        "The weight of preferring a server that is already in use, in proportion to the others.",
    )
    bandwidth: Weight = setting(
        0.0, "The weight of a server's bandwidth, in proportion to the others."
    )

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


PRESET = one_of("set of weights", NAMED_WEIGHTS)


def name_or_weights(given: Any) -> Any:
    if isinstance(given, dict | list | Weights):
        return Weights.model_validate(given)
    return PRESET.parse(given)


NameOrWeights = Annotated[
    str | Weights,
    BeforeValidator(name_or_weights, json_schema_input_type=Annotated[str, PRESET] | Weights),
]


def names(codes: type[IntEnum]) -> list[str]:
    """Return the engine's codes as a user writes them."""
    return [code.name.lower() for code in codes]


PLACEMENTS = [name for name in names(Placement) if name != "own"]
QUEUES = [name for name in QUEUE_ORDERS if name != "own"]
DISPATCHES = [name for name in names(Dispatch) if name != "host"]
PRIORITIES = {  # JSA's names for queue orders
    **{name: name for name in ("reward_per_time_left", "reward_per_work", "reward")},
    "deadline": "edf",
}
OWN_ORDERS = {"jsa": "reward_per_time_left", "oktopus_edf": "edf"}  # any other dispatch's is fcfs


def default_placement(has_elastic_jobs: bool) -> str:
    return "locality" if has_elastic_jobs else "ahp"


class SchedulerSettings(Section):
    placement: Annotated[Any, name_or_code("placement", PLACEMENTS), AS_TEXT] = setting(
        "ahp", "How a pod's server is chosen. FILE.py:NAME runs your own function."
    )
    weights: NameOrWeights = setting(
        DEFAULT_WEIGHTS, "What AHP and TOPSIS rank servers on, as a preset or as four weights."
    )
    queue: Annotated[Any, name_or_code("queue", QUEUES), AS_TEXT] = setting(
        "fcfs", "The order of the waiting requests. FILE.py:NAME runs your own function."
    )
    dispatch: Annotated[Any, name_or_code("dispatch", DISPATCHES), AS_TEXT] = setting(
        "greedy",
        "Which of the waiting requests may start. For a batch log, the default is easy. "
        "FILE.py:NAME runs your own function or class.",
    )
    priority: Annotated[str, one_of("priority", PRIORITIES)] | None = setting(
        None, "The order in which the jsa dispatch tries jobs."
    )
    routing: Annotated[str, one_of("routing", names(Routing))] = setting(
        "widest", "Which of the shortest paths a link takes."
    )
    on_no_route: Annotated[str, one_of("rule", names(OnNoRoute))] = setting(
        "retry", "Whether other servers are tried when a request's links cannot be routed."
    )
    overrun: Annotated[str, one_of("rule", names(Overrun))] = setting(
        "continue", "What happens to a slowed request when it reaches its walltime."
    )
    preemption: Annotated[str, one_of("rule", names(Preempted))] = setting(
        "none", "What happens to a running request whose room one of a higher priority needs."
    )
    preemption_cost: Seconds = setting(0, "The time that a suspended request needs to resume.")
    thresholds: Thresholds = setting(
        (3250.0, 7200.0), "The service, in GPU-seconds, after which las demotes a request."
    )
    typical: Annotated[str, Parser(absolute_path, TEXT)] | None = setting(
        None, "The pod list that fgd and gpu_lookahead expect. By default it is the trace."
    )
    groups: Annotated[str, one_of("grouping", ["none", "mcl"])] = setting(
        "none", "With mcl, clusters of servers are ranked first, and then the servers within them."
    )
    parameters: Parameters = Field(
        default_factory=lambda: FrozenParameters({}),
        description="Numbers or arrays by name, for your own functions and for some placements.",
    )

    @model_validator(mode="after")
    def has_one_order(self) -> Self:
        if "priority" in self.model_fields_set and self.priority:
            if self.dispatch != "jsa":
                cause = f"is a setting of jsa, not of {self.dispatch}. Set scheduler.queue instead."
                raise FieldError(("priority",), cause)
            if "queue" in self.model_fields_set and self.queue != PRIORITIES[self.priority]:
                cause = "and scheduler.queue both give the order. Set only one of them."
                raise FieldError(("priority",), cause)
        return self

    @model_serializer(mode="wrap")
    def without_implied_order(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out an order that the dispatch implies, so that another dispatch takes its own."""
        dumped = dict(serialise(self))
        is_elastic = Dispatch[self.dispatch_kind.upper()].is_elastic
        if self.priority or (is_elastic and self.has_order_of_dispatch):
            dumped.pop("queue", None)
        return dumped

    def with_defaults(self, is_batch_log: bool, has_elastic_jobs: bool) -> Self:
        """Fill in the defaults that depend on other settings, without marking them as set."""
        given = {key: getattr(self, key) for key in self.model_fields_set}
        dispatch = given.get("dispatch", "easy" if is_batch_log else "greedy")
        order = PRIORITIES.get(given.get("priority") or "") or OWN_ORDERS.get(dispatch, "fcfs")
        values = {"placement": default_placement(has_elastic_jobs), "queue": order} | given
        if values["queue"] == "las" and dispatch != "reserve" and not has_elastic_jobs:
            values = {"preemption": "suspend"} | values
        priorities = (name for name, queue in PRIORITIES.items() if queue == values["queue"])
        priority = next(priorities, None) if dispatch == "jsa" else None
        values |= {"dispatch": dispatch, "priority": priority}
        return self.model_construct(self.model_fields_set, **dict(self) | values)

    @property
    def has_order_of_dispatch(self) -> bool:
        """Whether the queue order is the one that the dispatch takes by default."""
        return bool(self.queue == OWN_ORDERS.get(self.dispatch, "fcfs"))

    @property
    def placement_kind(self) -> str:
        return "own" if is_own(self.placement) else str(self.placement)

    @property
    def has_own_dispatch(self) -> bool:
        return is_own(self.dispatch)

    @property
    def dispatch_kind(self) -> str:
        return "host" if self.has_own_dispatch else str(self.dispatch)

    def own(self) -> dict[str, PolicyCode | str]:
        """Return the policies that are the user's own code, by their keys."""
        return {key: getattr(self, key) for key in KINDS if is_own(getattr(self, key))}

    def build(self) -> Scheduler:
        """Return the engine's settings. `OwnPolicies` adds a user's code to them."""
        given = NAMED_WEIGHTS[self.weights] if isinstance(self.weights, str) else self.weights
        weights = given.cpu, given.ram, given.fragmentation, given.bandwidth
        policies = self.queue, self.dispatch_kind, self.routing
        return Scheduler(
            self.placement_kind,
            weights,
            *policies,
            on_no_route=self.on_no_route,
            overrun=self.overrun,
            preemption=self.preemption,
            preemption_cost=TIME.parse(self.preemption_cost),
            thresholds=self.thresholds,
            named=tuple(each for each in self.parameters.items() if isinstance(each[1], float)),
        )
