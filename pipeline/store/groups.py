"""Who waits, in a sweep of a trace: each run's groups, and each configuration's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuacs.results.groups import LABELS, MEASURES, OTHERS, GroupTotals

GROUPS = "groups"  # the column that has a run's own
KEYS = {"by": pl.String, "group": pl.String}
RUN_GROUPS = pl.List(pl.Struct(KEYS | dict.fromkeys(MEASURES, pl.Float64)))
SHOWN = [name for name in MEASURES if name != "recorded"]
GROUP_SCHEMA = pl.Schema({"configuration": pl.String} | KEYS | dict.fromkeys(SHOWN, pl.Float64))


def groups_column(of_runs: Sequence[GroupTotals | None]) -> pl.Series:
    """Return a column with each run's list of groups, or null if it has none."""
    if not (known := {run: each for run, each in enumerate(of_runs) if each and each.names}):
        return pl.Series(GROUPS, dtype=RUN_GROUPS).clear(len(of_runs))
    measures = np.concatenate([each.measures for each in known.values()])
    columns = {
        "run": np.repeat(list(known), [len(each.names) for each in known.values()]),
        "by": [by for each in known.values() for by in each.by],
        "group": [name for each in known.values() for name in each.names],
        **dict(zip(MEASURES, measures.T, strict=True)),
    }
    rows = pl.DataFrame(columns, nan_to_null=True)
    lists = rows.group_by("run").agg(pl.struct(*KEYS, *MEASURES).alias(GROUPS))
    runs = pl.DataFrame({"run": np.arange(len(of_runs))})
    return runs.join(lists, "run", "left", maintain_order="left")[GROUPS]


def pooled(name: str, count: str) -> pl.Expr:
    """Return the mean over the requests of all the runs, given each run's mean and count."""
    total = pl.col(count).sum()
    return pl.when(total > 0).then((pl.col(name) * pl.col(count)).sum() / total).alias(name)


def summarise_groups(of_runs: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each configuration and group, with sizes ascending and labels by count."""
    runs = of_runs.select("configuration", GROUPS).drop_nulls()
    if runs.is_empty():
        return pl.DataFrame(schema=GROUP_SCHEMA)
    place = pl.int_range(pl.len()).alias("place")
    numbered = runs.with_columns(pl.len().over("configuration").alias("runs"), place)
    rows = (
        numbered.explode(GROUPS).unnest(GROUPS).with_columns(pl.min("place").over("configuration"))
    )
    grouped = rows.lazy().group_by("place", "configuration", *KEYS, maintain_order=True)
    table = grouped.agg(
        pl.col("requests", "accepted").sum() / pl.first("runs"),
        pooled("mean_delay", "accepted"),
        pooled("mean_bounded_slowdown", "accepted"),
        pooled("recorded_mean_delay", "recorded"),
        pl.mean("p95_delay", "recorded_p95_delay"),
        pl.max("max_delay"),
    ).collect(engine="in-memory")  # the streaming engine's sums vary from run to run
    by, group = pl.col("by"), pl.col("group")
    kind = by.cast(pl.Enum(["size", "gpus", *LABELS]))
    least_size = group.str.extract(r"^(\d+)").cast(pl.Float64, strict=False)
    rank = pl.when(by.is_in(LABELS)).then(-pl.col("requests")).otherwise(least_size)
    return table.sort("place", kind, group == OTHERS, rank, group).select(*GROUP_SCHEMA)
