"""A study: variants × grid × repetitions, all validated before anything runs."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, islice, product
from typing import Any, TypeVar

from pydantic import ValidationError

from gpuacs.engine.measure.row import MOST_ASKED
from gpuacs.errors import quoted, suggestion
from gpuacs.inputs.policies import has_own_order
from gpuacs.results.metrics import asked_percent
from gpuacs.scenario.layers import Layer, layer_of, resolve, starts_with
from gpuacs.scenario.model import MAX_SEED, Scenario
from gpuacs.scenario.sources import FROM_PYTHON, find, scenario_layer
from gpuacs.scenario.workload import TraceSettings
from gpuacs.text.document import Place, dotted
from gpuacs.text.validation import FieldError
from pipeline.study.grid import Axis, narrowed, read_grid
from pipeline.study.labels import brief, configuration_name
from pipeline.study.names import NameIndex
from pipeline.study.report_spec import ReportSpec, published_for
from pipeline.study.settings import MAX_RUNS, SearchSettings, StudySettings, SweepSettings

KEYS = tuple(SweepSettings.model_fields | SearchSettings.model_fields)
STRUCTURE = ("base", "variants", "grid", "published", "tune", "tune.search")  # --set cannot change

StudySource = Mapping[str, Any] | str | os.PathLike[str]
Model = TypeVar("Model", bound=StudySettings)


def depends_on_seed(scenario: Scenario) -> bool:
    """Return whether two runs of a scenario may differ. A user's own code may draw numbers."""
    workload, scheduler = scenario.workload, scenario.scheduler
    return (
        not isinstance(workload, TraceSettings)
        or workload.depends_on_seed
        or scheduler.placement == "random"
        or scheduler.routing == "ecmp"
        or bool(scenario.failures and scenario.failures.depends_on_seed)
        or has_own_order(scheduler)
        or scheduler.has_own_dispatch
    )


def usual_metric(scenarios: Iterable[Scenario]) -> str | None:
    """Return the metric for a study that names none, unless the report is to choose from results.

    Shared links and `las` stretch a request after it has started, which its delay does not show.
    """
    stretches = (s.datacenter.sharing == "max_min" or s.scheduler.queue == "las" for s in scenarios)
    return "mean_total_time" if any(stretches) else None


def percentiles_in(metrics: Iterable[str | None], place: Place) -> tuple[str, ...]:
    """Return those of the metrics that are measured only if a study asks for them."""
    asked = tuple(dict.fromkeys(m for m in metrics if m and asked_percent(m) is not None))
    if len(asked) > MOST_ASKED:
        raise place.error(f"asks for {len(asked)} further percentiles; the limit is {MOST_ASKED}")
    return asked


@dataclass(frozen=True)
class Configuration:
    """One variant at one point of the grid."""

    name: str
    variant: str | None
    grid: dict[str, Any]  # its value on each axis, as the study wrote it
    scenario: Scenario  # of the first repetition

    def seeds(self, repetitions: int) -> range:
        """Return each repetition's seed. Configurations share seeds, so they compare in pairs."""
        return range(self.scenario.seed, self.scenario.seed + repetitions)

    def repetition(self, number: int) -> Scenario:
        return self.scenario.model_copy(update={"seed": self.scenario.seed + number})


