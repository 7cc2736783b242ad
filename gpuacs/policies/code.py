"""A user's policy as a scenario holds it: source that can be hashed, sent to workers and saved."""

import ast
import hashlib
from functools import cache
from traceback import extract_tb
from types import CodeType
from typing import Any

from gpuacs.policies.signatures import Signature

MODULE = "gpuacs_policy"  # the source's __name__ when it runs
FILE = "<policy>"  # its name in tracebacks


@cache
def compiled(source: str) -> CodeType:
    return compile(source, FILE, "exec", dont_inherit=True)


def relocate(node: Any, locations: dict[int, str], line: int) -> None:
    """Give each statement the line that the user wrote it on. Columns are lost."""
    if isinstance(node, ast.stmt) and node.lineno in locations:
        line = int(locations[node.lineno].rpartition(":")[2])
    for child in ast.iter_child_nodes(node):
        relocate(child, locations, line)
    if hasattr(node, "lineno"):
        node.lineno = node.end_lineno = line
        node.col_offset = node.end_col_offset = -1


@cache
def compiled_in_place(code: "PolicyCode", places: tuple[tuple[int, str], ...]) -> list[CodeType]:
    """Compile each definition of a policy as a part of the file that it came from."""
    locations, parts = {line: where for line, where in places if line}, []
    for node in ast.parse(code.source).body:
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        file, _, line = next(filter(None, map(locations.get, lines)), FILE + ":1").rpartition(":")
        relocate(node, locations, int(line))
        parts.append(compile(ast.Module([node], []), file, "exec", dont_inherit=True))
    return parts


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
        self.signature = Signature()
        self.original: Any = None  # a dispatch as it was passed; it stays in this process
        self.digest = hashlib.sha256(f"{name}\n{source}".encode()).hexdigest()
        self.file_name = f"policy-{self.digest[:12]}.py"  # in a result's folder

    @property
    def parameters(self) -> dict[str, float | None]:
        """The arguments that are numbers or have no default, with their defaults."""
        return self.signature.parameters

    @property
    def is_compiled_order(self) -> bool:
        return self.signature.arguments[:1] == ("request",)

    @property
    def has_source(self) -> bool:
        """Whether none of its functions is kept as bytecode."""
        return "marshal.loads(" not in self.source

    def value(self) -> Any:
        """Run the source and return the policy, free of any state that earlier calls left."""
        namespace = {"__name__": MODULE}
        exec(compiled(self.source), namespace)
        return namespace[self.name]

    def traceable_value(self) -> Any:
        """Return the policy as `value` does, but with the user's own files and lines in it.

        Tracebacks, debuggers and profilers then show the code that the user wrote.
        """
        namespace = {"__name__": MODULE}
        for part in compiled_in_place(self, tuple(self.locations.items())):
            exec(part, namespace)
        return namespace[self.name]

    def location(self, line: int | None = None) -> str:
        """Return the user's FILE:LINE for a line of the source, or else for the policy."""
        return self.locations.get(line or 0) or self.locations[0]

    def location_of(self, error: BaseException) -> str:
        """Return the user's FILE:LINE at which the policy raised an exception."""
        lines = [each.lineno for each in extract_tb(error.__traceback__) if each.filename == FILE]
        return self.location(lines[-1] if lines else None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"original": None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolicyCode) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{self.file_name}:{self.name}"
