"""Sharing a scan among the threads of a run.

Threads combine only integers, by sum or extreme, so their number never changes a result.
"""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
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
def share(count: int, threads: ThreadGroup) -> range:
    """Return this thread's indices below count. On the CPU the stride is the constant 1."""
    together = threads == ThreadGroup.ALL
    return range(thread_index() if together else 0, count, thread_count() if together else 1)


@compiled
def share_from(first: int, end: int, threads: ThreadGroup) -> range:
    """Return the indices of `share(end)` from `first` on. Each keeps the same thread."""
    together = threads == ThreadGroup.ALL
    stride = thread_count() if together else 1
    return range(first + ((thread_index() if together else 0) - first) % stride, end, stride)


@compiled
def is_leader() -> bool:
    """Whether this is the thread that runs the sequential code."""
    return thread_index() == 0


@compiled
def meet(threads: ThreadGroup) -> None:
    """Wait for the other threads, if they take part in this scan."""
    if threads == ThreadGroup.ALL:
        barrier()


@compiled
def total(value: int, threads: ThreadGroup) -> int:
    """Return the sum of the threads' values."""
    return sum_of_threads(value) if threads == ThreadGroup.ALL else value


@compiled
def greatest(value: np.int32, threads: ThreadGroup) -> np.int32:
    """Return the greatest of the threads' 32-bit values."""
    return max_of_threads(value) if threads == ThreadGroup.ALL else value


@compiled
def greatest_wide(value: int, threads: ThreadGroup) -> int:
    """Return the greatest of the threads' 64-bit values, found 32 bits at a time."""
    high = int(greatest(np.int32(value >> 32), threads))
    low = (value & HALF) - SIGN if value >> 32 == high else -SIGN
    return (high << 32) + SIGN + int(greatest(np.int32(low), threads))


@compiled
def from_leader(value: int, threads: ThreadGroup) -> int:
    """Return the leader's 32-bit value to all the threads, which also see what it has written."""
    return int(greatest(np.int32(value if is_leader() else -SIGN), threads))


@compiled
def least(value: np.int32, threads: ThreadGroup) -> np.int32:
    return np.int32(~greatest(np.int32(~value), threads))
