"""Batsim's workloads: jobs, and the profiles that say what they do. A resource is a core here."""

import numpy as np

from gpuacs.errors import quoted
from gpuacs.formats.workloads.native import by_name
from gpuacs.scale import CORE, SECOND
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry, numbers
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import CPU, TIME, whole_number
from gpuacs.workload.assembly import from_jobs, in_order
from gpuacs.workload.reading import Machine, Reading, ReadOptions

DELAY_TYPES = ("delay", "delayprofile")  # before Batsim 5, and since
MOST_SECONDS, MOST_CORES = TIME.most // SECOND, CPU.most // CORE


def recognises(source: Source, options: ReadOptions) -> bool:
    has_keys = source.has_keys("jobs", "nb_res|subtime") or source.has_keys("profiles", "type")
    return "{" in source.start and has_keys


def delays(top: Entry, jobs: list[Entry]) -> list[int]:
    profiles, known = top.child("profiles"), {}
    used = [job.need("profile", as_name) for job in jobs]
    for job, name in zip(jobs, used, strict=True):
        if name in known:
            continue
        if not profiles.has(name):
            raise job.error(f"{quoted(name)} is not among the profiles", "profile")
        profile = profiles.child(name)
        if folded(kind := profile.need("type", as_name)) not in DELAY_TYPES:
            raise profile.error(
                f"a profile of type {quoted(kind)} has no fixed runtime, since that depends on "
                "Batsim's platform. Only delay profiles can be simulated."
            )
        known[name] = profile.need("delay", TIME.parse)
    return [known[name] for name in used]


def read(source: Source, options: ReadOptions) -> Reading:
    top = Entry.top(source.document())
    named = by_name(top.entries("jobs"), "job")
    names, jobs, tally = list(named), list(named.values()), RowTally(len(named))
    runtime = np.array(delays(top, jobs), np.int64)
    submit = np.rint(numbers(jobs, "subtime", 0, MOST_SECONDS) * SECOND)
    walltime = np.rint(numbers(jobs, "walltime", -1, MOST_SECONDS, -1) * SECOND)  # -1: no limit
    cores = numbers(jobs, "res", 1, MOST_CORES)
    for row in np.flatnonzero(cores % 1)[:1]:
        raise jobs[row].error("is not a whole number", "res")
    rows = in_order(submit, np.ones(len(jobs), bool))
    frames = from_jobs(
        tally,
        rows,
        [names[row] for row in rows.tolist()],
        submit=submit,
        runtime=runtime,
        walltime=np.where(walltime > 0, walltime, np.nan),
        cpu=cores * CORE,
    )
    size = top.get("nb_res", lambda value: whole_number(value, 1, MOST_CORES), None)
    return Reading(frames, tally, Machine(size) if size else None)
