"""A stored sweep as a frame, and as HTML for a notebook."""

import polars as pl

from pipeline.report.page import template
from pipeline.report.stored import StoredSweep
from pipeline.report.sweep.export import comparison_frame
from pipeline.report.sweep.headline import headline
from pipeline.report.sweep.ranking import compare
from pipeline.report.sweep.tables import brief_table

NOTEBOOK_ROWS = 20


def sweep_comparison(sweep: StoredSweep) -> pl.DataFrame:
    """Return what comparison.csv holds, with its names as they are."""
    return comparison_frame(compare(sweep))


def sweep_html(sweep: StoredSweep) -> str:
    """Return the findings and the top of the ranking. It has no script, and no style of its own."""
    comparison = compare(sweep)
    found, total = headline(comparison), len(comparison.entries)
    paragraphs = [*found.warnings, *found.findings]
    if total > NOTEBOOK_ROWS:
        paragraphs.append(f"These are the first {NOTEBOOK_ROWS} of {total:,} configurations.")
    table = brief_table(comparison, NOTEBOOK_ROWS)
    title = sweep.manifest.name
    return template("notebook.html").render(title=title, paragraphs=paragraphs, table=table)
