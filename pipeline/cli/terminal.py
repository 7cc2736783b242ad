"""Writing to the terminal. Results go to stdout; notes, progress and errors to stderr."""

import io
import logging
import re
import sys
import textwrap
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, NoReturn

from gpuacs.errors import with_urls

if TYPE_CHECKING:  # a small run prints plain lines, and does not wait for Rich
    from rich.console import Console
    from rich.table import Table

    from pipeline.report.page import ReportTable

HEADING_WIDTH = 11
QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
LINE_SECONDS = 10.0  # between lines of progress, where a bar cannot be redrawn
RECENT_STEPS = 120  # the rate is measured over this many updates
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@cache
def console(stderr: bool = False, width: int | None = None) -> "Console":
    """Return a console that never reads users' text as markup. It wraps only at a given width."""
    from rich.console import Console

    return Console(
        markup=False, emoji=False, highlight=False, soft_wrap=not width, stderr=stderr, width=width
    )


def printable(text: str) -> str:
    """Escape the control characters in a text, so that a name cannot command the terminal."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], with_urls(text))


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def tell(message: str, style: str | None = None) -> None:
    """Print a message that is no part of the results."""
    console(stderr=True).print(printable(message), style=style)


def empty_table() -> "Table":
    from rich import box
    from rich.table import Table

    return Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def table(first: str, figures: list[str]) -> "Table":
    """Make a table with a column of names, and right-aligned columns of figures."""
    made = empty_table()
    made.add_column(first)
    for heading in figures:
        made.add_column(printable(heading), justify="right")
    return made


def show(table: "Table") -> None:
    """Print a table at its natural width, since squeezing it would cut digits off."""
    out = console()
    natural = out.measure(table, options=out.options.update_width(10_000)).maximum
    console(width=natural).print(table)


def show_report_table(shown: "ReportTable") -> None:
    """Print one of a report's tables, with each long heading on several lines."""
    made = empty_table()
    for cell in shown.head:
        lines = textwrap.wrap(cell.text, HEADING_WIDTH, break_long_words=False)
        made.add_column("\n".join(lines), justify="left" if cell.style else "right")
    for row in shown.rows:
        made.add_row(*(printable(cell.text + f" ({cell.note})" * bool(cell.note)) for cell in row))
    if shown.title:
        say(shown.title)
    show(made)


def paragraph(text: str, style: str | None = None) -> None:
    """Print a finding. A terminal gets it wrapped between words, and a file on one line."""
    console().print(printable(text), style=style, soft_wrap=not console().is_terminal)


def note(message: str) -> None:
    tell(message, "yellow")


def fail(message: str, status: int) -> NoReturn:
    tell(message, "red")
    sys.exit(status)


class NoteHandler(logging.Handler):
    """Prints log records to stderr, with warnings in yellow."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else None)


def allow_any_encoding() -> None:
    """Replace characters that stdout cannot encode, such as ± in a batch job's ASCII locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def show_notes() -> None:
    """Send the notes that gpuacs logs to the terminal."""
    log = logging.getLogger("gpuacs")
    log.handlers, log.propagate = [NoteHandler()], False
    log.setLevel(logging.INFO)


class RateEstimator:
    """Estimates the rate and the time left from recent progress, since workers come and go."""

    def __init__(self) -> None:
        self.steps: deque[tuple[float, int]] = deque(maxlen=RECENT_STEPS)

    def note(self, now: float, done: int) -> None:
        if len(self.steps) == 1 and done == self.steps[0][1]:
            self.steps.clear()  # the work has not begun
        if not self.steps or (done > self.steps[-1][1] and now >= self.steps[-1][0] + 0.5):
            self.steps.append((now, done))

    def text(self, now: float, done: int, total: int) -> str:
        if len(self.steps) < 2:
            return ""
        rate = (done - self.steps[0][1]) / (now - self.steps[0][0])
        if rate <= 0:
            return ""
        amount, period = (rate, "a second") if rate >= 1 else (rate * 3600, "an hour")
        left = timedelta(seconds=round((total - done) / rate))
        return f", {amount:,.{int(amount < 10)}f} {period}, {left} left"


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    from rich import progress

    columns = progress.BarColumn(), progress.TextColumn("{task.description}")
    with progress.Progress(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda done, total, text: bar.update(
            task, completed=done, total=total, description=text
        )


@contextmanager
def progress_of(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that shows progress.

    Nothing is shown in the first second. After that a terminal gets a bar, and a file gets a line
    now and then.
    """
    due, bar, rate = 0.0, None, RateEstimator()

    def update(done: int, total: int) -> None:
        nonlocal due, bar
        now = monotonic()
        rate.note(now, done)
        due = due or now + QUIET_SECONDS
        if now < due:
            return
        text = f"{done:,} of {total:,} {unit}{rate.text(now, done, total)}"
        if console(stderr=True).is_terminal:
            bar = bar or stack.enter_context(progress_bar())
            bar(done, total, text)
        else:
            due = now + LINE_SECONDS
            tell(text)

    with ExitStack() as stack:
        yield update
