"""A study: variants × grid × repetitions, all validated before anything runs."""

import math
import os
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import chain, islice, product
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.scale import SECOND
from gpuacs.scenario.layers import Layer, layer_of, resolve
from gpuacs.scenario.model import MAX_SEED, Scenario
from gpuacs.scenario.sources import FROM_PYTHON, find, scenario_layer
from gpuacs.text import units
from gpuacs.text.document import Place, as_name, dotted
from pipeline.study.grid import Axis, narrowed, read_grid
from pipeline.study.labels import brief, configuration_name
from pipeline.study.names import NameIndex, name_pattern, read_exclusions
from pipeline.study.report_spec import ReportSpec, metric_name, read_published

SETTABLE = ("name", "repetitions", "time_limit", "exclude", "metric", "baseline")  # by --set
KEYS = ("base", "variants", "grid", "tune", "published", *SETTABLE)
MAX_RUNS = 1_000_000
MAX_NAME = 200
BREAKS = ("Cc", "Zl", "Zp")  # Unicode's control characters, and its ends of lines and paragraphs

StudySource = Mapping[str, Any] | str | os.PathLike[str]


@dataclass(frozen=True)
class Configuration:
    name: str
    variant: str | None
    grid: dict[str, Any]  # its value on each axis, as the study wrote it
    scenario: Scenario  # of the first repetition

    def repetition(self, number: int) -> Scenario:
        """Every configuration's repetition has the same seed, so policies are compared in pairs."""
        return self.scenario.model_copy(update={"seed": self.scenario.seed + number})


