"""Plots with a row or a point for each configuration."""

from collections.abc import Callable, Iterator

from gpuacs.results.metrics import REPORTED
from pipeline.report import capacity, charts
from pipeline.report.charts import (
    BLUE,
    GREY,
    INK,
    MOST_SERIES,
    ORANGE,
    TIP,
    WIDE_TIMES,
    Axis,
    layer,
)
from pipeline.report.formatting import amount, heading, noun, quantity, sign, titled
from pipeline.report.page import Plot, Spec
from pipeline.report.sweep.columns import shown_metrics
from pipeline.report.sweep.ranking import Comparison, RankingEntry
from pipeline.study.report_spec import Published

MOST_BARS, TOP_BARS = 24, 12
MOST_PANELS = 4
MOST_POINTS = 600
OTHERS = "the others"


def estimate_on(axis: Axis, entry: RankingEntry, metric: str, field: str) -> Spec:
    """Return an entry's mean as a field of a row, with the ends of its interval."""
    mean, half = entry.mean(metric), entry.half_width(metric)
    if mean is None or half is None:
        return {field: axis.at(mean)}
    low = max(mean - half, mean / 10 if axis.is_log else 0)
    high = min(mean + half, max(1, mean)) if REPORTED[metric].unit == "%" else mean + half
    return {field: axis.at(mean), f"{field}_low": axis.at(low), f"{field}_high": axis.at(high)}


def whiskers(axis: Axis, field: str, **look: object) -> Spec:
    ends = {field: axis.on(f"{field}_low"), f"{field}2": {"field": f"{field}_high"}}
    return layer(
        "rule", ends, f"isValid(datum.{field}_low)", **{"color": GREY, "clip": True} | look
    )


def tip(entry: RankingEntry, *metrics: str) -> Spec:
    figures = (f"{noun(m)}: {amount(m, entry.mean(m), entry.half_width(m))}" for m in metrics)
    return {"tip": "\n".join([entry.name, *figures])}


def bar_axis(entries: list[RankingEntry], name: str) -> Axis:
    """Return an axis from 0 with room for the bars' figures, or a logarithmic one if need be."""
    metric, means = REPORTED[name], [m for e in entries if (m := e.mean(name)) is not None]
    top = max((entry.mean(name) or 0) + (entry.half_width(name) or 0) for entry in entries)
    ticks: Spec = {"format": ",~f", "orient": "top", "titleFontWeight": "bold", "grid": False}
    if metric.unit != "%" and 0 < WIDE_TIMES * min(means) < max(means):
        low, wide = min(means) / 1.5, Axis.of_metric(name, means)
        scale = {"type": "log", "domain": [low, top * (top / low) ** 0.3], "nice": False}
        marked = wide.ticks if wide.is_log and metric.unit == "s" else {"tickCount": 3}
        title = metric.label if "values" in (marked or {}) else titled(name)
        return Axis(f"{title}, log scale", 1, scale, ticks | (marked or {}))
    unit = (
        Axis.of_clock(metric.label, top)
        if metric.unit == "s"
        else Axis(titled(name), metric.scaled(1))
    )
    if metric.unit == "%" and top > 0.75:
        ticks["values"] = [0, 25, 50, 75, 100]
    return Axis(unit.title, unit.factor, {"domain": [0, unit.at(1.3 * top)], "nice": False}, ticks)


def bar_panel(entries: list[RankingEntry], metric: str, baselines: set[object]) -> Spec:
    """Return a panel of bars; or of dots on a logarithmic scale, where lengths would mislead."""
    x, rows = bar_axis(entries, metric), []
    for row, entry in enumerate(entries):
        if entry.mean(metric) is not None:
            bar = estimate_on(x, entry, metric, "x") | tip(entry, metric)
            bar |= {"row": row, "end": bar.get("x_high", bar["x"])}
            text = quantity(REPORTED[metric], entry.mean(metric))
            rows.append(bar | {"text": text, "colour": ORANGE if entry in baselines else BLUE})
    channels = {
        "x": x.on("x"),
        "color": {"field": "colour", "type": "nominal", "scale": None},
    } | TIP
    known, figure = "isValid(datum.x)", {"x": x.on("end"), "text": {"field": "text"}}
    marks = [layer("bar", channels | {"x2": {"datum": 0}}, known, height=11, orient="horizontal")]
    if x.is_log:
        lead = layer(
            "rule", {"x": x.on("x"), "x2": {"value": 0}}, known, color=GREY, strokeDash=[1, 3]
        )
        marks = [lead, layer("circle", channels, known, size=110, opacity=1)]
    layers = [*marks, whiskers(x, "x", color=INK), layer("text", figure, known, align="left", dx=8)]
    return charts.labelled_rows([entry.name for entry in entries], rows, layers)


