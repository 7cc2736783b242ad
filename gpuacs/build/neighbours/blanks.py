"""Arrays and lists with nothing in them yet."""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.models.neighbours.lists import Chains, Marks


def int32s(count: int, value: int = 0) -> Int32s:
    return np.full(count, value, np.int32) if value else np.zeros(count, np.int32)


def int64s(count: int) -> Int64s:
    return np.zeros(count, np.int64)


def no_chains(holders: int, items: int) -> Chains:
    return Chains(int32s(holders, NONE), int32s(items), int32s(items))


def no_marks(items: int) -> Marks:
    return Marks(np.zeros(items, np.int8), int32s(items))
