"""A study: variants × grid × repetitions, all validated before anything runs."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.scenario.layers import Key, Layer, layer_of, leaves, outdates, resolve, starts_with
from gpuacs.scenario.model import MAX_SEED, Scenario
from gpuacs.scenario.sources import FROM_PYTHON, find, scenario_layer
from gpuacs.text import units
from gpuacs.text.document import Place, as_name, dotted

KEYS = ("name", "base", "variants", "grid", "repetitions", "time_limit")
OPTION_KEYS = [("name",), ("repetitions",), ("time_limit",)]  # those that --set can change
MAX_RUNS = 1_000_000
MAX_NAME = 200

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

    @property
    def runs(self) -> int:
        return len(self.configurations) * self.repetitions

    def settings(self) -> dict[str, Any]:
        """A study that gives the same runs from any folder: a variant for each configuration."""
        return {
            "name": self.name,
            "repetitions": self.repetitions,
            "time_limit": self.time_limit,
            "variants": {each.name: each.scenario.settings() for each in self.configurations},
        }


@dataclass(frozen=True)
class Axis:
    key: Key
    points: list[tuple[Any, Layer]]  # each value, and the settings that it stands for


def as_text(value: Any) -> str:
    """A setting's value on one line."""
    if isinstance(value, str | os.PathLike):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str).replace('"', "")


def read_axes(key: Key, given: Any, place: Place) -> Iterator[Axis]:
    if isinstance(given, Mapping) and (given or not key):
        for name, inner in given.items():
            yield from read_axes((*key, *str(name).split(".")), inner, place.at(str(name)))
    elif not key:
        raise place.error("needs a mapping from keys to lists, as in datacenter.k: [4, 8]")
    elif key == ("seed",):
        raise place.error("seeds are swept by repetitions, which counts up from the base's seed")
    elif not isinstance(given, list | tuple | range) or not given:
        raise place.error(f"{quoted(given)} is not a list of one or more values")
    else:
        text, count = Counter(map(as_text, given)).most_common(1)[0]
        if count > 1:
            raise place.error(f"lists {quoted(text)} more than once")
        yield Axis(key, [(v, list(leaves(key, v, place.at(i)))) for i, v in enumerate(given)])


def read_grid(given: Any, place: Place, options: Layer) -> list[Axis]:
    """An option that overrides all of an axis leaves it one value, or removes it."""
    axes: dict[Key, Axis] = {}
    for axis in read_axes((), given or {}, place):
        if axes.setdefault(axis.key, axis) is not axis:
            raise place.error(f"has {dotted(axis.key)} twice")
    for key, axis in list(axes.items()):
        settings = [setting for _, layer in axis.points for setting in layer]
        if settings and all(
            any(starts_with(old.key, new.key) or outdates(new, old) for new in options)
            for old in settings
        ):
            if exact := [option for option in options if option.key == key]:
                axes[key] = Axis(key, [(exact[-1].value, [])])
            else:
                del axes[key]
    return list(axes.values())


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
    if not name or len(name) > MAX_NAME or not name.isprintable():
        raise ValueError(f"needs one line of 1 to {MAX_NAME} characters")
    return name


def seconds_limit(value: object) -> float:
    if not (microseconds := units.TIME.parse(value)):
        raise ValueError("0 would stop every run at once. For no limit, write null.")
    return microseconds / 10**6


def read_document(source: StudySource) -> tuple[Mapping[str, Any], Place]:
    given: Any = source
    place = FROM_PYTHON
    if not isinstance(source, Mapping):
        document = find("study", source, place)
        given, place = document.load(try_json=True), Place(document)
    if not isinstance(given, Mapping):
        raise place.error(f"is not a study, which is a mapping with the keys {', '.join(KEYS)}")
    for key in given:
        if str(key).split(".")[0] in Scenario.model_fields:
            raise place.at(key).error("is a key of a scenario. In a study, put it under base.")
        if key not in KEYS:
            raise place.at(str(key)).error(f"unknown key. {suggestion(key, KEYS)}")
    return given, place


def read_study(source: StudySource, options: Layer) -> Study:
    given, place = read_document(source)

    def own(key: str, parse: Callable[[object], Any], default: Any) -> Any:
        value, origin = given.get(key), place
        for option in options:
            if option.key == (key,):
                value, origin = option.value, option.place
        try:
            return default if value is None else parse(value)
        except ValueError as error:
            raise origin.at(key).error(str(error)) from None

    name = own("name", study_name, place.document.path.stem if place.document else "study")
    repetitions = own("repetitions", lambda value: units.whole_number(value, 1, MAX_RUNS), 1)
    time_limit = own("time_limit", seconds_limit, None)
    last = [option for option in options if option.key not in OPTION_KEYS]
    base = scenario_layer(given.get("base"), place.at("base"))
    variants = read_variants(given.get("variants"), place.at("variants"))
    axes = read_grid(given.get("grid"), place.at("grid"), last)
    runs = len(variants) * math.prod(len(axis.points) for axis in axes) * repetitions
    if runs > MAX_RUNS:
        raise place.error(f"the study has {runs:,} runs; the limit is {MAX_RUNS:,}")

    configurations: dict[str, Configuration] = {}
    for (variant, layer), *points in product(variants.items(), *(axis.points for axis in axes)):
        grid = {dotted(axis.key): value for axis, (value, _) in zip(axes, points, strict=True)}
        scenario = resolve([base, layer, [s for _, settings in points for s in settings], last])
        if scenario.seed + repetitions - 1 > MAX_SEED:
            raise place.at("repetitions").error(f"takes the seed past its limit, {MAX_SEED:,}")
        label = configuration_name(variant, grid) or name
        if label in configurations:
            raise place.error(f"two configurations would both be named {quoted(label)}")
        configurations[label] = Configuration(label, variant, grid, scenario)
    return Study(name, list(configurations.values()), repetitions, time_limit)


def short_keys(keys: list[str]) -> dict[str, str]:
    """Each dotted key's last part, unless that of another key is the same."""
    last = {key: key.rpartition(".")[2] for key in keys}
    uses = Counter(last.values())
    return {key: short if uses[short] == 1 else key for key, short in last.items()}


def configuration_name(variant: str | None, grid: dict[str, Any]) -> str:
    values = [f"{short}={as_text(grid[key])}" for key, short in short_keys(list(grid)).items()]
    return ", ".join([variant, *values] if variant else values)
