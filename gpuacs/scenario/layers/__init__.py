"""Reading settings into layers, and resolving layers into a scenario.

A layer is a file, a variant or the options. A later layer overrides an earlier one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from gpuacs.datacenter.graph import is_networkx
from gpuacs.errors import InputError, quoted
from gpuacs.policies import files
from gpuacs.policies.capture import capture, is_policy
from gpuacs.scenario.datacenter import inline_graph
from gpuacs.scenario.energy import names_a_series
from gpuacs.scenario.fields import are_paths, is_path
from gpuacs.scenario.layers.inheritance import (
    DISPATCH,
    FAULTS,
    FILE,
    GRAPH,
    MATRIX,
    MERGED,
    NAMED,
    OPTIONAL,
    PARTITIONS,
    POLICIES,
    PREEMPTION,
    PRIORITY,
    QUEUE,
    SECTIONS,
    SERIES,
    SERVER,
    SLURM_FILES,
    TRACE,
    TYPICAL,
    WEIGHTS,
    Key,
    Layer,
    Setting,
    outdates,
    starts_with,
    surviving,
)
from gpuacs.scenario.layers.stored import as_when_stored, check_unchanged
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.scheduler import DEFAULT_WEIGHTS, NAMED_WEIGHTS
from gpuacs.scenario.site import WORDS, PartitionSettings
from gpuacs.storage.urls import name_of
from gpuacs.text import yaml12
from gpuacs.text.document import Place
from gpuacs.text.validation import FieldError
from gpuacs.workload.inline_frame import as_frame, is_polars
from gpuacs.workload.matrix import BUILT_IN

__all__ = [
    "DISPATCH",
    "FILE",
    "TRACE",
    "WEIGHTS",
    "Key",
    "Layer",
    "layer_of",
    "layer_of_options",
    "leaves",
    "outdates",
    "resolve",
    "starts_with",
]


def converted(key: Key, convert: Callable[[Any], Any], value: Any, place: Place) -> Setting:
    """Convert a graph or a frame as it is read, so that it is done once for all configurations."""
    try:
        return Setting(key, convert(value), place)
    except ValueError as error:
        raise place.error(str(error), key) from None


def names_a_file(key: Key, value: Any) -> bool:
    if key in SERIES:
        return names_a_series(value)
    is_path_given = key in (TRACE, FILE, FAULTS, MATRIX, TYPICAL, *SLURM_FILES) and is_path(value)
    return is_path_given and not (key == MATRIX and value in BUILT_IN)


def is_merged(key: Key) -> bool:
    return key in MERGED or key[:-1] in NAMED


def with_whole_name(key: Key, value: Any) -> Key:
    """Join the parts of a partition's name that has dots in it."""
    if key[:2] != PARTITIONS or len(key) < 4:
        return key
    end = len(key) - (key[-1] in PartitionSettings.model_fields and not isinstance(value, Mapping))
    return (*PARTITIONS, ".".join(key[2:end]), *key[end:])


def leaves(key: Key, value: Any, place: Place) -> Iterator[Setting]:
    """Yield the settings in a value, one for each key that a later layer can override by itself.

    Args:
        key: The key that has the value, or () for a whole scenario.
        value: A value as a user wrote it, or a validated scenario or section.
        place: Where it was given. Paths are made absolute from there.
    """
    key = with_whole_name(key, value)
    if key == ("site",) and isinstance(value, str):
        value = WORDS.get(value, value)
    if isinstance(value, BaseModel):
        scheduler = getattr(value, "scheduler", value)
        given = {("scheduler", name) for name in scheduler.model_fields_set}
        given |= {QUEUE, PRIORITY} if given & {QUEUE, PRIORITY} else set()
        unnamed = {DISPATCH, PRIORITY, PREEMPTION, *POLICIES} - given
        for each in leaves(key, value.model_dump(), place):
            yield replace(each, is_default=each.key in unnamed)
    elif is_merged(key) and isinstance(value, Mapping) and (value or key not in OPTIONAL):
        for name, inner in value.items():
            yield from leaves((*key, *str(name).split(".")), inner, place.at(str(name)))
    elif key in (("datacenter",), GRAPH) and is_networkx(value):
        yield converted(GRAPH, inline_graph, value, place)
    elif key in (("workload",), TRACE) and is_polars(value):
        yield converted(TRACE, as_frame, value, place)
    elif key in POLICIES and is_policy(value, key[1]):
        yield Setting(key, capture(value, key[1]), place)
    elif key in POLICIES and (named := files.split(value)):
        yield Setting(key, f"{name_of(place.locate(named[0]))}:{named[1]}", place)
    elif key in (TRACE, *SLURM_FILES) and are_paths(value):
        yield Setting(key, [name_of(place.locate(each)) for each in value], place)
    elif names_a_file(key, value):
        yield Setting(key, name_of(place.locate(value)), place)
    elif value is not None or key not in SECTIONS:  # an empty heading is ignored
        yield Setting(key, value, place)


