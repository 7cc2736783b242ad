"""Arrays laid out for speed."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64
HUGE_PAGE = 2**21
SMALL_BYTES = 2**14
Array = TypeVar("Array", bound=NDArray[Any])


def aligned(array: Array) -> Array:
    """A copy that begins on a cache line. A vector load that straddles two costs double."""
    room = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy: Any = room[-room.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy  # type: ignore[no-any-return]


class Slab:
    """Hands out zeroed arrays from blocks so large that NumPy asks for huge pages for them.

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
