"""Closing the gaps between the Python that people write in a placement and what Numba takes."""

import math
from functools import cache
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np
from numba import extending, types

from gpuacs.backends.checks import CHECKED
from gpuacs.backends.rewriting import HELPERS, rewritten
from gpuacs.policies.code import FILE, MODULE, Code

SAME_IN_MATH = ("exp", "expm1", "log1p", "sqrt", "fabs", "isinf")
FOR_NUMBERS: dict[np.ufunc, Any] = {  # those of NumPy's functions that a GPU lacks
    np.absolute: abs,
    np.power: math.pow,
    np.square: extending.register_jitable(lambda x: x * x),
    np.sign: extending.register_jitable(lambda x: 1.0 if x > 0 else -1.0 if x < 0 else 0.0 * x),
    **{getattr(np, name): getattr(math, name) for name in SAME_IN_MATH},
    np.floor: extending.register_jitable(lambda x: x // 1),
    np.ceil: extending.register_jitable(lambda x: -(-x // 1)),
}


def compilable(value: Any) -> Any:
    if value is np or value is math:
        copy = ModuleType(value.__name__)
        vars(copy).update({n: compilable(v) if callable(v) else v for n, v in vars(value).items()})
        return copy
    if isinstance(value, np.ufunc):
        return FOR_NUMBERS.get(value, value)
    if isinstance(value, BuiltinFunctionType):
        return CHECKED.get(value, value)
    is_numbers = isinstance(value, list) and all(isinstance(each, int | float) for each in value)
    return np.array(value) if is_numbers else value


@cache
def namespace_of(code: Code) -> dict[str, Any]:
    """The policy and all that it uses, as they are to be compiled."""
    namespace: dict[str, Any] = {"__name__": MODULE, "pow": math.pow, **HELPERS}
    exec(compile(rewritten(code.source), FILE, "exec", dont_inherit=True), namespace)
    namespace.update({name: compilable(value) for name, value in namespace.items()})
    return namespace


@extending.overload(float, strict=False)  # type: ignore[untyped-decorator]
def float_of_truth(value: Any) -> Any:
    return (lambda value: 1.0 if value else 0.0) if isinstance(value, types.Boolean) else None


@extending.overload(np.clip, strict=False)  # type: ignore[untyped-decorator]
def clip_number(value: Any, low: Any, high: Any) -> Any:
    are_numbers = all(isinstance(each, types.Number) for each in (value, low, high))
    return (lambda value, low, high: min(max(value, low), high)) if are_numbers else None


def or_nan(function: Any) -> Any:
    """An intrinsic that calls it. An exception gives NaN, which stops the run."""

    def typed(typing: Any, policy: Any, server: Any, pod: Any, fits: Any) -> Any:
        given = policy, server, pod, fits
        try:
            typing.resolve_function_type(typing.resolve_value_type(function), given, {})
        except Exception as error:  # Numba would bury one of its own under this call's types
            raise ValueError(str(error)) from None
        callee = function.overloads[given]

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([callee.library])
            status, score = context.call_internal_no_propagate(
                builder, callee.fndesc, callee.signature, values
            )
            score = context.cast(builder, score, callee.signature.return_type, types.float64)
            return builder.select(status.is_error, score.type(math.nan), score)

        return types.float64(*given), lower

    return typed
