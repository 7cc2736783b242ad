"""Gantt charts: a row for each request, from its arrival to its end."""

from collections.abc import Iterator

import polars as pl

from pipeline.report import charts
from pipeline.report.charts import BLUE, INK, ORANGE, PINK, RED, SKY, TIP, Axis, layer
from pipeline.report.formatting import duration
from pipeline.report.page import Plot, Spec

MOST_ROWS = 40
CLOSE_UP_ROWS = 30
MOST_ATTEMPTS = 100  # that are drawn of one request
ROW = 17  # pixels
COLOURS = {"waiting": ORANGE, "running": BLUE, "running, then killed": PINK}
COLOURS |= {"rejected": RED, "deadline": INK, "running, then interrupted": SKY}
KINDS = {"completed": "running", "killed": "running, then killed"}


def marks(
    request: Spec, attempts: pl.DataFrame, last: float
) -> Iterator[tuple[str, float, float | None]]:
    """Yield the kind, the start and any end of each mark in a request's row."""
    runs = attempts.filter(request=request["request"])["cause", "start", "end"].rows()
    if not runs and request["start"] is not None:
        runs = [(request["status"], request["start"], request["finish"])]
    since = request["submit"]
    for cause, start, end in runs[:MOST_ATTEMPTS]:
        if start > since:
            yield "waiting", since, start
        yield KINDS.get(cause, "running, then interrupted"), start, (since := end)
    if request["status"] == "rejected":
        if len(runs) <= MOST_ATTEMPTS and request["rejected_at"] > since:
            yield "waiting", since, request["rejected_at"]
        yield "rejected", request["rejected_at"], None
    if request["deadline"] is not None and request["deadline"] <= last:
        yield "deadline", request["deadline"], None


def chart(requests: pl.DataFrame, attempts: pl.DataFrame, title: str, caption: str) -> Plot:
    ends = pl.coalesce("finish", "rejected_at").max()
    first, last = requests.select(pl.col("submit").min(), ends).row(0)
    x = Axis.of_clock("Time since the first of these arrived", last - first)
    rows = [
        {
            "series": kind,
            "request": charts.clean(request["request"]),
            "x": x.at(start - first),
            "end": None if end is None else x.at(end - first),
            "tip": f"{request['request']}\n{kind}"
            + ("" if end is None else f" for {duration(end - start)}"),
        }
        for request in requests.iter_rows(named=True)
        for kind, start, end in marks(request, attempts, last + (last - first) / 4)
    ]
    series = [kind for kind in COLOURS if any(row["series"] == kind for row in rows)]
    colours = [COLOURS[kind] for kind in series]
    bar = charts.by_series(series, colours=colours) | TIP
    layers = [
        layer("bar", bar | {"x2": {"field": "end"}}, "isValid(datum.end)", height=ROW - 7),
        layer("tick", bar, "isValid(datum.end)", thickness=2, size=ROW - 7),  # for a short bar
        layer("point", bar, "!isValid(datum.end)", shape="diamond", filled=True, opacity=1),
    ]
    names = {"domain": [*map(charts.clean, requests["request"])]}
    axis = {
        "title": None,
        "labelLimit": 90,
        "ticks": False,
        "labelPadding": 5,
        "labelOverlap": False,
    }
    y = {"field": "request", "type": "nominal", "scale": names, "axis": axis}
    panel = charts.panel(rows, layers, ROW * len(requests), zoom=True, x=x.on("x"), y=y)
    return Plot("gantt", title, caption, [panel], series, colours=colours)


def plots(requests: pl.DataFrame, attempts: pl.DataFrame) -> Iterator[Plot]:
    """Yield a chart of all the requests, or if they are many, of where things went worst."""
    if (total := len(requests)) <= MOST_ROWS:
        if total:
            yield chart(requests, attempts, "Gantt chart", "Every request, in order of arrival.")
        return
    delay, rejected = requests["start"] - requests["submit"], requests["status"] == "rejected"
    if delay.max():
        centre, what = delay.arg_max(), "the one that waited longest"
    elif rejected.any():
        centre, what = rejected.arg_max(), "the first to be rejected"
    else:
        centre, what = total // 2, "the middle of the run"
    first = min(max(0, (centre or 0) - CLOSE_UP_ROWS // 2), total - CLOSE_UP_ROWS)
    caption = f"{CLOSE_UP_ROWS} of the {total:,} requests in a row, around {what}."
    yield chart(requests.slice(first, CLOSE_UP_ROWS), attempts, "Gantt chart, close up", caption)
