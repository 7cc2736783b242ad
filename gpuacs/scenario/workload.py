"""The `workload` section: a trace, with how it is read and reshaped, or a generator."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from gpuacs.errors import quoted
from gpuacs.formats.workloads.registry import FORMATS, Format
from gpuacs.formats.workloads.swim import recognises
from gpuacs.formats.workloads.trace import MAX_BYTES, Origin, Paths
from gpuacs.scenario.fields import (
    Classes,
    Factors,
    Seconds,
    Section,
    Truth,
    absolute_path,
    amounts,
    are_paths,
    check_name,
    number,
    one_of,
    whole,
)
from gpuacs.scenario.generators import (
    OF_CONTAINERS,
    ContainerGenerator,
    Count,
    ElasticGenerator,
    ElasticSettings,
    FittedGenerator,
    Size,
)
from gpuacs.text.clocks import zone_name
from gpuacs.text.document import as_name
from gpuacs.text.header import MAX_COLUMNS, Style
from gpuacs.text.source import Source
from gpuacs.text.units import BANDWIDTH, TIME, TRUTHS, parse_range
from gpuacs.text.validation import FieldError
from gpuacs.workload import swim
from gpuacs.workload.arrays import (
    MAX_ROWS,
    Workload,
)
from gpuacs.workload.elastic import generate
from gpuacs.workload.fitted import FITS
from gpuacs.workload.inline_frame import InlineFrame, as_frame, is_polars
from gpuacs.workload.reading import ReadOptions, Shaping
from gpuacs.workload.splitting import PATTERNS


def origin(given: Any) -> Origin:
    if isinstance(given, InlineFrame) or is_polars(given):
        return given if isinstance(given, InlineFrame) else as_frame(given)
    if are_paths(given):
        paths = Paths(dict.fromkeys(map(absolute_path, given)))
        return paths if len(paths) > 1 else paths[0]
    if hasattr(given, "columns"):
        raise ValueError("is a frame, but not of Polars. Convert it, as polars.from_pandas does.")
    return absolute_path(given)


def spelled_origin(given: Origin) -> str | list[str]:
    return list(given) if isinstance(given, Paths) else str(given)


@dataclass(frozen=True)
class Columns:
    """The titles of a table without a header, or else a map from our names to a table's own."""

    titles: tuple[str, ...] = ()
    mapped: tuple[tuple[str, str | None], ...] = ()

    def spelled(self) -> list[str] | dict[str, str | None]:
        return list(self.titles) or dict(self.mapped)


def named_columns(given: Any) -> Columns | None:
    from gpuacs.formats.workloads.plain.columns import meaning_of

    if isinstance(given, Columns | None):
        return given
    if isinstance(given, Mapping):
        mapped: dict[str, tuple[str, str | None]] = {}
        for key, title in sorted((str(key), title) for key, title in given.items()):
            try:
                if (quantity := meaning_of(key).quantity) in mapped:
                    raise ValueError(f"gives the same as {mapped[quantity][0]}")
                mapped[quantity] = key, None if title is None else as_name(title)
            except ValueError as error:
                raise FieldError((key,), str(error)) from None
        return Columns(mapped=tuple(mapped.values())) if mapped else None
    titles = given.split(",") if isinstance(given, str) else given
    if not isinstance(titles, list | tuple) or not 2 <= len(titles) <= MAX_COLUMNS:
        raise ValueError(
            f"{quoted(given)} is neither a list of a table's columns, nor a map such as "
            "{submit: arrived, ram_gb: memory}"
        )
    return Columns(tuple(as_name(title).partition("%")[0].strip() for title in titles))  # JobID%20


def time_window(given: Any) -> tuple[Any, Any]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError(f"{quoted(given)} is not [from, until], as in [7d, 14d] or [7d, null]")
    opens, closes = TIME.parse(given[0] or 0), None if given[1] is None else TIME.parse(given[1])
    if closes is not None and closes <= opens:
        raise ValueError(f"{quoted(given)} ends no later than it begins")
    return TIME.spell(opens), None if closes is None else TIME.spell(closes)


def split_pattern(given: Any) -> str | None:
    if (wanted := TRUTHS.get(str(given).lower())) is not None or given is None:
        return "unlinked" if wanted else None
    return check_name(given, "way to split jobs", PATTERNS)


