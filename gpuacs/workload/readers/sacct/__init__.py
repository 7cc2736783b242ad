"""Slurm's accounting records, as `sacct --parsable2` prints them."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.scale import CORE
from gpuacs.text.header import Header, find_header, folded
from gpuacs.text.numbers import Floats, first_known
from gpuacs.text.source import Source
from gpuacs.text.table import Table, mask, read_table
from gpuacs.text.tally import Mask
from gpuacs.text.times import MINUTE, durations, elapsed, instants, refuse_serial_days
from gpuacs.workload.assembly import from_jobs, in_order
from gpuacs.workload.readers.plain.columns import BY_FOLDED
from gpuacs.workload.readers.sacct import fields
from gpuacs.workload.reading import Machine, Options, Reading

IDS = ("jobid", "jobidraw")
TIMES = ("submit", "start", "end", "elapsed", "elapsedraw", "timelimit", "timelimitraw")
COLUMNS = (*IDS, *TIMES, "cluster", "state", "nodelist", *fields.SIZE_COLUMNS)
PLAIN_ONLY = BY_FOLDED.keys() - {*COLUMNS, "jobname", "container"}
SLURM_ONLY = set(COLUMNS) - BY_FOLDED.keys() - {"cluster", "state", "nodelist", "nnodes"}
FREE_TEXT = {"jobname", "constraints", "submitline", "workdir", "extra", "stdin", "stdout"}
FREE_TEXT |= {"stderr", "comment", "admincomment", "systemcomment"}
XDMOD = (
    *("jobid", "jobidraw", "cluster", "partition", "qos", "account", "group", "gid", "user", "uid"),
    *("submit", "eligible", "start", "end", "elapsed", "exitcode", "state", "nnodes", "ncpus"),
    *("reqcpus", "reqmem", "reqtres", "alloctres", "timelimit", "nodelist", "jobname"),
)
XDMOD_ROW = re.compile(
    r"\s*[0-9](?:[^|\n]*\|){10}[0-9]{4}-(?:[^|\n]*\|){5}[0-9]+:(?:[^|\n]*\|){10}"
)
BARE_ROW = re.compile(r"\s*[0-9][^|\n]*\|.*[0-9]-[0-9]{2}T[0-9]")
NO_SPAN = r"(?i)^(unlimited|partition_limit|invalid|infinite)$"
WAITING = r"(?i)^(CA|PENDING|PD|DEADLINE|DL)"  # or cancelled, perhaps before it began
UNFINISHED = r"(?i)^(RUNNING|SUSPENDED|COMPLETING|CONFIGURING|R|S)$"
EXPORT = "sacct --parsable2 --format=JobID,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES"


def header_of(source: Source, options: Options) -> Header | None:
    if not options.style.titles and XDMOD_ROW.match(source.start):
        return Header(XDMOD, "|")
    return find_header(source, COLUMNS, options.style)


def recognises(source: Source, options: Options) -> bool:
    if not (header := header_of(source, options)):
        return bool(BARE_ROW.match(source.start))
    names = set(header.names)
    is_plain = names & {"runtime", "duration", "cpu", "cpus", "cores"} or (
        names & PLAIN_ONLY and not names & SLURM_ONLY
    )
    is_slurms = names & set(fields.CPU_COLUMNS) or (header.separator == "|" and names & set(TIMES))
    return bool(names & set(IDS) and is_slurms and not is_plain)


def checked_header(source: Source, options: Options) -> Header:
    if not (header := header_of(source, options)):
        raise source.error(
            "has no header. Name its columns as sacct's --format did, as in "
            "--set workload.columns=JobID,Submit,Elapsed,NCPUS"
        )
    names = set(header.names)
    for needed, is_there in (
        ("JobID", names & set(IDS)),
        ("Submit", "submit" in names),
        (
            "Elapsed, nor Start and End",
            names & {"elapsed", "elapsedraw"} or header.has(*TIMES[1:3]),
        ),
        ("NCPUS, nor AllocTRES", names & set(fields.CPU_COLUMNS)),
    ):
        if not is_there:
            raise source.error(f"has no column {needed}. Export it with {EXPORT}")
    return header


def without_steps(table: Table, id_column: str) -> Table:
    ids = table.names(id_column)
    is_step = mask(ids.str.contains(r"^[^.]+\.[^.]"))
    if table.has("timelimit"):  # a spreadsheet saves the step 7.0 as 7, but a step has no limit
        is_step |= mask(~ids.is_first_distinct() & table.text("timelimit").is_null())
    has_job = mask(ids.str.replace(r"\..*", "").is_in(ids.filter(~is_step).implode()))
    steps = {"that are job steps": is_step & has_job, "that are steps of unlisted jobs": is_step}
    return table.where(table.tally.sift(steps))


def spans(table: Table, *names: str, unit: float | None = None) -> Floats:
    """From the first of these columns that has one."""
    choices = []
    for name in names:
        if (cells := table.column(name)).dtype == pl.String:
            cells = cells.str.replace(NO_SPAN, "")
        choices.append(durations(table.with_column(name, cells), name, unit, slurm=True))
    return first_known(*choices)


def usable(
    table: Table, ids: pl.Series, submit: Floats, start: Floats, runtime: Floats, cores: Floats
) -> Mask:
    state = table.text("state")
    is_waiting = mask(state.str.contains(WAITING)) | mask(ids.str.contains("[", literal=True))
    no_start = mask(table.text("nodelist") == "None assigned") | (
        np.isnan(start) & table.has("start")
    )
    no_end = mask(table.text("end").str.to_lowercase() == "unknown") & mask(state.is_null())
    kept = table.tally.sift(
        {
            "that never started": no_start | (is_waiting & ~(runtime > 0)),
            "that had not ended": mask(state.str.contains(UNFINISHED)) | no_end,
            "with no submit time": np.isnan(submit),
            "with no runtime": ~(runtime >= 0),
            "with no size": ~(cores > 0),
        }
    )
    # A job that was still running in one export is not repeated by its whole record in the next.
    keys = {"id": ids, "cluster": table.text("cluster"), "submit": submit, "start": start}
    is_first = mask(pl.DataFrame(keys | {"kept": kept}).to_struct().is_first_distinct())
    return kept & table.tally.sift({"that repeat an earlier row": kept & ~is_first})


def peak(start: Floats, runtime: Floats, amounts: Floats) -> int:
    """The most that the jobs held at once, and no less than any one of them needs."""
    amounts, held = np.nan_to_num(amounts), ~np.isnan(start)
    times = np.concatenate(((start + runtime)[held], start[held]))  # at one instant, ends first
    changes = np.concatenate((-amounts[held], amounts[held]))[np.argsort(times, kind="stable")]
    return int(max(np.cumsum(changes).max(initial=0), amounts.max(initial=0)))


def read(source: Source, options: Options) -> Reading:
    header = checked_header(source, options)
    is_as_printed = header.separator == "|" and not header.quoted
    style = replace(options.style, is_whole=True)
    table = read_table(source, header, COLUMNS, style, FREE_TEXT if is_as_printed else None)
    id_column, tally = next(filter(table.has, IDS)), table.tally
    if header.titles == XDMOD and not options.style.titles:
        tally.notes.append("there is no header, so the columns are taken as Open XDMoD's")
    if foreign := tuple(title for title in header.titles if folded(title) in PLAIN_ONLY):
        tally.notes.append(
            f"columns that are not sacct's, and not read: {Header(foreign).listed()}"
        )
    table = without_steps(table, id_column)
    submit, start = instants(table, "submit"), instants(table, "start")
    refuse_serial_days(table, "submit", submit)
    runtime = elapsed(table, "start", "end", spans(table, "elapsedraw", "elapsed"))
    limit = spans(table, "timelimit", "timelimitraw", unit=MINUTE)
    cores, ram, gpu = fields.sizes(table)
    kept = usable(table, table.text(id_column), submit, start, runtime, cores)
    rows, names = fields.tasks(table, id_column, in_order(submit, kept))
    first = submit[rows[0]] if len(rows) else 0
    workload = from_jobs(
        tally,
        rows,
        names,
        submit=submit - first,
        runtime=runtime,
        walltime=np.where(limit > 0, limit, np.nan),
        cpu=cores * CORE,
        ram=ram,
        gpu=gpu,
    )
    if not table.has("start"):
        return Reading(workload, tally)
    machine = Machine(*(peak(start[rows], runtime[rows], held[rows]) for held in (cores, gpu)))
    gpus = f" and {machine.gpus:,} GPUs" if machine.gpus else ""
    tally.notes.append(
        f"its machine is taken as the most that jobs held at once: {machine.cores:,} cores{gpus}"
    )
    return Reading(workload, tally, machine)
