"""Placements that are compiled apart from the engine, and only when a run uses them."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuacs.engine.placement.locality import choose as locality
from gpuacs.engine.placement.own import choose as own
from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.errors import InputError
from gpuacs.policies.code import MODULE, Code, cause_of


def as_python(view: Any, values: Iterable[Any]) -> Any:
    """A server or pod with its declared types. NumPy's numbers would divide by 0 and not raise."""
    kinds = view.__annotations__.values()
    return view(*(kind(value) for kind, value in zip(kinds, values, strict=False)))


@dataclass(frozen=True)
class Plugin:
    """`locality`, or else a user's function."""

    code: Code | None = None

    @property
    def name(self) -> str:
        return self.code.name if self.code else "locality"

    @property
    def digest(self) -> str:
        return self.code.digest if self.code else ""

    @property
    def choose(self) -> Callable[..., int]:
        return own.choose if self.code else locality.choose

    def with_parameters(self, function: Callable[..., Any]) -> Any:
        """A version of the user's function that takes its parameters from the policy.

        It scores servers without room too, as a branch would slow the scan; but not if it has a
        `while`, which may end only on those with room.
        """
        assert self.code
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
        assert self.code
        return self.with_parameters(self.code.value())

    def score(self, policy: Any, server: Any, pod: Any) -> float:
        """Call the user's function as plain Python."""
        assert self.code
        server, pod = as_python(Server, server), as_python(Pod, pod)
        try:
            return float(self.plain(policy, server, pod, True))
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{self.code.origin_of(error)}: {cause_of(error)}") from error
