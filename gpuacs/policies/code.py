"""A user's policy as a scenario holds it: unchanging, comparable, and ready to be sent or saved."""

import hashlib
from functools import cache
from traceback import extract_tb
from types import CodeType
from typing import Any

MODULE = "gpuacs_policy"  # what the source runs as
FILE = "<policy>"


@cache
def compiled(source: str) -> CodeType:
    return compile(source, FILE, "exec", dont_inherit=True)


def run_afresh(source: str) -> dict[str, Any]:
    namespace = {"__name__": MODULE}
    exec(compiled(source), namespace)
    return namespace


run = cache(run_afresh)


def cause_of(error: BaseException) -> str:
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


class Code:
    """Source that defines `name`, with all that it uses. Pydantic would take a dataclass apart."""

    def __init__(self, name: str, source: str, origins: dict[int, str]) -> None:
        self.name, self.source = name, source
        self.parameters: dict[str, float | None] = {}  # and their defaults
        self.origins = origins  # the user's own file and line, for lines of the source
        self.digest = hashlib.sha256(f"{name}\n{source}".encode()).hexdigest()
        self.file_name = f"policy-{self.digest[:12]}.py"  # beside a result

    def value(self) -> Any:
        return run(self.source)[self.name]

    def fresh_value(self) -> Any:
        """Return the policy as its source makes it, with no state that an earlier call left."""
        return run_afresh(self.source)[self.name]

    def origin(self, line: int | None = None) -> str:
        """Of a line of the source; by default, of the policy's first."""
        return self.origins.get(line or 0) or self.origins[0]

    def origin_of(self, error: BaseException) -> str:
        lines = [each.lineno for each in extract_tb(error.__traceback__) if each.filename == FILE]
        return self.origin(lines[-1] if lines else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{self.file_name}:{self.name}"
