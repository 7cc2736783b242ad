"""The settings of the `elastic` generator, by itself or with a SWIM trace."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.formats.workloads.swim import recognises
from gpuacs.formats.workloads.trace import MAX_BYTES
from gpuacs.scale import SECOND
from gpuacs.scenario.classes import Classes
from gpuacs.scenario.fields import (
    Section,
    SettingError,
    amounts,
    number,
    one_of,
    range_of,
    whole,
    whole_seconds,
)
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.paths import absolute_path, are_paths
from gpuacs.scenario.traces import TRACE_KEYS, Truth
from gpuacs.text import units
from gpuacs.text.source import Source
from gpuacs.workload import swim
from gpuacs.workload.arrays import (
    MAX_BANDWIDTH,
    MAX_REWARD,
    MAX_ROWS,
    MAX_TIME_SPAN,
    MAX_VMS,
    Workload,
)
from gpuacs.workload.elastic import FIFTHS, ElasticRecipe, draw_job_sizes, generate

LEAST_BANDWIDTH, MOST_BANDWIDTH = 1000, MAX_BANDWIDTH // 2
MAX_JOBS = MAX_ROWS // len(FIFTHS)
Count = Annotated[int, whole(0, MAX_JOBS)]
Size = Annotated[int, whole(1, MAX_VMS // 2)]

OF_CONTAINERS = dict.fromkeys(
    Generated.model_fields, "is a setting of the containers generator, not of elastic jobs"
) | {
    "deadline_factor": "elastic jobs draw it from 1 to max_deadline_factor. Set that instead.",
    "vms": 'unknown key. Did you mean "mean_vms"?',
}


class ElasticJobs(Section):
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
            raise SettingError(("bandwidth",), f"must lie between {ends}")
        if self.walltime[1] * SECOND * self.max_deadline_factor + units.TIME.most > MAX_TIME_SPAN:
            cause = "puts deadlines past the limit of 146,000 years"
            raise SettingError(("max_deadline_factor",), cause)
        return self

    def recipe(self) -> ElasticRecipe:
        bandwidth = units.parse_range(units.BANDWIDTH.parse, self.bandwidth)
        return ElasticRecipe(
            self.arrival_window, self.walltime, bandwidth, self.reward, self.max_deadline_factor
        )


class DrawnJobs(ElasticJobs):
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
            raise SettingError((), f"{cause}. Ask for fewer requests, or a lower mean_vms.")
        return self

    def build(self, seed: int) -> Workload:
        sizes = draw_job_sizes(self.requests, self.mean_vms, self.network_share, seed)
        return generate(sizes, self.recipe(), seed)


def one_path(given: Any) -> str:
    return absolute_path(given[0] if are_paths(given) and len(given) == 1 else given)


class SwimJobs(ElasticJobs):
    misplaced: ClassVar = (
        dict.fromkeys(TRACE_KEYS, "is not for a SWIM trace, which the elastic generator samples")
        | OF_CONTAINERS
        | {"network_share": "comes from the trace's input and shuffle bytes"}
        | {"first": "is not for a SWIM trace. For a sample of its jobs, set requests."}
    )

    trace: Annotated[str, BeforeValidator(one_path)]
    decimal: Annotated[str, one_of("decimal mark", ("point", "comma"))] | None = None
    requests: Count | None = None
    mean_vms: Size | None = None
    max_vms: Size = 100
    submit_times: Truth = False

    @model_validator(mode="after")
    def arrives_in_one_way(self) -> Self:
        if self.submit_times and self.arrival_window:
            raise SettingError(("arrival_window",), "cannot be set beside submit_times")
        return self

    def build(self, trace: swim.SwimTrace, seed: int) -> Workload:
        sizes = self.requests, self.mean_vms, self.max_vms
        return generate(swim.job_sizes(trace, *sizes, self.submit_times, seed), self.recipe(), seed)


def is_swim(trace: object) -> bool:
    try:
        return recognises(Source(Path(one_path(trace)), MAX_BYTES))
    except ValueError:  # reading it as any other trace words the fault
        return False
