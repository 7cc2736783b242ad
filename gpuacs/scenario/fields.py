"""The base class of every section of settings, and the types of their values.

A value is stored in the plainest spelling that a user could write.
"""

import os
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from gpuacs.errors import quoted, suggestion
from gpuacs.scale import SECOND
from gpuacs.text import units
from gpuacs.text.document import as_name
from gpuacs.text.validation import FieldError
from gpuacs.workload.matrix import MAX_CLASSES


class Section(BaseModel):
    """A mapping of settings, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    misplaced: ClassVar[dict[str, str]] = {}  # keys that are right elsewhere, and why not here

    @model_validator(mode="before")
    @classmethod
    def known_keys_only(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            keys = ", ".join(cls.model_fields)
            raise ValueError(f"{quoted(given)} is not a mapping. The keys here are {keys}.")
        for key in given:
            if key not in cls.model_fields:
                unknown = f"unknown key. {suggestion(key, cls.model_fields)}"
                raise FieldError((str(key),), cls.misplaced.get(key, unknown))
        return given


def check_name(value: object, kind: str, names: Collection[str]) -> str:
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{quoted(value)} is not a {kind}. {suggestion(value, names)}")
    return value


def one_of(kind: str, names: Collection[str]) -> BeforeValidator:
    return BeforeValidator(lambda value: check_name(value, kind, names))


def whole(least: int, most: int) -> BeforeValidator:
    return BeforeValidator(lambda value: units.whole_number(value, least, most))


def number(least: float, most: float) -> BeforeValidator:
    return BeforeValidator(lambda value: units.plain_number(value, least, most))


def amount(dimension: units.Dimension) -> BeforeValidator:
    return BeforeValidator(lambda value: dimension.spell(dimension.parse(value)))


def amounts(dimension: units.Dimension, value: object) -> tuple[Any, ...]:
    return tuple(map(dimension.spell, units.parse_range(dimension.parse, value)))


def range_of(parse: Callable[[object], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: units.parse_range(parse, value))


def whole_seconds(value: object, least: int = 0) -> int:
    seconds, rest = divmod(units.TIME.parse(value), SECOND)
    if rest or seconds < least:
        raise ValueError(f"{quoted(value)} is not a whole number of seconds from {least} up")
    return seconds


Cores = Annotated[int | float, amount(units.CPU)]
Memory = Annotated[str, amount(units.MEMORY)]
Bandwidth = Annotated[str, amount(units.BANDWIDTH)]
CoreRange = Annotated[tuple[int | float, int | float], BeforeValidator(partial(amounts, units.CPU))]
MemoryRange = Annotated[tuple[str, str], BeforeValidator(partial(amounts, units.MEMORY))]
Factors = Annotated[
    tuple[float, float], range_of(lambda value: units.plain_number(value, 0, 10**6))
]
Seconds = Annotated[int | float, amount(units.TIME)]
Truth = Annotated[bool, BeforeValidator(units.truth)]


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and given != "" and "\0" not in str(given)


def are_paths(given: object) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(map(is_path, given))


def absolute_path(given: Any) -> str:
    if not is_path(given):
        raise ValueError(f"{quoted(given)} is not a file's path")
    return os.path.realpath(Path(given))


def class_list(given: Any) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(names) <= MAX_CLASSES:
        raise ValueError(f"{quoted(given)} is not a list of 1 to {MAX_CLASSES:,} classes")
    return tuple(map(as_name, names))


Classes = Annotated[tuple[str, ...] | None, BeforeValidator(class_list)]
