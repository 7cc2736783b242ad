"""The settings of generated workloads: containers, fitted stand-ins and elastic jobs."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.errors import quoted
from gpuacs.scale import SECOND
from gpuacs.scenario.fields import (
    Bandwidth,
    Classes,
    CoreRange,
    Factors,
    MemoryRange,
    Section,
    amounts,
    number,
    one_of,
    range_of,
    whole,
    whole_seconds,
)
from gpuacs.text import units
from gpuacs.text.validation import FieldError
from gpuacs.workload import elastic, fitted
from gpuacs.workload.arrays import (
    MAX_BANDWIDTH,
    MAX_REQUEST_TOTAL,
    MAX_REWARD,
    MAX_ROWS,
    MAX_TIME_SPAN,
    MAX_VMS,
    Workload,
)
from gpuacs.workload.elastic import FIFTHS, ElasticRecipe, draw_job_sizes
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


class ContainerGenerator(Section):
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
            raise FieldError((), f"{cause}. Ask for fewer requests, containers or links.")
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
                raise FieldError((key,), "can add up to more than 2^62 of its smallest unit")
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


class FittedGenerator(Section):
    misplaced: ClassVar = dict.fromkeys(
        ContainerGenerator.model_fields,
        "is a setting of the containers generator. This one is fitted.",
    ) | {"requests": "is that of the trace that this generator is fitted to. Set max_requests."}

    generator: Annotated[str, one_of("generator", FITS)]
    max_requests: Annotated[int, whole(0, MAX_ROWS)] | None = None
    classes: Classes = None

    def build(self, seed: int) -> Workload:
        fit = FITS[self.generator]
        most = fit.requests if self.max_requests is None else self.max_requests
        return fitted.generate(fit, min(most, fit.requests), seed)


LEAST_BANDWIDTH, MOST_BANDWIDTH = 1000, MAX_BANDWIDTH // 2
MAX_JOBS = MAX_ROWS // len(FIFTHS)
Count = Annotated[int, whole(0, MAX_JOBS)]
Size = Annotated[int, whole(1, MAX_VMS // 2)]

OF_CONTAINERS = dict.fromkeys(
    ContainerGenerator.model_fields, "is a setting of the containers generator, not of elastic jobs"
) | {
    "deadline_factor": "elastic jobs draw it from 1 to max_deadline_factor. Set that instead.",
    "vms": 'unknown key. Did you mean "mean_vms"?',
}


class ElasticSettings(Section):
    generator: Annotated[str, one_of("generator", ["elastic"])] = "elastic"
    arrival_window: Annotated[int, BeforeValidator(lambda value: whole_seconds(value))] = 0
    walltime: Annotated[tuple[int, int], range_of(lambda value: whole_seconds(value, 1))] = (
        30,
        300,
    )
    bandwidth: Annotated[
        tuple[str, str], BeforeValidator(lambda value: amounts(units.BANDWIDTH, value))
    ] = ("100Mbps", "400Mbps")
    reward: Annotated[
        tuple[int, int], range_of(lambda value: units.whole_number(value, 0, MAX_REWARD))
    ] = (100, 1000)
    max_deadline_factor: Annotated[float, number(1, 10**6)] = 10.0
    classes: Classes = None

    @model_validator(mode="after")
    def within_limits(self) -> Self:
        low, high = self.recipe().bandwidth
        if low < LEAST_BANDWIDTH or high > MOST_BANDWIDTH:
            ends = " and ".join(
                str(units.BANDWIDTH.spell(end)) for end in (LEAST_BANDWIDTH, MOST_BANDWIDTH)
            )
            raise FieldError(("bandwidth",), f"must lie between {ends}")
        if self.walltime[1] * SECOND * self.max_deadline_factor + units.TIME.most > MAX_TIME_SPAN:
            cause = "puts deadlines past the limit of 146,000 years"
            raise FieldError(("max_deadline_factor",), cause)
        return self

    def recipe(self) -> ElasticRecipe:
        bandwidth = units.parse_range(units.BANDWIDTH.parse, self.bandwidth)
        return ElasticRecipe(
            self.arrival_window, self.walltime, bandwidth, self.reward, self.max_deadline_factor
        )


class ElasticGenerator(ElasticSettings):
    misplaced: ClassVar = OF_CONTAINERS | dict.fromkeys(
        ("max_vms", "submit_times"), "is for a SWIM trace. Set workload.trace too."
    )

    requests: Count = 1500
    mean_vms: Size = 25
    network_share: Annotated[
        tuple[float, float], range_of(lambda value: units.plain_number(value, 0, 1))
    ] = (0.0, 1.0)

    @model_validator(mode="after")
    def within_rows(self) -> Self:
        if (most := self.requests * (2 * self.mean_vms - 1)) > MAX_ROWS:
            cause = f"could hold {most:,} VMs; the limit is {MAX_ROWS:,}"
            raise FieldError((), f"{cause}. Ask for fewer requests, or a lower mean_vms.")
        return self

    def build(self, seed: int) -> Workload:
        sizes = draw_job_sizes(self.requests, self.mean_vms, self.network_share, seed)
        return elastic.generate(sizes, self.recipe(), seed)
