"""The times of random failures and repairs.

Each depends only on the seed, the unit and how many came before it. So every policy meets the same
failures, however long its run is.
"""

import math

import numpy as np

from gpuacs.engine.codes import END_OF_TIME, Stream
from gpuacs.engine.language import compiled, double_bits, multiply_add, signed
from gpuacs.engine.setup.generator import DRAW_MASK, DRAW_STEP, STREAM_WORDS
from gpuacs.engine.world import World

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
GAMMA, FIRST, SECOND = map(signed, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
LN_2 = math.log(2)
MANTISSA = 2**52
SERIES_TERMS = 16  # enough for a double, as each is under a ninth of the one before


@compiled
def mixed(key: int, number: int) -> int:
    """Return 64 random bits for each number, under a key."""
    bits = multiply_add(0, number, 0, GAMMA, 0, key)[1]
    bits = multiply_add(0, bits ^ ((bits >> 30) & (2**34 - 1)), 0, FIRST, 0, 0)[1]
    bits = multiply_add(0, bits ^ ((bits >> 27) & (2**37 - 1)), 0, SECOND, 0, 0)[1]
    return bits ^ ((bits >> 31) & (2**33 - 1))


@compiled
def logarithm(value: float) -> float:
    """Return a positive number's natural logarithm, with the same bits on every back end."""
    bits = double_bits(value)
    mantissa = np.float64(bits & (MANTISSA - 1)) / MANTISSA
    ratio, series = mantissa / (mantissa + 2), 0.0
    for term in range(2 * SERIES_TERMS - 1, 0, -2):
        series = 1.0 / term + series * ratio * ratio
    return float(2 * ratio * series + ((bits >> 52) - 1023) * LN_2)


@compiled
def next_change(world: World, drawn: int, since: int) -> int:
    """Draw when a unit next fails, or is repaired."""
    outages, table = world.outages, world.outages.table
    outages.draws[drawn] = count = int(outages.draws[drawn]) + 1
    key = mixed(
        int(world.setup.streams[STREAM_WORDS * Stream.FAILURE]), int(table.drawn_unit[drawn])
    )
    uniform = ((mixed(key, count) & DRAW_MASK) + 1) * DRAW_STEP
    mean = table.mtbf[drawn] if count & 1 else table.repair[drawn]
    wait = int(min(-logarithm(uniform) * mean, np.float64(END_OF_TIME >> 1)))
    return min(since + max(wait, count & 1), END_OF_TIME)
