"""Settings and configurations as short text."""

import json
import os
import re
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np

from gpuacs.policies.capture import code_of, method_of
from gpuacs.policies.classes import ProgramWriter
from gpuacs.policies.writer import undecorated
from gpuacs.scenario.layers import layer_of
from gpuacs.scenario.model import Scenario
from gpuacs.text.document import Place, dotted
from pipeline.study.short_names import LONGEST_VALUE, fingerprint, short_keys, shortened

PART = re.compile(r"[\[\]{}]|, ")


class Label(str):
    """The name that a study gives to a value of its grid. It stands wherever the value would."""


def plain(value: Any) -> str:
    """Return a value as text. A graph gets a hash, since it prints only its size."""
    if hasattr(value, "nodes") and hasattr(value, "edges"):
        content = repr((list(value.nodes(data=True)), list(value.edges(data=True))))
        return f"graph of {len(value):,} nodes #{fingerprint(content)}"
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def as_text(value: Any) -> str:
    """Return a setting's value as one line of text."""
    if isinstance(value, str | os.PathLike):
        return str(value)
    if isinstance(function := undecorated(value), FunctionType):
        if function.__name__ == function.__qualname__ != "<lambda>":
            return function.__name__
        code = code_of(function, make_writer=ProgramWriter)
        return f"{function.__name__.strip('<>')} #{code.digest[:6]}"
    if method_of(value):  # a dispatch's class, or an object of one
        code = code_of(value, make_writer=ProgramWriter)
        return (
            code.name if isinstance(value, type) else f"{type(value).__name__} #{code.digest[:6]}"
        )
    return json.dumps(value, ensure_ascii=False, default=plain, skipkeys=True).replace('"', "")


def brief(value: Any, most: int = LONGEST_VALUE) -> str:
    """Return a value as short text."""
    return shortened(as_text(value), most)


def flattened(scenario: Scenario | Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings by their dotted keys, without those that are null."""
    layer = layer_of(scenario, Place())
    return {dotted(each.key): each.value for each in layer if each.value is not None}


def configuration_name(variant: str | None, grid: Mapping[str, Any]) -> str:
    """Return a name such as "fast, k=8" from a variant and its values on the axes."""
    values = [f"{short}={brief(grid[key])}" for key, short in short_keys(list(grid)).items()]
    return ", ".join([variant, *values] if variant else values)


def parts(name: str) -> list[str]:
    """Split a name at its commas, except those inside a list or a mapping."""
    found, start, depth = [], 0, 0
    for mark in PART.finditer(name):
        if mark[0] != ", ":
            depth = depth + 1 if mark[0] in "[{" else max(0, depth - 1)
        elif not depth:
            found.append(name[start : mark.start()])
            start = mark.end()
    return [*found, name[start:]]
