"""Plots of a run's use of the data centre."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuacs.engine.language import Float64s
from gpuacs.results.metrics import REPORTED
from pipeline.report import drawing
from pipeline.report.drawing import COLOURS, DASHES, INK, MOST_SERIES
from pipeline.report.formatting import counted
from pipeline.report.page import Plot
from pipeline.report.run import load
from pipeline.report.stored import IN_USE, SHARES, StoredRun

MOST_SERVER_ROWS = 256


def over_time(run: StoredRun) -> Iterator[Plot]:
    """Plot the use of resources and the length of the queue over time."""
    timeline = run.timeline
    if len(timeline) < 2:
        return
    unit, size = drawing.time_unit(timeline["time"][-1] - timeline["time"][0])
    rows = {
        "Granted (%)": [name for name in SHARES if timeline[name].max()],
        "In use (%)": [name for name in IN_USE if timeline[name].max() and len(run.servers) > 1],
        "Requests running": ["running"],
        "Requests queued": ["queued"] if timeline["queued"].max() else [],
    }
    rows = {title: names for title, names in rows.items() if names}
    figure, panels = drawing.panels(len(rows), 1.8, 1, sharex=True)
    for axes, (title, names) in zip(panels, rows.items(), strict=True):
        for index, name in enumerate(names):
            label = REPORTED[name].label.split()[0] if name in REPORTED else name.capitalize()
            values = timeline[name].to_numpy() * (100 if name in REPORTED else 1)
            look: dict[str, Any] = {"color": COLOURS[index], "lw": 1.2, "label": label}
            axes.step(timeline["time"] / size, values, DASHES[index], where="post", **look)
        axes.set_ylabel(title)
        if names[0] in REPORTED:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        else:
            axes.locator_params(axis="y", integer=True)
    panels[-1].set_xlabel(f"Time ({unit})")
    caption = "A server is in use while it holds a pod, and a link while it has bandwidth booked."
    caption += "" if "Requests queued" in rows else " No request was ever queued."
    yield drawing.to_plot(figure, "over-time", "Use and queue over time", caption)


def servers(run: StoredRun, edges: Float64s) -> Iterator[Plot]:
    """Plot a heat map of each server's granted CPU over time."""
    if (count := len(run.servers)) < 2:
        return
    each, (unit, size) = -(-count // MOST_SERVER_ROWS), drawing.time_unit(edges[-1] - edges[0])
    shares = 100 * load.cpu_by_server(run, edges, each)
    figure, (axes,) = drawing.panels(1, 3.6)
    extent = edges[0] / size, edges[-1] / size, len(shares) * each - 0.5, -0.5
    image = axes.imshow(shares, "Blues", vmin=0, aspect="auto", extent=extent, interpolation="none")
    figure.colorbar(image, label="CPU granted (% of the server's)")
    axes.set(xlabel=f"Time ({unit})", ylabel="Server number")
    axes.locator_params(axis="y", integer=True)
    axes.grid(visible=False)
    caption = f"A row for each {'server' if each == 1 else f'{each:,} neighbouring servers'}."
    yield drawing.to_plot(figure, "servers", "Where the work ran", caption)


def links(run: StoredRun, edges: Float64s) -> Iterator[Plot]:
    """Plot the load on each layer of the network: over time, and across its links."""
    if run.network.is_empty() or not run.summary["bandwidth_footprint"]:
        return
    layers, (unit, size) = load.layers(run, edges, MOST_SERIES), drawing.time_unit(np.ptp(edges))
    figure, (left, right) = drawing.panels(2, 3.4, width_ratios=[3, 2])
    marks = {}
    for index, layer in enumerate(layers):
        colour, label = COLOURS[index], f"{layer.name} ({counted(len(layer.by_link), 'link')})"
        look: dict[str, Any] = {"color": colour, "linestyle": DASHES[index], "lw": 1.3}
        values = 100 * np.append(layer.over_time, layer.over_time[-1])
        (marks[label],) = left.step(edges / size, values, where="post", **look)
        least, lower, median, upper, most = np.percentile(100 * layer.by_link, [0, 25, 50, 75, 100])
        right.plot([least, most], [index, index], "|-", color=colour, markersize=10)
        right.hlines(index, lower, upper, colour, lw=16)
        right.plot(median, index, "o", color="white", markeredgecolor=INK)
    left.set(xlabel=f"Time ({unit})", ylabel="Booked (% of the layer's capacity)", ylim=(0, None))
    right.set_yticks(range(len(layers)), [layer.name for layer in layers])
    right.set(xlabel="Each link's mean load (%)", ylim=(-0.6, len(layers) - 0.4))
    right.set_xlim(0, 110 * max(layer.by_link.max() for layer in layers))
    drawing.legend(figure, marks)
    caption = (
        "A switch's level is its hops from the nearest server: in a fat-tree, 1 is edge, 2 "
        "aggregation and 3 core. A box holds the middle half of a layer's links, "
        "its dot is the median, and its whiskers reach the idlest and the busiest."
    )
    yield drawing.to_plot(figure, "link-load", "Link load by layer", caption)