def layer_of(settings: Any, place: Place) -> Layer:
    """Return the settings of a scenario or a mapping, whose keys may be dotted."""
    if not isinstance(settings, Mapping | Scenario | None):
        raise place.error(f"{quoted(settings)} is not a mapping of settings")
    layer: dict[Key, Setting] = {}
    for setting in leaves((), settings, place):
        if layer.setdefault(setting.key, setting) is not setting:
            raise setting.place.error("is set twice", setting.key)
    return as_when_stored(list(layer.values()), place)


def layer_of_options(assignments: Iterable[str]) -> Layer:
    """Return the settings of `--set KEY=VALUE` options, where each value is YAML."""
    layer: Layer = []
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--set: {quoted(assignment)} is not KEY=VALUE, as in datacenter.k=8")
        key, place = tuple(name.strip().split(".")), Place(option="--set")
        try:
            layer += leaves(key, yaml12.load(text), place)
        except yaml12.YamlError as error:
            raise place.error(f"{quoted(text)} {error.cause}", key) from None
    return layer


def assigned(tree: Any, key: Key, value: Any, depth: int = 0) -> Any:
    """Return a copy of the tree with one value set. Setting one weight keeps the other three."""
    if depth == len(key):
        return tree if key in OPTIONAL and value == {} and tree else value
    if key[:depth] == WEIGHTS and isinstance(tree, str | None):
        tree = dict(NAMED_WEIGHTS.get(tree or DEFAULT_WEIGHTS, {}))
    if key[:depth] == SERVER and isinstance(tree, list | tuple):
        raise ValueError(
            "cannot be set alone, since the servers are a list of kinds. "
            "Set datacenter.server to a whole list."
        )
    branches = dict(tree) if isinstance(tree, Mapping) else {}
    branches[key[depth]] = assigned(branches.get(key[depth]), key, value, depth + 1)
    return branches


def blame(settings: Layer, error: FieldError) -> InputError:
    """Return the error with the place of the last setting that bears on its key."""
    for setting in reversed(settings):
        if starts_with(error.key, setting.key):
            return setting.place.at(*error.key[len(setting.key) :]).error(error.cause, error.key)
        if starts_with(setting.key, error.key):
            return setting.place.error(error.cause, error.key)
    beside = [setting for setting in settings if starts_with(setting.key, error.key[:-1])]
    return beside[-1].place.error(error.cause, error.key) if beside else error


def resolve(layers: Iterable[Layer]) -> Scenario:
    """Combine the layers in order, and validate the result.

    Raises:
        InputError: With the file and line, or the option, of the setting at fault.
    """
    settings = surviving(layers)
    check_unchanged(settings)
    tree: dict[str, Any] = {}
    for setting in settings:
        if len(setting.key) > yaml12.MAX_DEPTH:
            raise setting.place.error("has too many parts", setting.key[:3])
        try:
            tree = assigned(tree, setting.key, setting.value)
        except ValueError as error:
            raise setting.place.error(str(error), setting.key) from None
    try:
        return Scenario(**tree)
    except FieldError as error:
        raise blame(settings, error) from None
