"""Finding a scenario or a study: a mapping, a file, or one of those shipped with gpuacs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.formats.workloads import swf
from gpuacs.scenario.fields import is_path
from gpuacs.scenario.layers import Layer, layer_of, resolve
from gpuacs.scenario.model import Scenario
from gpuacs.storage.urls import expect_changes, local_file
from gpuacs.text.document import Document, Place
from gpuacs.text.files import MIB

MAX_BYTES = 16 * MIB
PACKAGE = Path(__file__).parent.parent
COMMANDS = {"scenario": "gpuacs run", "study": "gpuacs sweep"}
FROM_PYTHON = Place()

ScenarioSource = Scenario | Mapping[str, Any] | str | os.PathLike[str]


def shipped(kind: str) -> dict[str, Path]:
    """Return the shipped scenarios or studies by name. A wheel has them inside the package."""
    configs = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
    folder = configs / {"scenario": "scenarios", "study": "studies"}[kind]
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find(kind: str, name: Any, place: Place) -> Document:
    """Read the file of that name if there is one, or else a shipped scenario or study."""
    if not is_path(name):
        raise place.error(f"{quoted(name)} is not a {kind}: give a mapping, a path or a name")
    expect_changes()
    path, known = local_file(place.locate(name) if place.document else name), shipped(kind)
    if name in known and not os.path.isfile(path):  # noqa: PTH113
        path = known[name]
    elif not os.path.lexists(path):
        for other, command in COMMANDS.items():
            if name in shipped(other):
                raise place.error(f"{quoted(name)} is a {other}, not a {kind}. Use {command}.")
        advice = f"{suggestion(name, known)} gpuacs show lists them."
        raise place.error(f"{path}: there is no such file, nor a shipped {kind}. {advice}")
    return Document.read(path, MAX_BYTES)


def scenario_layer(source: Any, place: Place = FROM_PYTHON) -> Layer:
    """Return the settings of a scenario, a mapping, a file or a shipped name."""
    expect_changes()  # its defaults may come from its trace
    if isinstance(source, Scenario | Mapping | None):
        return layer_of(source, place)
    document = find("scenario", source, place)
    if swf.resembles(document.text):
        raise place.error(f"{document.path}: is a batch log, not a scenario. Give it with --trace.")
    if not document.text.strip():
        raise place.error(f"{document.path}: is empty. For the default scenario, name no file.")
    return layer_of(document.load(), Place(document))


def as_scenario(source: ScenarioSource) -> Scenario:
    """Return the validated scenario of a mapping, a file or a shipped name."""
    return resolve([scenario_layer(source)])
