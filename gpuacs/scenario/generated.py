"""The settings of a generated workload."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.errors import quoted
from gpuacs.scale import SECOND
from gpuacs.scenario.classes import Classes
from gpuacs.scenario.fields import (
    Bandwidth,
    CoreRange,
    Factors,
    MemoryRange,
    Section,
    SettingError,
    amounts,
    one_of,
    range_of,
    whole,
    whole_seconds,
)
from gpuacs.text import units
from gpuacs.workload.arrays import MAX_REQUEST_TOTAL, MAX_ROWS, MAX_TIME_SPAN
from gpuacs.workload.fitted import FITS
from gpuacs.workload.generator import LINK_PATTERNS, Recipe, link_count


def some_values(given: Any) -> Any:
    if not isinstance(given, list | tuple) or not given:
        raise ValueError(f"{quoted(given)} is not a list of one or more values")
    return given


class Choice(Section):
    choice: Annotated[tuple[Bandwidth, ...], BeforeValidator(some_values)]


def choice_or_range(given: Any) -> Any:
    is_choice = isinstance(given, dict | Choice)
    return Choice.model_validate(given) if is_choice else amounts(units.BANDWIDTH, given)


class Generated(Section):
    misplaced: ClassVar = {"file": 'unknown key. Did you mean "trace"?'} | dict.fromkeys(
        ("mean_vms", "max_vms", "network_share", "reward", "max_deadline_factor", "submit_times"),
        "is a setting of the elastic generator. Set workload.generator to elastic too.",
    )

    generator: Annotated[str, one_of("generator", ["containers", "elastic", *FITS])] = "containers"
    requests: Annotated[int, whole(0, MAX_ROWS)] = 35000
    arrival_window: Annotated[int, BeforeValidator(lambda value: whole_seconds(value, 1))] = 1000
    walltime: Annotated[tuple[int, int], range_of(whole_seconds)] = (1, 200)
    containers: Annotated[int, whole(1, MAX_ROWS)] = 4
    pods: Annotated[int, whole(1, MAX_ROWS)] = 2
    links: Annotated[str, one_of("link pattern", LINK_PATTERNS)] = "all"
    cpu: CoreRange = (0.1, 1)
    ram: MemoryRange = ("25MB", "1GB")
    gpu: Annotated[tuple[int, int], range_of(units.gpu_count)] = (0, 0)
    bandwidth: Annotated[Choice | tuple[str, str], BeforeValidator(choice_or_range)] = Choice(
        choice=("0Mbps", "0.16Mbps", "0.71Mbps", "2.95Mbps", "4.08Mbps", "5.09Mbps")
    )
    deadline_factor: Factors | None = None
    runtime_factor: Factors | None = None
    classes: Classes = None

    @model_validator(mode="after")
    def within_limits(self) -> Self:
        recipe, links = self.recipe(), link_count(self.links, self.containers)
        if (rows := max(self.requests, 1) * (self.containers + links)) > MAX_ROWS:
            cause = f"would hold {rows:,} containers and links; the limit is {MAX_ROWS:,}"
            raise SettingError((), f"{cause}. Ask for fewer requests, containers or links.")
        longest = self.walltime[1] * SECOND
        for key, most, limit in (
            ("cpu", recipe.cpu[1] * self.containers, MAX_REQUEST_TOTAL),
            ("ram", recipe.ram[1] * self.containers, MAX_REQUEST_TOTAL),
            ("bandwidth", max(recipe.bandwidth) * links, MAX_REQUEST_TOTAL),
            ("walltime", longest * self.requests, MAX_TIME_SPAN),
            ("deadline_factor", longest * max(self.deadline_factor or [0]), MAX_TIME_SPAN),
            ("runtime_factor", longest * max(self.runtime_factor or [0]), MAX_TIME_SPAN),
        ):
            if most > limit:
                raise SettingError((key,), "can add up to more than 2^62 of its smallest unit")
        return self

    def recipe(self) -> Recipe:
        bandwidth = self.bandwidth.choice if isinstance(self.bandwidth, Choice) else self.bandwidth
        return Recipe(
            requests=self.requests,
            arrival_window=self.arrival_window,
            walltime=self.walltime,
            containers=self.containers,
            pods=self.pods,
            links=self.links,
            cpu=units.parse_range(units.CPU.parse, self.cpu),
            ram=units.parse_range(units.MEMORY.parse, self.ram),
            gpu=self.gpu,
            bandwidth=tuple(map(units.BANDWIDTH.parse, bandwidth)),
            bandwidth_is_choice=isinstance(self.bandwidth, Choice),
            deadline_factor=self.deadline_factor,
            runtime_factor=self.runtime_factor,
        )
