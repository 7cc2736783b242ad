"""The mean CPU usage of an OpenDC trace's tasks, from the fragments beside them."""

import os

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.formats.workloads.opendc import MILLISECOND, header_of
from gpuacs.text.numbers import COUNT, unrounded
from gpuacs.text.source import Source
from gpuacs.text.table import Table, read_table
from gpuacs.text.times import durations
from gpuacs.workload.arrays import Workload
from gpuacs.workload.reading import ReadOptions


def columns_of(source: Source, options: ReadOptions, *names: str) -> Table:
    header = header_of(source, options)
    if not header or not header.has(*names):
        raise source.error(f"needs the columns {', '.join(names)}, to tell tasks' usage by")
    return read_table(source, header, names, options.style)


def read(tasks: Source, options: ReadOptions, workload: Workload) -> Int64s | None:
    """In millicores; None if there are no fragments. A task without any uses all its cores."""
    path = tasks.path.with_name(f"fragments{tasks.path.suffix}")
    if tasks.held or not os.path.lexists(path):
        return None
    table = columns_of(Source(path, tasks.limit), options, "id", "duration", "cpu_usage")
    time, mhz = durations(table, "duration", MILLISECOND), unrounded(table, "cpu_usage", COUNT, 1)
    fragments = pl.DataFrame({"id": table.names("id"), "time": time, "cycles": time * mhz})
    means = fragments.drop_nans().group_by("id").agg(mhz=pl.sum("cycles") / pl.sum("time"))
    table = columns_of(tasks, options, "id", "cpu_capacity")
    most = pl.DataFrame(
        {"id": table.names("id"), "most": unrounded(table, "cpu_capacity", COUNT, 1)}
    )
    known = pl.DataFrame({"id": workload.request_names}).join(
        most.join(means, on="id"), on="id", how="left", maintain_order="left"
    )
    share = np.nan_to_num((known["mhz"] / known["most"]).to_numpy(), nan=1).clip(0, 1)
    usage: Int64s = np.ceil(np.round(share * workload.cpu_max, 6)).astype(np.int64)
    return usage
