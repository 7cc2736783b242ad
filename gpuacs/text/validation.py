"""Turning pydantic's errors into a key and a cause."""

from typing import Any, Self

from pydantic import ValidationError

from gpuacs.errors import InputError
from gpuacs.text.document import dotted
from gpuacs.text.yaml12 import KeyPath

# What to say for the errors that pydantic raises itself, by their type.
CAUSES = {"missing": "is missing", "list_type": "needs a list", "dict_type": "needs a mapping"}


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