@dataclass(frozen=True)
class Study:
    """The validated configurations of a sweep, and how they are to be run and reported."""

    name: str
    configurations: list[Configuration]
    repetitions: int
    time_limit: float | None
    report: ReportSpec
    changes: list[str]  # the scenario's settings that options gave, as KEY=VALUE
    percentiles: tuple[str, ...] = ()  # the metrics, such as p75_delay, that only it asks for

    @property
    def percents(self) -> tuple[float, ...]:
        return tuple(each for each in map(asked_percent, self.percentiles) if each is not None)

    @cached_property
    def exact(self) -> list[bool]:
        """Whether each configuration is the same for every seed, and so is simulated only once."""
        return [not (self.is_timing or depends_on_seed(c.scenario)) for c in self.configurations]

    @property
    def simulations(self) -> int:
        """How many of its runs are simulated. The others are copies of an exact one."""
        return self.runs - sum(self.exact) * (self.repetitions - 1)

    @property
    def runs(self) -> int:
        return len(self.configurations) * self.repetitions

    @property
    def is_timing(self) -> bool:
        """Whether it ranks on the engine's time, and so must keep to one kind of device."""
        return self.report.metric == "engine_seconds"

    def configuration_of(self, run: int) -> Configuration:
        return self.configurations[run // self.repetitions]

    def scenario(self, run: int) -> Scenario:
        """Return a run's scenario. Runs go through each configuration's repetitions in turn."""
        return self.configuration_of(run).repetition(run % self.repetitions)

    def settings(
        self, settings_of: Callable[[Scenario], dict[str, Any]] = Scenario.settings
    ) -> dict[str, Any]:
        """Return a study that gives the same runs, with a variant for each configuration."""
        return {
            "name": self.name,
            "repetitions": self.repetitions,
            "time_limit": self.time_limit,
            **{key: value for key, value in asdict(self.report).items() if value is not None},
            "variants": {each.name: settings_of(each.scenario) for each in self.configurations},
        }


@dataclass(frozen=True)
class StudyFile:
    """A study as it was written, and the `--set` options that change it."""

    given: Mapping[str, Any]
    place: Place
    options: Layer

    @classmethod
    def read(cls, source: StudySource, options: Layer) -> "StudyFile":
        """Load a mapping, a file or a shipped study, and refuse keys that no study has."""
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

    @property
    def default_name(self) -> str:
        return self.place.document.path.stem if self.place.document else "study"

    def place_of(self, *key: str | int) -> Place:
        """Return where one of the study's own keys was set: by the last option, or in the file."""
        options = [option.place for option in self.options if starts_with(key, option.key)]
        return (options[-1] if options else self.place).at(*key)

    def validate(self, model: type[Model], settable: Collection[str]) -> tuple[Model, Layer]:
        """Validate the study's own keys, with the options that set them applied.

        Args:
            model: The settings of a sweep or of a search.
            settable: The dotted keys that the model has.

        Returns:
            The settings, and the other options, which are for the scenarios.
        """
        given, others = dict(self.given), []
        for option in self.options:
            first, name = option.key[0], dotted(option.key)
            if first not in KEYS:
                others.append(option)
            elif name not in settable or name in STRUCTURE:
                advice = (
                    "Set the scenario's own key, as in --set datacenter.k=8, or edit the study."
                )
                raise option.place.error(f"cannot be set by an option. {advice}", option.key)
            elif name == first:
                given[first] = option.value
            elif isinstance(given[first], Mapping):
                given[first] = {**given[first], option.key[1]: option.value}
        try:
            return model.model_validate(given), others
        except ValidationError as errors:
            error = FieldError.first_of(errors)
            key = [part for part in error.key if part != "[key]"]  # pydantic's mark of a bad key
            raise self.place_of(*key).error(error.cause) from None


def changes_of(options: Layer) -> list[str]:
    return [f"{dotted(option.key)}={brief(option.value)}" for option in options]


def combinations(
    variants: Mapping[str | None, Layer], axes: list[Axis]
) -> Iterator[tuple[str | None, dict[str, Any], list[Layer]]]:
    """Yield each configuration's variant, its values on the axes, and its layers of settings."""
    for (variant, layer), *points in product(variants.items(), *(axis.points for axis in axes)):
        grid = {axis.name: value for axis, (value, _) in zip(axes, points, strict=True)}
        yield variant, grid, [layer, [setting for _, settings in points for setting in settings]]


def read_study(source: StudySource, options: Layer) -> Study:
    """Read a sweep, and validate the scenario of every configuration.

    Args:
        source: A mapping, the path of a file or the name of a shipped study.
        options: The `--set` options, which override the study.
    """
    file = StudyFile.read(source, options)
    settings, last = file.validate(SweepSettings, SweepSettings.model_fields)
    name, repetitions, place = settings.name or file.default_name, settings.repetitions, file.place
    base = scenario_layer(settings.base, place.at("base"))
    variants: dict[str | None, Layer] = {
        variant: layer_of(given, place.at("variants", variant))
        for variant, given in settings.variants.items()
    }
    variants = variants or {None: []}
    written = read_grid(settings.grid, place.at("grid"))
    axes = list(narrowed(written, last, [*base, *chain(*variants.values())]))
    runs = len(variants) * math.prod(len(axis.points) for axis in axes) * repetitions
    if runs > MAX_RUNS:
        raise place.error(f"the study has {runs:,} runs; the limit is {MAX_RUNS:,}")

    def names(of: list[Axis]) -> list[str]:
        every = islice(combinations(variants, of), MAX_RUNS)
        return [configuration_name(variant, grid) or name for variant, grid, _ in every]

    # A study may still name configurations that options have taken out of its grid.
    declared = NameIndex(list(dict.fromkeys(names(written) + names(axes))) if last else names(axes))
    excluded: set[str] = set()
    for index, pattern in enumerate(settings.exclude):
        excluded |= declared.require(pattern, file.place_of("exclude", index))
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
        raise file.place_of("exclude").error("leaves no configuration to run")

    running, baseline = NameIndex(list(configurations)), settings.baseline
    if baseline and not running.matching(baseline):
        declared.require(baseline, file.place_of("baseline"))
        baseline = None  # it is in the study, but not in this sweep
    as_written = NameIndex(names(written)) if last else declared
    published = published_for(settings.published, place.at("published"), as_written, running)
    kept = list(configurations.values())
    metric = settings.metric or usual_metric(each.scenario for each in kept)
    report = ReportSpec(metric, baseline, published)
    compared = chain(*published.values.values()) if published else ()
    asked = percentiles_in([settings.metric, *compared], place.at("published"))
    return Study(name, kept, repetitions, settings.time_limit, report, changes_of(last), asked)
