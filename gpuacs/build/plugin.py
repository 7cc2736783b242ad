"""Users' compiled placements and queue orders, as the engine and its compilers take them."""

import ast
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from gpuacs.engine.language import ROW_LENGTH, Float64s, flat_fields
from gpuacs.engine.parts import Part
from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.engine.queue.own import Request
from gpuacs.errors import InputError
from gpuacs.policies.code import MODULE, PolicyCode, cause_of

Shape = tuple[int, ...]
Loader = Callable[[int, Shape], Any]  # makes the function that reads an array from the parameters


def as_python(view: Any, values: Iterable[Any]) -> Any:
    """Make a server, a pod or a request of Python's numbers, so that a division by 0 raises."""
    rest = iter(values)

    def take(kind: Any) -> Any:
        is_row = hasattr(kind, "__origin__")
        return tuple(map(float, islice(rest, ROW_LENGTH))) if is_row else kind(next(rest))

    return view(*map(take, view.__annotations__.values()))


def plain_loader(first: int, shape: Shape) -> Callable[[Float64s], Float64s]:
    return lambda parameters: parameters[first : first + math.prod(shape)].reshape(shape).copy()


@dataclass(frozen=True)
class OwnFunction:
    """A function to compile. The shapes of its arrays are compiled in, but never their values."""

    code: PolicyCode
    shapes: tuple[tuple[str, Shape], ...] = ()  # of the parameters that are arrays

    @property
    def digest(self) -> str:
        return f"{self.code.digest}{self.shapes or ''}"

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(ast.parse(self.code.source)))

    @cached_property
    def may_not_end(self) -> bool:
        return any(isinstance(node, ast.While) for node in self.nodes)

    @cached_property
    def uses_arrays(self) -> bool:
        has_product = any(isinstance(node, ast.MatMult) for node in self.nodes)
        return bool(self.shapes) or has_product or "dot" in self.names

    @cached_property
    def names(self) -> set[str]:
        return {getattr(node, "attr", None) or getattr(node, "id", "") for node in self.nodes}

    def reads(self, field: str) -> bool:
        """Whether it may read a field that takes time to keep up to date."""
        return field in self.names or not self.code.has_source

    def with_parameters(self, function: Callable[..., Any], loader: Loader = plain_loader) -> Any:
        """Wrap the user's function so that it takes its parameters from the policy.

        The wrapper scores servers without room too, since a branch would slow the scan. The
        exceptions are a function with a `while` loop, which might never end on such a server, and
        one with arrays, which takes longer than a branch.
        """
        scope: dict[str, Any] = {"__name__": MODULE, "function": function}
        taken, passed, source = "server, pod, fits", "server, pod", "policy.parameters"
        guard = " if fits else 0.0" if self.may_not_end or self.uses_arrays else ""
        if self.code.is_compiled_order:
            taken, passed = "request, wait, usage", ", ".join(self.code.signature.arguments)
            source, guard = "policy.order_parameters", ""
        first, shapes = 0, dict(self.shapes)
        for name in dict.fromkeys([*self.code.parameters, *shapes]):
            if name in shapes:
                scope[f"load_{first}"] = loader(first, shapes[name])
            value = f"load_{first}({source})" if name in shapes else f"{source}[{first}]"
            passed, first = f"{passed}, {name}={value}", first + math.prod(shapes.get(name, ()))
        return eval(f"lambda policy, {taken}: float(function({passed})){guard}", scope)

    @cached_property
    def plain(self) -> Any:
        """The wrapped function, uncompiled."""
        return self.with_parameters(self.code.value())

    def call(self, *arguments: Any) -> float:
        """Call the wrapped function as plain Python."""
        try:
            return float(self.plain(*arguments))
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{self.code.location_of(error)}: {cause_of(error)}") from error


@dataclass(frozen=True)
class Plugin:
    """The compiled functions of a run. A GPU needs a kernel for each plugin."""

    placement: OwnFunction | None = None
    order: OwnFunction | None = None

    @property
    def functions(self) -> dict[Part, OwnFunction]:
        """The function that each of the users' parts is compiled with."""
        every = {Part.OWN: self.placement, Part.OWN_GROUPS: self.placement}
        return {part: each for part, each in (every | {Part.OWN_ORDER: self.order}).items() if each}

    @property
    def digest(self) -> str:
        return " ".join(each.digest if each else "" for each in (self.placement, self.order))

    def score(self, policy: Any, server: Any, pod: Any) -> float:
        """Call the user's placement as plain Python."""
        assert self.placement
        return self.placement.call(
            policy, as_python(Server, flat_fields(server)), as_python(Pod, pod), True
        )

    def key(self, policy: Any, request: Any, wait: float, usage: float) -> float:
        """Call the user's queue order as plain Python."""
        assert self.order
        return self.order.call(policy, as_python(Request, request), float(wait), float(usage))
