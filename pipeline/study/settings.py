"""The keys of a study file: those of a sweep, and those of a search with its `tune` section.

Scenario keys within a study (`base`, `variants`, `grid` and `tune.search`) are not validated here,
since they are right or wrong only once their layers are combined.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from gpuacs.errors import quoted
from gpuacs.results.metrics import PERCENTILE_NAME, REPORTED
from gpuacs.scale import SECOND
from gpuacs.scenario.fields import (
    DIGITS,
    NAME,
    TEXT,
    Parser,
    Section,
    amount,
    any_of,
    check_name,
    errors_at,
    number,
    setting,
    whole,
)
from gpuacs.text import units
from gpuacs.text.document import as_name
from gpuacs.text.validation import FieldError

MAX_RUNS = 1_000_000
MAX_TRIALS = MAX_CONFIRM = 10_000
MAX_OBJECTIVES = 4
MAX_NAME = 200
BREAKS = ("Cc", "Zl", "Zp")  # Unicode's control characters, and its ends of lines and paragraphs
SERVERS = "servers"  # a search may have their number as a goal, like a metric

METRIC_VALUE = number(0, 10**18)
DURATION = amount(units.TIME).schema


def metric_name(value: object, *others: str, kind: str = "metric") -> str:
    """Validate the name of a metric, which may be any percentile of the delay, or of `others`."""
    if isinstance(value, str) and value in REPORTED:
        return value
    if isinstance(value, str) and re.fullmatch(r"p[\d.,_]+_delay", value):
        raise ValueError(
            f"{quoted(value)} is not a percentile. Write one from 0 to 100, with up to four "
            "decimals and no needless zeros, as in p75_delay or p99.5_delay."
        )
    return check_name(value, kind, [*REPORTED, *others])


def metric_or(*others: str) -> Parser:
    schema = any_of(
        {"type": "string", "enum": [*REPORTED, *others]},
        {"type": "string", "pattern": f"^{PERCENTILE_NAME.pattern}$"},
    )
    return Parser(lambda value: metric_name(value, *others), schema)


Metric = Annotated[str, metric_or()]


class StudySection(Section):
    """A section of a study, in which a key that is null counts as missing."""

    @model_validator(mode="before")
    @classmethod
    def null_is_missing(cls, given: Any) -> Any:
        """Drop the nulls. A required key gets one instead, so that its type says what it needs."""
        if not isinstance(given, Mapping):
            return given
        fields = cls.model_fields
        required = dict.fromkeys(key for key, field in fields.items() if field.is_required())
        return required | {k: v for k, v in given.items() if v is not None or k not in fields}


def mapping(shape: str, may_be_empty: bool = False) -> BeforeValidator:
    """Take a mapping, with its keys as text. An error asks for a mapping of this `shape`."""

    def check(given: Any) -> dict[str, Any]:
        if not isinstance(given, Mapping) or not (given or may_be_empty):
            raise ValueError(f"needs a mapping {shape}")
        return {str(key): value for key, value in given.items()}

    return BeforeValidator(check)


def study_name(value: object) -> str:
    name = as_name(value).strip()
    if not name or len(name) > MAX_NAME or any(unicodedata.category(c) in BREAKS for c in name):
        raise ValueError(f"needs one line of 1 to {MAX_NAME} characters")
    return name


def limit_in_seconds(value: object) -> float:
    if not (microseconds := units.TIME.parse(value)):
        raise ValueError("0 would stop every run at once. For no limit, write null.")
    return microseconds / SECOND


class StudySettings(StudySection):
    """The keys that sweeps and searches share."""

    name: Annotated[str, Parser(study_name, NAME.schema | {"maxLength": MAX_NAME})] | None = (
        setting(None, "The study's name. By default it is the name of its file.")
    )
    base: Any = setting(
        None, "The scenario to start from: its settings, the path of its file or a shipped name."
    )
    repetitions: Annotated[int, whole(1, MAX_RUNS)] = setting(
        1, "How many seeds each configuration runs with, counting up from the base's seed."
    )
    time_limit: Annotated[float, Parser(limit_in_seconds, DURATION)] | None = setting(
        None, "The longest that the engine may take over one run."
    )


def metric_value(metric: str, value: object) -> float:
    """Validate a value of a metric. A ratio above 1 was probably meant as a percentage."""
    given = float(METRIC_VALUE.parse(value))
    if metric in REPORTED and REPORTED[metric].unit == "%" and given > 1:
        raise ValueError(f"is a ratio from 0 to 1. For {given:g}%, write {given / 100:g}.")
    return given


def metric_values(given: dict[str, Any]) -> dict[str, float]:
    values = {}
    for metric, value in given.items():
        with errors_at(metric):
            values[metric] = metric_value(metric, value)
    return values


def citation(given: object) -> str:
    if not isinstance(given, str) or not given.strip():
        raise ValueError("needs text that says where the values were published")
    return given.strip()


MetricValues = Annotated[
    dict[Metric, Annotated[float, METRIC_VALUE]],
    mapping("from metrics to values, as in {utility: 0.9}"),
    AfterValidator(metric_values),
]


class PublishedSettings(StudySection):
    source: Annotated[str, Parser(citation, TEXT)] = setting(
        ..., "Where the values were published."
    )
    values: Annotated[dict[str, MetricValues], mapping("from configurations to their metrics")] = (
        setting(..., "The published values, by configuration and then by metric.")
    )


def name_pattern(value: object) -> str:
    if isinstance(value, Mapping | list):
        raise ValueError('needs a configuration\'s name or a part of it, as in "placement=ahp"')
    return as_name(value)


def pattern_list(given: object) -> object:
    if not isinstance(given, list | tuple):
        raise ValueError('needs a list of names or parts of names, as in ["ahp, k=4"]')
    return given


NamePattern = Annotated[str, Parser(name_pattern, NAME.schema)]


class SweepSettings(StudySettings):
    misplaced: ClassVar = {
        "tune": "makes this study a search. Run it with gpuacs tune, or pipeline.tune."
    }

    variants: Annotated[dict[str, Any], mapping("from names to settings", may_be_empty=True)] = (
        setting(
            {}, "Named sets of settings. Each is applied over the base, and crossed with the grid."
        )
    )
    grid: Any = setting(
        None,
        "Scenario keys, each with a list of values. Keys that are joined by commas share an axis.",
    )
    exclude: Annotated[tuple[NamePattern, ...], BeforeValidator(pattern_list)] = setting(
        (), "The configurations to leave out, each by its name or a part of it."
    )
    metric: Metric | None = setting(None, "The metric that the report ranks the configurations on.")
    baseline: NamePattern | None = setting(
        None, "The configuration that the report measures differences from."
    )
    published: Annotated[PublishedSettings, mapping("with the keys source and values")] | None = (
        setting(
            None, "Values from a publication, which the report shows beside the simulated ones."
        )
    )


PERCENTAGE = {"type": "string", "pattern": f"^{DIGITS} *%$"}
Limit = Annotated[Any, WithJsonSchema(any_of(METRIC_VALUE.schema, DURATION, PERCENTAGE))]


class Limits(Section):
    model_config = ConfigDict(json_schema_extra={"minProperties": 1})

    min: Limit = setting(
        None, "The least that the mean may be. A ratio is written as 0.99 or as 99%."
    )
    max: Limit = setting(None, "The most that the mean may be. A time may have a unit.")


def limit_of(name: str, value: object) -> float:
    """Convert a limit to the unit of its metric."""
    unit = REPORTED[name].unit if name in REPORTED else ""
    if unit == "s":
        return units.TIME.parse(value) / SECOND
    if unit == "%" and isinstance(value, str) and value.endswith("%"):
        return round(units.plain_number(value[:-1], 0, 100) / 100, 15)
    return metric_value(name, value)


def in_metric_units(constraints: dict[str, Limits]) -> dict[str, Limits]:
    converted = {}
    for name, given in constraints.items():
        ends = {}
        for end, value in given.model_dump(exclude_unset=True).items():
            with errors_at(name, end):
                ends[end] = limit_of(name, value)
        if len(ends) == 2 and ends["min"] > ends["max"]:
            raise FieldError((name,), "has a min above its max")
        converted[name] = Limits(**ends)
    return converted


Constraints = Annotated[
    dict[
        Annotated[str, metric_or(SERVERS)],
        Annotated[Limits, mapping("with min, max or both, as in {min: 0.99}")],
    ],
    mapping("from metrics to bounds, as in acceptance_ratio: {min: 0.99}", may_be_empty=True),
    AfterValidator(in_metric_units),
]
Objectives = Annotated[
    tuple[Any, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class TuneSettings(StudySection):
    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["maximize"]}, {"required": ["minimize"]}]}
    )
    misplaced: ClassVar = dict.fromkeys(StudySettings.model_fields, "belongs beside tune")

    search: Any = setting(
        ...,
        "Scenario keys, each with the values that it may take. Write [low, high], {low, high, "
        "step, log}, {choice: [...]} or {simplex: [...]}. For scheduler.weights, the word simplex"
        " is enough.",
    )
    maximize: Objectives = setting(
        (), "What to raise: a metric, servers (their number) or a searched key, or a list of them."
    )
    minimize: Objectives = setting(
        (), "What to lower: a metric, servers (their number) or a searched key, or a list of them."
    )
    constraints: Constraints = setting(
        {}, "Bounds that a trial must keep: metrics or servers, each with min, max or both."
    )
    trials: Annotated[int, whole(1, MAX_TRIALS)] = setting(100, "How many settings to try.")
    batch: Annotated[int, whole(1, MAX_TRIALS)] = setting(10, "How many trials run at once.")
    confirm: Annotated[int, whole(1, MAX_CONFIRM)] = setting(
        10, "How many seeds that the search never saw are used to confirm the best trials."
    )

    @model_validator(mode="after")
    def has_objectives(self) -> Self:
        if not (count := len(self.maximize + self.minimize)):
            raise ValueError("needs maximize or minimize, as in maximize: acceptance_ratio")
        if count > MAX_OBJECTIVES:
            raise ValueError(f"has {count} objectives; the limit is {MAX_OBJECTIVES}")
        return self


class SearchSettings(StudySettings):
    misplaced: ClassVar = dict.fromkeys(
        SweepSettings.model_fields.keys() - StudySettings.model_fields.keys(),
        "is a key of a sweep. Beside tune, put what varies under tune.search, "
        "and the rest under base.",
    )

    tune: TuneSettings = setting(..., "Makes the study a search, which gpuacs tune runs.")
