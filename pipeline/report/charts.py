"""What all plots share: their scales, marks and style, as Vega-Lite specifications.

A plot is a list of panels, each a specification of its own, so that a page can set them side by
side or one under another. Users' text is only ever data or a title, and never in an expression.
Every row of data may have a `series`, which gives its colour, and a `tip`, which hovering shows.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gpuacs.results.metrics import REPORTED
from pipeline.report.formatting import time_unit, titled
from pipeline.report.page import Plot, Spec

T = TypeVar("T")

# Okabe and Ito's palette, for colour-blind readers. Shapes and dashes differ as well.
BLUE, ORANGE, GREEN, RED, SKY, PINK = (
    *("#1f83c4", "#e69f00", "#009e73"),
    *("#d55e00", "#56b4e9", "#cc79a7"),
)
INK, GREY = "currentColor", "#8c959f"  # the page's own colour, so that dark mode needs no redraw
COLOURS = (BLUE, ORANGE, GREEN, RED, SKY, PINK, INK, "#9467bd", "#a6761d", GREY)
SHAPES = (
    *("circle", "square", "diamond", "cross"),
    *("triangle-up", "triangle-down", "triangle-left", "triangle-right"),
    *("circle", "square"),
)
GLYPHS = "●■◆✚▲▼◀▶●■"  # the same shapes, for a page's legend
DASHES = ((1, 0), (6, 3), (8, 3, 2, 3), (2, 2), (12, 3)) * 2
MOST_SERIES = len(COLOURS)
TIME_TICKS = {0: "0", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 21_600: "6 h"}
TIME_TICKS |= {86_400: "1 day", 604_800: "7 days", 2_592_000: "30 days", 31_536_000: "1 year"}
FINE_TICKS = {180: "3 min", 1800: "30 min", 7200: "2 h", 43_200: "12 h", 259_200: "3 days"}
FINE_TICKS |= {8_640_000: "100 days"}
WIDE_TIMES = 20  # the ratio from which times get a logarithmic scale
PRINT_WIDTH = 672  # pixels, which make 7 inches
ROOM_FOR_AXIS = 62
LINE, BAR = 14, 20  # pixels for a line of a label, and for the mark below it

TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 12, "titleFontSize": 12}
STYLE: Spec = {
    "aria": False,  # its descriptions would put titles into expressions
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": TEXT
    | dict.fromkeys(("domainColor", "tickColor", "gridColor"), GREY)
    | {"gridOpacity": 0.22, "titleFontWeight": "normal", "labelOverlap": "greedy"}
    | {"labelSeparation": 3},
    "legend": TEXT | {"titleFontWeight": "normal", "labelLimit": 600, "titleLimit": 300},
    "title": {"color": INK, "fontSize": 12, "anchor": "start"},
    "text": {"color": INK, "fontSize": 12},
    "line": {"strokeWidth": 1.6},
}
TIP = {"tooltip": {"field": "tip"}}
ZOOM = {  # the plain wheel is left to scroll the page
    "name": "zoom",
    "select": {"type": "interval", "encodings": ["x"], "zoom": "wheel![event.ctrlKey]"},
    "bind": "scales",
}


def clean(text: str) -> str:
    """Replace the characters that XML forbids."""
    return "".join(
        letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text
    )


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` of the items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round()
    return [items[int(place)] for place in places]


def is_wide(values: Iterable[float | None]) -> bool:
    """Return whether the values span so wide a range that they need a logarithmic scale."""
    known = [value for value in values if value is not None]
    return bool(known and min(known) > 0 and max(known) >= 50 * min(known))


@dataclass(frozen=True)
class Axis:
    """How a quantity is laid along an axis: its title, its unit and its scale."""

    title: str | None
    factor: float = 1  # from a stored value to the one that is drawn
    scale: Spec | None = None
    ticks: Spec | None = None

    @classmethod
    def of_numbers(cls, title: str, values: Iterable[float | None], zero: bool = False) -> "Axis":
        scale = {"type": "log", "nice": False, "padding": 12} if is_wide(values) else {"zero": zero}
        return cls(title, 1, scale, {"format": ",~f"})

    @classmethod
    def of_clock(cls, title: str, span: float) -> "Axis":
        """Return a linear axis of times, in the unit that suits their span."""
        unit, size = time_unit(span / 2)
        return cls(f"{title} ({unit})", 1 / size, {"zero": False, "nice": False}, {"format": ",~f"})

    @classmethod
    def of_waits(cls, title: str, values: Iterable[float | None]) -> "Axis":
        """Return an axis of times that shows seconds beside days, and also 0."""
        known = [value for value in values if value is not None] or [0]
        if max(known) < 600 or max(known) < WIDE_TIMES * min(known):
            linear = cls.of_clock(title, max(known))
            return cls(linear.title, linear.factor, {"zero": True}, linear.ticks)
        scale = {"type": "symlog", "constant": 5, "domain": [min(known) / 1.5, max(known) * 1.5]}
        ticks = TIME_TICKS | (FINE_TICKS if max(known) < 300 * min(known) else {})
        return cls(title, 1, scale | {"nice": False}, labelled_ticks(dict(sorted(ticks.items()))))

    @classmethod
    def of_metric(cls, name: str, values: Iterable[float | None]) -> "Axis":
        metric, known = REPORTED[name], [value for value in values if value is not None]
        if metric.unit == "%":
            return cls(titled(name), 100, {"zero": False}, {"format": ",~f"})
        if metric.unit == "s" and max(known, default=0) >= 600:
            return cls.of_waits(metric.label, known)
        return cls.of_numbers(titled(name), known)

    @property
    def is_log(self) -> bool:
        return (self.scale or {}).get("type") in ("log", "symlog")

    def spanning(self, values: Sequence[float]) -> "Axis":
        """Return the axis with this range, so that several panels can share one scale."""
        if not values or "domain" in (scale := self.scale or {}):
            return self
        ends = [self.at(0 if scale.get("zero") else min(values)), self.at(max(values))]
        return replace(self, scale=scale | {"domain": ends, "nice": not self.is_log})

    def at(self, value: float | None) -> float | None:
        """Return a stored value as it is drawn."""
        if value is None or not math.isfinite(value):
            return None
        return float(f"{value * self.factor:.7g}")

    def on(self, field: str, **axis: Any) -> Spec:
        """Return the channel that lays a field of the data along this axis."""
        shown = {"title": self.title and clean(self.title), "tickCount": 6} | (self.ticks or {})
        channel = {"field": field, "type": "quantitative", "scale": self.scale or {}}
        return channel | {"axis": shown | axis}


def labelled_ticks(labels: Mapping[Any, str]) -> Spec:
    """Return the ticks at these places. Their labels must be our own text, never a user's."""
    expression = f"{json.dumps([*labels.values()])}[indexof({[*labels]}, datum.value)]"
    return {"values": [*labels], "labelExpr": expression}