def with_bars(comparison: Comparison) -> list[RankingEntry]:
    """Return all the entries; or if many, the best and the baseline where policies differ most."""
    if len(comparison.entries) <= MOST_BARS:
        return [entry for group in comparison.groups for entry in group.entries]
    (group,) = comparison.widest(1)
    some = group.entries[:TOP_BARS]
    if not comparison.is_ranked:
        some = charts.evenly_spaced(group.entries, TOP_BARS)
    return [entry for entry in group.entries if entry in some or entry is group.baseline]


def capacities(comparison: Comparison) -> Iterator[Plot]:
    """Plot where each configuration's capacity went, if any was interrupted."""
    shares = {
        e.name: {part: e.mean(part) for part in capacity.PARTS} for e in with_bars(comparison)
    }
    if any(map(capacity.is_interrupted, shares.values())):
        yield capacity.plot(
            {name: own for name, own in shares.items() if own["goodput"] is not None}
        )


def bars(comparison: Comparison) -> Iterator[Plot]:
    """Plot a bar for each configuration, with a panel for each of the first metrics that differ."""
    groups, total, entries = comparison.groups, len(comparison.entries), with_bars(comparison)
    title, baselines = "Each configuration", {group.baseline for group in groups}
    if len(entries) < total:
        title = f"{len(entries)} of the {total:,} configurations"
    shown = [m for m in shown_metrics(comparison) if any(entry.mean(m) for entry in entries)]
    shown = [m for m in shown if m == comparison.metric or comparison.varies(m)] or shown
    if not shown:
        return
    panels = [bar_panel(entries, metric, {*baselines}) for metric in shown[:MOST_PANELS]]
    caption = "Best first." * comparison.is_ranked + " The baseline is orange." * any(baselines)
    if total > MOST_BARS and len(groups) > 1:
        caption += " Policies differ most in this condition."
    if any(entry.half_width(comparison.metric) for entry in entries):
        caption += " The lines are 95% intervals."
    yield Plot("bars", title, caption.strip(), panels)


def overview(comparison: Comparison) -> Iterator[Plot]:
    """Plot the range of the ranked metric, if there are too many configurations for bars."""
    metric, groups = comparison.metric, comparison.groups
    known = [e for group in groups for e in group.entries if e.mean(metric) is not None]
    if len(comparison.entries) <= MOST_BARS or not known:
        return
    axis = Axis.of_metric(metric, [entry.mean(metric) for entry in known])
    if len(groups) == 1:
        places = charts.evenly_spaced(range(len(known)), MOST_POINTS)
        rows = [
            {"x": at + 1} | estimate_on(axis, known[at], metric, "y") | tip(known[at], metric)
            for at in places
        ]
        order = "best first" if comparison.is_ranked else "in the study's order"
        x, layers = (
            Axis(f"Configurations, {order}"),
            [whiskers(axis, "y"), charts.points([], size=20)],
        )
        panel = charts.panel(rows, layers, x=x.on("x", tickMinStep=1), y=axis.on("y"))
        caption = "Means, with any 95% intervals in grey."
    else:
        best_first = sorted(known, key=lambda entry: entry.rank or len(known))
        policies = [*dict.fromkeys(entry.policy for entry in best_first)][:TOP_BARS]
        some = charts.evenly_spaced([e for e in known if e.policy in policies], MOST_POINTS)
        rows = [
            {"row": policies.index(e.policy), "x": axis.at(e.mean(metric))} | tip(e, metric)
            for e in some
        ]
        dots = charts.points([], "isValid(datum.x)", opacity=0.45)
        dots["encoding"]["x"] = axis.on("x", grid=False)
        panel, caption = (
            charts.labelled_rows(policies, rows, [dots]),
            "A point for each condition's mean.",
        )
    if len(rows) < len(known):
        caption += f" It shows {len(rows):,} of {len(known):,} configurations."
    yield Plot("overview", f"The range of {noun(metric)}", caption, [panel])


