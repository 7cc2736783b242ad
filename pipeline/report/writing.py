"""From a folder of results to its report.html, comparison.csv and plots/."""

from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.results.folder import REPORT, ResultFolder, make_writable
from gpuacs.storage.atomic import write_atomically, write_lock
from gpuacs.storage.manifests import SWEEP
from pipeline.report import stored
from pipeline.report.page import Report
from pipeline.report.rendering import Converter, render
from pipeline.report.run.sections import run_report
from pipeline.report.sweep.sections import sweep_report


def build_report(folder: ResultFolder) -> Report:
    """Return the report of a stored run, sweep or tuning."""
    stored.check_sound(folder)
    result = stored.read_sweep(folder) if folder.manifest == SWEEP else stored.read_run(folder)
    try:
        return (
            sweep_report(result) if isinstance(result, stored.StoredSweep) else run_report(result)
        )
    except (pl.exceptions.PolarsError, LookupError, TypeError, ValueError) as error:
        # Each file is sound by itself, so they contradict each other or hold impossible values.
        raise InputError(
            f"{folder.path}: its files do not make up one result: {error!r}"
        ) from error


def write_report(path: Path) -> Report:
    """Write the report of the result in a folder, with its table and plots, and return it."""
    folder = stored.result_in(path)
    make_writable(path)
    save_report(folder, report := build_report(folder))
    return report


def save_report(folder: ResultFolder, report: Report, converter: Converter | None = None) -> None:
    """Draw a report's plots, and write them, its table and its page."""
    path = folder.path
    folder.check_report()
    rendering = render(report.plots, converter)
    folder.write_exports(report.exports | rendering.files)
    with write_lock(path):  # last, since a sweep takes a report as a sign that all is written
        write_atomically(path / REPORT, report.html(rendering.library).encode(errors="replace"))
