"""OpenDC traces: their tasks, which hold all that they ask for, and those tasks' CPU usage."""

import os

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.storage.urls import local_file
from gpuacs.text.header import Header, find_header, folded
from gpuacs.text.numbers import COUNT, Floats, amounts, counts, unrounded, within_limit
from gpuacs.text.source import Source
from gpuacs.text.table import Table, mask, read_table
from gpuacs.text.times import durations, instants
from gpuacs.text.units import CPU, MEMORY
from gpuacs.workload.arrays import Workload
from gpuacs.workload.assembly import from_jobs, in_order
from gpuacs.workload.reading import Reading, ReadOptions

NEEDED = ("id", "submission_time", "duration", "cpu_count", "mem_capacity")
COLUMNS = (*NEEDED, "gpu_count", "deadline", "parents", "cpu_usage")
MILLISECOND = 1000
EPOCH_SECONDS = 10**9, 2**31  # the years 2001 to 2038
MOST_MIB_A_CORE = 2**17


def header_of(source: Source, options: ReadOptions) -> Header | None:
    return find_header(source, set(map(folded, COLUMNS)), options.style)


def is_fragments(header: Header) -> bool:
    """Return whether a table is a trace's usage, and not its tasks."""
    return header.has("id", "duration", "cpu_usage") and len(header.titles) <= 5


def recognises(source: Source, options: ReadOptions) -> bool:
    header = header_of(source, options)
    return bool(header and (header.has("cpu_count", "mem_capacity") or is_fragments(header)))


def memory(table: Table, cpu: Floats) -> Floats:
    """Read each task's memory in bytes. OpenDC documents MiB, but some of its traces hold KiB."""
    ram = unrounded(table, "mem_capacity", MEMORY, 2**20)
    sized = (cpu > 0) & (ram > 0)
    if sized.any() and np.median(ram[sized] / cpu[sized]) * 1000 > MOST_MIB_A_CORE * 2**20:
        table.tally.notes.append("mem_capacity is read as KiB: as MiB it is over 128GiB a core")
        ram = ram / 1024
    return np.rint(within_limit(table, "mem_capacity", ram, MEMORY))


def read(source: Source, options: ReadOptions) -> Reading:
    header = header_of(source, options) or Header(())
    if is_fragments(header):
        raise source.error(
            "holds an OpenDC trace's usage, with no times of arrival. Give its tasks.parquet."
        )
    if missing := [name for name in NEEDED if not header.has(name)]:
        raise source.error(f"is not OpenDC's tasks: it lacks the columns {', '.join(missing)}")
    table = read_table(source, header, COLUMNS, options.style)
    names, tally = table.distinct_names("id"), table.tally
    submit = instants(table, "submission_time", MILLISECOND)
    deadline = instants(table, "deadline", MILLISECOND)
    runtime, cpu = durations(table, "duration", MILLISECOND), amounts(table, "cpu_count", CPU)
    ram, gpu = memory(table, cpu), np.ceil(counts(table, "gpu_count"))
    kept = tally.skip_rows(
        {
            "with no submit time": np.isnan(submit),
            "with no runtime": np.isnan(runtime),
            "with no size": np.isnan(cpu) | np.isnan(ram),
        }
    )
    if (parents := table.column("parents")).dtype == pl.List:
        tally.note("tasks that do not wait for their parents", kept & mask(parents.list.len() > 0))
    if kept.any() and EPOCH_SECONDS[0] < submit[kept].min() / MILLISECOND < EPOCH_SECONDS[1]:
        tally.notes.append("submission_time is read as milliseconds, though it looks like seconds")
    rows = in_order(submit, kept)
    first = submit[rows[0]] if len(rows) else 0
    frames = from_jobs(
        tally,
        rows,
        names.gather(rows),
        submit=submit - first,
        runtime=runtime,
        deadline=np.where(deadline > 0, np.maximum(deadline - first, 0), np.nan),
        cpu=cpu,
        ram=ram,
        gpu=gpu,
    )
    return Reading(frames, tally)


def read_columns(source: Source, options: ReadOptions, *names: str) -> Table:
    header = header_of(source, options)
    if not header or not header.has(*names):
        raise source.error(f"needs the columns {', '.join(names)}, to tell tasks' usage by")
    return read_table(source, header, names, options.style)


def read_usage(tasks: Source, options: ReadOptions, workload: Workload) -> Int64s | None:
    """Read each task's mean usage in millicores, or None if no fragments lie beside the tasks.

    A task without fragments uses all its cores.
    """
    path = tasks.path.with_name(f"fragments{tasks.path.suffix}")
    if tasks.held or not os.path.lexists(local_file(path)):
        return None
    table = read_columns(Source(path, tasks.limit), options, "id", "duration", "cpu_usage")
    time, mhz = durations(table, "duration", MILLISECOND), unrounded(table, "cpu_usage", COUNT, 1)
    fragments = pl.DataFrame({"id": table.names("id"), "time": time, "cycles": time * mhz})
    means = fragments.drop_nans().group_by("id").agg(mhz=pl.sum("cycles") / pl.sum("time"))
    table = read_columns(tasks, options, "id", "cpu_capacity")
    most = pl.DataFrame(
        {"id": table.names("id"), "most": unrounded(table, "cpu_capacity", COUNT, 1)}
    )
    known = pl.DataFrame({"id": workload.request_names}).join(
        most.join(means, on="id"), on="id", how="left", maintain_order="left"
    )
    share = np.nan_to_num((known["mhz"] / known["most"]).to_numpy(), nan=1).clip(0, 1)
    usage: Int64s = np.ceil(np.round(share * workload.cpu_max, 6)).astype(np.int64)
    return usage
