"""From a folder of results to its report.html."""

from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.results.folder import REPORT, make_writable
from gpuacs.storage.atomic import write_atomically, write_lock
from gpuacs.storage.manifests import SWEEP
from pipeline.report import drawing, stored
from pipeline.report.page import Report
from pipeline.report.run.sections import run_report
from pipeline.report.sweep.sections import sweep_report


def write_report(path: Path) -> Report:
    """Write the report of a stored run, sweep or tuning into its folder, and return it."""
    folder = stored.result_in(path)
    make_writable(path)
    stored.check_sound(folder)
    is_sweep = folder.manifest == SWEEP
    result = stored.read_sweep(folder) if is_sweep else stored.read_run(folder)
    folder.check_report()
    try:
        with drawing.style():
            report = (
                sweep_report(result)
                if isinstance(result, stored.StoredSweep)
                else run_report(result)
            )
    except (pl.exceptions.PolarsError, LookupError, TypeError, ValueError) as error:
        # Each file is sound by itself, so they contradict each other or hold impossible values.
        raise InputError(f"{path}: its files do not make up one result: {error!r}") from error
    with write_lock(path):
        write_atomically(path / REPORT, report.html().encode(errors="replace"))
    return report
