"""The base class of every section of settings, and the types of their values.

A setting is one pydantic field. Its type checks a value and gives its JSON Schema, and `setting`
gives its default and its meaning. A value is stored in the plainest spelling that a user could
write, so that equal amounts make equal scenarios.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from gpuacs.errors import quoted, suggestion
from gpuacs.scale import SECOND
from gpuacs.storage.urls import name_of
from gpuacs.text import units
from gpuacs.text.document import as_name
from gpuacs.text.validation import FieldError
from gpuacs.workload.matrix import MAX_CLASSES

Schema = dict[str, Any]  # JSON Schema, draft 7. Patterns must suit both Python and JavaScript.

Value = TypeVar("Value")

DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
NULL: Schema = {"type": "null"}
TEXT: Schema = {"type": "string", "minLength": 1}


class Section(BaseModel):
    """A mapping of settings, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    misplaced: ClassVar[dict[str, str]] = {}  # the error for each key that belongs elsewhere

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


class Sparse(Section):
    """A section whose stored form leaves out the keys that are seldom used, at their defaults."""

    seldom: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def without_unused_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = self.unused_keys()
        return {key: value for key, value in serialise(self).items() if key not in unused}

    def unused_keys(self) -> tuple[str, ...]:
        fields = type(self).model_fields
        return tuple(key for key in self.seldom if getattr(self, key) == fields[key].default)


class Named(dict[str, Value]):
    """Values by name, in order. It is never changed, so a scenario that has one can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and list(self.items()) == list(other.items())


def setting(default: Any, description: str) -> Any:
    """Declare a field. pydantic could read docstrings instead, but that slows every start.

    Args:
        default: Its default, or `...` if it is required.
        description: What an editor shows. If several models have the key, their sentences are
            joined in the models' order, so a later one need say only what differs.
    """
    return Field(default, description=description)


@contextmanager
def errors_at(*key: str | int) -> Iterator[None]:
    """Put this key before that of any validation error raised in the block."""
    try:
        yield
    except ValueError as raised:
        error = FieldError.first_of(raised) if isinstance(raised, ValidationError) else raised
        if isinstance(error, FieldError):
            raise FieldError((*key, *error.key), error.cause) from None
        raise FieldError(key, str(error)) from None


@dataclass(frozen=True, eq=False)
class Parser:
    """An annotation that converts a field's value, and gives the JSON Schema of what it takes.

    Args:
        parse: Returns the value to store, or raises a ValueError that gives the cause.
        schema: What a user may write.
    """

    parse: Callable[[Any], Any]
    schema: Schema

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self.parse, handler(kind))

    def __get_pydantic_json_schema__(self, *_: object) -> Schema:
        return deepcopy(self.schema)


def any_of(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def array(item: Schema, least: int = 1, most: int | None = None) -> Schema:
    limit = {} if most is None else {"maxItems": most}
    return {"type": "array", "items": item, "minItems": least} | limit


def named(value: Schema, names: str = ".+") -> Schema:
    """Return the schema of a mapping whose keys the user chooses, within the pattern `names`."""
    patterns = {f"^{names}$": value}
    return {"type": "object", "patternProperties": patterns, "additionalProperties": False}


def alternatives(words: Iterable[str]) -> str:
    """Return a pattern that matches any of the words."""
    return "(?:{})".format("|".join(word.replace(".", r"\.") for word in words))


def check_name(value: object, kind: str, names: Collection[str]) -> str:
    """Return the value if it is one of the names, or raise an error that suggests the nearest."""
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{quoted(value)} is not a {kind}. {suggestion(value, names)}")
    return value


def one_of(kind: str, names: Collection[str]) -> Parser:
    """Take one of the names. An error calls it a `kind`."""
    schema = {"type": "string", "enum": list(names)}
    return Parser(lambda value: check_name(value, kind, names), schema)


def number(least: float, most: float) -> Parser:
    """Take a number within the bounds, with or without quotes."""
    schema = {"type": ["number", "string"], "minimum": least, "maximum": most}
    schema["pattern"] = f"^[-+]?{DIGITS}$"
    return Parser(lambda value: units.plain_number(value, least, most), schema)


def whole(least: int, most: int) -> Parser:
    """Take a whole number within the bounds, with or without quotes."""
    schema = number(least, most).schema | {"type": ["integer", "string"]}
    return Parser(lambda value: units.whole_number(value, least, most), schema)


def amount(dimension: units.Dimension) -> Parser:
    """Take an amount in any of the dimension's units, and store its plainest spelling."""
    spellings = dict.fromkeys(each for unit in dimension.units for each in (unit, unit.lower()))
    unit = alternatives(filter(None, spellings))
    advice = {"patternErrorMessage": f"Write it like {dimension.examples}."}  # editors show this
    if bare := dimension.units.get(""):
        pattern = rf"^\+?{DIGITS} *{unit}?$"
        schema = number(0, dimension.most // bare).schema | {"pattern": pattern} | advice
    else:
        pattern = rf"^(?:0|\+?{DIGITS} *{unit})$"
        schema = any_of({"type": "string", "pattern": pattern} | advice, {"const": 0})
    return Parser(lambda value: dimension.spell(dimension.parse(value)), schema)


def whole_seconds(least: int) -> Parser:
    """Take a time that is a whole number of seconds, and no less than `least`."""

    def parse(value: object) -> int:
        seconds, rest = divmod(units.TIME.parse(value), SECOND)
        if rest or seconds < least:
            raise ValueError(f"{quoted(value)} is not a whole number of seconds from {least} up")
        return seconds

    return Parser(parse, amount(units.TIME).schema | {"type": ["integer", "string"]})


def range_of(end: Parser) -> Parser:
    """Take [low, high], or one number for both."""
    schema = any_of(end.schema, array(end.schema, 2, 2))
    return Parser(lambda value: units.parse_range(end.parse, value), schema)


def amount_range(dimension: units.Dimension) -> Parser:
    """Take [low, high], or one amount for both."""
    return Parser(
        lambda value: tuple(map(dimension.spell, units.parse_range(dimension.parse, value))),
        range_of(amount(dimension)).schema,
    )


def list_of(item: Parser, what: str, most: int | None = None) -> Parser:
    """Take a list of one or more items. An error asks for a list of `what`."""

    def parse(given: Any) -> tuple[Any, ...]:
        if not isinstance(given, list | tuple) or not given or (most and len(given) > most):
            raise ValueError(f"{quoted(given)} is not a list of {what}")
        items = []
        for index, each in enumerate(given):
            with errors_at(index):
                items.append(item.parse(each))
        return tuple(items)

    return Parser(parse, array(item.schema, 1, most))


def mapping_of(item: Parser, example: str) -> Parser:
    """Take a mapping from names to items, and sort it by name. An error shows the example."""

    def parse(given: Any) -> dict[str, Any]:
        if not isinstance(given, dict):
            raise ValueError(f"{quoted(given)} is not a mapping, as in {example}")
        items = {}
        for name, each in given.items():
            with errors_at(str(name)):
                items[as_name(name)] = item.parse(each)
        return Named(sorted(items.items()))

    return Parser(parse, {"type": "object", "additionalProperties": item.schema})


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and given != "" and "\0" not in str(given)


def are_paths(given: object) -> bool:
    return isinstance(given, list | tuple) and bool(given) and all(map(is_path, given))


def absolute_path(given: Any) -> str:
    if not is_path(given):
        raise ValueError(f"{quoted(given)} is not a file's path")
    return name if (name := name_of(given)).startswith("s3://") else os.path.realpath(Path(given))


def date(given: Any) -> str:
    """Parse a date, with or without its time and zone, and return it in UTC."""
    try:
        moment = datetime.fromisoformat(str(given).removesuffix("UTC").strip())
        return (
            (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat()
        )
    except (ValueError, OverflowError):
        examples = "2022-06-01 or 2022-06-01T08:00+02:00"
        raise ValueError(f"{quoted(given)} is not a date such as {examples}") from None


def since_1970(date: str) -> int:
    """Return the microseconds of a date that `date` has parsed."""
    return (datetime.fromisoformat(date) - datetime(1970, 1, 1)) // timedelta(microseconds=1)


def as_date(time: int) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=time):%Y-%m-%d %H:%M} UTC"


