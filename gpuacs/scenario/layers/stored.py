"""Repeating a stored result: the defaults that it ran with, and whether its files have changed."""

import logging
import re
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from gpuacs.policies import files
from gpuacs.scenario.input_files import as_paths, files_at
from gpuacs.scenario.layers.inheritance import (
    FAULTS,
    FILE,
    GENERATOR,
    MATRIX,
    POLICIES,
    SERIES,
    SLURM_FILES,
    TRACE,
    TYPICAL,
    Layer,
    Setting,
)
from gpuacs.storage.checksums import CHECKSUMS, Checksums, of_file
from gpuacs.storage.manifests import LAST_OF_0_1, MANIFEST_BESIDE, SWEEP, version_of
from gpuacs.storage.urls import local_file, matching, name_of
from gpuacs.storage.versions import version
from gpuacs.text.document import Place, dotted

log = logging.getLogger("gpuacs")

ROUTING = ("scheduler", "routing")


def is_stored_by_0_1(file: Path) -> bool:
    manifest = MANIFEST_BESIDE.get(file.name)
    version = manifest and version_of(local_file(file.with_name(manifest)))
    return bool(manifest and version and version <= LAST_OF_0_1[manifest])


@cache
def kept_copy(folder: Path, policy: str) -> str:
    """Return the copy of a policy that a result of version 0.1 keeps, or else the policy.

    That version's settings named the user's original file, which may have changed since.
    """
    path, name = files.split(policy) or ("", "")
    if not path or files.STORED_NAME.fullmatch(Path(path).name):
        return policy
    defines = re.compile(rf"(?m)^(def {re.escape(name)}\(|{re.escape(name)} = )".encode())
    kept = (local_file(f) for f in matching(folder, "*.py") if files.STORED_NAME.fullmatch(f.name))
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
        for key in ("grow", "independent_jobs", "gang", "sizes_only", "whole_gpus"):
            then.append(Setting(("workload", key), True, place))
    if FILE in given:
        then.append(Setting(("datacenter", "empty"), True, place))
    return layer + [setting for setting in then if setting.key not in given]


NAMING_FILES = (TRACE, FILE, MATRIX, TYPICAL, FAULTS, *SERIES, *POLICIES, *SLURM_FILES)


@lru_cache(maxsize=4096)
def checksum(path: Path, _version: object) -> str | None:
    return of_file(path)


@lru_cache(maxsize=16)
def checksums_beside(document: Path, *_versions: object) -> Checksums | None:
    """Return the checksums of the result that holds this file of settings, and warn of an edit."""
    recorded = Checksums.read(document.parent)
    if not recorded or document.name not in recorded.files:
        return None
    if of_file(document) != recorded.files[document.name]:
        log.warning("%s was changed after it was stored, so it may give other results.", document)
    return recorded


def changed_files(setting: Setting, folder: Path, recorded: Checksums) -> list[Path]:
    """Return the files of a setting whose checksums differ from the recorded ones."""
    policy = files.split(setting.value)
    expected: dict[Path, str | None] = {}
    for given in as_paths(policy[0] if policy else setting.value):
        if not (path := local_file(given)).exists():
            continue  # the error is reported when it is read
        if (given := name_of(given)) in recorded.inputs:
            expected |= dict.fromkeys(files_at(path), "")
            expected |= {local_file(name): value for name, value in recorded.inputs[given].items()}
        elif path.parent == folder and path.name in recorded.files:
            expected[path] = recorded.files[path.name]
    return [path for path, value in expected.items() if checksum(path, version(path)) != value]


def check_unchanged(settings: Layer) -> None:
    """Refuse a setting of a stored result that names a file which has changed since."""
    stored = [
        (setting, setting.place.document.path)
        for setting in {each.key: each for each in settings}.values()
        if setting.place.document and setting.place.document.path.name in MANIFEST_BESIDE
    ]
    beside = {
        document: checksums_beside(document, version(document), sums)
        for document in {document for _, document in stored}
        if (sums := version(local_file(document.with_name(CHECKSUMS))))
    }
    for setting, document in stored:
        if setting.key in NAMING_FILES and (recorded := beside.get(document)):
            for path in changed_files(setting, document.parent.absolute(), recorded):
                way = f"give --set {dotted(setting.key)} too"
                if MANIFEST_BESIDE[document.name] == SWEEP:  # --set would change every variant
                    way = f"sweep a copy of {document.name} with another name, in the same folder"
                raise setting.place.error(
                    f"{path} has changed since this result was stored, so it would give another. "
                    f"Restore it; or to run it as it is now, {way}.",
                    setting.key,
                )
