"""Placements that are compiled apart from the engine, and only when a run uses them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuacs.engine.placement.locality import choose as locality
from gpuacs.engine.placement.own import choose as own
from gpuacs.policies.code import MODULE, Code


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

    @cached_property
    def score(self) -> Any:
        """The user's function, taking its parameters from the policy."""
        assert self.code
        names = self.code.parameters
        given = "".join(f", {name}=policy.parameters[{i}]" for i, name in enumerate(names))
        return eval(
            f"lambda policy, server, pod: float(score(server, pod{given}))",
            {"__name__": MODULE, "score": self.code.value()},
        )
