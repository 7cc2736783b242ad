"""`gpuacs report`: write the report of stored results."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import terminal


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder written by sweep or run --out.")
    ],
) -> None:
    """Write an HTML report of stored results.

    DIR/report.html has the findings, tables and plots, in one file that opens offline.
    """
    from gpuacs.results.folder import REPORT
    from pipeline.report.writing import write_report

    written = write_report(folder := folder.expanduser())
    for warning in written.warnings:
        terminal.paragraph(f"{warning}\n", "yellow")
    terminal.paragraph(written.answer)
    terminal.say(f"\nThe report is {folder / REPORT}")