def colouring(comparison: Comparison) -> Callable[[RankingEntry], str]:
    """Return what to colour entries by: their policy, or else a key that has few enough values."""
    if len(comparison.policies) <= MOST_SERIES:
        return lambda entry: entry.policy
    few = [key for key, levels in comparison.factors.items() if len(levels) <= MOST_SERIES]
    few.sort(key=lambda key: not key.startswith(("variant", "scheduler.")))
    if few:
        return lambda entry: entry.label(few[:1])
    best = [entry.policy for entry in comparison.groups[0].entries[: MOST_SERIES - 1]]
    return lambda entry: entry.policy if entry.policy in best else OTHERS


def scatter(comparison: Comparison, name: str, across: str, up: str, note: str) -> Plot:
    """Plot one metric against another, with a point for each configuration."""
    known = [e for e in comparison.entries if None not in (e.mean(across), e.mean(up))]
    entries, label = charts.evenly_spaced(known, MOST_POINTS), colouring(comparison)
    x, y = (Axis.of_metric(m, [entry.mean(m) for entry in entries]) for m in (across, up))
    rows = [
        {"series": label(entry)}
        | estimate_on(x, entry, across, "x")
        | estimate_on(y, entry, up, "y")
        | tip(entry, across, up)
        for entry in entries
    ]
    rows.sort(key=lambda row: row["series"] != OTHERS)  # so that they hide none of the best
    series = sorted(dict.fromkeys(map(label, entries)), key=lambda each: each == OTHERS)
    intervals = [whiskers(x, "x"), whiskers(y, "y")] if len(entries) <= MOST_BARS else []
    layers = [*intervals, charts.points(series, size=90 if intervals else 30)]
    panel = charts.panel(rows, layers, 280, x=x.on("x"), y=y.on("y"))
    corner = (
        f"{'Up' if sign(up) > 0 else 'Down'} and to the {'right' if sign(across) > 0 else 'left'}"
    )
    caption = f"{corner} is better. {note}"
    if len(entries) < len(known):
        caption += f" It shows {len(entries):,} of {len(known):,} configurations."
    return Plot(name, f"{heading(up)} against {noun(across)}", caption, [panel], series)


def trade_offs(comparison: Comparison) -> Iterator[Plot]:
    """Plot the pairs of metrics in which a gain in one is often paid for in the other."""
    if comparison.varies("mean_delay") and comparison.varies("max_delay"):
        note = "A queue order can shorten the mean by leaving a few requests to wait very long."
        yield scatter(comparison, "mean-and-tail", "mean_delay", "max_delay", note)
    for cost in filter(comparison.varies, ("carbon_kg", "energy_cost")):
        if comparison.varies("mean_delay"):
            note = "Work that waits for cleaner or cheaper hours starts later."
            yield scatter(comparison, f"delay-and-{cost}", "mean_delay", cost, note)
    gain = next(filter(comparison.varies, ("acceptance_ratio", "mean_delay")), None)
    if gain and any(entry.mean("utility") not in (None, 0, 1) for entry in comparison.entries):
        note = "A scheduler can fit more requests in by granting each of them less."
        yield scatter(comparison, "trade-off", "utility", gain, note)


def beside_published(comparison: Comparison, published: Published) -> Iterator[Plot]:
    """Plot each configuration's mean beside the value that a paper gives for it."""
    metric = next(name for values in published.values.values() for name in values)
    entries = [e for e in comparison.entries if metric in published.values.get(e.name, {})]
    theirs = {entry: published.values[entry.name][metric] for entry in entries[:MOST_BARS]}
    x = Axis.of_metric(metric, [*theirs.values(), *(entry.mean(metric) for entry in theirs)])
    rows, series = [], ["here", "published"]
    for row, (entry, value) in enumerate(theirs.items()):
        ours = estimate_on(x, entry, metric, "x") | tip(entry, metric)
        cited = {"x": x.at(value), "tip": f"published: {amount(metric, value)}"}
        rows += [{"row": row, "series": "here"} | ours, {"row": row, "series": "published"} | cited]
    dots = charts.points(series, "isValid(datum.x)")
    dots["encoding"]["x"] = x.on("x")
    panel = charts.labelled_rows([entry.name for entry in theirs], rows, [whiskers(x, "x"), dots])
    title = f"{heading(metric)}, here and as published"
    yield Plot("published", title, "Our means have any 95% intervals in grey.", [panel], series)
