"""`gpuacs report`: write the report of stored results."""

from typing import Annotated

import typer

from pipeline.cli import terminal


def report(
    given: Annotated[
        str, typer.Argument(metavar="DIR", help="A folder written by sweep or run --out.")
    ],
) -> None:
    """Write an HTML report of stored results.

    DIR/report.html has the findings, tables and plots, in one file that opens offline.
    DIR/plots has the plots as SVG and PDF, and DIR/comparison.csv a sweep's ranking.
    """
    from gpuacs.results.folder import REPORT
    from gpuacs.storage import urls
    from pipeline.report.writing import write_report

    with urls.writing(folder := urls.local_folder(given)):
        written = write_report(folder)
    for warning in written.warnings:
        terminal.paragraph(f"{warning}\n", "yellow")
    for finding in written.findings:
        terminal.paragraph(f"{finding}\n")
    terminal.say(f"The report is {folder / REPORT}")