def by_series(series: Sequence[str], *channels: str, colours: Sequence[str] = COLOURS) -> Spec:
    """Return the channels that tell the series apart, in the order in which a plot lists them."""
    ranges = {"color": colours, "shape": SHAPES, "strokeDash": DASHES}
    domain = [*map(clean, series)]
    return {
        channel: {
            "field": "series",
            "type": "nominal",
            "title": None,
            "scale": {"domain": domain, "range": ranges[channel][: len(domain)]},
        }
        for channel in (("color", *channels) if series else ())
    }


def layer(kind: str, encoding: Spec | None = None, where: str = "", **look: Any) -> Spec:
    """Return a layer of marks, of the rows for which the expression `where` holds."""
    made = {"mark": {"type": kind, **look}, "encoding": encoding or {}}
    return made | ({"transform": [{"filter": where}]} if where else {})


def panel(
    rows: list[Spec],
    layers: list[Spec],
    height: int = 240,
    title: str = "",
    zoom: bool = False,
    **shared: Spec,
) -> Spec:
    """Return a panel of some layers, which share the rows and the channels in `shared`."""
    rows = [row | {"series": clean(row["series"])} if "series" in row else row for row in rows]
    layers = [layers[0] | {"params": [ZOOM]}, *layers[1:]] if zoom else layers
    made = {"data": {"values": rows}, "height": height, "encoding": shared, "layer": layers}
    return made | ({"title": {"text": wrapped(title)}} if title else {})


