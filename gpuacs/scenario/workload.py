"""The `workload` section: a trace, with how it is read and reshaped, or a generator."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from gpuacs.formats.workloads.registry import FORMATS, Format
from gpuacs.formats.workloads.swim import recognises
from gpuacs.formats.workloads.trace import MAX_BYTES
from gpuacs.scale import SECOND
from gpuacs.scenario.fields import (
    TEXT,
    BandwidthRange,
    Classes,
    Factors,
    Memory,
    Parser,
    Seconds,
    Section,
    Truth,
    absolute_path,
    any_of,
    are_paths,
    array,
    number,
    one_of,
    setting,
    whole,
)
from gpuacs.scenario.generators import (
    CONTAINER_KEYS,
    ContainerGenerator,
    ElasticGenerator,
    ElasticSettings,
    FittedGenerator,
    JobCount,
    VmCount,
)
from gpuacs.scenario.routes import Routes, as_route
from gpuacs.scenario.trace_values import (
    LIMIT,
    Columns,
    DecimalMark,
    Fill,
    Split,
    Window,
    describe_columns,
    named_columns,
    origin,
    spelled_origin,
)
from gpuacs.storage.urls import local_file
from gpuacs.text.clocks import zone_name
from gpuacs.text.header import Style
from gpuacs.text.source import Source
from gpuacs.text.units import BANDWIDTH, MEMORY, TIME, parse_range
from gpuacs.text.validation import FieldError
from gpuacs.workload import swim
from gpuacs.workload.arrays import MAX_ROWS, Workload
from gpuacs.workload.elastic import generate
from gpuacs.workload.fitted import FITS
from gpuacs.workload.inline_frame import is_polars
from gpuacs.workload.reading import ReadOptions, Shaping, Training
from gpuacs.workload.splitting import COLLECTIVES


class TraceSettings(Section):
    """A trace: how it is read, and how it is reshaped before it is replayed."""

    misplaced: ClassVar = dict.fromkeys(
        ContainerGenerator.model_fields,
        "is a setting of the generator, but this workload is a trace",
    ) | {
        "requests": "is a setting of the generator. For a trace, set first or copies.",
        "links": "is a setting of the generator. For links within a trace's jobs, set split.",
    }

    trace: Annotated[
        Any,
        PlainValidator(origin),
        PlainSerializer(spelled_origin, when_used="json"),
        WithJsonSchema(any_of(TEXT, array(TEXT))),
    ] = setting(..., "The file or folder to replay, or a list of files that are read as one.")
    format: Annotated[str, one_of("workload format", [*FORMATS, "swim"])] | None = setting(
        None, "The format of the trace. By default it is recognised from the content."
    )
    columns: Annotated[
        Columns | None,
        PlainValidator(named_columns),
        PlainSerializer(Columns.spelled, when_used="unless-none"),
        Field(json_schema_extra=describe_columns),
    ] = setting(
        None,
        "A map from our column names to a table's, or a list of names for a table with no header.",
    )
    decimal: DecimalMark | None = setting(
        None, "A table's decimal mark. It is needed only if the numbers leave it in doubt."
    )
    date_order: Annotated[str, one_of("date order", ("day_first", "month_first"))] | None = setting(
        None, "How to read a date such as 01/02/2024."
    )
    timezone: Annotated[str, Parser(zone_name, TEXT)] | None = setting(
        None, "The time zone of a log with local times, such as Europe/Stockholm."
    )
    lifetime: Seconds | None = setting(None, "How long the pods of Kubernetes manifests run.")
    gang: Truth = setting(
        False,
        "Makes all the pods of manifests one request, so that they start together or not at all.",
    )
    sizes_only: Truth = setting(
        False, "Reads only the sizes of pods, and none of their rules for scheduling."
    )
    repack: Truth = setting(
        False,
        "Lets the running pods of a cluster's dump go to any node, and not only to their own.",
    )
    whole_gpus: Truth = setting(False, "Rounds a part of a GPU up, so that no GPU is shared.")
    independent_jobs: Truth = setting(
        False,
        "Lets each job of a log start once it is submitted, whatever held it or it depends on.",
    )

    window: Window | None = setting(
        None, "[from, until] keeps the requests that arrive in that time after the trace's first."
    )
    first: Annotated[int, whole(0, 2**63 - 1)] | None = setting(
        None, "Keeps only this many requests, from the start of the trace."
    )
    resample: Annotated[str, one_of("way to resample", ("weeks",))] | None = setting(
        None, "With weeks, each seed draws another workload from the users' weeks of the log."
    )
    copies: Annotated[int, whole(1, MAX_ROWS)] = setting(1, "Submits the trace this many times.")
    interval: Seconds = setting(0, "The time from one copy of the trace to the next.")
    load_factor: Annotated[float, number(10**-6, 10**6)] = setting(
        1.0, "Divides the time between a trace's arrivals, so 2 doubles the load."
    )
    exact_walltimes: Truth = setting(
        False, "Tells the scheduler each request's runtime, so that nothing is killed."
    )
    estimates: Annotated[float, number(0, 1000)] = setting(
        1.0,
        "The share of each walltime's excess over its runtime that is kept: 0 makes them exact.",
    )
    walltime_limit: Annotated[int, Parser(LIMIT.parse, LIMIT.schema | {"minimum": 1})] | None = (
        setting(
            None, "Caps each walltime, and cuts a job that runs for longer into a chain of jobs."
        )
    )
    route: Routes | None = setting(
        None, "Rules that send jobs to partitions. A job follows the first rule that it matches."
    )
    deadline_factor: Factors | None = setting(None, "It replaces a trace's own deadlines.")
    classes: Classes | None = setting(
        None, "A trace's request draws one for its containers that have none."
    )
    grow: Truth | None = setting(
        None,
        "If false, each maximum is lowered to its minimum. By default it is false for manifests.",
    )
    fill: Fill = setting(
        None,
        "Runs a fill test: 1.3 offers 130% of the GPUs, and as_listed offers the list as it is.",
    )
    network_share: Annotated[float, number(0, 1)] | None = setting(
        None, "The share of its time that a request spends communicating, unless the trace says."
    )
    split: Split = setting(
        None, "Splits a job that no server can hold into pods, which are linked in this way."
    )
    split_bandwidth: BandwidthRange = setting(
        ("100Mbps", "100Mbps"),
        "The bandwidth of each link of a split job, as one value or [low, high].",
    )

    iteration_size: Memory | None = setting(
        None, "The bytes that a job split as all_reduce or all_to_all exchanges in each iteration."
    )
    iteration_time: Seconds | None = setting(
        None, "How long an iteration takes on a free network. By default it is 1 s."
    )
    iterations: Annotated[int, whole(1, 10**12)] | None = setting(
        None, "How many iterations each job has, in place of iteration_time."
    )

    @model_validator(mode="after")
    def times_iterations_in_one_way(self) -> Self:
        if self.iterations and self.iteration_time:
            raise FieldError(("iterations",), "cannot be set beside iteration_time")
        return self

    @property
    def depends_on_seed(self) -> bool:
        """Whether each seed gives another workload."""
        is_shuffled = isinstance(self.fill, float)
        return bool(self.deadline_factor or self.classes or self.resample or is_shuffled)

    def options(self) -> ReadOptions:
        given = self.columns or Columns()
        lifetime = None if self.lifetime is None else TIME.parse(self.lifetime)
        style = Style(given.titles, self.decimal, self.date_order, self.timezone)
        return ReadOptions(
            self.format,
            style,
            given.mapped,
            lifetime,
            independent_jobs=self.independent_jobs,
            gang=self.gang,
            sizes_only=self.sizes_only,
            repack=self.repack,
            whole_gpus=self.whole_gpus,
            is_fill=self.fill is not None,
        )

    def training(self) -> Training | None:
        if self.split not in COLLECTIVES:
            return None
        size = None if self.iteration_size is None else MEMORY.parse(self.iteration_size)
        return Training(size, TIME.parse(self.iteration_time or 0) or None, self.iterations)

    def reading(self) -> tuple[object, ...]:
        """Return a key that is equal for workloads which read one trace in the same way."""
        return self.trace, self.options()

    def shape(self, of: Format) -> Shaping:
        opens, closes = self.window or (0, None)
        return Shaping(
            window=(TIME.parse(opens), None if closes is None else TIME.parse(closes)),
            first=self.first,
            resample=bool(self.resample),
            copies=self.copies,
            interval=TIME.parse(self.interval),
            load_factor=self.load_factor,
            exact_walltimes=self.exact_walltimes,
            estimates=self.estimates,
            walltime_limit=self.walltime_limit and self.walltime_limit * SECOND,
            route=tuple(map(as_route, self.route or ())),
            deadline_factor=self.deadline_factor,
            grow=of.grows if self.grow is None else self.grow,
            network_share=self.network_share,
            training=self.training(),
        )

    def link_bandwidth(self) -> tuple[int, int]:
        return parse_range(BANDWIDTH.parse, self.split_bandwidth)


DEFAULTS = {key: field.default for key, field in TraceSettings.model_fields.items()}
TRACE_KEYS = TraceSettings.model_fields.keys() - ContainerGenerator.model_fields.keys()
TRACE_KEYS -= {"network_share"}  # the elastic generator has it too


def one_path(given: Any) -> str:
    return absolute_path(given[0] if are_paths(given) and len(given) == 1 else given)


class SwimSettings(ElasticSettings):
    """Elastic jobs whose sizes come from a SWIM trace."""

    misplaced: ClassVar = (
        dict.fromkeys(TRACE_KEYS, "is not for a SWIM trace, which the elastic generator samples")
        | CONTAINER_KEYS
        | {"network_share": "comes from the trace's input and shuffle bytes"}
        | {"first": "is not for a SWIM trace. For a sample of its jobs, set requests."}
    )

    trace: Annotated[str, Parser(one_path, TEXT)]
    decimal: DecimalMark | None = None
    requests: JobCount | None = setting(None, "From a SWIM trace, this many jobs are sampled.")
    mean_vms: VmCount | None = None
    max_vms: VmCount = setting(100, "No job of a SWIM trace gets more VMs than this.")
    submit_times: Truth = setting(
        False, "Makes a SWIM trace's jobs arrive when it says, and not all at once."
    )

    @model_validator(mode="after")
    def arrives_in_one_way(self) -> Self:
        if self.submit_times and self.arrival_window:
            raise FieldError(("arrival_window",), "cannot be set beside submit_times")
        return self

    def build(self, trace: swim.SwimTrace, seed: int) -> Workload:
        sizes = self.requests, self.mean_vms, self.max_vms
        return generate(swim.job_sizes(trace, *sizes, self.submit_times, seed), self.recipe(), seed)


def is_swim(trace: object) -> bool:
    try:
        return recognises(Source(local_file(one_path(trace)), MAX_BYTES))
    except ValueError:  # the error is reported when it is read as another kind of trace
        return False


def names_swim(keys: dict[str, Any]) -> bool:
    """Tell whether the trace is SWIM, which has no runtimes and so feeds the elastic generator."""
    if keys.get("generator") == "elastic" or keys.get("format") == "swim":
        return True
    return not (keys.get("format") or keys.get("columns")) and is_swim(keys["trace"])


def workload_settings(given: Any) -> Any:
    """Validate a `workload` section with the model that its keys choose."""
    if isinstance(given, ElasticSettings | FittedGenerator):
        return given
    if is_polars(given):
        given = {"trace": given}
    keys = given if isinstance(given, dict) else {}
    if "trace" in keys and names_swim(keys):
        others = {key: value for key, value in keys.items() if (key, value) != ("format", "swim")}
        return SwimSettings.model_validate(others)
    if isinstance(given, TraceSettings) or "trace" in keys:
        return TraceSettings.model_validate(given)
    if stray := [key for key in keys if key in TRACE_KEYS]:
        cause = "is a setting of a trace, but this workload is generated. Set workload.trace too."
        raise FieldError((stray[0],), cause)
    if str(keys.get("generator")) in FITS:
        return FittedGenerator.model_validate(given)
    if keys.get("generator") == "elastic":
        return ElasticGenerator.model_validate(given)
    return ContainerGenerator.model_validate(given)


WorkloadSettings = Annotated[
    ContainerGenerator | TraceSettings | ElasticGenerator | SwimSettings | FittedGenerator,
    BeforeValidator(workload_settings),
]
