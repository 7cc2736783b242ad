"""Defaults that depend on more than one scenario's settings."""

import logging
from collections.abc import Iterable
from pathlib import Path

from gpuacs.manifests import LAST_OF_0_1, MANIFEST_BESIDE, version_of
from gpuacs.scenario.layers.keys import DISPATCH, GENERATOR, TRACE, Layer, Setting
from gpuacs.scenario.model import Scenario
from gpuacs.text.document import Place

log = logging.getLogger("gpuacs")

ROUTING = ("scheduler", "routing")


def is_stored_by_0_1(file: Path) -> bool:
    manifest = MANIFEST_BESIDE.get(file.name)
    version = manifest and version_of(file.with_name(manifest))
    return bool(manifest and version and version <= LAST_OF_0_1[manifest])


def defaults_when_stored(layer: Layer, place: Place) -> Layer:
    """The settings that a result of version 0.1 left out, because they were its defaults."""
    if not place.document or not is_stored_by_0_1(place.document.path.resolve()):
        return []
    given, then = {setting.key for setting in layer}, list[Setting]()
    if ROUTING in given:  # elastic jobs have none
        then.append(Setting(("scheduler", "on_no_route"), "give_up", place))
    if TRACE in given and GENERATOR not in given:
        then.append(Setting(("workload", "timezone"), "UTC", place))
        then.append(Setting(("workload", "grow"), True, place))
    return [setting for setting in then if setting.key not in given]


def names_dispatch(scenario: Scenario) -> bool:
    return "dispatch" in scenario.scheduler.model_fields_set


def shared_dispatch(scenarios: Iterable[Scenario]) -> Layer:
    """The dispatch for those that name none, if their defaults for one trace would differ.

    A log runs under easy unless another setting rules that out. Comparing such a scenario with one
    under easy would credit that setting with all that backfilling does.
    """
    unnamed = [each for each in scenarios if not names_dispatch(each)]
    used = {(getattr(each.workload, "trace", None), each.scheduler.dispatch) for each in unnamed}
    if len({trace for trace, _ in used}) == len(used):
        return []
    log.warning("Some of these cannot run under easy, so scheduler.dispatch is greedy for all.")
    return [Setting(DISPATCH, "greedy", Place())]
