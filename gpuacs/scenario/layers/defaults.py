"""Defaults that depend on more than one scenario's settings."""

import logging
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpuacs.policies import files
from gpuacs.scenario.layers.keys import GENERATOR, POLICIES, TRACE, Layer, Setting
from gpuacs.storage.manifests import LAST_OF_0_1, MANIFEST_BESIDE, version_of
from gpuacs.text.document import Place

log = logging.getLogger("gpuacs")

ROUTING = ("scheduler", "routing")


def is_stored_by_0_1(file: Path) -> bool:
    manifest = MANIFEST_BESIDE.get(file.name)
    version = manifest and version_of(file.with_name(manifest))
    return bool(manifest and version and version <= LAST_OF_0_1[manifest])


@cache
def kept_copy(folder: Path, policy: str) -> str:
    """Version 0.1 named a policy's original file, even where it kept a copy of what had run."""
    path, name = files.split(policy) or ("", "")
    if not path or files.KEPT.fullmatch(Path(path).name):
        return policy
    defines = re.compile(rf"(?m)^(def {re.escape(name)}\(|{re.escape(name)} = )".encode())
    kept = (each for each in folder.glob("*.py") if files.KEPT.fullmatch(each.name))
    if len(copies := [each for each in kept if defines.search(each.read_bytes())]) == 1:
        log.warning("%s stands for %s, of which it is the stored copy.", copies[0], policy)
        return f"{copies[0]}:{name}"
    log.warning("%s runs as it is now, which may not be as it ran for %s.", policy, folder)
    return policy


def as_when_stored(layer: Layer, place: Place) -> Layer:
    """Complete the settings of a result of version 0.1, which left out its defaults."""
    if not place.document or not is_stored_by_0_1(file := place.document.path.resolve()):
        return layer
    layer = [
        replace(each, value=kept_copy(file.parent, str(each.value)))
        if each.key in POLICIES
        else each
        for each in layer
    ]
    given, then = {setting.key for setting in layer}, list[Setting]()
    if ROUTING in given:  # elastic jobs have none
        then.append(Setting(("scheduler", "on_no_route"), "give_up", place))
    if TRACE in given and GENERATOR not in given:
        then.append(Setting(("workload", "timezone"), "UTC", place))
        then.append(Setting(("workload", "grow"), True, place))
    return layer + [setting for setting in then if setting.key not in given]
