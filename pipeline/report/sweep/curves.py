"""Lines over a study's numeric axes."""

from collections.abc import Iterator

from pipeline.report import charts
from pipeline.report.charts import MOST_SERIES, Axis, evenly_spaced, is_wide, layer
from pipeline.report.formatting import heading
from pipeline.report.page import Plot, Spec
from pipeline.report.sweep.bars import estimate_on, tip
from pipeline.report.sweep.ranking import Comparison, RankingEntry
from pipeline.study.conditions import POLICIES

MOST_LINE_POINTS = 100
MOST_PANELS = 6
MOST_AXES = 3
FEW_LINES = 8  # these share one panel, even if their workloads differ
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
    return f"{key} ({UNITS[key]})" if key in UNITS else key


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
    if len(split(entries, columns)) <= FEW_LINES:
        return columns
    policies = [column for column in columns if column.startswith(("variant", *POLICIES))]
    if 1 < len(split(entries, policies)) <= MOST_SERIES:
        return policies
    return (policies or columns)[:1]


def means(entries: list[RankingEntry], metric: str) -> list[float]:
    return [mean for entry in entries if (mean := entry.mean(metric)) is not None]


def line_panel(
    lines: dict[str, list[RankingEntry]],
    metric: str,
    key: str,
    y: Axis,
    series: list[str],
    title: str,
) -> Spec:
    """Return a panel with a line for each list of entries, and its intervals as a band."""
    levels = sorted({entry.row[key] for entries in lines.values() for entry in entries})
    rows = [
        {"series": label, "x": entry.row[key]}
        | estimate_on(y, entry, metric, "y")
        | tip(entry, metric)
        for label, entries in lines.items()
        for entry in evenly_spaced(sorted(entries, key=lambda e: e.row[key]), MOST_LINE_POINTS)
    ]
    ends = charts.by_series(series) | {"y": y.on("y_low"), "y2": {"field": "y_high"}}
    band = layer("area", ends, "isValid(datum.y_low)", opacity=0.15, clip=True)
    x = Axis.of_numbers(axis_title(key), levels).on(
        "x", **{"values": levels} if len(levels) <= 8 else {}
    )
    return charts.panel(
        rows, [band, *charts.curves(series, dots=True)], 220, title, x=x, y=y.on("y")
    )


def line_plot(comparison: Comparison, key: str, name: str) -> Plot:
    """Plot the metric against one key: a line for each policy, and panels for the other keys."""
    metric, everything = comparison.metric, comparison.entries
    others = [column for column in comparison.factors if column != key]
    coloured = colour_columns(everything, others)
    all_series = list(split(everything, coloured))
    all_panels = split(everything, [column for column in others if column not in coloured])
    curved = {t: p for t, p in all_panels.items() if len({entry.row[key] for entry in p}) > 1}
    all_panels = curved or all_panels  # exclusions may leave a panel with single points
    series = evenly_spaced(all_series, MOST_SERIES)
    titles = evenly_spaced(list(all_panels), MOST_PANELS)
    # One scale would flatten panels that lie far apart.
    apart = is_wide(means(everything, metric)) and len(titles) > 1
    apart = apart and not any(is_wide(means(all_panels[title], metric)) for title in titles)
    legend, panels = series if len(series) > 1 else [], []
    for title in titles:
        scaled = all_panels[title] if apart else everything
        y = Axis.of_metric(metric, means(scaled, metric))
        ends = (estimate_on(y, entry, metric, "y").values() for entry in scaled)
        y = y.spanning([end / y.factor for each in ends for end in each if end is not None])
        lines = {k: v for k, v in split(all_panels[title], coloured).items() if k in series}
        panels.append(line_panel(lines, metric, key, y, legend, title))
    caption = "Means, with any 95% intervals as bands." + sampled(
        len(series), len(all_series), "lines"
    )
    caption += sampled(len(titles), len(all_panels), "panels")
    caption += " Each panel has its own scale." * apart
    return Plot(name, f"{heading(metric)} against {key}", caption, panels, legend)


def lines(comparison: Comparison) -> Iterator[Plot]:
    if means(comparison.entries, comparison.metric):
        for number, key in enumerate(numeric_axes(comparison)[:MOST_AXES], 1):
            yield line_plot(comparison, key, f"lines-{number}")
