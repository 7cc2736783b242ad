"""A fill test's curves: the GPUs allocated and stranded, against those offered."""

from collections.abc import Mapping

import polars as pl

from pipeline.report import charts
from pipeline.report.charts import Axis
from pipeline.report.page import Plot, Spec

CLOSE_UP = 0.8  # the share offered from which placements begin to differ


def panel(curves: Mapping[str, pl.DataFrame], column: str, series: list[str], least: float) -> Spec:
    x = Axis("GPUs offered (%)", 100, {"zero": False, "nice": False})
    y = Axis(f"GPUs {column} (%)", 100, {"zero": not least})
    rows = [
        {"series": label, "x": x.at(offered), "y": y.at(share)}
        | {"tip": f"{label}\n{share:.2%} {column} at {offered:.0%} offered"}
        for label, curve in curves.items()
        for offered, share in curve["offered", column].drop_nulls().iter_rows()
        if offered >= least
    ]
    return charts.panel(rows, charts.curves(series), 220, zoom=True, x=x.on("x"), y=y.on("y"))


def plot(name: str, title: str, curves: Mapping[str, pl.DataFrame], note: str = "") -> Plot:
    """Plot the curves, each a table of the shares `offered`, `allocated` and `stranded`."""
    series = [*curves] if len(curves) > 1 else []
    panels = [panel(curves, column, series, 0) for column in ("allocated", "stranded")]
    caption = "Shares of all the GPUs. A stranded GPU is free, but of no use to the typical pods."
    if series and any((curve["offered"] > CLOSE_UP).any() for curve in curves.values()):
        panels.append(panel(curves, "allocated", series, CLOSE_UP))
        caption += " The last panel is a close-up of the first."
    return Plot(name, title, caption + note, panels, series)