def curves(series: Sequence[str], dots: bool = False, **look: Any) -> list[Spec]:
    """Return the layers of a line for each series. Its points show only on hovering, or as dots."""
    line = layer("line", by_series(series, "strokeDash"), **{"color": BLUE} | look)
    if dots:
        return [line, points(series, size=36)]
    return [line, layer("point", TIP, opacity=0, size=120, filled=True) | {"name": "hover"}]


def points(series: Sequence[str], where: str = "", **look: Any) -> Spec:
    look = {"color": BLUE, "filled": True, "opacity": 0.9, "size": 70} | look
    return layer("point", by_series(series, "shape") | TIP, where, **look)


def wrapped(text: str, width: int = 50) -> list[str]:
    """Break a label into lines, after its commas if possible, so that none of it is cut off."""
    lines: list[str] = []
    for part in clean(text).replace(", ", ",\n").split("\n"):
        if lines and len(lines[-1]) + 1 + len(part) <= width:
            lines[-1] += f" {part}"
        else:
            lines += [part[at : at + width] for at in range(0, len(part), width)]
    return lines or [""]


def labelled_rows(labels: list[str], rows: list[Spec], layers: list[Spec]) -> Spec:
    """Return a panel with a label above each row of marks, where even a long one fits.

    Each of the `rows` has a `row`, which is its label's index.
    """
    lines, places, height = [*map(wrapped, labels)], [], 0
    for label in lines:
        places.append(height + LINE * len(label) + BAR // 2 - 2)
        height += LINE * len(label) + BAR
    texts = [
        {"label": line, "y": place - BAR // 2 - LINE * (len(label) - at - 1) + 2}
        for label, place in zip(lines, places, strict=True)
        for at, line in enumerate(label)
    ]
    words = {"text": {"field": "label"}, "x": {"value": 3}}
    text = layer("text", words, "isValid(datum.label)", align="left", baseline="bottom")
    scale = {"domain": [height, 0], "nice": False}
    y = {"field": "y", "type": "quantitative", "scale": scale, "axis": None}
    rows = [row | {"y": places[row["row"]]} for row in rows]
    return panel([*rows, *texts], [*layers, text], height, y=y)


def has_only_points(plot: Plot) -> bool:
    """Return whether a plot tells its series apart by their shapes, and not by their dashes."""
    channels = {name for each in plot.panels for one in each["layer"] for name in one["encoding"]}
    return "shape" in channels and "strokeDash" not in channels


def for_screen(plot: Plot) -> list[Spec]:
    """Return a plot's panels for a page, whose own legend hides series through `hidden`."""
    config = STYLE | ({"legend": {"disable": True}} if plot.series else {})
    shared = {
        "config": config,
        "background": "transparent",
        "width": "container",
        "autosize": {"type": "fit-x", "contains": "padding", "resize": True},
        "params": [{"name": "hidden", "value": []}],
        "transform": [{"filter": "indexof(hidden, datum.series) < 0"}],
    }
    return [each | shared for each in plot.panels]


def for_print(plot: Plot) -> Spec:
    """Return a plot as one figure 7 inches wide, with a legend and nothing interactive."""
    columns = 1 if plot.is_stacked else min(2, len(plot.panels))
    panels = []
    for each in plot.panels:
        layers = [layer for layer in each["layer"] if layer.get("name") != "hover"]
        layers = [{key: layer[key] for key in layer if key != "params"} for layer in layers]
        has_axis = each["encoding"].get("y", {}).get("axis")
        width = PRINT_WIDTH // columns - (ROOM_FOR_AXIS if has_axis else 14)
        panels.append(each | {"layer": layers, "width": width})
    is_short = sum(len(label) + 8 for label in plot.series) < 100
    legend: Spec = {"orient": "top", "direction": "horizontal" if is_short else "vertical"}
    if plot.series:
        legend |= {"symbolStrokeWidth": 1.6, "symbolSize": 110, "symbolOpacity": 1}
        legend |= {} if is_short else {"columns": 1 + (max(map(len, plot.series)) < 50)}
    config = STYLE | {"legend": STYLE["legend"] | legend}
    return {"concat": panels, "columns": columns, "config": config, "padding": 3}
