"""Lines and heat maps over a study's numeric axes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from gpuacs.results.metrics import REPORTED
from pipeline.report import drawing
from pipeline.report.drawing import (
    COLOURS,
    DASHES,
    INK,
    MARKERS,
    MOST_SERIES,
    evenly_spaced,
    short,
    tick,
)
from pipeline.report.formatting import heading, titled
from pipeline.report.page import Plot
from pipeline.report.sweep.bars import scaled
from pipeline.report.sweep.ranking import Comparison, RankingEntry
from pipeline.study.conditions import POLICIES

MOST_PANELS = 6
MOST_AXES = 3
MOST_TICKS = 12
UNITS = {
    "datacenter.k": "ports a switch",
    "datacenter.server.cpu": "cores",
    "workload.cpu": "cores",
    "workload.arrival_window": "s",
    "workload.walltime": "s",
    "workload.containers": "a request",
    "workload.pods": "a request",
    "workload.mean_vms": "a job",
} | {f"datacenter.server.power.{key}": "W" for key in ("idle", "peak", "empty")}


def numeric_axes(comparison: Comparison) -> list[str]:
    """Return the study's axes whose values are numbers, those with the most values first."""
    factors = comparison.factors
    keys = [key for key in factors if all(isinstance(v, int | float) for v in factors[key])]
    return sorted(keys, key=lambda key: -len(factors[key]))


def axis_title(key: str) -> str:
    return short(f"{key} ({UNITS[key]})" if key in UNITS else key)


def split(entries: list[RankingEntry], columns: list[str]) -> dict[str, list[RankingEntry]]:
    """Group the entries by their values in these columns."""
    found: dict[str, list[RankingEntry]] = {}
    for entry in entries:
        found.setdefault(entry.label(columns), []).append(entry)
    return found


def sampled(shown: int, total: int, what: str) -> str:
    return f" It shows {shown} of {total:,} {what}, evenly spaced." if shown < total else ""


def colour_columns(entries: list[RankingEntry], columns: list[str]) -> list[str]:
    """Choose the columns to tell apart by colour: all if they fit, else the policies, else one."""
    if len(split(entries, columns)) <= MOST_SERIES:
        return columns
    policies = [column for column in columns if column.startswith(("variant", *POLICIES))]
    if 1 < len(split(entries, policies)) <= MOST_SERIES:
        return policies
    return (policies or columns)[:1]


def mark_levels(axes: Axes, levels: list[Any], is_alone: bool) -> None:
    """Choose the scale and the ticks of an x axis that takes these values."""
    if drawing.is_wide(levels):
        axes.set_xscale("log")
        axes.locator_params(axis="x", numticks=10 if is_alone else 4)
    elif len(levels) <= 6:
        axes.set_xticks(levels)
    else:
        axes.locator_params(axis="x", nbins=5, integer=isinstance(levels[0], int))
    drawing.plain_ticks(axes.xaxis)


