"""Sharing a scan among the threads of a run.

Threads combine only integers, by sum or extreme, so their number never changes a result.
"""

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import (
    barrier,
    compiled,
    max_of_threads,
    sum_of_threads,
    thread_count,
    thread_index,
)

HALF, SIGN = 2**32 - 1, 2**31


@compiled
def share(count: int, team: Team) -> range:
    """This thread's indices below count. On the CPU the stride is the constant 1."""
    together = team == Team.TOGETHER
    return range(thread_index() if together else 0, count, thread_count() if together else 1)


@compiled
def share_from(first: int, end: int, team: Team) -> range:
    """The indices of `share(end)` from first on: an index belongs to the same thread in both."""
    together = team == Team.TOGETHER
    stride = thread_count() if together else 1
    return range(first + ((thread_index() if together else 0) - first) % stride, end, stride)


@compiled
def leads() -> bool:
    """Whether this is the thread that runs the sequential code."""
    return thread_index() == 0


@compiled
def meet(team: Team) -> None:
    if team == Team.TOGETHER:
        barrier()


@compiled
def total(value: int, team: Team) -> int:
    return sum_of_threads(value) if team == Team.TOGETHER else value


@compiled
def greatest(value: np.int32, team: Team) -> np.int32:
    return max_of_threads(value) if team == Team.TOGETHER else value


@compiled
def greatest_wide(value: int, team: Team) -> int:
    """Of 64 bits, a half at a time."""
    high = int(greatest(np.int32(value >> 32), team))
    low = (value & HALF) - SIGN if value >> 32 == high else -SIGN
    return (high << 32) + SIGN + int(greatest(np.int32(low), team))


@compiled
def least(value: np.int32, team: Team) -> np.int32:
    return np.int32(~greatest(np.int32(~value), team))