def class_list(given: Any) -> tuple[str, ...]:
    names = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(names) <= MAX_CLASSES:
        raise ValueError(f"{quoted(given)} is not a list of 1 to {MAX_CLASSES:,} classes")
    return tuple(map(as_name, names))


NAME = Parser(as_name, {"type": ["string", "number", "boolean"], "minLength": 1})
DATE = Parser(date, {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}"})
TRUTH_WORDS = {spell(word) for word in units.TRUTHS for spell in (str, str.title, str.upper)}
TRUTH = Parser(
    units.truth,
    whole(0, 1).schema
    | {
        "type": ["boolean", "integer", "string"],
        "pattern": f"^{alternatives(sorted(TRUTH_WORDS))}$",
    },
)

Truth = Annotated[bool, TRUTH]
Cores = Annotated[int | float, amount(units.CPU)]
Memory = Annotated[str, amount(units.MEMORY)]
Bandwidth = Annotated[str, amount(units.BANDWIDTH)]
Seconds = Annotated[int | float, amount(units.TIME)]
Gpus = Annotated[int, whole(0, units.MAX_GPUS)]
BandwidthRange = Annotated[tuple[str, str], amount_range(units.BANDWIDTH)]
Factors = Annotated[tuple[float, float], range_of(number(0, 10**6))]
Classes = Annotated[tuple[str, ...], Parser(class_list, any_of(NAME.schema, array(NAME.schema)))]
