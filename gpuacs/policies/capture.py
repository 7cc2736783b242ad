"""Telling what is a policy, and turning it into code that can be hashed, sent and saved."""

import sys
from collections.abc import Mapping
from types import MethodType
from typing import Any

from gpuacs.policies import functions
from gpuacs.policies.classes import ProgramWriter
from gpuacs.policies.code import PolicyCode
from gpuacs.policies.signatures import Signature, signature_of_class
from gpuacs.policies.writer import ModuleWriter, is_function, undecorated


def capture(
    policy: Any, kind: str, location: str = "", texts: Mapping[str, str] | None = None
) -> PolicyCode:
    """Check a policy's signature, and return its code.

    Args:
        policy: A function. A queue order may also be Polars expressions, and a dispatch a class or
            an object that has the method `schedule`.
        kind: "placement", "queue" or "dispatch".
        location: Where an expression came from, for error messages. A function knows that itself.
        texts: The text of files that gpuacs ran itself, by path.
    """
    writer = ProgramWriter if kind == "dispatch" else ModuleWriter
    code = code_of(policy := undecorated(policy), location, texts, writer)
    code.signature = signature_of(policy, kind)
    if kind == "dispatch" and texts is None:
        code.original = policy
    return code


def code_of(
    policy: Any,
    location: str = "",
    texts: Mapping[str, str] | None = None,
    make_writer: type[ModuleWriter] = ModuleWriter,
) -> PolicyCode:
    """Return the code of a policy, whatever its signature."""
    name = "order"
    if is_function(policy):
        name = functions.without_partial(policy).__name__.replace("<lambda>", "policy")
        location = functions.location_of(policy)
    elif method := method_of(policy):
        name = policy.__name__ if isinstance(policy, type) else "scheduler"
        location = functions.location_of(method)
    writer = make_writer(location or "the expression", texts or {})
    writer.define(name, policy)
    return PolicyCode(name, *writer.source())


def signature_of(policy: Any, kind: str) -> Signature:
    if is_function(policy):
        return functions.signature_of(policy, kind)
    if kind != "dispatch":
        return Signature()
    if isinstance(policy, type):
        return signature_of_class(policy, functions.location_of(method_of(policy)))
    return functions.signature_of(getattr(policy, "schedule", policy), kind)


def method_of(value: Any) -> Any:
    """Return the function of a bound method, or the `schedule` of a class or object; or None."""
    method = value if isinstance(value, MethodType) else getattr(value, "schedule", None)
    function = getattr(method, "__func__", method)
    return undecorated(function) if is_function(function) else None


def is_policy(value: object, kind: str) -> bool:
    if kind == "dispatch" and method_of(value):
        return True
    return is_function(value) or (kind == "queue" and is_expression(value))


def is_expression(value: object) -> bool:
    """Return whether this is one or more Polars expressions, without importing Polars."""
    polars, parts = sys.modules.get("polars"), value if isinstance(value, list | tuple) else [value]
    return polars is not None and bool(parts) and all(isinstance(p, polars.Expr) for p in parts)
