"""Drawing a workload from a log's users, after Zakay and Feitelson (ICPE 2013).

Each user's jobs move together by whole weeks, which keeps the user's sessions and the daily and
weekly cycles. What changes is whose busy weeks coincide, and which short-term users there are.
"""

import numpy as np

from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Int64s
from gpuacs.text.times import DAY
from gpuacs.workload.arrays import firsts_of, owners
from gpuacs.workload.generator import Random
from gpuacs.workload.schema import WorkloadFrames

WEEK = 7 * DAY
LONG_TERM = 12 * WEEK  # a user who is active for longer, or for half of the log, is in every draw


def draw_weeks(frames: WorkloadFrames, seed: int) -> tuple[Int64s, Int64s, Int64s]:
    """Return the rows that are drawn, their new submit times, and a number for each stretch.

    A stretch is a run of one user's weeks that stay in order, so its dependencies still hold.
    """
    requests, submit, user = frames.requests, frames.arrays.submit, frames.arrays.user
    if user is None:
        raise ValueError("resample: draws from the users' weeks, but this trace names no users")
    # Jobs from before the log's beginning are held, and are no sample of their weeks.
    first = int(requests["not_before"].is_null().arg_max() or 0) if "not_before" in requests else 0
    opens = int(submit[first])
    if (weeks := int(submit[-1] - opens) // WEEK) < 2:
        raise ValueError("resample: needs a trace whose arrivals span two weeks or more")
    length = weeks * WEEK
    rows = np.arange(first, np.searchsorted(submit, opens + length))
    rows = rows[np.argsort(user[rows], kind="stable")]
    counts = np.unique(user[rows], return_counts=True)[1]
    first_row = firsts_of(counts)
    active = submit[rows[first_row[1:] - 1]] - submit[rows[first_row[:-1]]]

    drawn, brief = np.arange(len(counts)), np.flatnonzero(active <= min(LONG_TERM, length // 2))
    drawn[brief] = brief[Random(seed).integers(Stream.SAMPLE, len(brief), 0, len(brief) - 1)]
    shift = WEEK * Random(seed).integers(Stream.SUBMIT, len(drawn), 0, weeks - 1)
    draw = owners(first_drawn := firsts_of(counts[drawn]))
    rows = rows[np.arange(len(draw)) - first_drawn[draw] + first_row[drawn][draw]]
    has_wrapped, offset = np.divmod(submit[rows] - opens + shift[draw], length)
    order = np.argsort(offset, kind="stable")
    return (
        rows[order].astype(np.int64),
        opens + offset[order],
        (2 * draw + has_wrapped)[order].astype(np.int64),
    )
