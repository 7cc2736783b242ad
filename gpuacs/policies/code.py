"""A user's policy as a scenario holds it: source that can be hashed, sent to workers and saved."""

import hashlib
from functools import cache
from traceback import extract_tb
from types import CodeType
from typing import Any

MODULE = "gpuacs_policy"  # the source's __name__ when it runs
FILE = "<policy>"  # its name in tracebacks


@cache
def compiled(source: str) -> CodeType:
    return compile(source, FILE, "exec", dont_inherit=True)


def cause_of(error: BaseException) -> str:
    """Return an exception's type and the first line of its message."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


class PolicyCode:
    """Source that defines the policy `name` and all that it uses.

    This is not a dataclass, because pydantic would dump one field by field.
    """

    def __init__(self, name: str, source: str, locations: dict[int, str]) -> None:
        self.name, self.source = name, source
        self.locations = locations  # the user's FILE:LINE for each line; at 0, the policy's own
        self.parameters: dict[str, float | None] = {}  # with their defaults
        self.digest = hashlib.sha256(f"{name}\n{source}".encode()).hexdigest()
        self.file_name = f"policy-{self.digest[:12]}.py"  # in a result's folder

    def value(self) -> Any:
        """Run the source and return the policy, free of any state that earlier calls left."""
        namespace = {"__name__": MODULE}
        exec(compiled(self.source), namespace)
        return namespace[self.name]

    def location(self, line: int | None = None) -> str:
        """Return the user's FILE:LINE for a line of the source, or else for the policy."""
        return self.locations.get(line or 0) or self.locations[0]

    def location_of(self, error: BaseException) -> str:
        """Return the user's FILE:LINE at which the policy raised an exception."""
        lines = [each.lineno for each in extract_tb(error.__traceback__) if each.filename == FILE]
        return self.location(lines[-1] if lines else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolicyCode) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{self.file_name}:{self.name}"
