"""Where a data centre's capacity went, in runs that failures or preemption interrupt."""

from collections.abc import Mapping

from pipeline.report import charts
from pipeline.report.charts import BLUE, GREEN, GREY, ORANGE, PINK, RED, TIP, Axis, layer
from pipeline.report.page import Plot

PARTS = {  # by metric. They add up to the whole.
    "goodput": ("useful work", BLUE),
    "checkpoint_share": ("checkpointing", GREEN),
    "restart_share": ("restarting", ORANGE),
    "redone_share": ("lost and redone", RED),
    "down_share": ("down", PINK),
    "idle_share": ("idle", GREY),
}

Shares = Mapping[str, float | None]


def is_interrupted(shares: Shares) -> bool:
    """Return whether any capacity went to something other than useful work or idling."""
    return shares["goodput"] is not None and any(shares[name] for name in [*PARTS][1:-1])


def plot(runs: Mapping[str, Shares]) -> Plot:
    """Plot a divided bar for each run or configuration, given by its label."""
    rows = []
    for row, shares in enumerate(runs.values()):
        start = 0.0
        for name, (label, _) in PARTS.items():
            if share := shares[name]:
                ends = {"x": round(100 * start, 4), "end": round(100 * (start := start + share), 4)}
                rows.append({"row": row, "series": label, "tip": f"{label}: {share:.2%}"} | ends)
    series, colours = map(list, zip(*PARTS.values(), strict=True))
    x = Axis("Share of the capacity (%)", 1, {"domain": [0, 100]})
    channels = charts.by_series(series, colours=colours) | {"x": x.on("x"), "x2": {"field": "end"}}
    bar = layer("bar", channels | TIP, "isValid(datum.x)", height=13, orient="horizontal")
    panel = charts.labelled_rows([*runs], rows, [bar])
    caption = "The capacity is that of all the servers, over the makespan."
    return Plot("capacity", "Where the capacity went", caption, [panel], series, colours=colours)
