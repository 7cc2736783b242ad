"""Running the engine a slice at a time, which gives progress, Ctrl-C and time limits."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

SLICE_SECONDS = 0.05
FIRST_STEPS = 16
MAX_GROWTH = 8  # from one slice to the next; steps get slower as a queue builds up
HALT_SECONDS = 2.0  # how long to wait for work that has been told to halt


@dataclass(frozen=True)
class RunProgress:
    """How many requests have been started or rejected."""

    decided: int
    requests: int


ProgressCallback = Callable[[RunProgress], None]


def next_steps(steps: Any, seconds: Any) -> Any:
    """Return the next slice's steps, from the last one's steps and seconds (numbers or arrays)."""
    return np.maximum(1, steps * SLICE_SECONDS // np.maximum(seconds, SLICE_SECONDS / MAX_GROWTH))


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


def run_interruptibly(
    work: Callable[[], None], seconds: float | None, halt: Callable[[], None]
) -> None:
    """Do the work on another thread, and wait for it.

    Python handles signals only on this thread, and only while it runs no compiled code. If time
    runs out or a handler raises, `halt` tells the work to return. The work must keep alive all the
    memory that it uses.
    """
    ended = threading.Event()

    def work_to_end() -> None:
        try:
            work()
        finally:
            ended.set()

    in_time = False
    try:
        threading.Thread(target=work_to_end, daemon=True).start()
        in_time = ended.wait(seconds and min(seconds, threading.TIMEOUT_MAX))
    finally:
        if not in_time:
            halt()
            ended.wait(HALT_SECONDS)
