"""The arguments that each kind of policy takes, and the parameters that a scenario may set."""

import inspect
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpuacs.errors import InputError

ARGUMENTS = {"placement": ("server", "pod"), "queue": ("requests",), "dispatch": ("state",)}
OF_COMPILED_ORDER = ("request", "wait", "usage")  # the last may be left out
MOST_DIMENSIONS = 2


@dataclass(frozen=True)
class Signature:
    arguments: tuple[str, ...] = ()  # that gpuacs passes
    parameters: dict[str, float | None] = field(default_factory=dict)  # with their defaults
    arrays: dict[str, Any] = field(default_factory=dict)  # the defaults that are NumPy arrays
    integers: frozenset[str] = frozenset()  # the parameters whose defaults are those


def is_array(value: object) -> bool:
    """Whether this is a vector or a matrix of numbers."""
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind in "biuf" and 0 < value.ndim <= MOST_DIMENSIONS and value.size > 0


def fixed_arguments(given: list[inspect.Parameter], kind: str) -> tuple[str, ...]:
    """Return the arguments that gpuacs passes. A compiled queue order is known by their names."""
    names = tuple(each.name for each in given if each.default is each.empty)
    if kind == "queue" and names[:2] == OF_COMPILED_ORDER[:2]:
        return OF_COMPILED_ORDER if names[:3] == OF_COMPILED_ORDER else OF_COMPILED_ORDER[:2]
    return ARGUMENTS[kind]


def signature_from(
    given: list[inspect.Parameter], wanted: tuple[str, ...], kind: str, where: str
) -> Signature:
    """Check that a function takes the wanted arguments, and then only parameters by name."""
    fixed, further = given[: len(wanted)], given[len(wanted) :]
    if (
        len(fixed) < len(wanted)
        or any(each.kind > each.POSITIONAL_OR_KEYWORD for each in fixed)
        or any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in further)
    ):
        raise InputError(
            f"{where}: a {kind} function takes {' and '.join(wanted)}, and then "
            f"any numbers by name, as in def policy({', '.join(wanted)}, weight=0.5)"
        )
    parameters = {
        each.name: float(each.default) if isinstance(each.default, Real) else None
        for each in further
        if each.default is each.empty or isinstance(each.default, Real)
    }
    arrays = {each.name: each.default.copy() for each in further if is_array(each.default)}
    integers = frozenset(each.name for each in further if isinstance(each.default, Integral))
    return Signature(wanted, parameters, arrays, integers)


def signature_of_class(kind: type, where: str) -> Signature:
    """Return a dispatch class's signature. Its parameters are those of its constructor."""
    given = inspect.signature(kind).parameters.values()
    named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return signature_from(named, (), "dispatch", where)
