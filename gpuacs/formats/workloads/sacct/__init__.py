"""Slurm's accounting records, as `sacct --parsable2` or `sacct --json` prints them."""

from itertools import chain

import numpy as np

from gpuacs.formats.workloads.sacct import layout, unmodelled
from gpuacs.formats.workloads.sacct.clock import JobTimes
from gpuacs.formats.workloads.sacct.layout import recognises as recognises
from gpuacs.formats.workloads.sacct.machine import smallest_machine
from gpuacs.formats.workloads.sacct.records import records
from gpuacs.formats.workloads.sacct.requests import requests_of
from gpuacs.scale import SECOND
from gpuacs.text.numbers import first_known
from gpuacs.text.source import Source
from gpuacs.text.table import check_memory
from gpuacs.text.tally import RowTally
from gpuacs.workload.assembly import nullable
from gpuacs.workload.reading import Machine, Reading, ReadOptions

RECORD_BYTES = 1250  # of memory, beyond that of its cells
LATEST_PROMPT = 2 * SECOND  # a job that was Eligible this soon after its Submit was not held


def read(source: Source, options: ReadOptions) -> Reading:
    """Read one or several exports, and infer the size of their machine from the jobs."""
    tables, tally = [layout.table_of(each, options) for each in source.each], RowTally()
    check_memory(source, sum(map(len, tables)), RECORD_BYTES)
    jobs, zone = records(tables, tally, not options.independent_jobs), options.style.timezone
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
    epoch = int(times.submit[kept].min()) if kept.any() else 0
    held = jobs["eligible"].to_numpy() - log.times.submit
    held = np.where(times.submit + held > times.start, times.start - times.submit, held)
    in_utc = {
        "submit": times.submit,
        "eligible": np.where(held > LATEST_PROMPT, times.submit + held, np.nan),
        "recorded_start": np.maximum(times.start, times.submit),
        "end": first_known(times.end, times.start + runtime),
    }
    timed = jobs.with_columns(
        **{name: nullable(each - epoch) for name, each in in_utc.items()}, runtime=nullable(runtime)
    )
    frames = requests_of(timed.filter(kept), options.independent_jobs, tally)
    cores, gpu = jobs["cores"].to_numpy(), jobs["gpu"].to_numpy()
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
