"""Checks that make a user's compiled function raise wherever plain Python would.

Machine code divides by 0, reads an unset variable or runs past an array's end without a word. The
checks only have to raise: `plugin_faults` then calls the function as Python to learn the cause.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types

INTEGER_LIMIT = 2.0**63
MAY_RAISE = (
    *("acos", "acosh", "asin", "atanh", "cos", "cosh", "sin", "sinh", "tan", "gamma", "lgamma"),
    *("exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "sqrt"),
)
MAY_RAISE_OF_TWO = ("pow", "fmod", "remainder", "ldexp")
TO_INTEGER = ("ceil", "floor", "trunc")


def jitable(function: Callable[..., Any]) -> Any:
    return extending.register_jitable(forceinline=True)(function)


def overload(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Marks what gives the compiled version of a function, for its arguments' types."""
    mark = extending.overload(function, strict=False, jit_options={"forceinline": True})
    return lambda versions: mark(versions)


@jitable
def require_end(is_halted: bool) -> None:
    if is_halted:
        raise RuntimeError("this loop has not ended after a million turns")


def assigned(is_set: bool) -> None:
    """As Python, reading the variable raises."""


@overload(assigned)
def compiled_assigned(is_set: Any) -> Any:
    def check(is_set: Any) -> None:
        if not is_set:
            raise UnboundLocalError

    return check


@jitable
def nonzero(divisor: Any) -> Any:
    if divisor == 0:
        raise ZeroDivisionError("division by zero")
    return divisor


@jitable
def in_64_bits(value: Any) -> Any:
    if not -INTEGER_LIMIT <= value < INTEGER_LIMIT:
        raise OverflowError("the value is infinite, NaN or too large for a 64-bit integer")
    return value


@jitable
def shift_right(value: Any, count: Any) -> Any:
    """A processor takes a count modulo 64, so a longer shift is made in two."""
    if count < 0:
        raise ValueError("negative shift count")
    return value >> min(count + 0, 63) >> int(count + 0 > 63)


@jitable
def shift_left(value: Any, count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    return value << min(count + 0, 63) << int(count + 0 > 63)


def exact(result: Any, estimate: float) -> Any:
    """A result, which must not be an integer that has wrapped round or lost a fraction."""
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
    """A function's result, which is NaN or infinite only if an argument is: CPython's rule."""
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
    """The table, which must have this index. Numba checks a tuple's itself."""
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


def of_one(function: Callable[..., Any]) -> Any:
    return jitable(lambda x: in_domain(function(x), x, x))


def of_two(function: Callable[..., Any]) -> Any:
    return jitable(lambda x, y: in_domain(function(x, y), x, y))


def to_integer(function: Callable[..., Any]) -> Any:
    """A GPU's `math.floor` gives a float."""
    return jitable(lambda x: int(function(in_64_bits(x))))


natural_log = of_one(math.log)


@jitable
def log(value: Any, base: Any = None) -> Any:
    if base is None:
        return natural_log(value)
    return natural_log(value) / nonzero(natural_log(base))


CHECKED = {
    **{getattr(math, name): of_one(getattr(math, name)) for name in MAY_RAISE},
    **{getattr(math, name): of_two(getattr(math, name)) for name in MAY_RAISE_OF_TWO},
    **{getattr(math, name): to_integer(getattr(math, name)) for name in TO_INTEGER},
    math.log: log,
}
