"""Arrays laid out for speed, and records that take no room."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpuacs.engine.codes import NONE
from gpuacs.engine.lists import Chains, Marks

CACHE_LINE = 64
HUGE_PAGE = 2**21
SMALL_BYTES = 2**14
Array = TypeVar("Array", bound=NDArray[Any])
Record = TypeVar("Record")


@cache
def element_type(array_type: Any) -> np.dtype[Any]:
    """Return the dtype of an array's type, such as int32 for `Int32s`."""
    inner = get_args(array_type)[-1]
    return np.dtype((get_args(inner) or (inner,))[0])  # type: ignore[no-any-return]


@cache
def blank_fields(record: Any) -> dict[str, Any]:
    def blank_of(kind: Any) -> Any:
        if hasattr(kind, "__dataclass_fields__"):
            return blank(kind)
        return kind() if kind in (int, float) else np.zeros(0, element_type(kind))

    return {each.name: blank_of(each.type) for each in fields(record) if each.default is MISSING}


def blank(record: Callable[..., Record], **given: Any) -> Record:
    """Make a record whose arrays are empty and whose numbers are 0, except for those given.

    The records within it are shared with every other blank one, so nothing may write to them.
    """
    return record(**blank_fields(record) | given)


def int32s(count: int, value: int = 0) -> NDArray[np.int32]:
    return np.full(count, value, np.int32) if value else np.zeros(count, np.int32)


def int64s(count: int, value: int = 0) -> NDArray[np.int64]:
    return np.full(count, value, np.int64) if value else np.zeros(count, np.int64)


def no_chains(holders: int, items: int) -> Chains:
    """Make an empty linked list of items for each holder."""
    return Chains(int32s(holders, NONE), int32s(items), int32s(items))


def no_marks(items: int) -> Marks:
    """Make an empty set of marked items."""
    return Marks(np.zeros(items, np.int8), int32s(items))


def aligned(array: Array) -> Array:
    """Copy an array so that it begins on a cache line. A load that straddles two costs double."""
    room = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy: Any = room[-room.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy  # type: ignore[no-any-return]


def aligned_zeros(size: int) -> NDArray[np.uint8]:
    """Return so many zero bytes, beginning on a cache line."""
    room = np.zeros(size + CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % CACHE_LINE :][:size]


class Slab:
    """An allocator of zeroed arrays, from blocks so large that NumPy uses huge pages for them.

    Touching thousands of ordinary pages for the first time can take a quarter of a run.
    """

    def __init__(self) -> None:
        self.rest = np.zeros(0, np.uint8)

    def zeros(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        size = count * np.dtype(dtype).itemsize
        if size < SMALL_BYTES or size > 2 * HUGE_PAGE:
            return np.zeros(count, dtype)
        if size > len(self.rest):
            block = np.zeros(3 * HUGE_PAGE, np.uint8)
            self.rest = block[-block.ctypes.data % HUGE_PAGE :]
        array, self.rest = self.rest[:size], self.rest[size + -size % CACHE_LINE :]
        return array.view(dtype)


class Placeholders:
    """An allocator of zeroed arrays that take no memory, for a world that is only laid out."""

    ZERO = bytes(8)

    def zeros(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        return np.ndarray((count,), dtype, self.ZERO, strides=(0,))


Allocator = Slab | Placeholders
