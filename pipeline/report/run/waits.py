"""A run's waits: in all and by group of jobs, and beside those that its log records."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from gpuacs.results.groups import by_size
from pipeline.report import recorded
from pipeline.report.groups import kinds_of, time_cell, waits_table
from pipeline.report.page import Cell, ReportTable, name
from pipeline.report.settings import changes_to_log

WEEK = 7 * 86400
MOST_GROUPS = 500  # users or partitions in a table
STATISTICS = {
    "Mean": None,
    "Median": 0.5,
    "90th percentile": 0.9,
    "95th percentile": 0.95,
    "99th percentile": 0.99,
    "Longest": 1.0,
}
SIMULATED = {"mean_delay": "Mean", "p95_delay": "95th percentile", "max_delay": "Longest"}


def statistic(column: str, level: float | None) -> pl.Expr:
    """Return a column's mean, or its quantile at a level."""
    return pl.col(column).mean() if level is None else pl.col(column).quantile(level, "linear")


def size_classes(cores: pl.Series) -> pl.Series:
    """Return each request's class of sizes, as a sweep has them."""
    classes = by_size("size", cores.to_numpy())
    return pl.Series(classes.names, dtype=pl.Enum(classes.names)).gather(classes.codes)


@dataclass(frozen=True)
class Waits:
    """The waits of a run's requests. A rejected request has none, not even a recorded one."""

    jobs: pl.DataFrame  # submit, simulated, recorded, and a column for each way to group them

    @classmethod
    def of(cls, requests: pl.DataFrame, cores: pl.Series) -> "Waits":
        submit, start = pl.col("submit"), pl.lit(None, pl.Float64)
        if requests.schema.get("recorded_start") == pl.Float64:
            start = pl.col("recorded_start")
        is_job = pl.col("earlier_pieces").is_not_null() if "earlier_pieces" in requests else True
        jobs = requests.select(
            "submit",
            *(pl.col(by).cast(pl.String) for by in ("partition", "user") if by in requests),
            simulated=pl.when(is_job).then(pl.col("start") - submit),
            recorded=pl.when(pl.col("start").is_not_null()).then(start - submit),
            size=size_classes(cores),
            reason="reason",
            is_lost=pl.col("start").is_null(),
            recorded_work=pl.when(start.is_not_null()).then(pl.col("runtime").fill_null(0) * cores),
            week=((submit - submit.min()) // WEEK + 1).cast(pl.Int64),
        )
        return cls(jobs)

    @property
    def has_record(self) -> bool:
        return bool(self.jobs["recorded"].count())

    def both(self, level: float | None) -> tuple[float, float]:
        """Return the simulated and the recorded wait at a level, or their means."""
        found = self.jobs.select(statistic(side, level) for side in ("simulated", "recorded"))
        return found.item(0, 0), found.item(0, 1)

    def grouped(self, by: str) -> pl.DataFrame:
        """Return a row for each group: sizes and weeks in order, and others the largest first."""
        rows = self.jobs.group_by(by).agg(
            requests=pl.len(),
            accepted=pl.col("simulated").count(),
            mean_delay=statistic("simulated", None),
            p95_delay=statistic("simulated", 0.95),
            max_delay=pl.col("simulated").max(),
            recorded_mean_delay=statistic("recorded", None),
            recorded_p95_delay=statistic("recorded", 0.95),
        )
        is_ordered = by in ("size", "week")
        rows = rows.sort(by) if is_ordered else rows.sort("requests", by, descending=[True, False])
        label = pl.col(by).cast(pl.String)
        return rows.select(pl.exclude(by), by=pl.lit(by), group=label.fill_null("(none)"))

    @cached_property
    def groups(self) -> pl.DataFrame:
        kinds = [by for by in ("partition", "size", "week", "user") if by in self.jobs]
        return pl.concat(map(self.grouped, kinds))

    def rejections(self) -> recorded.Rejections:
        ran = self.jobs.drop_nulls("recorded_work")
        lost, work = ran.filter("is_lost"), float(ran["recorded_work"].sum())
        reasons = lost["reason"].value_counts().sort("count", "reason", descending=[True, False])
        why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.rows())
        share = float(lost["recorded_work"].sum()) / work if work else 0
        return recorded.Rejections(len(lost), len(ran), share, why)

    def finding(self, settings: Mapping[str, Any]) -> recorded.Finding | None:
        if not (rejections := self.rejections()).jobs:
            return None
        means, tails = (self.both(level) if self.has_record else None for level in (None, 0.95))
        changes = changes_to_log(settings)
        return recorded.finding("This run", means, self.groups, changes, rejections, tails)

    def beside_record(self) -> ReportTable:
        """Make the table of the mean and the percentiles, recorded and simulated."""
        rows = [
            [name(label), *map(time_cell, reversed(self.both(level)))]
            for label, level in STATISTICS.items()
        ]
        return ReportTable("", [name("Wait"), Cell("Recorded"), Cell("Simulated")], rows)

    def tables(self) -> list[ReportTable]:
        """Make a table of waits for each way of grouping the requests."""
        columns = recorded.COLUMNS if self.has_record else SIMULATED
        tables = []
        for by, rows in kinds_of(self.groups):
            title = f"Waits by {by}"
            if len(rows) > MOST_GROUPS:
                title += f": the first {MOST_GROUPS} of {len(rows):,}"
            tables.append(waits_table(by, rows.head(MOST_GROUPS), columns, title))
        return tables
