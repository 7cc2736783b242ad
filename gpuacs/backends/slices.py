"""Running the engine a slice at a time, which gives progress, Ctrl-C and time limits."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

SLICE_SECONDS = 0.05
FIRST_STEPS = 16
MOST_GROWTH = 8  # steps get dearer as a queue builds up, so a quick slice proves little


@dataclass(frozen=True)
class Progress:
    """How many requests have been started or rejected."""

    decided: int
    requests: int


Watcher = Callable[[Progress], None]


def next_steps(steps: Any, seconds: Any) -> Any:
    """The steps for a slice, from the last one's. The arguments are numbers, or arrays of them."""
    return np.maximum(1, steps * SLICE_SECONDS // np.maximum(seconds, SLICE_SECONDS / MOST_GROWTH))


def run_in_slices(
    advance: Callable[[int, float | None], None],
    is_done: Callable[[], bool],
    time_limit: float | None,
    after_slice: Callable[[], None],
) -> float:
    """Advance until done or out of time, and return the seconds spent advancing.

    `advance` takes a number of steps and the seconds that are left.
    """
    steps, spent = FIRST_STEPS, 0.0
    while not is_done() and (time_limit is None or spent < time_limit):
        began = perf_counter()
        advance(steps, None if time_limit is None else time_limit - spent)
        took = perf_counter() - began
        spent += took
        steps = int(next_steps(steps, took))
        after_slice()
    return spent
