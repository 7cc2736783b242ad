"""A user's own placement, as the engine and its compilers take it."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.errors import InputError
from gpuacs.policies.code import MODULE, PolicyCode, cause_of


def as_python(view: Any, values: Iterable[Any]) -> Any:
    """Convert a server or a pod to Python's numbers, so that a division by 0 raises."""
    kinds = view.__annotations__.values()
    return view(*(kind(value) for kind, value in zip(kinds, values, strict=False)))


@dataclass(frozen=True)
class Plugin:
    """A user's placement function, held as its source."""

    code: PolicyCode

    def with_parameters(self, function: Callable[..., Any]) -> Any:
        """Wrap the user's function so that it takes its parameters from the policy.

        The wrapper scores servers without room too, since a branch would slow the scan. The
        exception is a function with a `while` loop, which might never end on such a server.
        """
        names = self.code.parameters
        given = "".join(f", {name}=policy.parameters[{i}]" for i, name in enumerate(names))
        loops = any(isinstance(node, ast.While) for node in ast.walk(ast.parse(self.code.source)))
        guard = " if fits else 0.0" if loops else ""
        return eval(
            f"lambda policy, server, pod, fits: float(score(server, pod{given})){guard}",
            {"__name__": MODULE, "score": function},
        )

    @cached_property
    def plain(self) -> Any:
        """The wrapped function, uncompiled."""
        return self.with_parameters(self.code.value())

    def score(self, policy: Any, server: Any, pod: Any) -> float:
        """Call the user's function as plain Python."""
        server, pod = as_python(Server, server), as_python(Pod, pod)
        try:
            return float(self.plain(policy, server, pod, True))
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{self.code.location_of(error)}: {cause_of(error)}") from error
