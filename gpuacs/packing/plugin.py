"""Placements that are compiled apart from the engine, and only when a run uses them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuacs.engine.placement.locality import choose as locality
from gpuacs.engine.placement.own import choose as own
from gpuacs.errors import InputError
from gpuacs.policies.code import MODULE, Code, cause_of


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
        """A version of the user's function that takes its parameters from the policy."""
        assert self.code
        names = self.code.parameters
        given = "".join(f", {name}=policy.parameters[{i}]" for i, name in enumerate(names))
        return eval(
            f"lambda policy, server, pod: float(score(server, pod{given}))",
            {"__name__": MODULE, "score": function},
        )

    @cached_property
    def plain(self) -> Any:
        assert self.code
        return self.with_parameters(self.code.value())

    def score(self, policy: Any, server: Any, pod: Any) -> float:
        """In plain Python, where math.sqrt of a server's shortfall would raise."""
        assert self.code
        if (
            server.free_cpu < pod.cpu_min
            or server.free_ram < pod.ram_min
            or server.free_gpu < pod.gpu
        ):
            return -math.inf
        try:
            return float(self.plain(policy, server, pod))
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{self.code.origin_of(error)}: {cause_of(error)}") from error
