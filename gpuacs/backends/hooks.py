"""The numbering of the engine's hooks, which is their place in a CPU's table of addresses."""

from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from gpuacs.engine import loop as loop  # importing it registers every hook
from gpuacs.engine.parts import HOOKS, Part

Hook = Callable[..., Any]
FIXED_COST = 200  # of compiling any function, in bytes of bytecode


def symbol_of(hook: Hook) -> str:
    return f"{hook.__module__}.{hook.__name__}".replace(".", "_")


TABLE = sorted(HOOKS, key=symbol_of)


def hooks_of(part: Part) -> list[Hook]:
    return [hook for hook in TABLE if vars(hook)["part"] == part]


def callees_of(function: Hook) -> Iterator[Hook]:
    """Yield the compiled functions that one names, by themselves or through their modules."""
    names = function.__code__.co_names
    for value in filter(None, map(function.__globals__.get, names)):
        for each in map(vars(value).get, names) if isinstance(value, ModuleType) else [value]:
            if isinstance(each, FunctionType) and hasattr(each, "compiled"):
                yield each


@cache
def size_of(part: Part) -> int:
    """Estimate the time that a part takes to compile, as the bytecode of all its functions."""
    found, waiting = set[Hook](), hooks_of(part)
    while waiting:
        if (function := waiting.pop()) not in found and vars(function).get("part", part) == part:
            found.add(function)
            waiting += callees_of(function)
    return sum(len(function.__code__.co_code) + FIXED_COST for function in found)
