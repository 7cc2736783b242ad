"""What all plots share: the style, colours, labels and the way to SVG."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from pipeline.report.page import Plot

T = TypeVar("T")

WIDTH = 10.0  # inches
# Okabe and Ito's palette, for colour-blind readers. Markers and dashes differ as well.
BLUE, ORANGE, GREEN, RED, SKY, PINK = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
)
INK, GREY = "#1b1f24", "#b6bcc4"
COLOURS = (BLUE, ORANGE, GREEN, RED, SKY, PINK, INK, "#8c959f")
MARKERS = "osD^vPX*"
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)), "-", "--")
MOST_SERIES = len(COLOURS)
TIME_UNITS = (("days", 86400), ("h", 3600), ("min", 60))

STYLE = {
    "text.parse_math": False,  # a $ in a name is text
    "svg.fonttype": "none",  # the browser draws the text, so any script works
    "svg.hashsalt": "gpuacs",  # the same results give the same file
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "savefig.dpi": 150,
}


@contextmanager
def style() -> Iterator[None]:
    """A user's own matplotlibrc has no say."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, height: float, columns: int = 3, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure with rows of that height. A last row may be short."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def finished(figure: Figure, name: str, title: str, caption: str) -> Plot:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot(name, title, caption, svg.getvalue())


def short(text: str, most: int = 48) -> str:
    """A label that leaves room for the plot, and holds nothing that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Above the plot, where it hides nothing. The figure grows to hold it."""
    keys, _, values = zip(*(label.partition("=") for label in entries), strict=True)
    one_key = len(set(keys)) == 1 and all(value and "=" not in value for value in values)
    title = short(keys[0]) if one_key else None  # said once, not in every entry
    labels = [short(label, 64) for label in (values if one_key else entries)]
    columns = max(1, min(len(labels), 130 // (max(map(len, labels)) + 8)))
    rows = math.ceil(len(labels) / columns) + one_key
    figure.set_figheight(figure.get_figheight() + 0.22 * rows)
    figure.legend(
        list(entries.values()), labels, loc="outside upper center", ncols=columns, title=title
    )


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most that many, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round()
    return [items[int(place)] for place in places]


def tick(value: float, _: object = None) -> str:
    return (
        f"{value:,.0f}"
        if abs(value) >= 1000
        else np.format_float_positional(value, 4, fractional=False, trim="-")
    )


def is_wide(values: Any) -> bool:
    """Whether they span so many sizes that only a logarithmic scale shows them all."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    return bool(len(known) and known.min() > 0 and known.max() >= 50 * known.min())


def plain_ticks(axis: Axis) -> None:
    """A logarithmic axis writes its ticks as mathematics, which is switched off."""
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_formatter(NullFormatter())


def log_if_wide(axes: Axes, direction: str, values: Any) -> None:
    if is_wide(values):
        axes.set(**{f"{direction}scale": "log"})
        plain_ticks(axes.xaxis if direction == "x" else axes.yaxis)


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit in which times up to this one read best, and its length."""
    return next(((n, size) for n, size in TIME_UNITS if seconds >= max(10 * size, 3600)), ("s", 1))