def line_plot(comparison: Comparison, key: str, name: str) -> Plot:
    """Plot the metric against one key: a line for each policy, and panels for the other keys."""
    metric, everything = comparison.metric, comparison.entries
    others = [column for column in comparison.factors if column != key]
    coloured = colour_columns(everything, others)
    all_series = list(split(everything, coloured))
    all_panels = split(everything, [column for column in others if column not in coloured])
    curved = {t: p for t, p in all_panels.items() if len({entry.row[key] for entry in p}) > 1}
    all_panels = curved or all_panels  # exclusions may leave a panel with single points
    series, titles = (
        evenly_spaced(all_series, MOST_SERIES),
        evenly_spaced(list(all_panels), MOST_PANELS),
    )
    means, height = scaled(everything, metric)[0], 2.8 if titles[1:] else 3.8
    is_wide = REPORTED[metric].unit != "%" and drawing.is_wide(means)
    # One scale would flatten panels that lie far apart.
    apart = is_wide and not any(drawing.is_wide(scaled(all_panels[t], metric)[0]) for t in titles)
    columns = 2 if apart or len(titles) == 4 else 3
    figure, panels = drawing.panels(len(titles), height, columns, sharey=not apart)
    marks, levels = {}, sorted(comparison.factors[key])
    ceiling = 100 if REPORTED[metric].unit == "%" else np.inf
    for axes, title in zip(panels, titles, strict=True):
        lines = split(sorted(all_panels[title], key=lambda entry: entry.row[key]), coloured)
        for index, label in enumerate(series):
            if label not in lines:
                continue
            x, (y, half) = [e.row[key] for e in lines[label]], scaled(lines[label], metric)
            marker, colour = MARKERS[index] if len(x) <= 25 else "", COLOURS[index]
            low, high = np.clip([y - half, y + half], 0, ceiling)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
            (marks[label],) = axes.plot(x, y, marker=marker, ls=DASHES[index], color=colour, ms=4)
        axes.set_title(short(title, 130 // min(len(titles), columns)))
        mark_levels(axes, levels, is_alone=len(titles) == 1)
        if apart:
            drawing.plain_ticks(axes.yaxis)
    if is_wide and not apart:
        panels[0].set(yscale="log", ylim=(np.nanmin(means) / 2, np.nanmax(means) * 2))
        drawing.plain_ticks(panels[0].yaxis)
    figure.supxlabel(axis_title(key), fontsize="medium")
    figure.supylabel(titled(metric), fontsize="medium")
    if len(series) > 1 and marks:
        drawing.legend(figure, marks)
    caption = "Means, with 95% intervals as bands." + sampled(len(series), len(all_series), "lines")
    caption += sampled(len(titles), len(all_panels), "panels")
    caption += " Each panel has its own scale." if apart and titles[1:] else ""
    return drawing.to_plot(figure, name, f"{heading(metric)} against {key}", caption)


def lines(comparison: Comparison) -> Iterator[Plot]:
    if any(entry.mean(comparison.metric) is not None for entry in comparison.entries):
        for number, key in enumerate(numeric_axes(comparison)[:MOST_AXES], 1):
            yield line_plot(comparison, key, f"lines-{number}")


def fill_cells(
    axes: Axes,
    entries: list[RankingEntry],
    metric: str,
    keys: list[str],
    norm: Normalize,
    across: int,
) -> Any:
    """Draw one panel of a heat map, and return its image."""
    xs, ys = (sorted({entry.row[key] for entry in entries}) for key in keys)
    cells = np.full((len(ys), len(xs)), np.nan)
    for entry, mean in zip(entries, scaled(entries, metric)[0], strict=True):
        x, y = xs.index(entry.row[keys[0]]), ys.index(entry.row[keys[1]])
        cells[y, x] = mean if entry.is_complete else np.nan
        if not entry.is_complete:
            axes.plot(x, y, "x", color=INK)
        elif len(xs) * across <= MOST_TICKS >= len(ys) and np.isfinite(mean):
            text = tick(float(f"{mean:.3g}" if mean >= 1 else f"{mean:.2g}"))
            colour = INK if norm(mean) > 0.55 else "white"
            axes.text(x, y, text, ha="center", va="center", color=colour, size=8)
    for axis, values, most in (
        (axes.xaxis, xs, MOST_TICKS // across),
        (axes.yaxis, ys, MOST_TICKS),
    ):
        places = range(0, len(values), -(-len(values) // most))
        axis.set_ticks(places, [tick(values[place]) for place in places])
    axes.grid(visible=False)
    return axes.imshow(cells, "viridis", norm, aspect="auto", origin="lower", interpolation="none")


def heat_maps(comparison: Comparison) -> Iterator[Plot]:
    """Plot the ranked metric and the engine time over the study's two main numeric axes."""
    if len(keys := numeric_axes(comparison)[:2]) < 2:
        return
    if 2 * len(comparison.entries) < math.prod(map(len, comparison.factors.values())):
        return  # exclusions have left it mostly holes
    all_panels = split(comparison.entries, [c for c in comparison.factors if c not in keys])
    titles = evenly_spaced(list(all_panels), MOST_PANELS)
    # Over a scheduler's weights, engine time is only noise.
    timed = [] if all(key.startswith("scheduler.") for key in keys) else ["engine_seconds"]
    for metric in dict.fromkeys([comparison.metric, *timed]):
        means = scaled(comparison.entries, metric)[0]
        if np.isnan(means).all():
            continue
        is_log = REPORTED[metric].unit != "%" and drawing.is_wide(means)
        norm = (LogNorm if is_log else Normalize)(np.nanmin(means), np.nanmax(means))
        across = 1 if len(titles) <= 3 else 2
        height = 1.2 + 0.25 * min(len(comparison.factors[keys[1]]), MOST_TICKS)
        figure, panels = drawing.panels(len(titles), height, across)
        for axes, title in zip(panels, titles, strict=True):
            image = fill_cells(axes, all_panels[title], metric, keys, norm, across)
            axes.set(title=short(title, 110 // across), xlabel=axis_title(keys[0]))
        figure.supylabel(axis_title(keys[1]), fontsize="medium")
        bar = figure.colorbar(
            image, ax=panels, label=titled(metric), aspect=8 * figure.get_figheight() / 2
        )
        drawing.plain_ticks(bar.ax.yaxis)
        caption = f"Means, on a {'logarithmic' if is_log else 'linear'} colour scale."
        if not all(entry.is_complete for entry in comparison.entries):
            caption += " A cross marks runs that failed or reached the time limit."
        caption += sampled(len(titles), len(all_panels), "panels")
        title = f"{heading(metric)} by {keys[0]} and {keys[1]}"
        yield drawing.to_plot(figure, f"heat-map-{metric}", title, caption)
