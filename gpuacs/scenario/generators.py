"""The settings of generated workloads: containers, fitted stand-ins and elastic jobs."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.scale import SECOND
from gpuacs.scenario.fields import (
    BandwidthRange,
    Classes,
    Factors,
    Section,
    Sparse,
    amount,
    amount_range,
    list_of,
    number,
    one_of,
    range_of,
    setting,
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


class BandwidthChoice(Section):
    choice: Annotated[tuple[str, ...], list_of(amount(units.BANDWIDTH), "one or more values")] = (
        setting(..., "Each link draws one of these speeds.")
    )


def choice_or_range(given: Any) -> Any:
    if isinstance(given, dict | BandwidthChoice):
        return BandwidthChoice.model_validate(given)
    return BANDWIDTH_RANGE.parse(given)


BANDWIDTH_RANGE = amount_range(units.BANDWIDTH)
ChoiceOrRange = Annotated[
    BandwidthChoice | tuple[str, str],
    BeforeValidator(choice_or_range, json_schema_input_type=BandwidthChoice | BandwidthRange),
]


class ContainerGenerator(Sparse):
    """Random requests of linked containers."""

    seldom: ClassVar = ("network_share",)
    misplaced: ClassVar = {"file": 'unknown key. Did you mean "trace"?'} | dict.fromkeys(
        ("mean_vms", "max_vms", "reward", "max_deadline_factor", "submit_times"),
        "is a setting of the elastic generator. Set workload.generator to elastic too.",
    )

    generator: Annotated[str, one_of("generator", ["containers", "elastic", *FITS])] = setting(
        "containers", "What draws the requests, if there is no trace."
    )
    requests: Annotated[int, whole(0, MAX_ROWS)] = setting(35000, "How many requests to generate.")
    arrival_window: Annotated[int, whole_seconds(1)] = setting(
        1000, "Submit times are drawn as whole seconds from 1 to this."
    )
    walltime: Annotated[tuple[int, int], range_of(whole_seconds(0))] = setting(
        (1, 200), "A request's walltime in whole seconds, as one value or [low, high]."
    )
    containers: Annotated[int, whole(1, MAX_ROWS)] = setting(
        4, "How many containers each request has."
    )
    pods: Annotated[int, whole(1, MAX_ROWS)] = setting(
        2, "How many pods each request has. Its containers are dealt to them in turn."
    )
    links: Annotated[str, one_of("link pattern", LINK_PATTERNS)] = setting(
        "all", "Which of a request's containers are linked."
    )
    cpu: Annotated[tuple[int | float, int | float], amount_range(units.CPU)] = setting(
        (0.1, 1), "A container's cores, as one value or [low, high]."
    )
    ram: Annotated[tuple[str, str], amount_range(units.MEMORY)] = setting(
        ("25MB", "1GB"), "A container's memory, as one value or [low, high], such as [25MB, 1GB]."
    )
    gpu: Annotated[tuple[int, int], range_of(whole(0, units.MAX_GPUS))] = setting(
        (0, 0), "A container's GPUs, as one value or [low, high]."
    )
    bandwidth: ChoiceOrRange = setting(
        BandwidthChoice(
            choice=("0Mbps", "0.16Mbps", "0.71Mbps", "2.95Mbps", "4.08Mbps", "5.09Mbps")
        ),
        "A link's bandwidth, as one value, a choice or [low, high], such as [1Mbps, 100Mbps].",
    )
    deadline_factor: Factors | None = setting(
        None,
        "The deadline is this × the walltime after the submit time. A range gives random factors.",
    )
    runtime_factor: Factors | None = setting(
        None, "A request's runtime is this × its walltime. A range gives random factors."
    )
    classes: Classes | None = setting(
        None, "Each generated request draws one of these classes, for interference."
    )
    network_share: Annotated[float, number(0, 1)] | None = setting(
        None, "The share of its time that a generated request spends communicating."
    )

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
        bandwidth = (
            self.bandwidth.choice if isinstance(self.bandwidth, BandwidthChoice) else self.bandwidth
        )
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
            bandwidth_is_choice=isinstance(self.bandwidth, BandwidthChoice),
            deadline_factor=self.deadline_factor,
            runtime_factor=self.runtime_factor,
        )


class FittedGenerator(Section):
    """A synthetic stand-in for a trace, drawn from distributions that were fitted to it."""

    misplaced: ClassVar = dict.fromkeys(
        ContainerGenerator.model_fields,
        "is a setting of the containers generator. This one is fitted.",
    ) | {"requests": "is that of the trace that this generator is fitted to. Set max_requests."}

    generator: Annotated[str, one_of("generator", FITS)]
    max_requests: Annotated[int, whole(0, MAX_ROWS)] | None = setting(
        None, "Makes a workload that is fitted to a trace smaller than that trace."
    )
    classes: Classes | None = None

    def build(self, seed: int) -> Workload:
        fit = FITS[self.generator]
        most = fit.requests if self.max_requests is None else self.max_requests
        return fitted.generate(fit, min(most, fit.requests), seed)


LEAST_BANDWIDTH, MOST_BANDWIDTH = 1000, MAX_BANDWIDTH // 2
MAX_JOBS = MAX_ROWS // len(FIFTHS)
JobCount = Annotated[int, whole(0, MAX_JOBS)]
VmCount = Annotated[int, whole(1, MAX_VMS // 2)]

CONTAINER_KEYS = dict.fromkeys(
    ContainerGenerator.model_fields, "is a setting of the containers generator, not of elastic jobs"
) | {
    "deadline_factor": "elastic jobs draw it from 1 to max_deadline_factor. Set that instead.",
    "vms": 'unknown key. Did you mean "mean_vms"?',
}


class ElasticSettings(Section):
    """What elastic jobs have, whether their sizes are random or come from a SWIM trace."""

    generator: Annotated[str, one_of("generator", ["elastic"])] = "elastic"
    arrival_window: Annotated[int, whole_seconds(0)] = setting(
        0, "Those of elastic jobs start from 0."
    )
    walltime: Annotated[tuple[int, int], range_of(whole_seconds(1))] = setting(
        (30, 300), "For an elastic job, it is the runtime at the nominal bandwidth."
    )
    bandwidth: BandwidthRange = setting(
        ("100Mbps", "400Mbps"), "For an elastic job, it is the nominal bandwidth of each VM."
    )
    reward: Annotated[tuple[int, int], range_of(whole(0, MAX_REWARD))] = setting(
        (100, 1000), "What an elastic job earns by ending in time, as one value or [low, high]."
    )
    max_deadline_factor: Annotated[float, number(1, 10**6)] = setting(
        10.0, "An elastic job's deadline is from 1 to this many runtimes after its submit time."
    )
    classes: Classes | None = None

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
    """Elastic jobs whose sizes are drawn at random."""

    misplaced: ClassVar = CONTAINER_KEYS | dict.fromkeys(
        ("max_vms", "submit_times"), "is for a SWIM trace. Set workload.trace too."
    )

    requests: JobCount = 1500
    mean_vms: VmCount = setting(25, "The mean number of VMs in an elastic job.")
    network_share: Annotated[tuple[float, float], range_of(number(0, 1))] = setting(
        (0.0, 1.0),
        "The share of an elastic job's runtime that is spent in the network, or [low, high].",
    )

    @model_validator(mode="after")
    def within_rows(self) -> Self:
        if (most := self.requests * (2 * self.mean_vms - 1)) > MAX_ROWS:
            cause = f"could hold {most:,} VMs; the limit is {MAX_ROWS:,}"
            raise FieldError((), f"{cause}. Ask for fewer requests, or a lower mean_vms.")
        return self

    def build(self, seed: int) -> Workload:
        sizes = draw_job_sizes(self.requests, self.mean_vms, self.network_share, seed)
        return elastic.generate(sizes, self.recipe(), seed)
