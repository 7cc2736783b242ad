"""What a user's compiled placement calls, so that it behaves as it would in plain Python.

Machine code silently divides by 0, reads an unset variable or runs past an array's end. These
checks only have to raise: `plugin.run_time_error` then repeats the call in Python for the message.
"""

import math
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np
from numba import extending, types

from gpuacs.backends.compiler.vector_types import Vector

INTEGER_LIMIT = 2.0**63
UNARY = (  # these and the next are those of math's functions that may raise
    *("acos", "acosh", "asin", "atanh", "cos", "cosh", "sin", "sinh", "tan", "gamma", "lgamma"),
    *("exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sqrt"),
)
BINARY = ("pow", "fmod", "remainder", "ldexp")
TO_INTEGER = ("ceil", "floor", "trunc")


def jitable(function: Callable[..., Any]) -> Any:
    return extending.register_jitable(forceinline=True)(function)


def overload(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Return a decorator for the function that picks a compiled version by argument types."""
    mark = extending.overload(function, strict=False, jit_options={"forceinline": True})
    return lambda versions: mark(versions)


@jitable
def check_not_halted(is_halted: bool) -> None:
    if is_halted:
        raise RuntimeError("this loop has not ended after a million turns")


def check_assigned(is_set: bool) -> None:
    """Raise if a variable is not set. In plain Python, reading the variable does that."""


@overload(check_assigned)
def compiled_check_assigned(is_set: Any) -> Any:
    def check(is_set: Any) -> None:
        if not is_set:
            raise UnboundLocalError

    return check


def nonzero(divisor: Any) -> Any:
    """Return a divisor, unless it is 0. A vector's items may be, as in NumPy."""
    if np.ndim(divisor) == 0 and divisor == 0:
        raise ZeroDivisionError("division by zero")
    return divisor


@overload(nonzero)
def compiled_nonzero(divisor: Any) -> Any:
    def check(divisor: Any) -> Any:
        if divisor == 0:
            raise ZeroDivisionError
        return divisor

    return (lambda divisor: divisor) if isinstance(divisor, Vector) else check


@jitable
def in_64_bits(value: Any) -> Any:
    if not -INTEGER_LIMIT <= value < INTEGER_LIMIT:
        raise OverflowError("the value is infinite, NaN or too large for a 64-bit integer")
    return value


@jitable
def shift_right(value: Any, count: Any) -> Any:
    """Return `value >> count`. A processor takes a count modulo 64, so a long one is split."""
    if count < 0:
        raise ValueError("negative shift count")
    return value >> min(count + 0, 63) >> int(count + 0 > 63)


@jitable
def shift_left(value: Any, count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    return value << min(count + 0, 63) << int(count + 0 > 63)


def exact(result: Any, estimate: float) -> Any:
    """Return the result, unless it is an integer that has wrapped round or lost a fraction."""
    if isinstance(result, int | np.int64):
        in_64_bits(estimate)
    return result


@overload(exact)
def compiled_exact(result: Any, estimate: Any) -> Any:
    def check(result: Any, estimate: Any) -> Any:
        if 0 < abs(in_64_bits(estimate)) < 1:
            raise ValueError
        return result

    return check if result == types.int64 else lambda result, estimate: result


def in_domain(result: Any, one: Any, other: Any) -> Any:
    """Return a function's result, unless it is NaN or infinite where no argument is."""
    if isinstance(result, complex):
        raise ValueError("a negative number to a fractional power is not a real number")
    return result


@overload(in_domain)
def compiled_in_domain(result: Any, one: Any, other: Any) -> Any:
    def check(result: Any, one: Any, other: Any) -> Any:
        is_new_nan = (result != result) & (one == one) & (other == other)
        if is_new_nan | (
            (abs(result) == math.inf) & (abs(one) < math.inf) & (abs(other) < math.inf)
        ):
            raise ValueError
        return result

    return check


@jitable
def times(one: Any, other: Any) -> Any:
    return exact(one * other, 1.0 * (one + 0) * (other + 0))  # an enum is no float


@jitable
def power(base: Any, exponent: Any) -> Any:
    return exact(in_domain(base**exponent, base, exponent), (1.0 * base) ** exponent)


@jitable
def exact_shift_left(value: Any, count: Any) -> Any:
    return exact(shift_left(value, count), (value + 0) * 2.0 ** min(count + 0, 64))


def indexed(table: Any, index: Any) -> Any:
    """Return the table, unless the index is out of its range. Numba checks a tuple's itself."""
    return table


@overload(indexed)
def compiled_indexed(table: Any, index: Any) -> Any:
    def one_axis(table: Any, index: Any) -> Any:
        if not -len(table) <= index < len(table):
            raise IndexError
        return table

    def axes(table: Any, index: Any) -> Any:
        indexed(indexed(table, index[0])[index[0]], index[1:])
        return table

    if isinstance(table, types.Array | types.NumpyFlatType) and isinstance(index, types.Integer):
        return one_axis
    if isinstance(table, types.Array) and isinstance(index, types.BaseTuple) and len(index):
        return axes
    return lambda table, index: table


def checked_unary(function: Callable[..., Any]) -> Any:
    return jitable(lambda x: in_domain(function(x), x, x))


def checked_binary(function: Callable[..., Any]) -> Any:
    return jitable(lambda x, y: in_domain(function(x, y), x, y))


def to_integer(function: Callable[..., Any]) -> Any:
    """Return a checked version that gives an integer. A GPU's `math.floor` gives a float."""
    return jitable(lambda x: int(function(in_64_bits(x))))


natural_log = checked_unary(math.log)


@jitable
def log(value: Any, base: Any = None) -> Any:
    if base is None:
        return natural_log(value)
    return natural_log(value) / nonzero(natural_log(base))


CHECKED_MATH = {
    **{getattr(math, name): checked_unary(getattr(math, name)) for name in UNARY},
    **{getattr(math, name): checked_binary(getattr(math, name)) for name in BINARY},
    **{getattr(math, name): to_integer(getattr(math, name)) for name in TO_INTEGER},
    math.log: log,
}
SAME_IN_MATH = ("exp", "expm1", "log1p", "sqrt", "fabs", "isinf")
SCALAR_UFUNCS: dict[np.ufunc, Any] = {  # those of NumPy's functions that a GPU lacks
    np.absolute: abs,
    np.power: math.pow,
    np.square: extending.register_jitable(lambda x: x * x),
    np.sign: extending.register_jitable(lambda x: 1.0 if x > 0 else -1.0 if x < 0 else 0.0 * x),
    **{getattr(np, name): getattr(math, name) for name in SAME_IN_MATH},
    np.floor: extending.register_jitable(lambda x: x // 1),
    np.ceil: extending.register_jitable(lambda x: -(-x // 1)),
}


def compilable(value: Any, more: Mapping[Any, Any]) -> Any:
    """Return what compiled code uses in place of a module, a function or a list of numbers.

    `more` has versions of NumPy's functions that come before those of this module.
    """
    if value is np or value is math:
        copy = ModuleType(value.__name__)
        for name, each in vars(value).items():
            vars(copy)[name] = compilable(each, more) if callable(each) else each
        return copy
    if any(value is each for each in more):
        return more[value]
    if isinstance(value, np.ufunc):
        return SCALAR_UFUNCS.get(value, value)
    if isinstance(value, BuiltinFunctionType):
        return CHECKED_MATH.get(value, value)
    is_numbers = isinstance(value, list) and all(isinstance(each, int | float) for each in value)
    return np.array(value) if is_numbers else value


@extending.overload(float, strict=False)  # type: ignore[untyped-decorator]
def float_of_bool(value: Any) -> Any:
    return (lambda value: 1.0 if value else 0.0) if isinstance(value, types.Boolean) else None


@extending.overload(np.clip, strict=False)  # type: ignore[untyped-decorator]
def clip_number(value: Any, low: Any, high: Any) -> Any:
    are_numbers = all(isinstance(each, types.Number) for each in (value, low, high))
    return (lambda value, low, high: min(max(value, low), high)) if are_numbers else None
