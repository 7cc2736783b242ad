"""A plain table's columns of amounts beyond sizes and times: resources, and network traffic."""

import numpy as np
import polars as pl

from gpuacs.formats.workloads.plain.columns import BYTES, TIMES
from gpuacs.text.header import folded
from gpuacs.text.numbers import COUNT, amounts, unrounded
from gpuacs.text.table import COPIED, Table
from gpuacs.text.times import durations
from gpuacs.text.units import MEMORY
from gpuacs.workload.assembly import nullable
from gpuacs.workload.schema import RESOURCE

WITH_UNITS = {  # by the folded title
    folded(f"{name}_{unit}"): (name, size)
    for name, units in (("iteration_size", BYTES), ("iteration_time", TIMES))
    for unit, size in (("", None), *units.items())
}


def as_amounts(table: Table, column: pl.Series) -> pl.Series | None:
    """Read a column under its declared name, or return None if it is none of these."""
    title = column.name.removeprefix(COPIED)
    name, unit = WITH_UNITS.get(folded(title), ("", None))
    is_resource = title.lower().startswith(RESOURCE)
    if not (name or is_resource or folded(title) == "networkshare"):
        return None
    table = table.with_column(title, column)
    if name == "iteration_size":
        return nullable(amounts(table, title, MEMORY, unit)).alias(name)
    if name:
        return nullable(durations(table, title, unit)).alias(name)
    values = unrounded(table, title, COUNT, 1)
    if not is_resource:
        table.refuse(values > 1, title, "is not a share from 0 to 1")
        return pl.Series("network_share", values, nan_to_null=True)
    table.refuse((values % 1 > 0) | (values > 10**15), title, "is not a whole number up to 10^15")
    return nullable(np.nan_to_num(values)).alias(RESOURCE + title[len(RESOURCE) :].strip())
