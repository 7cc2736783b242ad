"""The columns of a plain table that give no name, time or size, and go to the results."""

import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.text.header import folded
from gpuacs.text.table import COPIED, Table
from gpuacs.workload.schema import LABELS

Others = dict[str, pl.Series]


def as_label(column: pl.Series, name: str) -> pl.Series | None:
    """Return the column with that label's type, or None if a value would be lost or changed."""
    if column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum):
        typed = column.cast(pl.String).cast(LABELS[name], strict=False)
        return typed if typed.null_count() == column.null_count() else None
    return None


def others_of(table: Table, request: Int64s | None) -> tuple[Others, Others]:
    """Return the columns of the requests, and those that differ between a request's rows.

    `request` has each row's first of the same request. A label may stand in any of those rows.
    """
    of_requests: Others = {}
    of_containers: Others = {}
    for column in table.others:
        name = folded(column.name.removeprefix(COPIED))
        label = as_label(column, name) if name in LABELS and name not in of_requests else None
        if label is not None and request is not None:
            rows, stated = pl.DataFrame({"label": label, "request": request}), pl.col("label")
            label = rows.select(stated.fill_null(stated.max().over("request"))).to_series()
        name, values = (column.name, column) if label is None else (name, label)
        if request is None or values.eq_missing(values.gather(request)).all():
            of_requests[name] = values
        else:
            of_containers[column.name] = column
    return of_requests, of_containers
