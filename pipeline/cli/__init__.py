"""The `gpuacs` command. Each subcommand imports what it needs, so that a small run starts fast."""

import atexit
import gc
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from gpuacs import InputError, __version__
from pipeline.cli import (
    check,
    doctor,
    explain,
    inspect,
    report,
    run,
    schema,
    show,
    sweep,
    terminal,
    tune,
    ui,
)
from pipeline.errors import PipelineError

EXIT_SECONDS = 20.0  # from a signal to the end of the process, at most

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(sweep.sweep)
app.command()(tune.tune)
app.command()(report.report)
app.command()(explain.explain)
app.command()(check.check)
app.command()(inspect.inspect)
app.command()(show.show)
app.command()(schema.schema)
app.command()(ui.ui)
app.command()(doctor.doctor)


def show_version(asked: bool) -> None:
    if asked:
        print(f"gpuacs {__version__}")
        raise typer.Exit


@app.callback()
def gpuacs(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=show_version)
    ] = False,
) -> None:
    """Simulate container scheduling in a data centre, and compare schedulers.

    Exit status: 0 done, 1 a run failed, 2 bad input.
    """


def exit_on_signals() -> None:
    """Make SIGTERM and SIGHUP exit cleanly, so that finished runs are kept and children stop.

    Under nohup, SIGHUP stays ignored.
    """
    deadline: threading.Timer | None = None

    def handle(number: int, _: object) -> None:
        """Exit on the first signal. A closed terminal sends two, and the second is ignored."""
        nonlocal deadline
        if deadline is None:  # the timer is for a library that swallows the exit, or never returns
            deadline = threading.Timer(EXIT_SECONDS, os._exit, [128 + number])
            deadline.daemon = True
            deadline.start()
            sys.exit(128 + number)

    for name in ("SIGTERM", "SIGHUP"):
        if (known := getattr(signal, name, None)) and signal.getsignal(known) != signal.SIG_IGN:
            signal.signal(known, handle)


def main() -> None:
    # Garbage collection during imports and at exit would take a fifth of a small run's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Looking for pydantic's plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    terminal.show_notes()
    terminal.allow_any_encoding()
    exit_on_signals()
    try:
        app()
    except InputError as error:
        terminal.fail(str(error), 2)
    except (PipelineError, OSError) as error:
        terminal.fail(str(error), 1)
    except MemoryError:
        terminal.fail("There is not enough memory for this run.", 1)
