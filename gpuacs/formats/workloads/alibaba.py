"""The pod lists of Alibaba's GPU cluster trace (cluster-trace-gpu-v2023)."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.text.header import Header, find_header, folded
from gpuacs.text.numbers import Floats, amounts, counts
from gpuacs.text.source import Source
from gpuacs.text.table import Table, read_table
from gpuacs.text.tally import Mask
from gpuacs.text.times import instants
from gpuacs.text.units import CPU, MEMORY
from gpuacs.workload.assembly import from_jobs, gpu_columns, in_order, stated
from gpuacs.workload.reading import Reading, ReadOptions

SIZES = ("name", "cpu_milli", "memory_mib", "num_gpu")
TIMES = ("creation_time", "scheduled_time", "deletion_time")
COLUMNS = (*SIZES, *TIMES, "gpu_milli", "gpu_spec", "qos")
PRIORITIES = {"BE": 0, "Burstable": 1, "LS": 2, "Guaranteed": 2}  # best effort, latency-sensitive


def header_of(source: Source, options: ReadOptions) -> Header | None:
    return find_header(source, set(map(folded, COLUMNS)), options.style)


def recognises(source: Source, options: ReadOptions) -> bool:
    header = header_of(source, options)
    if not (header and header.has("cpu_milli", "memory_mib")):
        return False
    return header.has("gpu_milli") or header.has("creation_time", "deletion_time")


def times_of(table: Table, is_fill: bool) -> tuple[Floats, Floats, dict[str, Mask]]:
    """Return each pod's arrival and runtime, and the rows to skip. A fill test needs no times."""
    if is_fill:
        return np.zeros(len(table)), np.ones(len(table)), {}
    created, scheduled, deleted = (instants(table, name) for name in TIMES)
    unusable = {
        "with no creation time": np.isnan(created),
        "that were never scheduled": np.isnan(scheduled),
        "with no deletion time": np.isnan(deleted),
        "that were deleted before they were scheduled": deleted < scheduled,
    }
    return created, deleted - scheduled, unusable


def read(source: Source, options: ReadOptions) -> Reading:
    header = header_of(source, options) or Header(())
    for needed, cause in (
        (SIZES, "is not an Alibaba pod list"),
        (() if options.is_fill else TIMES, "has no times to simulate, so it needs workload.fill"),
    ):
        if missing := [name for name in needed if not header.has(name)]:
            raise source.error(f"{cause}: it lacks the columns {', '.join(missing)}")
    table = read_table(source, header, COLUMNS, replace(options.style, is_whole=True))
    names, tally = table.distinct_names("name"), table.tally
    submit, runtime, unusable = times_of(table, options.is_fill)
    cpu, gpu = amounts(table, "cpu_milli", CPU, 1), counts(table, "num_gpu")
    ram = amounts(table, "memory_mib", MEMORY, 2**20)
    kept = tally.skip_rows(unusable | {"with no size": np.isnan(cpu + ram + gpu)})
    each = counts(table, "gpu_milli") / WHOLE_GPU
    is_part = (each > 0) & (each < 1)
    is_spread = (gpu > 1) & (is_part | (gpu % 1 > 0))
    tally.note("pods that ask for parts of several GPUs, and get whole ones", kept & is_spread)
    gpu = np.where(gpu > 1, np.ceil(gpu), np.where(is_part & (gpu == 1), each, gpu))
    rows = in_order(submit, kept)
    priority = table.text("qos").replace_strict(PRIORITIES, default=None, return_dtype=pl.Int64)
    frames = from_jobs(
        tally,
        rows,
        names.gather(rows),
        submit=submit,
        runtime=runtime,
        walltime=runtime if options.is_fill else None,
        cpu=cpu,
        ram=ram,
        more=stated({"qos": table.text("qos"), "priority": priority}),
    )
    models = stated({"gpu_model": table.values("gpu_spec").gather(rows)})
    return Reading(frames.updated(containers=gpu_columns(gpu[rows]) | models), tally)
