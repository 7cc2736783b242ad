"""Plots of a run's use of the data centre."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s
from gpuacs.results.metrics import REPORTED
from pipeline.explain.history import History
from pipeline.report import charts
from pipeline.report.charts import GREY, MOST_SERIES, TIP, Axis, layer
from pipeline.report.formatting import counted, figure
from pipeline.report.page import Plot, Spec
from pipeline.report.run import load
from pipeline.report.settings import is_pool
from pipeline.report.stored import StoredRun

MOST_SERVER_ROWS, SERVER_BINS = 32, 80
COUNTS = {"running": "Requests running", "queued": "Requests queued"}


def steps(
    times: Float64s, lines: Mapping[str, Float64s], title: str, series: list[str], height: int = 120
) -> Spec:
    """Return a panel in which each line keeps its value from one time to the next."""
    x, y = Axis.of_clock("Time", times[-1] - times[0]), Axis(title, 1, {}, {"format": ",~f"})
    rows = [
        {"series": label, "x": x.at(time), "y": y.at(value), "tip": f"{label}: {figure(value)}"}
        for label, values in lines.items()
        for time, value in zip(times.tolist(), values.round(3).tolist(), strict=True)
    ]
    layers = charts.curves(series, interpolate="step-after", strokeWidth=1.2)
    on_y = y.on("y", tickCount=4, minExtent=36)  # so that stacked panels line up
    return charts.panel(rows, layers, height, zoom=True, x=x.on("x"), y=on_y)


def timeline_steps(timeline: pl.DataFrame, column: str) -> tuple[Float64s, Float64s]:
    """Return a column of the timeline with its times, as means over even bins if it is long."""
    times, values = timeline["time"].to_numpy(), timeline[column].fill_null(0).to_numpy()[:-1]
    if len(values) > load.BINS:
        area = np.append(0, np.cumsum(values * np.diff(times)))
        edges = np.linspace(times[0], times[-1], load.BINS + 1)
        times, values = edges, np.diff(np.interp(edges, times, area)) / np.diff(edges)
    return times, np.append(values, values[-1])


def over_time(run: StoredRun) -> Iterator[Plot]:
    """Plot the use of resources and the length of the queue over time."""
    if len(timeline := run.timeline) < 2:
        return
    used = [name for name in timeline.columns if timeline[name].max()]
    has_servers = len(run.servers) > 1 and not is_pool(run.settings)
    granted = [name for name in used if name.endswith("_footprint")]
    in_use = [name for name in used if name.endswith("_fragmentation") and has_servers]
    shares = {"Granted (%)": granted, "In use (%)": in_use}
    times, _ = timeline_steps(timeline, "running")
    series = [REPORTED[name].label for name in (*granted, *in_use)]
    panels = [
        steps(
            times,
            {REPORTED[name].label: 100 * timeline_steps(timeline, name)[1] for name in names},
            title,
            series,
        )
        for title, names in shares.items()
        if names
    ]
    for name, title in COUNTS.items():
        if name in used or name == "running":
            panels.append(steps(times, {title: timeline_steps(timeline, name)[1]}, title, []))
    caption = "Each step is the mean over its span."
    if in_use:
        caption += " A server is in use while it holds a pod, and a link while it is booked."
    caption += "" if "queued" in used else " No request was ever queued."
    yield Plot("over-time", "Use and queue over time", caption, panels, series, is_stacked=True)


def servers(history: History, edges: Float64s) -> Iterator[Plot]:
    """Plot a heat map of each server's granted CPU over time."""
    if (count := len(history.servers)) < 2:
        return
    each, x = -(-count // MOST_SERVER_ROWS), Axis.of_clock("Time", edges[-1] - edges[0])
    edges = np.linspace(edges[0], edges[-1], SERVER_BINS + 1)
    shares = np.nan_to_num(100 * load.cpu_by_server(history, edges, each)).round(1)
    rows = [
        {"x": x.at(edges[at]), "x2": x.at(edges[at + 1]), "cpu": shares[row, at].item()}
        | {"y": row * each, "y2": min(count, (row + 1) * each)}
        for row, at in np.argwhere(shares > 0).tolist()
    ]
    title = "CPU granted (%)"
    colour = {"field": "cpu", "type": "quantitative", "title": title, "legend": {"orient": "top"}}
    channels = {
        "color": colour | {"scale": {"scheme": "blues", "domainMin": 0}},
        "tooltip": [{"field": "y", "title": "From server"}, {"field": "cpu", "title": title}],
        "x2": {"field": "x2"},
        "y2": {"field": "y2"},
    }
    scale = {"domain": [0, count], "reverse": True, "nice": False}
    y = Axis("Server number", 1, scale, {"format": ",d", "tickCount": min(count, 6)}).on(
        "y", grid=False
    )
    panel = charts.panel(rows, [layer("rect", channels)], zoom=True, x=x.on("x", grid=False), y=y)
    caption = f"A row for each {'server' if each == 1 else f'{each:,} neighbouring servers'}."
    yield Plot("servers", "Where the work ran", caption, [panel])


def links(run: StoredRun, edges: Float64s) -> Iterator[Plot]:
    """Plot the load on each layer of the network: over time, and across its links."""
    if run.network.is_empty() or not run.summary["bandwidth_footprint"]:
        return
    layers = load.layers(run, edges, MOST_SERIES)
    series = [f"{each.name} ({counted(len(each.by_link), 'link')})" for each in layers]
    lines, boxes = {}, []
    for label, each in zip(series, layers, strict=True):
        lines[label] = 100 * np.append(each.over_time, each.over_time[-1])
        levels = np.percentile(100 * each.by_link, [0, 25, 50, 75, 100]).round(4).tolist()
        tip = f"{label}\nfrom {figure(levels[0])}% to {figure(levels[-1])}%"
        ends = dict(zip(("least", "lower", "median", "upper", "most"), levels, strict=True))
        boxes.append({"series": label, "layer": each.name, "tip": tip} | ends)
    x, colour = Axis("Each link's mean load (%)"), charts.by_series(series) | TIP
    marks = [
        layer("rule", colour | {"x": x.on("least"), "x2": {"field": "most"}}),
        layer("bar", colour | {"x": x.on("lower"), "x2": {"field": "upper"}}, height=16),
        layer("point", {"x": x.on("median")}, filled=True, fill="white", stroke=GREY, opacity=1),
    ]
    y = {"field": "layer", "type": "nominal", "sort": None, "axis": {"title": None}}
    panels = [
        steps(edges, lines, "Booked (% of the layer's capacity)", series, 200),
        charts.panel(boxes, marks, 30 * len(boxes), y=y),
    ]
    caption = (
        "A switch's level is its hops from the nearest server: in a fat-tree, 1 is edge, 2 "
        "aggregation and 3 core. A box holds the middle half of a layer's links, "
        "its dot is the median, and its whiskers reach the idlest and the busiest."
    )
    caption += " Only each request's last attempt counts." * ("restarts" in run.summary["features"])
    yield Plot("link-load", "Link load by layer", caption, panels, series, is_stacked=True)
