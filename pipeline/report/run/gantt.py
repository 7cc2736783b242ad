"""Gantt charts: a row for each request, from its arrival to its end."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pipeline.report import drawing
from pipeline.report.drawing import BLUE, INK, ORANGE, PINK, RED, short
from pipeline.report.page import Plot

NAMED_ROWS = 40
MOST_ROWS = 250


def chart(requests: pl.DataFrame) -> Figure:
    """Draw each request in the row that its `place` gives, with names if there are few."""
    named = len(requests) <= NAMED_ROWS
    height = 0.9 + 0.2 * max(len(requests), 6) if named else 5.5
    figure, (axes,) = drawing.panels(1, height)
    ended = requests.with_columns(
        waited=pl.coalesce("start", "rejected_at"), end=pl.coalesce("finish", "rejected_at")
    )
    first, last = ended.select(pl.col("submit").min(), pl.col("end").max()).row(0)
    unit, size = drawing.time_unit(last - first)
    thickness = 9 if named else min(4, 280 / len(requests))  # points
    marks: dict[str, Any] = {}
    for label, colour, rows, begin, end in (
        ("waiting", ORANGE, ended.filter(pl.col("waited") > pl.col("submit")), "submit", "waited"),
        ("running", BLUE, ended.filter(status="completed"), "start", "finish"),
        ("running, then killed", PINK, ended.filter(status="killed"), "start", "finish"),
    ):
        if len(rows):
            axes.hlines(rows["place"], rows[begin] / size, rows[end] / size, colour, lw=thickness)
            # A stroke at its start, so that a bar too short for the scale still shows.
            axes.plot(rows[begin] / size, rows["place"], "|", color=colour, ms=max(thickness, 2))
            marks[label] = Patch(color=colour)
    due = ended.filter(pl.col("deadline") <= last + (last - first) / 4) if named else ended.clear()
    for label, marker, colour, rows, column in (
        ("rejected", "x", INK, ended.filter(status="rejected"), "rejected_at"),
        ("deadline", "d", RED, due, "deadline"),
    ):
        if len(rows):
            look: dict[str, Any] = {"color": colour, "markersize": 6 if named else 3}
            (marks[label],) = axes.plot(rows[column] / size, rows["place"], marker, **look)
    if named:
        axes.set_yticks(requests["place"], [short(name, 32) for name in requests["request"]])
        axes.set_ylim(requests["place"][-1] + 0.7, requests["place"][0] - 0.7)
    else:
        axes.invert_yaxis()
        drawing.plain_ticks(axes.yaxis)
    axes.set(
        xlabel=f"Time ({unit})", ylabel="Request" if named else "Requests, in order of arrival"
    )
    drawing.legend(figure, marks)
    return figure


def charts(requests: pl.DataFrame) -> Iterator[Plot]:
    """Yield a chart of the requests, sampled if many, and a close-up of where things went worst."""
    if not (total := len(requests)):
        return
    requests = requests.with_columns(place=np.arange(1, total + 1))
    sample = requests[drawing.evenly_spaced(range(total), MOST_ROWS)]
    caption = "Every request, in order of arrival."
    if len(sample) < total:
        caption = f"{len(sample)} of the {total:,} requests, evenly spaced in order of arrival."
    yield drawing.to_plot(chart(sample), "gantt", "Gantt chart", caption)
    if total <= NAMED_ROWS:
        return
    delay, rejected = requests["start"] - requests["submit"], requests["status"] == "rejected"
    if delay.max():
        centre, what = delay.arg_max(), "the one that waited longest"
    elif rejected.any():
        centre, what = rejected.arg_max(), "the first to be rejected"
    else:
        centre, what = total // 2, "the middle of the run"
    count = NAMED_ROWS * 3 // 4
    close = requests.slice(min(max(0, (centre or 0) - count // 2), total - count), count)
    caption = f"{count} requests in a row, around {what}."
    yield drawing.to_plot(chart(close), "gantt-close-up", "Gantt chart, close up", caption)
