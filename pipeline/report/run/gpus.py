"""The section of a run's report on its GPUs: over time, by model, and in a fill test."""

from collections.abc import Iterator

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.report import fill, settings
from pipeline.report.formatting import moot_metrics
from pipeline.report.page import Cell, Plot, ReportSection, ReportTable, name
from pipeline.report.run.plots import steps, timeline_steps
from pipeline.report.stored import StoredRun, floats

SERVERS = {"gpu_model": pl.String} | floats("gpu", "gpus_granted", "gpus_stranded")


def share_cell(share: float) -> Cell:
    return Cell(f"{share:.2%}", value=share)


def by_model(run: StoredRun) -> Iterator[ReportTable]:
    servers = run.columns("servers", SERVERS).filter(pl.col("gpu") > 0).drop_nulls("gpus_granted")
    if not servers["gpu_model"].count():
        return
    models = servers.group_by(pl.col("gpu_model").fill_null("(none)")).agg(pl.len(), pl.all().sum())
    rows = [
        [
            name(row["gpu_model"]),
            *(Cell(f"{row[key]:,.0f}", value=row[key]) for key in ("len", "gpu")),
            *(share_cell(row[key] / row["gpu"]) for key in ("gpus_granted", "gpus_stranded")),
        ]
        for row in models.sort("gpu", "gpu_model", descending=[True, False]).iter_rows(named=True)
    ]
    head = [name("Model"), *map(Cell, ("Servers", "GPUs", "Granted", "Stranded"))]
    yield ReportTable("By model, as means over the makespan", head, rows)


def plots(run: StoredRun) -> Iterator[Plot]:
    if len(curve := run.columns("fill", floats("offered", "allocated", "stranded"))):
        yield fill.plot("fill", "GPUs allocated against those offered", {"this run": curve})
        return
    timeline = run.columns("timeline", floats("time", "gpu_footprint", "gpu_fragmentation"))
    if len(timeline) < 2 or not timeline["gpu_footprint"].max():
        return
    known = [column for column in timeline.columns[1:] if timeline[column].count()]
    dispatch = settings.section(run.settings, "scheduler").get("dispatch")
    moot = moot_metrics(run.summary, settings.is_pool(run.settings), dispatch)
    known = [column for column in known if column not in moot]
    lines = {REPORTED[column].label: 100 * timeline_steps(timeline, column)[1] for column in known}
    panel = steps(timeline_steps(timeline, known[0])[0], lines, "Of all GPUs (%)", [*lines], 200)
    caption = "A stranded GPU is free, but of no use to the typical pods." * (len(known) > 1)
    yield Plot("gpus", "GPUs over time", caption, [panel], [*lines])


def section(run: StoredRun) -> ReportSection:
    return ReportSection("GPUs", tables=[*by_model(run)], plots=[*plots(run)])
