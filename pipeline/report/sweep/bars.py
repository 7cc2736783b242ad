"""Plots with a row or a point for each configuration."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpuacs.engine.language import Float64s
from gpuacs.results.metrics import REPORTED
from pipeline.report import drawing
from pipeline.report.drawing import BLUE, COLOURS, GREY, INK, MARKERS, MOST_SERIES, ORANGE, short
from pipeline.report.formatting import heading, noun, rounded, sign, titled
from pipeline.report.page import Plot
from pipeline.report.sweep.ranking import Comparison, RankingEntry
from pipeline.report.sweep.tables import shown_metrics
from pipeline.study.report_spec import Published

MOST_BARS = 40
TOP_BARS = 20
ROW = 0.25  # inches


def scaled(entries: list[RankingEntry], metric: str) -> tuple[Float64s, Float64s]:
    """Return the means and half widths in the unit shown. A missing one is NaN, and not drawn."""
    pairs = np.array([(entry.mean(metric), entry.half_width(metric)) for entry in entries], float)
    means, halves = pairs.T * REPORTED[metric].scaled(1)
    return means, halves


def name_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), [short(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def bars(comparison: Comparison) -> Iterator[Plot]:
    """Plot a bar for each configuration, with a panel for each of up to three metrics."""
    groups, total = comparison.groups, len(comparison.entries)
    if total > MOST_BARS and (len(groups) > 1 or not comparison.is_ranked):
        return
    labels: list[str] = []
    rows: dict[int, RankingEntry] = {}
    for group in groups:
        labels += [group.label] * (len(groups) > 1)
        for place, entry in enumerate(group.entries):
            if total <= MOST_BARS or place < TOP_BARS or entry is group.baseline:
                rows[len(labels)] = entry
                labels.append(entry.policy)
    entries, baselines = list(rows.values()), [group.baseline for group in groups]
    known = [m for m in shown_metrics(comparison) if any(e.mean(m) for e in entries)][:3]
    if not known:
        return
    figure, panels = drawing.panels(len(known), 0.8 + ROW * max(len(labels), 4), sharey=True)
    colours = [ORANGE if entry in baselines else BLUE for entry in entries]
    for axes, metric in zip(panels, known, strict=True):
        means, halves = scaled(entries, metric)
        drawn = axes.barh(list(rows), means, 0.7, color=colours)
        axes.errorbar(means, list(rows), xerr=halves, fmt="none", color=INK, capsize=2, lw=1)
        for bar, end in zip(drawn, means + np.nan_to_num(halves), strict=True):
            if np.isfinite(end):
                text = rounded(REPORTED[metric], bar.get_width() / REPORTED[metric].scaled(1))
                place_at = end, bar.get_center()[1]
                axes.annotate(text, place_at, (4, 0), textcoords="offset points", va="center")
        axes.set_xlim(0, 1.25 * np.nanmax(means + np.nan_to_num(halves)))
        if REPORTED[metric].unit == "%" and axes.get_xlim()[1] > 100:
            axes.set_xticks(range(0, 101, 25))
        axes.set_xlabel(titled(metric))
        axes.grid(axis="y", visible=False)
        axes.tick_params(axis="y", length=0)
    name_rows(panels[0], labels)
    for row, label in enumerate(panels[0].get_yticklabels()):
        label.set_fontweight("normal" if row in rows else "bold")
    which = "Each configuration" if len(rows) == total else f"The best {TOP_BARS} of {total:,}"
    caption = "Means, with 95% intervals where there are repetitions."
    caption += " The baseline is orange." if any(baselines) else ""
    yield drawing.to_plot(figure, "bars", which, caption)


def overview(comparison: Comparison) -> Iterator[Plot]:
    """Plot the range of the ranked metric, if there are too many configurations for bars."""
    metric, groups = comparison.metric, comparison.groups
    known = [e for group in groups for e in group.entries if e.mean(metric) is not None]
    if len(comparison.entries) <= MOST_BARS or not known:
        return
    means, halves = scaled(known, metric)
    if len(groups) == 1:
        figure, (axes,) = drawing.panels(1, 3.4)
        places = np.arange(1, len(known) + 1)
        axes.vlines(places, means - halves, means + halves, GREY, lw=1, rasterized=True)
        axes.plot(places, means, ".", color=BLUE, markersize=4, rasterized=True)
        if (baseline := groups[0].baseline) and baseline in known:
            at = known.index(baseline)
            (mark,) = axes.plot(at + 1, means[at], "D", color=ORANGE, markeredgecolor=INK)
            drawing.legend(figure, {f"baseline: {baseline.policy}": mark})
        order = "best first" if comparison.is_ranked else "in the study's order"
        axes.set(xlabel=f"Configurations, {order}", ylabel=titled(metric))
        direction, caption = "y", "Means, with 95% intervals in grey."
    else:
        by_policy: dict[str, list[float]] = {}
        for entry, mean in sorted(
            zip(known, means, strict=True), key=lambda e: e[0].rank or np.inf
        ):
            by_policy.setdefault(entry.policy, []).append(mean)
        policies = list(by_policy)[:TOP_BARS]
        figure, (axes,) = drawing.panels(1, 1 + 1.3 * ROW * max(len(policies), 3))
        for row, policy in enumerate(policies):
            values = by_policy[policy]
            axes.plot(values, [row] * len(values), "o", color=BLUE, alpha=0.35, rasterized=True)
        name_rows(axes, policies)
        axes.set_xlabel(titled(metric))
        direction, caption = "x", "A point for each condition's mean."
        if len(policies) < len(by_policy):
            caption += f" These are the {TOP_BARS} of {len(by_policy):,} policies that rank best."
    drawing.log_if_wide(axes, direction, means)
    yield drawing.to_plot(figure, "overview", f"The range of {noun(metric)}", caption)


def colouring(comparison: Comparison) -> Callable[[RankingEntry], str] | None:
    """Return what to colour entries by: their policy, or else a key that has few enough values."""
    if len(comparison.policies) <= MOST_SERIES:
        return lambda entry: entry.policy
    few = [key for key, levels in comparison.factors.items() if len(levels) <= MOST_SERIES]
    few.sort(key=lambda key: not key.startswith(("variant", "scheduler.")))
    return (lambda entry: entry.label(few[:1])) if few else None


def trade_off(comparison: Comparison) -> Iterator[Plot]:
    """Plot acceptance against utility, or delay if all configurations accept the same."""
    gain = next(filter(comparison.varies, ("acceptance_ratio", "mean_delay")), None)
    if gain is None or all(entry.mean("utility") in (None, 0, 1) for entry in comparison.entries):
        return  # where every request gets all that it asks for, nothing is traded
    both = "utility", gain
    best = [entry.policy for entry in comparison.groups[0].entries[: MOST_SERIES - 1]]
    label = colouring(comparison)
    series: dict[str, list[RankingEntry]] = {} if label else {policy: [] for policy in best}
    for entry in comparison.entries:
        key = label(entry) if label else entry.policy if entry.policy in best else "the others"
        series.setdefault(key, []).append(entry)
    figure, (axes,) = drawing.panels(1, 4.2)
    many, marks = len(comparison.entries) > MOST_BARS, {}
    for index, (key, entries) in enumerate(series.items()):
        (x, x_half), (y, y_half) = (scaled(entries, metric) for metric in both)
        if not many:
            axes.errorbar(x, y, y_half, x_half, fmt="none", color=COLOURS[index], lw=1)
        look: dict[str, Any] = {
            "color": COLOURS[index],
            "markersize": 5 if many else 8,
            "fillstyle": "none",
            "markeredgewidth": 1.4,
        }
        (marks[key],) = axes.plot(x, y, MARKERS[index], rasterized=many, **look)
    axes.set(xlabel="Utility (% of the most asked that was granted)", ylabel=titled(gain))
    drawing.legend(figure, marks)
    caption = (
        f"A point for each configuration; {'up' if sign(gain) > 0 else 'down'} and to the right is "
        "better. A scheduler can fit more requests in by granting each of them less."
    )
    yield drawing.to_plot(figure, "trade-off", f"{heading(gain)} against utility", caption)


def beside_published(comparison: Comparison, published: Published) -> Iterator[Plot]:
    """Plot each configuration's mean beside the value that a paper gives for it."""
    metric = next(name for values in published.values.values() for name in values)
    entries = [e for e in comparison.entries if metric in published.values.get(e.name, {})]
    entries = entries[:MOST_BARS]
    theirs = [REPORTED[metric].scaled(published.values[entry.name][metric]) for entry in entries]
    (means, halves), rows = scaled(entries, metric), np.arange(len(entries))
    figure, (axes,) = drawing.panels(1, 0.8 + ROW * max(len(entries), 4))
    axes.hlines(rows, means, theirs, GREY)
    (cited,) = axes.plot(theirs, rows, "D", color=ORANGE)
    ours = axes.errorbar(means, rows, xerr=halves, fmt="o", color=BLUE, markersize=5)
    name_rows(axes, [entry.name for entry in entries])
    axes.set_xlabel(titled(metric))
    drawing.log_if_wide(axes, "x", [*means, *theirs])
    drawing.legend(figure, {"here": ours, "published": cited})
    title = f"{heading(metric)}, here and as published"
    yield drawing.to_plot(figure, "published", title, "Our means have 95% intervals.")
