"""The pod lists of Alibaba's GPU cluster trace (cluster-trace-gpu-v2023)."""

from dataclasses import replace

import numpy as np

from gpuacs.text.header import Header, find_header, folded, list_names
from gpuacs.text.numbers import amounts, counts
from gpuacs.text.source import Source
from gpuacs.text.table import mask, read_table
from gpuacs.text.times import instants
from gpuacs.text.units import CPU, MEMORY
from gpuacs.workload.assembly import from_jobs, in_order
from gpuacs.workload.reading import Reading, ReadOptions

SIZES = ("name", "cpu_milli", "memory_mib", "num_gpu")
TIMES = ("creation_time", "scheduled_time", "deletion_time")
COLUMNS = (*SIZES, *TIMES, "gpu_milli", "gpu_spec", "qos")


def header_of(source: Source, options: ReadOptions) -> Header | None:
    return find_header(source, set(map(folded, COLUMNS)), options.style)


def recognises(source: Source, options: ReadOptions) -> bool:
    header = header_of(source, options)
    if not (header and header.has("cpu_milli", "memory_mib")):
        return False
    return header.has("gpu_milli") or header.has("creation_time", "deletion_time")


def read(source: Source, options: ReadOptions) -> Reading:
    header = header_of(source, options) or Header(())
    for needed, cause in (
        (SIZES, "is not an Alibaba pod list"),
        (TIMES, "has no times to simulate"),
    ):
        if missing := [name for name in needed if not header.has(name)]:
            raise source.error(f"{cause}: it lacks the columns {', '.join(missing)}")
    table = read_table(source, header, COLUMNS, replace(options.style, is_whole=True))
    names, tally = table.distinct_names("name"), table.tally
    created, scheduled, deleted = (instants(table, name) for name in TIMES)
    cpu, gpu = amounts(table, "cpu_milli", CPU, 1), counts(table, "num_gpu")
    ram = amounts(table, "memory_mib", MEMORY, 2**20)
    kept = tally.skip_rows(
        {
            "with no creation time": np.isnan(created),
            "that were never scheduled": np.isnan(scheduled),
            "with no deletion time": np.isnan(deleted),
            "that were deleted before they were scheduled": deleted < scheduled,
            "with no size": np.isnan(cpu) | np.isnan(ram) | np.isnan(gpu),
        }
    )
    is_part = (gpu > 0) & ((counts(table, "gpu_milli") % 1000 > 0) | (gpu % 1 > 0))
    tally.note("pods that ask for part of a GPU, rounded up to a whole one", kept & is_part)
    has_model = mask(table.values("gpu_spec").is_not_null())
    tally.note("pods whose choice of GPU model is ignored", kept & has_model)
    if len(classes := table.values("qos").filter(kept).drop_nulls().unique().sort()) > 1:
        named = list_names(classes.to_list())
        tally.notes.append(f"qos is ignored, so no pod goes before or preempts another: {named}")
    rows = in_order(created, kept)
    frames = from_jobs(
        tally,
        rows,
        names.gather(rows),
        submit=created,
        runtime=deleted - scheduled,
        cpu=cpu,
        ram=ram,
        gpu=np.ceil(gpu),
        more={"qos": table.text("qos")} if table.has("qos") else {},
    )
    return Reading(frames, tally)
