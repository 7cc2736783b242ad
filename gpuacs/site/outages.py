"""Finding the outages that a log plainly shows."""

from collections.abc import Iterator

import numpy as np

from gpuacs.engine.language import Int64s
from gpuacs.scale import SECOND
from gpuacs.site.history import LAG, History, Level, Size, groups
from gpuacs.site.rules import Outage
from gpuacs.text.tally import Mask

HOUR = 3600 * SECOND
IDLE = 0.25  # the most of its cores that a machine uses in an outage


def follows_an_end(start: Int64s, end: Int64s) -> Mask:
    """Return whether each start came at one of these ends, or just after it."""
    end = np.sort(end)
    return np.asarray(np.searchsorted(end, start, "right") > np.searchsorted(end, start - LAG))


def follows_own_end(jobs: History, user: Int64s) -> Mask:
    """Return whether each job started as another of its user's ended, which may have held it."""
    follows, has_run = np.zeros(len(jobs), bool), jobs.end > jobs.start + LAG
    for _, rows in groups(user):
        follows[rows] = follows_an_end(jobs.start[rows], jobs.end[rows[has_run[rows]]])
    return follows


def last_time_above(level: Level, most: float, since: int, until: int) -> int:
    """Return when a level last fell to `most` or less between two times, or else `since`."""
    first, last = np.searchsorted(level.times, (since + 1, until))
    above = np.flatnonzero(level.amounts[first : last + 1] > most)
    if not len(above):
        return since
    return until if first + above[-1] == last else int(level.times[first + above[-1]])


def outages_of(
    jobs: History, size: Size, user: Int64s, was_held: Mask, name: str | None
) -> Iterator[Outage]:
    """Yield a machine's outages.

    For an hour or more nothing starts and little runs, while jobs of several users wait. The jobs
    that start at last would have fitted sooner, and no job's end explains their start.

    Args:
        jobs: Those of the machine.
        size: Its cores and GPUs.
        user: Each job's user.
        was_held: Whether each job's wait has another cause, such as a cap.
        name: The machine's, or None if it is the only one.
    """
    order = np.argsort(jobs.start, kind="stable")
    jobs, user, was_held = jobs.only(order), user[order], was_held[order]
    (cpu, gpu), start = jobs.levels, jobs.start
    limits = np.maximum.accumulate(start + jobs.walltime)
    ready_first = np.minimum.accumulate(jobs.ready[::-1])[::-1]
    is_gap = (np.diff(start) >= HOUR) & (ready_first[1:] <= start[1:] - HOUR)
    is_gap &= cpu.at(start[1:] - HOUR) <= IDLE * size[0]
    is_gap &= ~follows_an_end(start[1:], jobs.end[jobs.end > start + LAG])
    for first in (np.flatnonzero(is_gap) + 1).tolist():
        last, end = first - 1, int(start[first])
        released = np.arange(first, np.searchsorted(start, end + LAG, "right"))
        released = released[jobs.ready[released] <= end - HOUR]
        has_waited = first + np.flatnonzero(jobs.ready[first:] <= end - HOUR)
        if was_held[released].all() or len(np.unique(user[has_waited])) < 2:
            continue
        room = size[0] - jobs.cpu[released].max(), size[1] - jobs.gpu[released].max()
        pairs = zip((cpu, gpu), room, strict=True)
        fits = max(last_time_above(*each, int(start[last]) + SECOND, end) for each in pairs)
        if fits > end - HOUR:
            continue
        # A drain shows as the oldest job being passed over, by jobs whose limits all end in time.
        oldest, limit = released[jobs.ready[released].argmin()], int(limits[last])
        others = cpu.at(start[last:first])[0] - jobs.cpu[last]
        was_passed = others + jobs.cpu[oldest] <= size[0] and jobs.ready[oldest] < jobs.ready[last]
        drains = bool(was_passed and limit < end)
        yield Outage(limit if drains else max(fits, int(jobs.ready[oldest])), end, name, drains)
