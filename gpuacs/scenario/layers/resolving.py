"""From layers to a scenario, or to an error at the place of the setting that is to blame."""

from collections.abc import Iterable, Mapping
from typing import Any

from gpuacs.errors import InputError
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.layers.inheritance import surviving
from gpuacs.scenario.layers.keys import (
    OPTIONAL,
    SERVER,
    WEIGHTS,
    Key,
    Layer,
    starts_with,
)
from gpuacs.scenario.layers.stored import check_unchanged
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.scheduler import DEFAULT_WEIGHTS, NAMED_WEIGHTS
from gpuacs.text import yaml12


def assigned(tree: Any, key: Key, value: Any, depth: int = 0) -> Any:
    """A copy of the tree with one value set. Setting one weight keeps the other three."""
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


def blame(settings: Layer, error: SettingError) -> InputError:
    """The error, with the place of the last setting that bears on its key."""
    for setting in reversed(settings):
        if starts_with(error.key, setting.key):
            return setting.place.at(*error.key[len(setting.key) :]).error(error.cause, error.key)
        if starts_with(setting.key, error.key):
            return setting.place.error(error.cause, error.key)
    beside = [setting for setting in settings if starts_with(setting.key, error.key[:-1])]
    return beside[-1].place.error(error.cause, error.key) if beside else error


def resolve(layers: Iterable[Layer]) -> Scenario:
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
    except SettingError as error:
        raise blame(settings, error) from None
