"""Validating a file's content with pydantic, and giving each error its file, line and key."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    FailFast,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from gpuacs.errors import InputError, suggestion
from gpuacs.text import units
from gpuacs.text.document import Place, as_name, dotted
from gpuacs.text.yaml12 import KeyPath

Value = TypeVar("Value")


MISSING = "is missing"
# What to say for the errors that pydantic raises itself, by their type.
CAUSES = {
    "missing": MISSING,
    "list_type": "needs a list",
    "tuple_type": "needs a list",
    "dict_type": "needs a mapping",
    "dataclass_type": "needs a mapping",
}


class FieldError(InputError):
    """A fault in one value. Its key is relative to the model whose validator raises it."""

    def __init__(self, key: KeyPath, cause: str) -> None:
        super().__init__(f"{dotted(key)}: {cause}" if key else cause)
        self.key, self.cause = key, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.key, self.cause)

    @classmethod
    def first_of(cls, errors: ValidationError) -> Self:
        """Return the first of pydantic's errors, with its key from the outermost model."""
        error = errors.errors()[0]
        cause = error.get("ctx", {}).get("error") or CAUSES.get(error["type"], error["msg"])
        if isinstance(cause, FieldError):
            return cls((*error["loc"], *cause.key), cause.cause)
        return cls(error["loc"], str(cause))


@contextmanager
def errors_at(place: Place, *keys: str | int) -> Iterator[None]:
    """Turn a ValidationError or a FieldError about the value at a place into an InputError.

    The value may lie further down, under `keys`.
    """
    try:
        yield
    except (ValidationError, FieldError) as caught:
        error = caught if isinstance(caught, FieldError) else FieldError.first_of(caught)
        if error.cause == MISSING:
            raise place.at(*keys, *error.key[:-1]).error(f"has no {error.key[-1]}") from None
        raise place.at(*keys, *error.key).error(error.cause) from None
    except UnicodeEncodeError as caught:  # JSON can spell text that pydantic cannot report on
        half = ascii(caught.object[caught.start])
        raise place.at(*keys).error(f"holds {half}, which is only half of a character") from None


class Record(BaseModel):
    """A mapping in an input file, in which a key that is set to null counts as missing.

    Unknown keys are ignored. With `extra="forbid"`, one is an error that suggests a known key.
    """

    model_config = ConfigDict(defer_build=True)
    misplaced: ClassVar[dict[str, str]] = {}  # keys that are right elsewhere, and why not here

    @model_validator(mode="before")
    @classmethod
    def check_keys(cls, given: Any) -> Any:
        keys = allowed_keys(cls)
        if not isinstance(given, dict):
            wanted = f" with the keys {', '.join(keys)}" if keys else ""
            raise ValueError(f"needs a mapping{wanted}")
        if keys and not given.keys() <= keys.keys():
            unknown = next(key for key in given if key not in keys)
            cause = cls.misplaced.get(unknown, f"unknown key. {suggestion(unknown, keys)}")
            raise FieldError((unknown,), cause)
        if None in given.values():
            return {key: value for key, value in given.items() if value is not None}
        return given


@cache
def allowed_keys(model: type[BaseModel]) -> dict[str, None]:
    """Return the keys of a model that forbids others, in order; of any other model, none."""
    fields = model.model_fields if model.model_config.get("extra") == "forbid" else {}
    return dict.fromkeys(field.alias or name for name, field in fields.items())


def parsed_by(parse: Callable[..., Any], *arguments: Any) -> PlainValidator:
    """Return a validator that gives a field the value `parse(given, *arguments)`."""
    return PlainValidator(lambda given: parse(given, *arguments))


Items = Annotated[tuple[Value, ...], FailFast()]  # a list, which is checked up to its first fault
Name = Annotated[str, PlainValidator(as_name)]
Microseconds = Annotated[int, PlainValidator(units.TIME.parse)]
# The default of a nested record, which is then read as an empty mapping.
EMPTY: Any = Field(default_factory=dict, validate_default=True)
