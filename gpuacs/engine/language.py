"""What engine code is written with: array types, a marker, and a few primitives.

The bodies here are the plain-Python meaning for one thread. A back end swaps each primitive for
a machine instruction.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

# Compiled, an array is a bare pointer: it has no len(), slices or negative indices.
Int8s = NDArray[np.int8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]

MOST_TURNS = 2**20
ROW_LENGTH = 16  # of a `Row`
Row = tuple[float, ...]
HOST = {"host": True}  # marks a field that compiled code never sees

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Mark a function for the back ends, which compile it once, for its annotated types."""
    function.__dict__["compiled"] = True
    return function


def inlined(function: Function) -> Function:
    """Have a core's compiler copy a small, hot function into its callers within a part."""
    function.__dict__["inlined"] = True
    return function


def thread_index() -> int:
    return 0


def thread_count() -> int:
    return 1


def barrier() -> None:
    """Wait until all threads of the run are here, and see what they wrote."""


def sum_of_threads(value: int) -> int:
    """Return the sum of all threads' values. Every thread must call it; it is a barrier too."""
    return value


def max_of_threads(value: np.int32) -> np.int32:
    """Return the greatest of all threads' values. A GPU has one instruction for it, in 32 bits."""
    return value


def fetch_add(counters: Int32s, index: int, amount: int) -> int:
    """Add to a counter that other threads may be adding to, and return what it was."""
    before = int(counters[index])
    counters[index] += amount
    return before


def prefetch(array: NDArray[Any], index: int) -> None:
    """Hint that an element will soon be read. The index may be past the end."""


def float_bits(value: np.float32) -> np.int32:
    return value.view(np.int32)


def float_of(bits: np.int32) -> np.float32:
    return bits.view(np.float32)


def double_bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def lowest_bit(word: int) -> int:
    """Return the position of the lowest set bit of a word that is not 0."""
    return (int(word) & -int(word)).bit_length() - 1


def bits_at_least(values: Int32s, first: int, least: np.int32) -> int:
    """Return a bit for each of 64 values that is at least so much. Only a core has this."""
    are_enough = (values[first : first + 64] >= least).tolist()
    return signed(sum(is_enough << bit for bit, is_enough in enumerate(are_enough)))


def bit_count(word: int) -> int:
    return (int(word) % 2**64).bit_count()


def signed(word: int) -> int:
    """Return the lowest 64 bits of a number, as an int64 holds them."""
    return (int(word) + 2**63) % 2**64 - 2**63


def multiply_add(
    high: int, low: int, by_high: int, by_low: int, add_high: int, add_low: int
) -> tuple[int, int]:
    """Multiply two 128-bit numbers and add a third. Each is two words, and so is the result."""
    pairs = (high, low), (by_high, by_low), (add_high, add_low)
    one, other, addend = ((int(upper) << 64) + int(lower) % 2**64 for upper, lower in pairs)
    result = one * other + addend
    return signed(result >> 64), signed(result)


def rotate_right(word: int, bits: int) -> int:
    word = int(word) % 2**64
    return signed(word >> bits | word << (64 - bits))


def same(one: object, other: object) -> bool:
    """Whether two records are the same object."""
    return one is other


def row_at(array: Float64s, start: int) -> Row:
    """Return so many items as a tuple. Those that are never read cost no time."""
    return tuple(array[start : start + ROW_LENGTH].tolist())


def flat_fields(record: tuple[Any, ...]) -> list[Any]:
    """Return the fields of a named tuple, with the items of any `Row` in its place."""
    return [item for each in record for item in (each if isinstance(each, tuple) else [each])]


def write_fields(array: Float64s, start: int, record: tuple[Any, ...]) -> None:
    fields = flat_fields(record)
    array[start : start + len(fields)] = fields


def world_in(world: Any, tables: Int64s, index: int) -> Any:
    """Return a world of this one's ensemble, which compiled code finds by its table's address."""
    return world.ensemble.worlds[index]


def is_halted(turns: int) -> bool:
    """Whether a user's function must leave its loops. A core asks the host; a GPU cannot."""
    return turns >= MOST_TURNS


def own_score(policy: Any, server: Any, pod: Any, fits: bool) -> float:
    """Return the user's score. If the pod does not fit, their function may be called or not."""
    return policy.plugin.score(policy, server, pod) if fits else 0.0


def own_key(policy: Any, request: Any, wait: float, usage: float) -> float:
    """Return the key that the user's queue order gives a request."""
    return float(policy.plugin.key(policy, request, wait, usage))
