"""Writing to the terminal. Results go to stdout; notes, progress and errors to stderr."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import NoReturn

from rich.console import Console
from rich.table import Table

QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
LINE_SECONDS = 10.0  # between lines of progress, where a bar cannot be redrawn
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

# Users' text is never read as markup.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def printable(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    out.print(printable(text))


def show(table: Table) -> None:
    """A table is never squeezed, since that would cut digits off."""
    natural = out.measure(table, options=out.options.update_width(10_000)).maximum
    Console(markup=False, emoji=False, highlight=False, width=natural).print(table)


def fail(message: str, status: int) -> NoReturn:
    err.print(printable(message), style="red")
    sys.exit(status)


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else None
        err.print(printable(record.getMessage()), style=style)


def show_notes() -> None:
    log = logging.getLogger("gpuacs")
    log.handlers, log.propagate = [Notes()], False
    log.setLevel(logging.INFO)


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    from rich import progress  # a short run never needs it

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TextColumn(unit)
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=err, transient=True
    ) as bar:
        task = bar.add_task(unit)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def progress_of(unit: str) -> Iterator[Callable[[int, int], None]]:
    due, bar = 0.0, None

    def update(done: int, total: int) -> None:
        nonlocal due, bar
        due = due or monotonic() + QUIET_SECONDS
        if monotonic() < due:
            return
        if err.is_terminal:
            bar = bar or stack.enter_context(progress_bar(unit))
            bar(done, total)
        else:
            due = monotonic() + LINE_SECONDS
            err.print(f"{done:,} of {total:,} {unit}")

    with ExitStack() as stack:
        yield update
