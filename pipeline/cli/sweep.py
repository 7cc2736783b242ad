"""`gpuacs sweep`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options, terminal

if TYPE_CHECKING:
    from pipeline.report.sweep.ranking import Comparison
    from pipeline.sweeping import Sweep, SweepRunner

MOST_ROWS, MOST_COLUMNS = 60, 6
REPEATS = "The same command repeats failed runs, and those that timed out if time_limit is raised."


def sweep(
    study: Annotated[
        str,
        typer.Argument(metavar="STUDY", help="A YAML file, or a shipped one such as quickstart."),
    ],
    settings: options.Settings = None,
    out: options.Out = None,
    address: options.Address = None,
    workers: options.Workers = None,
    tracking_uri: options.TrackingUri = None,
    backend: options.Backend = "auto",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Validate and list the configurations; run nothing.")
    ] = False,
) -> None:
    """Run a study on Ray, and compare its configurations.

    Runs that the folder already holds are not repeated, so the same command resumes a sweep.
    """
    from gpuacs.results.folder import REPORT
    from gpuacs.scenario.layers import layer_of_options
    from gpuacs.storage import urls
    from pipeline.cli.passwords import hide_password
    from pipeline.report.formatting import counted, describe_datacenter
    from pipeline.study.model import read_study
    from pipeline.sweeping import Sweep

    hide_password(tracking_uri)
    read = read_study(study, layer_of_options(settings or []))
    planned = Sweep.plan(read, out, address, workers, tracking_uri, backend)
    terminal.say(
        f"{read.name}: {counted(len(read.configurations), 'configuration')} × "
        f"{counted(read.repetitions, 'repetition')} = {counted(read.runs, 'run')}"
    )
    if len(layouts := {each.scenario.layout for each in read.configurations}) == 1:
        terminal.say(f"Data centre: {describe_datacenter(*layouts.pop())}")
    if dry_run:
        terminal.say("\n".join(f"  {each.name}" for each in read.configurations))
        return
    with handling_ctrl_c(planned), planned.opened() as session:
        # Ray prints its own notes on stdout.
        with redirect_stdout(sys.stderr), terminal.progress_of("runs") as update:
            result = session.run(update, will_report=True)
        print_comparison(session.comparison)
        has_report = session.report()
        urls.upload(result.folder)
        if has_report:
            terminal.say(f"The report is {result.folder / REPORT}")
        terminal.say(f"Results are in {result.folder}")
        track(session, tracking_uri)
    if len(failed := result.runs.filter(result.runs["status"] != "ok")):
        first = "{configuration}, seed {seed}: {error}".format_map(failed.row(0, named=True))
        count = f"{len(failed):,} of {counted(read.runs, 'run')}"
        terminal.fail(f"{count} did not finish. The first is {first}\n{REPEATS}", 1)


@contextmanager
def handling_ctrl_c(planned: "Sweep") -> Iterator[None]:
    """Turn Ctrl-C into a message on how to resume."""
    try:
        yield
    except KeyboardInterrupt:
        kept = f"What is done is kept in {planned.folder}"
        terminal.fail(f"Stopped. {kept}, and the same command goes on from there.", 130)


def track(session: "SweepRunner", tracking_uri: str | None) -> None:
    """Wait for MLflow, and print the command that browses the runs or that catches up."""
    from gpuacs.storage.urls import name_of
    from pipeline.cli.passwords import printable_command
    from pipeline.tracking.store import TrackingStore

    store = session.sweep.tracking
    again = printable_command(sys.argv[1:], tracking_uri)
    with terminal.progress_of("records checked against MLflow") as update:
        is_tracked = session.track(update, again)
    if is_tracked:
        is_elsewhere = not tracking_uri and store != TrackingStore.of(None)  # as in a Ray job
        browse = printable_command(["ui", *[name_of(session.folder)] * is_elsewhere], tracking_uri)
        terminal.say(f"Browse them in MLflow with: {browse}")


def print_comparison(comparison: "Comparison") -> None:
    """Print any warnings, then the ranking, and then the findings."""
    from pipeline.report.sweep.headline import headline
    from pipeline.report.sweep.tables import brief_table

    first, entries = headline(comparison), comparison.entries
    for warning in first.warnings:
        terminal.paragraph(f"\n{warning}", "yellow")
    terminal.show_report_table(table := brief_table(comparison, MOST_ROWS, MOST_COLUMNS))
    if len(entries) > MOST_ROWS:
        terminal.say(
            f"These are the first {MOST_ROWS} of {len(entries):,}; comparison.csv has all."
        )
    if any(entry.row["runs_ok"] > 1 and not entry.is_exact for entry in entries):
        has_utility = any(cell.text == "Utility" for cell in table.head)
        utility = " Utility is what was granted, over the most asked." * has_utility
        terminal.say(f"Means with 95% intervals.{utility}\n")
    for finding in first.findings:
        terminal.paragraph(f"{finding}\n")