@dataclass(frozen=True)
class Study:
    name: str
    configurations: list[Configuration]
    repetitions: int
    time_limit: float | None
    report: ReportSpec
    changes: list[str]  # the scenario's settings that options gave, as KEY=VALUE

    @property
    def runs(self) -> int:
        return len(self.configurations) * self.repetitions

    @property
    def is_timing(self) -> bool:
        """Times from two kinds of device cannot be compared, so such a study keeps to one."""
        return self.report.metric == "engine_seconds"

    def configuration_of(self, run: int) -> Configuration:
        return self.configurations[run // self.repetitions]

    def scenario(self, run: int) -> Scenario:
        """Runs are numbered through each configuration's repetitions in turn."""
        return self.configuration_of(run).repetition(run % self.repetitions)

    def settings(
        self, settings_of: Callable[[Scenario], dict[str, Any]] = Scenario.settings
    ) -> dict[str, Any]:
        """A study that gives the same runs from any folder: a variant for each configuration."""
        return {
            "name": self.name,
            "repetitions": self.repetitions,
            "time_limit": self.time_limit,
            **{key: value for key, value in asdict(self.report).items() if value is not None},
            "variants": {each.name: settings_of(each.scenario) for each in self.configurations},
        }


def read_variants(given: Any, place: Place) -> dict[str | None, Layer]:
    if not isinstance(given, Mapping | None):
        raise place.error("needs a mapping from names to settings")
    variants: dict[str | None, Layer] = {
        str(name): layer_of(settings, place.at(str(name)))
        for name, settings in (given or {}).items()
    }
    return variants or {None: []}


def study_name(value: object) -> str:
    name = as_name(value).strip()
    if not name or len(name) > MAX_NAME or any(unicodedata.category(c) in BREAKS for c in name):
        raise ValueError(f"needs one line of 1 to {MAX_NAME} characters")
    return name


def seconds_limit(value: object) -> float:
    if not (microseconds := units.TIME.parse(value)):
        raise ValueError("0 would stop every run at once. For no limit, write null.")
    return microseconds / SECOND


@dataclass(frozen=True)
class StudyFile:
    """What a study file says, under the options that change it."""

    given: Mapping[str, Any]
    place: Place
    options: Layer

    @classmethod
    def read(cls, source: StudySource, options: Layer) -> "StudyFile":
        given: Any = source
        place = FROM_PYTHON
        if not isinstance(source, Mapping):
            document = find("study", source, place)
            given, place = document.load(), Place(document)
        if not isinstance(given, Mapping):
            keys = ", ".join(KEYS)
            raise place.error(f"is not a study, which is a mapping with the keys {keys}")
        for key in given:
            if str(key).split(".")[0] in Scenario.model_fields:
                raise place.at(key).error("is a key of a scenario. In a study, put it under base.")
            if key not in KEYS:
                raise place.at(str(key)).error(f"unknown key. {suggestion(key, KEYS)}")
        return cls(given, place, options)

    def lookup(self, *key: str) -> tuple[Any, Place]:
        if found := [option for option in self.options if option.key == key]:
            return found[-1].value, found[-1].place.at(*key)
        section = self.given[key[0]] if len(key) > 1 else self.given
        return section.get(key[-1]), self.place.at(*key)

    def own(self, key: str, parse: Callable[[object], Any], default: Any) -> Any:
        value, origin = self.lookup(*key.split("."))
        try:
            return default if value is None else parse(value)
        except ValueError as error:
            raise origin.error(str(error)) from None

    def basics(self) -> tuple[str, int, float | None]:
        """Its name, repetitions and time limit."""
        stem = self.place.document.path.stem if self.place.document else "study"
        return (
            self.own("name", study_name, stem),
            self.own("repetitions", lambda value: units.whole_number(value, 1, MAX_RUNS), 1),
            self.own("time_limit", seconds_limit, None),
        )

    def base(self) -> Layer:
        return scenario_layer(self.given.get("base"), self.place.at("base"))

    def scenario_options(self, settable: Collection[str]) -> Layer:
        last = [option for option in self.options if dotted(option.key) not in settable]
        for option in last:
            if option.key[0] in KEYS:
                advice = (
                    "Set the scenario's own key, as in --set datacenter.k=8, or edit the study."
                )
                raise option.place.error(f"cannot be set by an option. {advice}", option.key)
        return last


def changes_of(options: Layer) -> list[str]:
    return [f"{dotted(option.key)}={brief(option.value)}" for option in options]


def combinations(
    variants: Mapping[str | None, Layer], axes: list[Axis]
) -> Iterator[tuple[str | None, dict[str, Any], list[Layer]]]:
    """Each configuration's variant, its values on the axes, and its layers of settings."""
    for (variant, layer), *points in product(variants.items(), *(axis.points for axis in axes)):
        grid = {axis.name: value for axis, (value, _) in zip(axes, points, strict=True)}
        yield variant, grid, [layer, [setting for _, settings in points for setting in settings]]


def read_study(source: StudySource, options: Layer) -> Study:
    file = StudyFile.read(source, options)
    given, place, lookup, own = file.given, file.place, file.lookup, file.own
    if "tune" in given:
        raise place.at("tune").error(
            "makes this study a search. Run it with gpuacs tune, or pipeline.tune."
        )
    name, repetitions, time_limit = file.basics()
    last, base = file.scenario_options(SETTABLE), file.base()
    variants = read_variants(given.get("variants"), place.at("variants"))
    written = read_grid(given.get("grid"), place.at("grid"))
    axes = list(narrowed(written, last, [*base, *chain(*variants.values())]))
    runs = len(variants) * math.prod(len(axis.points) for axis in axes) * repetitions
    if runs > MAX_RUNS:
        raise place.error(f"the study has {runs:,} runs; the limit is {MAX_RUNS:,}")

    def names(of: list[Axis]) -> list[str]:
        every = islice(combinations(variants, of), MAX_RUNS)
        return [configuration_name(variant, grid) or name for variant, grid, _ in every]

    # What the study says of its configurations must hold when options narrow its grid.
    declared = NameIndex(list(dict.fromkeys(names(written) + names(axes))) if last else names(axes))
    excluded = read_exclusions(*lookup("exclude"), declared)
    configurations: dict[str, Configuration] = {}
    for variant, grid, layers in combinations(variants, axes):
        if (label := configuration_name(variant, grid) or name) in excluded:
            continue
        scenario = resolve([base, *layers, last])
        if scenario.seed + repetitions - 1 > MAX_SEED:
            raise place.at("repetitions").error(f"takes the seed past its limit, {MAX_SEED:,}")
        if label in configurations:
            raise place.error(f"two configurations would both be named {quoted(label)}")
        configurations[label] = Configuration(label, variant, grid, scenario)
    if not configurations:
        raise lookup("exclude")[1].error("leaves no configuration to run")

    running, baseline = NameIndex(list(configurations)), own("baseline", name_pattern, None)
    if baseline and not running.matching(baseline):
        declared.require(baseline, lookup("baseline")[1])
        baseline = None  # it is in the study, but not in this sweep
    as_written = NameIndex(names(written)) if last else declared
    published = read_published(given.get("published"), place.at("published"), as_written, running)
    report = ReportSpec(own("metric", metric_name, None), baseline, published)
    kept = list(configurations.values())
    return Study(name, kept, repetitions, time_limit, report, changes_of(last))
