"""What each server or physical link holds, from event to event."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gpuacs.audit.amounts import Ints

HOLDINGS_AT_ONCE = 100_000  # a sweep of this many stays in the processor's cache


@dataclass(frozen=True)
class Events:
    """Starts and finishes, numbered in the order in which they take effect."""

    time: Ints  # by event
    request: Ints  # by event
    start: Ints  # by request
    finish: Ints  # by request


def events_of(requests: pl.DataFrame) -> Events:
    """At one instant the finishes come first, and then the starts in their order.

    The tables do not show where a pass ended. So a request of no duration is released straight
    after its own start, which is the least that it can have held.
    """
    start, finish, order = (
        requests[name].fill_null(0).to_numpy() for name in ("start", "finish", "order")
    )
    time = np.concatenate((start, np.maximum(start, finish)))
    turn = np.concatenate((2 * order, np.where(finish > start, -1, 2 * order + 1)))
    sequence = np.lexsort((turn, time))
    number = np.empty_like(sequence)
    number[sequence] = np.arange(len(sequence))
    count = requests.height
    return Events(time[sequence], sequence % max(count, 1), number[:count], number[count:])


class Sweep:
    """Some holders' holdings, as a step for each holder and each event that concerns it."""

    def __init__(self, events: Events, holder: Ints, request: Ints) -> None:
        moments = np.concatenate((events.start[request], events.finish[request]))
        keys = np.tile(holder, 2) * len(events.time) + moments
        self.sequence = np.argsort(keys)
        keys = keys[self.sequence]
        self.last = np.flatnonzero(np.diff(keys, append=-1))
        self.holder, self.event = np.divmod(keys[self.last], len(events.time))

    def levels(self, amount: Ints) -> Ints:
        """What is held after each step. A holder ends at 0, so one running sum serves them all."""
        return np.concatenate((amount, -amount))[self.sequence].cumsum()[self.last]


def batches(holdings: pl.DataFrame, holder: str) -> list[pl.DataFrame]:
    """The holdings in parts, with all of one holder's in the same part."""
    parts = -(-holdings.height // HOLDINGS_AT_ONCE)
    parted = holdings.with_columns(part=pl.col(holder) % max(parts, 1))
    return parted.partition_by("part", include_key=False)
