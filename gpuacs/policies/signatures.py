"""What a policy's function must look like."""

import inspect
from collections.abc import Callable
from functools import partial
from numbers import Real
from types import FunctionType
from typing import Any, TypeVar

from gpuacs.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
ARGUMENTS = {"placement": ("server", "pod"), "queue": ("requests",)}


def inner(function: Any) -> Any:
    return function.func if isinstance(function, partial) else function


def where(function: Any) -> str:
    code = inner(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def arguments_of(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function, follow_wrapped=False).parameters.values())
    except ValueError as error:
        raise InputError(f"{where(function)}: {error}") from None


def parameters_of(function: Any, kind: str) -> dict[str, float | None]:
    """The further arguments that a scenario may set, and their defaults."""
    wanted, numeric = ARGUMENTS[kind], {}
    given = arguments_of(function)
    fixed, further = given[: len(wanted)], given[len(wanted) :]
    if (
        len(fixed) < len(wanted)
        or any(each.kind > each.POSITIONAL_OR_KEYWORD for each in fixed)
        or any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in further)
    ):
        raise InputError(
            f"{where(function)}: a {kind} function takes {' and '.join(wanted)}, and then any "
            f"numbers by name, as in def policy({', '.join(wanted)}, weight=0.5)"
        )
    for each in further:
        if each.default is each.empty or isinstance(each.default, Real):
            numeric[each.name] = float(each.default) if isinstance(each.default, Real) else None
    return numeric


def placement(function: Function) -> Function:
    """Mark `function(server, pod)` as a placement: the server with the highest score gets the pod.

    The function is returned unchanged. It is compiled when a scenario first runs it.
    """
    if not isinstance(inner(function), FunctionType):
        raise InputError(f"gpuacs.placement goes on a function, not on {type(function).__name__}")
    parameters_of(function, "placement")
    return function
