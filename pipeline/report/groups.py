"""Waits by group of jobs, in words and tables.

A table of groups has a row for each size, partition, week or user, with the columns of a sweep's
groups.parquet. A run's report works its own out from the requests.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from pipeline.report import charts
from pipeline.report.charts import Axis
from pipeline.report.formatting import duration
from pipeline.report.page import Cell, Plot, ReportTable, name

HEADINGS = {
    "partition": "Partition",
    "size": "Cores",
    "gpus": "GPUs",
    "week": "Week",
    "user": "User",
}
KINDS = {by: by for by in HEADINGS} | {"gpus": "number of GPUs"}
OPEN_ROWS = 12  # a longer table is folded away
REST = ("(others)", "(none)")
# Two waits differ noticeably if they are this far apart, in seconds and as a share of the first.
LEAST_SECONDS, LEAST_SHARE = 60, 0.1

Row = Mapping[str, Any]


def kinds_of(groups: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each way of grouping that gives more than one group, with its rows."""
    for by in HEADINGS:
        if len(rows := groups.filter(by=by)) > 1:
            yield by, rows


def jobs_of(row: Row) -> str:
    """Name a group's jobs, as in "jobs of 3-4 cores"."""
    by, group = row["by"], row["group"]
    if by in ("size", "gpus"):
        return f"jobs of {group} {'core' if by == 'size' else 'GPU'}{'s' * (group != '1')}"
    if group in REST:
        return f"jobs of the smaller {by}s" if group == REST[0] else f"jobs with no {by}"
    return f"jobs of week {group}" if by == "week" else f"jobs of {by} “{group}”"


def time_cell(seconds: float | None, style: str = "") -> Cell:
    return Cell(duration(seconds), style, value=seconds)


def waits_table(by: str, rows: pl.DataFrame, columns: Mapping[str, str], title: str) -> ReportTable:
    """Make a table of some groups' waits. `columns` maps each column of times to its heading."""
    counts = {"requests": "Jobs"}
    rows = rows.with_columns(rejected=pl.col("requests") - pl.col("accepted"))
    counts |= {"rejected": "Rejected"} if rows["rejected"].max() else {}
    head = [name(HEADINGS[by]), *map(Cell, counts.values()), *map(Cell, columns.values())]
    body = [
        [
            Cell(row["group"], "name keyed", value=place),
            *(Cell(f"{row[column]:,.0f}", value=row[column]) for column in counts),
            *(time_cell(row[column]) for column in columns),
        ]
        for place, row in enumerate(rows.iter_rows(named=True))
    ]
    return ReportTable(title, head, body, folded=len(body) > OPEN_ROWS)


def plot(by: str, lines: Mapping[str, pl.DataFrame], note: str = "") -> Plot:
    """Plot the mean wait by size. Each line has a `group` and its `wait`, smallest first."""
    found = [
        (label, group, wait) for label in lines for group, wait in lines[label].drop_nulls().rows()
    ]
    y, series = Axis.of_waits("Mean wait", [wait for *_, wait in found]), [*lines]
    rows = [
        {"series": label, "x": group, "y": y.at(wait)}
        | {"tip": f"{label}\n{jobs_of({'by': by, 'group': group})}: {duration(wait)}"}
        for label, group, wait in found
    ]
    order = {
        "domain": [*dict.fromkeys(group for line in lines.values() for group in line["group"])]
    }
    axis = {"title": f"{HEADINGS[by]} of the job", "labelAngle": -30, "labelOverlap": False}
    x = {"field": "x", "type": "ordinal", "scale": order, "axis": axis}
    series = series if len(series) > 1 else []
    panel = charts.panel(rows, charts.curves(series, dots=True), x=x, y=y.on("y"))
    caption = f"Each class of sizes ends at a power of two. {note}".strip()
    return Plot(f"waits-by-{by}", f"The mean wait by {KINDS[by]}", caption, [panel], series)
