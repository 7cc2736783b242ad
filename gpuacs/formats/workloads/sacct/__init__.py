"""Slurm's accounting records, as `sacct --parsable2` prints them."""

from itertools import chain

import numpy as np
import polars as pl

from gpuacs.formats.workloads.sacct import fields, layout, unmodelled
from gpuacs.formats.workloads.sacct.clock import JobTimes
from gpuacs.formats.workloads.sacct.layout import recognises as recognises
from gpuacs.formats.workloads.sacct.machine import smallest_machine
from gpuacs.formats.workloads.sacct.records import records
from gpuacs.scale import CORE, SECOND
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.workload.assembly import from_jobs, in_order, nullable, stated
from gpuacs.workload.reading import Machine, Reading, ReadOptions
from gpuacs.workload.schema import OPTIONAL


def read(source: Source, options: ReadOptions) -> Reading:
    """Read one or several exports, and infer the size of their machine from the jobs."""
    tables, tally = [layout.table_of(each, options) for each in source.each], RowTally()
    jobs, zone = records(tables, tally), options.style.timezone
    if not zone and jobs["is_local"].n_unique() > 1:
        raise source.error(
            "some of the files that are given with it have local times, and some do not. "
            "Set workload.timezone to the zone of the local ones."
        )
    log = JobTimes.of(jobs)
    clocks = log.clocks(zone)
    times = log.to_utc(clocks[0])
    runtime = log.runtime(times)
    kept = tally.skip_rows({"with no runtime": runtime < 0})
    rows = in_order(times.submit, kept)
    cores, ram, gpu, limit = (jobs[name].to_numpy() for name in ("cores", "ram", "gpu", "limit"))
    epoch = int(times.submit[rows[0]]) if len(rows) else 0
    held = jobs["eligible"].to_numpy() - log.times.submit
    jobs = jobs.with_columns(
        array=pl.col("id").str.extract("^(.+)_[0-9]+$"),
        eligible=nullable(np.where(held > 2 * SECOND, times.submit + held - epoch, np.nan)),
        recorded_start=nullable(np.maximum(times.start, times.submit) - epoch),
    )
    frames = from_jobs(
        tally,
        rows,
        fields.unique_names(jobs["id"].gather(rows), tally),
        submit=times.submit - epoch,
        runtime=runtime,
        walltime=np.where(limit > 0, limit, np.nan),
        cpu=cores * CORE,
        ram=ram,
        gpu=gpu,
        more=stated({name: jobs[name] for name in OPTIONAL if name in jobs}),
    )
    log.note(clocks, times, zone, tally)
    unmodelled.note(jobs.filter(kept), tally)
    if not all(each.has("start") for each in tables):
        return Reading(frames, tally, epoch=epoch)
    # Jobs that seem to overlap may not have, if the clocks went back.
    going_back = (c for c in clocks[1:] if any(change.shift < 0 for change in c.changes))
    allocated = map(log.allocated, chain([times], map(log.to_utc, going_back)))
    sizes = [[smallest_machine(each, held * kept) for held in (cores, gpu)] for each in allocated]
    machine = Machine(*map(min, zip(*sizes, strict=True)))
    gpus = f" and {machine.gpus:,} GPUs" if machine.gpus else ""
    tally.notes.append(
        f"its machine is taken as the most that jobs held at once: {machine.cores:,} cores{gpus}"
    )
    return Reading(frames, tally, machine, epoch)
