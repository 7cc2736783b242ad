"""Dataclasses that are quick to define, for the many records of arrays that every command loads.

`dataclass` compiles several methods for each class, which would take a tenth of a small run.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


def initialiser(kind: type) -> Callable[..., None]:
    """Return an `__init__` that takes a dataclass's fields, by position or by name."""
    declared = {each.name: each for each in fields(kind)}
    defaults = {name: f.default for name, f in declared.items() if f.default is not MISSING}
    factories = {
        name: f.default_factory for name, f in declared.items() if f.default_factory is not MISSING
    }

    def __init__(self: object, /, *values: Any, **named: Any) -> None:
        given = dict(zip(declared, values, strict=False), **named)
        if len(given) < len(values) + len(named):
            raise TypeError(f"{kind.__name__} is given too many fields, or one of them twice")
        given |= {name: make() for name, make in factories.items() if name not in given}
        if (state := defaults | given).keys() != declared.keys():
            odd = ", ".join(sorted(state.keys() ^ declared.keys()))
            raise TypeError(f"{kind.__name__} has missing or unknown fields: {odd}")
        vars(self).update(declared | state)  # in the order of the fields

    return __init__


def describe(self: Any) -> str:
    listed = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__name__}({listed})"


@overload
def record(kind: Class, /) -> Class: ...
@overload
def record(*, frozen: bool) -> Callable[[Class], Class]: ...
@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(kind: Any = None, /, *, frozen: bool = False) -> Any:
    """Make a class a dataclass whose instances are equal only to themselves.

    Its fields may have defaults, but it has no `__post_init__`.
    """

    def define(kind: Any) -> Any:
        kind.__doc__ = kind.__doc__ or kind.__name__  # or it is made from the signature, slowly
        dataclass(init=False, repr=False, eq=False, frozen=frozen)(kind)
        kind.__init__, kind.__repr__ = initialiser(kind), describe
        return kind

    return define(kind) if kind else define