class TraceSettings(Section):
    misplaced: ClassVar = dict.fromkeys(
        ContainerGenerator.model_fields,
        "is a setting of the generator, but this workload is a trace",
    ) | {
        "requests": "is a setting of the generator. For a trace, set first or copies.",
        "links": "is a setting of the generator. For links within a trace's jobs, set split.",
    }

    trace: Annotated[Any, PlainValidator(origin), PlainSerializer(spelled_origin, when_used="json")]
    format: Annotated[str, one_of("workload format", FORMATS)] | None = None
    columns: Annotated[
        Columns | None,
        PlainValidator(named_columns),
        PlainSerializer(Columns.spelled, when_used="unless-none"),
    ] = None
    decimal: Annotated[str, one_of("decimal mark", ("point", "comma"))] | None = None
    date_order: Annotated[str, one_of("date order", ("day_first", "month_first"))] | None = None
    timezone: Annotated[str, BeforeValidator(zone_name)] | None = None
    lifetime: Seconds | None = None

    window: Annotated[tuple[Seconds, Seconds | None], BeforeValidator(time_window)] | None = None
    first: Annotated[int, whole(0, 2**63 - 1)] | None = None
    copies: Annotated[int, whole(1, MAX_ROWS)] = 1
    interval: Seconds = 0
    load_factor: Annotated[float, number(10**-6, 10**6)] = 1.0
    exact_walltimes: Truth = False
    deadline_factor: Factors | None = None
    classes: Classes = None
    grow: Truth | None = None  # None: as its format has it
    split: Annotated[str | None, BeforeValidator(split_pattern)] = None
    split_bandwidth: Annotated[
        tuple[str, str], BeforeValidator(lambda value: amounts(BANDWIDTH, value))
    ] = ("100Mbps", "100Mbps")

    def options(self) -> ReadOptions:
        given = self.columns or Columns()
        lifetime = None if self.lifetime is None else TIME.parse(self.lifetime)
        style = Style(given.titles, self.decimal, self.date_order, self.timezone)
        return ReadOptions(self.format, style, given.mapped, lifetime)

    def reading(self) -> tuple[object, ...]:
        """Equal for two workloads that read the same trace in the same way."""
        return self.trace, self.options()

    def shape(self, of: Format) -> Shaping:
        opens, closes = self.window or (0, None)
        return Shaping(
            window=(TIME.parse(opens), None if closes is None else TIME.parse(closes)),
            first=self.first,
            copies=self.copies,
            interval=TIME.parse(self.interval),
            load_factor=self.load_factor,
            exact_walltimes=self.exact_walltimes,
            deadline_factor=self.deadline_factor,
            grow=of.grows if self.grow is None else self.grow,
        )

    def link_bandwidth(self) -> tuple[int, int]:
        return parse_range(BANDWIDTH.parse, self.split_bandwidth)


DEFAULTS = {key: field.default for key, field in TraceSettings.model_fields.items()}
TRACE_KEYS = TraceSettings.model_fields.keys() - ContainerGenerator.model_fields.keys()


def one_path(given: Any) -> str:
    return absolute_path(given[0] if are_paths(given) and len(given) == 1 else given)


class SwimSettings(ElasticSettings):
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
            raise FieldError(("arrival_window",), "cannot be set beside submit_times")
        return self

    def build(self, trace: swim.SwimTrace, seed: int) -> Workload:
        sizes = self.requests, self.mean_vms, self.max_vms
        return generate(swim.job_sizes(trace, *sizes, self.submit_times, seed), self.recipe(), seed)


def is_swim(trace: object) -> bool:
    try:
        return recognises(Source(Path(one_path(trace)), MAX_BYTES))
    except ValueError:  # reading it as any other trace words the fault
        return False


FORCED = "format", "swim"


def names_swim(keys: dict[str, Any]) -> bool:
    """A SWIM trace has no runtimes, so it is always an input of the elastic generator."""
    if keys.get("generator") == "elastic" or keys.get("format") == "swim":
        return True
    return not (keys.get("format") or keys.get("columns")) and is_swim(keys["trace"])


def workload_settings(given: Any) -> Any:
    if isinstance(given, ElasticSettings | FittedGenerator):
        return given
    if is_polars(given):
        given = {"trace": given}
    keys = given if isinstance(given, dict) else {}
    if "trace" in keys and names_swim(keys):
        return SwimSettings.model_validate({k: v for k, v in keys.items() if (k, v) != FORCED})
    if isinstance(given, TraceSettings) or "trace" in keys:
        return TraceSettings.model_validate(given)
    if stray := [key for key in keys if key in TRACE_KEYS]:
        cause = "is a setting of a trace, but this workload is generated. Set workload.trace too."
        raise FieldError((stray[0],), cause)
    if str(keys.get("generator")) in FITS:
        return FittedGenerator.model_validate(given)
    return (
        ElasticGenerator if keys.get("generator") == "elastic" else ContainerGenerator
    ).model_validate(given)


WorkloadSettings = Annotated[
    ContainerGenerator | TraceSettings | ElasticGenerator | SwimSettings | FittedGenerator,
    BeforeValidator(workload_settings),
]
