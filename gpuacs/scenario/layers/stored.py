"""Whether the files that a stored result's settings name are still those that it was made from."""

import logging
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gpuacs.policies import files
from gpuacs.scenario.input_files import as_paths, files_at
from gpuacs.scenario.layers.keys import FILE, MATRIX, POLICIES, TRACE, Layer, Setting
from gpuacs.storage.checksums import CHECKSUMS, Checksums, of_file
from gpuacs.storage.manifests import MANIFEST_BESIDE, SWEEP
from gpuacs.text.document import dotted

log = logging.getLogger("gpuacs")

NAMING_FILES = (TRACE, FILE, MATRIX, *POLICIES)


def version(path: Path) -> tuple[int, ...] | None:
    """Return what changes with a file. Each configuration of a study asks about the same few."""
    with suppress(OSError):
        stat = path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None


@lru_cache(maxsize=4096)
def checksum(path: Path, _version: object) -> str | None:
    return of_file(path)


@lru_cache(maxsize=16)
def checksums_beside(document: Path, *_versions: object) -> Checksums | None:
    """Return those of the result that a file of settings is part of. An edit gets a warning."""
    recorded = Checksums.read(document.parent)
    if not recorded or document.name not in recorded.files:
        return None
    if of_file(document) != recorded.files[document.name]:
        log.warning("%s was changed after it was stored, so it may give other results.", document)
    return recorded


def changed_files(setting: Setting, folder: Path, recorded: Checksums) -> list[Path]:
    policy = files.split(setting.value)
    expected: dict[Path, str | None] = {}
    for given in as_paths(policy[0] if policy else setting.value):
        if not (path := Path(given)).exists():
            continue  # reading it words the fault
        if given in recorded.inputs:
            expected |= dict.fromkeys(files_at(path), "")
            expected |= {Path(name): value for name, value in recorded.inputs[given].items()}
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
        if (sums := version(document.with_name(CHECKSUMS)))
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
