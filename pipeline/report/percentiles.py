"""Plots of distributions. That of the waits gives the tail as much room as the middle."""

import math
from collections.abc import Mapping

from gpuacs.engine.language import Float64s
from pipeline.report import charts
from pipeline.report.charts import Axis
from pipeline.report.formatting import duration
from pipeline.report.page import Plot, Spec

Curve = Mapping[float, float]  # the wait at each level from 0 to 1
LONGEST_APART = 1  # how far beyond the last percentile the longest wait is drawn
CAPTION = (
    "Each step to the right has a tenth of the requests left, so the axis spreads out the tail. "
    "Lines join measured percentiles, and the last point is the longest wait."
)


def nines(level: float) -> float:
    """Return a level's place on the axis: 1 for 90%, 2 for 99%, and so on."""
    return round(abs(math.log10(1 - level)), 4)


def has_level(level: float, count: float) -> bool:
    """Return whether so many requests have a level: at least one of them must lie beyond it."""
    return level <= 0.5 or level == 1 or (1 - level) * count >= 1 - 1e-9


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def plot(name: str, title: str, curves: Mapping[str, Curve], note: str = "") -> Plot:
    """Plot each curve's percentiles as a line, and its longest wait as a point."""
    last = max(nines(level) for curve in curves.values() for level in curve if level < 1)
    end = round(last + LONGEST_APART, 4)
    y = Axis.of_waits("Wait", [wait for curve in curves.values() for wait in curve.values()])
    series = [*curves] if len(curves) > 1 else []
    rows = [
        {
            "series": label,
            "level": level,
            "x": nines(level) if level < 1 else end,
            "y": y.at(wait),
            "tip": f"{label}\n{percent(level) if level < 1 else 'longest'}: {duration(wait)}",
        }
        for label, curve in curves.items()
        for level, wait in curve.items()
    ]
    marked = [level for level in (0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999) if nines(level) <= last]
    ticks = {nines(level): percent(level) for level in marked} | {end: "longest"}
    scale = {"domain": [0, end + 0.2], "nice": False}
    x = Axis("Share of the requests that waited no longer", 1, scale, charts.labelled_ticks(ticks))
    line, hover = charts.curves(series)
    layers = [line | {"transform": [{"filter": "datum.level < 1"}]}, hover]
    layers.append(charts.points(series, "datum.level == 1"))
    panel = charts.panel(rows, layers, 280, x=x.on("x"), y=y.on("y"))
    return Plot(name, title, f"{CAPTION} {note}".strip(), [panel], series)


def cumulative(curves: Mapping[str, Float64s], x: Axis, title: str, series: list[str]) -> Spec:
    """Return a panel of cumulative distributions, given the values at each whole percent."""
    rows = [
        {"series": label, "x": x.at(value), "y": level, "tip": f"{label}\n{level}% at or below"}
        for label, values in curves.items()
        for level, value in enumerate(values.tolist())
    ]
    line, hover = charts.curves(series)
    line["encoding"]["order"] = {"field": "y", "type": "quantitative"}
    return charts.panel(rows, [line, hover], 190, x=x.on("x"), y=Axis(title).on("y"))


def of_total_times(curves: Mapping[str, Float64s], series: list[str]) -> Spec:
    x = Axis.of_waits("Total time", [value for each in curves.values() for value in each.tolist()])
    return cumulative(curves, x, "Requests at or below (%)", series)
