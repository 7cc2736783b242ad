"""Heat maps over a study's two main numeric axes, with a panel for each of its other settings."""

import math
from collections.abc import Iterator

from gpuacs.results.metrics import REPORTED
from pipeline.report import charts
from pipeline.report.charts import TIP, Axis, evenly_spaced, is_wide, layer
from pipeline.report.formatting import figure, heading, titled
from pipeline.report.page import Plot, Spec
from pipeline.report.sweep.bars import tip
from pipeline.report.sweep.curves import (
    MOST_PANELS,
    axis_title,
    means,
    numeric_axes,
    sampled,
    split,
)
from pipeline.report.sweep.ranking import Comparison, RankingEntry

MOST_CELLS = 30  # along each side
LABELLED_CELLS = 7  # across
SLANTED_LABELS = 16  # that fit below a panel
LEVEL_CHARACTERS = 32  # of all the labels below a panel; more are slanted, so that each shows


def heat_panel(
    entries: list[RankingEntry],
    metric: str,
    keys: list[str],
    colour: Axis,
    title: str,
    has_labels: bool,
) -> Spec:
    """Return one panel of a heat map. A cell with unfinished runs has a cross."""
    xs, ys = (evenly_spaced(sorted({e.row[key] for e in entries}), MOST_CELLS) for key in keys)
    rows = []
    for entry in (e for e in entries if e.row[keys[0]] in xs and e.row[keys[1]] in ys):
        mean = entry.mean(metric) if entry.is_complete else None
        is_labelled = mean is not None and has_labels and mean * colour.factor >= 0.01
        text = figure(colour.at(mean) or 0) if is_labelled else ""
        cell = {"x": entry.row[keys[0]], "y": entry.row[keys[1]], "value": colour.at(mean)}
        rows.append(cell | {"text": text if entry.is_complete else "×"} | tip(entry, metric))
    legend = {"title": colour.title, "orient": "top", "format": ",~r", "gradientLength": 220}
    fill = {"field": "value", "type": "quantitative", "scale": colour.scale, "legend": legend}
    words = {"text": {"field": "text"}} | TIP
    layers = [
        layer("rect", {"color": fill} | TIP, "isValid(datum.value)"),
        layer("text", words, "isValid(datum.value) && datum.text", color="black", fontSize=11),
        layer("text", words, "!isValid(datum.value)"),
    ]
    slant = -45 if len(xs) * max(len(str(level)) for level in xs) > LEVEL_CHARACTERS else 0
    below = {"labelAngle": slant, "labelOverlap": len(xs) > SLANTED_LABELS}
    x, y = (
        {"field": field, "type": "ordinal", "scale": {"domain": levels}}
        | {"axis": {"title": charts.clean(axis_title(key)), **labels}}
        for field, key, levels, labels in zip("xy", keys, (xs, ys[::-1]), (below, {}), strict=True)
    )
    return charts.panel(rows, layers, min(300, 30 * len(ys)), title, x=x, y=y)


def plots(comparison: Comparison) -> Iterator[Plot]:
    """Plot the ranked metric and the engine time over the study's two main numeric axes."""
    if len(keys := numeric_axes(comparison)[:2]) < 2:
        return
    if 2 * len(comparison.entries) < math.prod(map(len, comparison.factors.values())):
        return  # exclusions have left it mostly holes
    all_panels = split(comparison.entries, [c for c in comparison.factors if c not in keys])
    titles = evenly_spaced(list(all_panels), MOST_PANELS)
    backends = comparison.sweep.runs["backend"].drop_nulls().unique().sort().str.to_uppercase()
    # Over a scheduler's weights, engine time is only noise. A core's and a GPU's do not compare.
    is_timed = len(backends) == 1 and not all(key.startswith("scheduler.") for key in keys)
    has_labels = len(comparison.factors[keys[0]]) <= LABELLED_CELLS
    for metric in dict.fromkeys([comparison.metric, *["engine_seconds"] * is_timed]):
        if not (known := means(comparison.entries, metric)):
            continue
        is_log = REPORTED[metric].unit != "%" and is_wide(known)
        unit = Axis(titled(metric), REPORTED[metric].scaled(1))
        label = heading(metric)
        if REPORTED[metric].unit == "s":
            unit = Axis.of_clock(REPORTED[metric].label, max(known))
        if metric == "engine_seconds":  # the legend says it too, since a saved plot has no title
            label += f" on the {' and the '.join(backends)}"
            unit = Axis(f"{label} (s)")
        scale: Spec = {
            "type": "log" if is_log else "linear",
            "domain": [*map(unit.at, (min(known), max(known)))],
        }
        darkest = 0.45 if has_labels else 0  # light enough for black text
        scale["scheme"] = {"name": "viridis", "extent": [darkest, 1]}
        colour = Axis(unit.title, unit.factor, scale)
        panels = [
            heat_panel(all_panels[title], metric, keys, colour, title, has_labels)
            for title in titles
        ]
        caption = f"Means, on a {'logarithmic' if is_log else 'linear'} colour scale."
        if not all(entry.is_complete for entry in comparison.entries):
            caption += " A cross marks runs that failed or reached the time limit."
        caption += sampled(len(titles), len(all_panels), "panels")
        caption += sampled(MOST_CELLS, len(comparison.factors[keys[0]]), "columns")
        caption += sampled(MOST_CELLS, len(comparison.factors[keys[1]]), "rows")
        title = f"{label} by {keys[0]} and {keys[1]}"
        yield Plot(f"heat-map-{metric}", title, caption, panels)
