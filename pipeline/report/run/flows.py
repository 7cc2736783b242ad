"""The section of a run's report on shared links: the busiest, and who was slowed."""

import polars as pl

from gpuacs.results.distributions import LEVELS
from pipeline.report import percentiles
from pipeline.report.charts import Axis
from pipeline.report.formatting import counted, figure
from pipeline.report.groups import time_cell
from pipeline.report.page import Cell, Plot, ReportSection, ReportTable, name
from pipeline.report.run.gpus import share_cell
from pipeline.report.run.load import levels
from pipeline.report.stored import StoredRun, floats

MOST_ROWS = 10
SLOWED = 1.01  # the slowdown from which a request counts as slowed
REQUESTS = {"request": pl.String, "user": pl.String} | floats("slowdown", "start", "finish")


def busiest_links(run: StoredRun) -> ReportTable:
    """Make the table of the directions of links that carried most, for their capacity."""
    links = run.network.hstack(run.columns("network", floats("forward_mbps", "backward_mbps")))
    ways = pl.concat(
        links.select("bandwidth_mbps", one=one, other=other, rate=rate)
        for one, other, rate in (
            ("source", "target", "forward_mbps"),
            ("target", "source", "backward_mbps"),
        )
    ).with_columns(use=pl.col("rate") / pl.col("bandwidth_mbps"))
    level, names = (
        levels(run.network, len(run.servers)),
        run.columns("servers", {"name": pl.String}),
    )

    def node(number: int) -> str:
        if number < len(names):
            return names["name"][number] or f"server {number}"
        return f"switch {number} (level {level[number]})"

    busiest = ways.filter(pl.col("rate") > 0).sort("use", descending=True, maintain_order=True)
    rows = [
        [
            name(f"{node(row['one'])} → {node(row['other'])}"),
            share_cell(row["use"]),
            *(Cell(figure(row[key]), value=row[key]) for key in ("rate", "bandwidth_mbps")),
        ]
        for row in busiest.head(MOST_ROWS).iter_rows(named=True)
    ]
    head = [name("Link"), *map(Cell, ("Mean use", "Mean rate (Mbps)", "Capacity (Mbps)"))]
    return ReportTable("The busiest links", head, rows)


def most_slowed(run: StoredRun, slowed: pl.DataFrame) -> ReportTable:
    containers = run.columns("containers", {"request": pl.String, "server": pl.Int64})
    servers = containers.group_by("request").agg(servers=pl.col("server").n_unique())
    worst = slowed.sort("slowdown", descending=True, maintain_order=True).head(MOST_ROWS)
    rows = [
        [
            name(row["request"], f"user {row['user']}" if row["user"] else ""),
            Cell(f"{row['slowdown']:,.2f}", value=row["slowdown"]),
            time_cell(row["finish"] - row["start"]),
            Cell(f"{row['servers']:,}", value=row["servers"]),
        ]
        for row in worst.join(servers, "request", maintain_order="left").iter_rows(named=True)
    ]
    head = [name("Request"), *map(Cell, ("Slowdown", "From start to finish", "Servers"))]
    return ReportTable("Who was slowed most", head, rows)


def section(run: StoredRun) -> ReportSection:
    if "max_min" not in run.summary["features"] or run.network.is_empty():
        return ReportSection("")
    requests = run.columns("requests", REQUESTS).drop_nulls("slowdown")
    slowed = requests.filter(pl.col("slowdown") >= SLOWED)
    text = f"{len(slowed):,} of {counted(len(requests), 'request')} took at least 1% longer."
    tables, plots = [busiest_links(run), most_slowed(run, slowed)], []
    if len(slowed):
        curve = pl.Series([requests["slowdown"].quantile(level, "linear") for level in LEVELS])
        x = Axis.of_numbers("Slowdown", curve.to_list())
        panel = percentiles.cumulative(
            {"slowdown": curve.to_numpy()}, x, "Requests at or below (%)", []
        )
        caption = "A slowdown is the time that a request took, over its time undisturbed."
        plots.append(Plot("slowdown", "The distribution of slowdowns", caption, [panel]))
    return ReportSection(
        "Shared links", text, [table for table in tables if table.rows], plots=plots
    )
