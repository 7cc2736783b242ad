"""What all plots share: the style, colours, labels and conversion to SVG."""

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
    """Apply the report's style, and ignore the user's matplotlibrc."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, height: float, columns: int = 3, **shared: Any) -> tuple[Figure, list[Axes]]:
    """Make a figure with a grid of `count` panels, in rows of the given height in inches."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def to_plot(figure: Figure, name: str, title: str, caption: str) -> Plot:
    """Render a figure as SVG."""
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot(name, title, caption, svg.getvalue())


def short(text: str, most: int = 48) -> str:
    """Shorten a label by cutting out its middle, and remove characters that XML forbids."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Add a legend above the plot, where it hides nothing, and make the figure taller for it."""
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


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` of the items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round()
    return [items[int(place)] for place in places]


def tick(value: float, _: object = None) -> str:
    """Format a tick's label without an exponent."""
    return (
        f"{value:,.0f}"
        if abs(value) >= 1000
        else np.format_float_positional(value, 4, fractional=False, trim="-")
    )


def is_wide(values: Any) -> bool:
    """Return whether the values span so wide a range that they need a logarithmic scale."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    return bool(len(known) and known.min() > 0 and known.max() >= 50 * known.min())


def plain_ticks(axis: Axis) -> None:
    """Label an axis with plain numbers. A logarithmic one would use mathtext, which is off."""
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_formatter(NullFormatter())


def log_if_wide(axes: Axes, direction: str, values: Any) -> None:
    if is_wide(values):
        axes.set(**{f"{direction}scale": "log"})
        plain_ticks(axes.xaxis if direction == "x" else axes.yaxis)


def time_unit(seconds: float) -> tuple[str, int]:
    """Return the name and the seconds of the unit in which times up to this one read best."""
    return next(((n, size) for n, size in TIME_UNITS if seconds >= max(10 * size, 3600)), ("s", 1))
