"""Means and 95% intervals over the repetitions of each configuration."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from gpuacs.engine.language import Float64s
from gpuacs.results.metrics import REPORTED, asked_percent

ENDS = ("mean", "ci_low", "ci_high")


def label_columns(runs: pl.DataFrame) -> list[str]:
    """Return the columns of the configuration, the variant and the grid's keys."""
    return runs.columns[runs.columns.index("configuration") : runs.columns.index("seed")]


def metric_columns(runs: pl.DataFrame) -> list[str]:
    """Return the metrics of a table of runs: every declared one, and any further percentiles."""
    return [*REPORTED, *(name for name in runs.columns if asked_percent(name) is not None)]


def with_intervals(means: Float64s, deviations: Float64s, counts: Float64s) -> Float64s:
    """Stack the means on the ends of Student's 95% intervals. Those of one value are NaNs."""
    distinct, places = np.unique(counts, return_inverse=True)
    with np.errstate(invalid="ignore"):
        half = stdtrit(distinct - 1, 0.975)[places] * deviations / np.sqrt(counts)
    return np.array([means, means - half, means + half])


def summarise(runs: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each configuration. Unfinished runs are counted, but not averaged."""
    names, labels = metric_columns(runs), label_columns(runs)
    measured = [name for name in names if runs[name].count()]
    values = pl.col(measured).cast(pl.Float64)
    moments = {"mean": values.mean(), "std": values.std(), "count": values.count()}
    grouped = runs.lazy().group_by(labels, maintain_order=True)
    table = grouped.agg(
        pl.len().cast(pl.Int64).alias("runs"),
        (pl.col("status") == "ok").sum().cast(pl.Int64).alias("runs_ok"),
        *(each.name.suffix(f"_{kind}") for kind, each in moments.items()),
    ).collect(engine="in-memory")  # the streaming engine's sums vary from run to run
    columns = []
    for name in names:
        ends = np.full((len(ENDS), len(table)), np.nan)
        if name in measured:
            ends = with_intervals(*(table[f"{name}_{k}"].cast(float).to_numpy() for k in moments))
        pairs = zip(ENDS, ends, strict=True)
        columns += [pl.Series(f"{name}_{end}", each, nan_to_null=True) for end, each in pairs]
    return table.select(*labels, "runs", "runs_ok").hstack(columns)
