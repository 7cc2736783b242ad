"""Stopping compiled code in the middle of a step, for Ctrl-C, other signals and time limits."""

import threading
from collections.abc import Callable

PATIENCE = 2.0  # seconds, after which work that ignores its halt is left to itself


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
            ended.wait(PATIENCE)
