"""The instances of Alibaba's recommendation services (cluster-trace-gpu-v2025)."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.text.header import Header, find_header, folded
from gpuacs.text.numbers import amounts, counts, first_known
from gpuacs.text.source import Source
from gpuacs.text.table import read_table
from gpuacs.text.times import instants
from gpuacs.text.units import CPU, MEMORY
from gpuacs.workload.assembly import NO_SHARE, from_jobs, gpu_columns, in_order, nullable, stated
from gpuacs.workload.reading import Reading, ReadOptions

SIZES = ("instance_sn", "cpu_request", "memory_request", "gpu_request")
TIMES = ("creation_time", "scheduled_time", "deletion_time")
IGNORED = ("rdma_request", "disk_request")
COLUMNS = (*SIZES, *TIMES, *IGNORED, "role", "app_name", "max_instance_per_node")


def header_of(source: Source, options: ReadOptions) -> Header | None:
    return find_header(source, set(map(folded, COLUMNS)), options.style)


def recognises(source: Source, options: ReadOptions) -> bool:
    header = header_of(source, options)
    return bool(header and header.has("instance_sn", "app_name", "creation_time"))


def read(source: Source, options: ReadOptions) -> Reading:
    """Read the instances. One with no creation or deletion was there before or after the trace."""
    header = header_of(source, options) or Header(())
    if missing := [name for name in (*SIZES, *TIMES) if not header.has(name)]:
        raise source.error(
            f"is not Alibaba's 2025 trace: it lacks the columns {', '.join(missing)}"
        )
    table = read_table(source, header, COLUMNS, replace(options.style, is_whole=True))
    names, tally = table.distinct_names("instance_sn"), table.tally
    created, scheduled, deleted = (instants(table, name) for name in TIMES)
    latest = np.fmax.reduce(np.concatenate((created, scheduled, deleted)), initial=0)
    runtime = np.nan_to_num(deleted, nan=latest) - np.nan_to_num(first_known(scheduled, created))
    cpu, gpu = amounts(table, "cpu_request", CPU), counts(table, "gpu_request")
    table.refuse((gpu > 1) & (gpu % 1 > 0), "gpu_request", NO_SHARE)
    ram = amounts(table, "memory_request", MEMORY, 2**30)
    kept = tally.skip_rows(
        {
            "that were deleted before they were scheduled": runtime < 0,
            "with no size": np.isnan(cpu + ram + gpu),
        }
    )
    submit = np.nan_to_num(created) * (not options.is_fill)
    if not options.is_fill:
        tally.note("instances from before the trace, which arrive at 0", kept & np.isnan(created))
        tally.note("instances that outlast the trace, and end with it", kept & np.isnan(deleted))
    if ignored := [name for name in IGNORED if table.has(name)]:
        tally.notes.append(f"resources that are ignored: {', '.join(ignored)}")
    rows = in_order(submit, kept)
    frames = from_jobs(
        tally, rows, names.gather(rows), submit=submit, runtime=runtime, cpu=cpu, ram=ram
    )
    most, parts = counts(table, "max_instance_per_node"), map(table.text, ("app_name", "role"))
    places = {
        "app": pl.select(pl.concat_str(parts, separator="/", ignore_nulls=True)).to_series(),
        "max_per_server": nullable(np.where(most >= 1, most, np.nan)),
    }
    further = stated({name: each.gather(rows) for name, each in places.items()})
    return Reading(frames.updated(containers=gpu_columns(gpu[rows]) | further), tally)
