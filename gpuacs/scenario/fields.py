"""The kinds of setting. Each is stored in the plainest spelling that a user could write."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from gpuacs.errors import quoted, suggestion
from gpuacs.scale import SECOND
from gpuacs.text import units
from gpuacs.text.validation import FieldError


class SettingError(FieldError):
    """A fault in one setting, whose key is relative to the section that found it."""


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
                raise SettingError((str(key),), cls.misplaced.get(key, unknown))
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
