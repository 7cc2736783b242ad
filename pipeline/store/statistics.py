"""Means and 95% intervals over the repetitions of each configuration."""

import polars as pl
from scipy.special import stdtrit

from gpuacs.results.metrics import REPORTED, asked_percent


def label_columns(runs: pl.DataFrame) -> list[str]:
    """Return the columns of the configuration, the variant and the grid's keys."""
    return runs.columns[runs.columns.index("configuration") : runs.columns.index("seed")]


def metric_columns(runs: pl.DataFrame) -> list[str]:
    """Return the metrics of a table of runs: every declared one, and any further percentiles."""
    return [*REPORTED, *(name for name in runs.columns if asked_percent(name) is not None)]


def half_width(values: pl.Expr, most: int) -> pl.Expr:
    """Return half of Student's 95% interval for the mean of 2 to `most` values, or else null."""
    counts = range(2, most + 1)
    quantiles = pl.Series([None, None, *stdtrit([n - 1 for n in counts], 0.975)], dtype=pl.Float64)
    return pl.lit(quantiles).gather(values.count()).first() * values.std() / values.count().sqrt()


def summarise(runs: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each configuration. Unfinished runs are counted, but not averaged."""
    most = int(runs.group_by("configuration").len()["len"].max())  # type: ignore[arg-type]
    columns = [
        pl.len().cast(pl.Int64).alias("runs"),
        (pl.col("status") == "ok").sum().cast(pl.Int64).alias("runs_ok"),
    ]
    for name in metric_columns(runs):
        values = pl.col(name).cast(pl.Float64)
        mean, half = values.mean(), half_width(values, most)
        columns += [
            mean.alias(f"{name}_mean"),
            (mean - half).alias(f"{name}_ci_low"),
            (mean + half).alias(f"{name}_ci_high"),
        ]
    grouped = runs.lazy().group_by(label_columns(runs), maintain_order=True).agg(columns)
    return grouped.collect(engine="in-memory")  # the streaming engine's sums vary from run to run
