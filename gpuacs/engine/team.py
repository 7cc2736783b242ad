"""Sharing a scan among the threads of a run.

Threads combine only integers, by sum or extreme, so their number never changes a result.
"""

from gpuacs.engine.codes import Team
from gpuacs.engine.language import barrier, compiled, from_lane, thread_count, thread_index
from gpuacs.engine.scratch import Scratch

MAX_THREADS = 256
WARP = 32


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
def combine(scratch: Scratch, value: int, add: bool, team: Team) -> int:
    """The sum or the greatest of all threads' values, returned to each. It is a barrier too."""
    threads, thread = thread_count(), thread_index()
    if threads == 1 or team == Team.ALONE:
        return value
    lane, distance = thread & (WARP - 1), WARP >> 1
    while distance > 0:
        theirs = from_lane(value, (lane + distance) & (WARP - 1))
        if lane + distance < WARP and thread + distance < threads:
            value = value + theirs if add else max(value, theirs)
        distance >>= 1
    if threads <= WARP:
        value = from_lane(value, 0)
    else:
        if lane == 0:
            scratch.per_warp[thread // WARP] = value
        barrier()
        value = scratch.per_warp[0]
        for warp in range(1, (threads + WARP - 1) // WARP):
            value = value + scratch.per_warp[warp] if add else max(value, scratch.per_warp[warp])
    barrier()
    return value


@compiled
def total(scratch: Scratch, value: int, team: Team) -> int:
    return combine(scratch, value, True, team)


@compiled
def greatest(scratch: Scratch, value: int, team: Team) -> int:
    return combine(scratch, value, False, team)


@compiled
def least(scratch: Scratch, value: int, team: Team) -> int:
    return -combine(scratch, -value, False, team)
