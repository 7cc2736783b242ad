"""A sweep's ranking as a frame, which comparison.csv holds."""

import polars as pl

from pipeline.report.sweep.columns import shown_metrics
from pipeline.report.sweep.ranking import Comparison
from pipeline.report.sweep.tables import verdict
from pipeline.store.statistics import metric_columns

SCHEMA = {
    "configuration": pl.String,
    "condition": pl.String,
    "rank": pl.Int64,
    "ranked_by": pl.String,
    "difference": pl.Float64,
    "difference_ci_low": pl.Float64,
    "difference_ci_high": pl.Float64,
    "p_value": pl.Float64,
    "verdict": pl.String,
    "exact": pl.Boolean,
}


def standing(comparison: Comparison) -> pl.DataFrame:
    """Return each configuration's rank and its difference from the baseline, best first."""
    rows = []
    for group in comparison.groups:
        for entry in group.entries:
            gap, low, high, p = None, None, None, None
            if found := comparison.from_baseline(entry, group):
                gap, p = found.mean, found.p
                if found.half_width is not None:
                    low, high = gap - found.half_width, gap + found.half_width
            said = verdict(comparison, entry, group).text if group.baseline else None
            named = entry.name, group.label or None, entry.rank, comparison.metric
            rows.append((*named, gap, low, high, p, said, entry.is_exact))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def comparison_frame(comparison: Comparison) -> pl.DataFrame:
    """Return a row for each configuration, with every metric that the sweep has a value for.

    The metrics that the report shows come first. Any intervals follow them all.
    """
    summary, shown = comparison.summary, shown_metrics(comparison)
    known = [m for m in metric_columns(comparison.sweep.runs) if summary[f"{m}_mean"].count()]
    metrics = [*dict.fromkeys([*shown, *known])]
    table = standing(comparison).join(
        summary.drop("exact", strict=False), "configuration", maintain_order="left"
    )
    ends = [f"{metric}_ci_{end}" for metric in metrics for end in ("low", "high")]
    ends = [end for end in ends if table.remove("exact")[end].count()]
    return table.select(
        *[*SCHEMA][:4],
        *(pl.col(f"{metric}_mean").alias(metric) for metric in metrics),
        *[*SCHEMA][4:],
        *(column for column in comparison.columns if table[column].count()),
        "runs",
        "runs_ok",
        *(pl.when(~pl.col("exact")).then(end).alias(end) for end in ends),
    )
