"""Recognising what sacct prints, and reading its columns."""

import re
from dataclasses import replace

from gpuacs.formats.workloads.plain.columns import BY_FOLDED
from gpuacs.formats.workloads.registry import SACCT_EXPORT
from gpuacs.formats.workloads.sacct import fields, jobcomp, json_export
from gpuacs.formats.workloads.sacct.fields import IDS
from gpuacs.formats.workloads.sacct.free_text import FreeTextParser
from gpuacs.formats.workloads.sacct.records import DETAIL_COLUMNS
from gpuacs.formats.workloads.sacct.unmodelled import UNMODELLED
from gpuacs.text.header import HEADER_LINES, SEPARATORS, Header, find_header, folded, list_names
from gpuacs.text.source import Source
from gpuacs.text.table import Table, read_table
from gpuacs.workload.reading import ReadOptions
from gpuacs.workload.schema import LABELS

TIMES = ("submit", "start", "end", "elapsed", "elapsedraw", "timelimit", "timelimitraw")
COLUMNS = (*IDS, *TIMES, "cluster", "state", "nodelist", *fields.SIZE_COLUMNS)
PLAIN_ONLY = BY_FOLDED.keys() - {*COLUMNS, "jobname", "container"}
SLURM_ONLY = set(COLUMNS) - BY_FOLDED.keys() - {"cluster", "state", "nodelist", "nnodes"}
XDMOD = (
    *("jobid", "jobidraw", "cluster", "partition", "qos", "account", "group", "gid", "user", "uid"),
    *("submit", "eligible", "start", "end", "elapsed", "exitcode", "state", "nnodes", "ncpus"),
    *("reqcpus", "reqmem", "reqtres", "alloctres", "timelimit", "nodelist", "jobname"),
)
XDMOD_ROW = re.compile(
    r"\s*[0-9](?:[^|\n]*\|){10}[0-9]{4}-(?:[^|\n]*\|){5}[0-9]+:(?:[^|\n]*\|){10}"
)
BARE_ROW = re.compile(r"\s*[0-9][^|\n]*\|.*[0-9]-[0-9]{2}T[0-9]")
DELIMITED = re.compile(r"[A-Za-z]+([^A-Za-z0-9]{1,10})(?:[A-Za-z]+\1)+[A-Za-z]*")
STEP_NAME = re.compile(r'(?m)(^|[,;|\t])"?(batch|extern)"?([,;|\t]|$)')


def with_own_delimiter(source: Source) -> Header | None:
    """Find the header of an export with --delimiter, which may be any characters."""
    for number, line in enumerate(source.start.split("\n", HEADER_LINES)[:HEADER_LINES], 1):
        if (found := DELIMITED.fullmatch(line)) and found[1].strip(' "') not in ("", *SEPARATORS):
            header = Header(tuple(line.split(found[1])), found[1], number)
            if len(set(header.names) & set(COLUMNS)) > 2:
                return header
    return None


def header_of(source: Source, options: ReadOptions) -> Header | None:
    if options.style.titles:
        return find_header(source, COLUMNS, options.style)
    if XDMOD_ROW.match(source.start):
        return Header(XDMOD, "|")
    return with_own_delimiter(source) or find_header(source, COLUMNS, options.style)


def is_as_printed(header: Header) -> bool:
    """Return whether a table is as sacct printed it, without quoting, and was not saved again."""
    return header.separator not in ("", ",", ";", "\t") and not header.quoted


def recognises(source: Source, options: ReadOptions) -> bool:
    if jobcomp.recognises(source) or json_export.recognises(source):
        return True
    if source.start.lstrip().startswith("{"):
        return False
    if not (header := header_of(source, options)):
        return bool(BARE_ROW.match(source.start))
    names = set(header.names)
    is_plain = names & {"runtime", "duration", "cpu", "cpus", "cores"} or (
        names & PLAIN_ONLY and not names & SLURM_ONLY
    )
    is_slurms = names & set(fields.CPU_COLUMNS) or (is_as_printed(header) and names & set(TIMES))
    names_steps = {"Submit", "JobName"} & {*header.titles} and STEP_NAME.search(source.start)
    has_steps = names_steps or ("Submit" in header.titles and is_as_printed(header))
    return bool((names & set(IDS) or has_steps) and is_slurms and not is_plain)


def checked_header(source: Source, options: ReadOptions) -> Header:
    """Find the header, and refuse an export that lacks a column that is needed."""
    if not (header := header_of(source, options)):
        raise source.error(
            "has no header. Name its columns as sacct's --format did, as in "
            "--set workload.columns=JobID,Submit,Elapsed,NCPUS"
        )
    names = set(header.names)
    if not names & set(IDS):
        raise source.error(
            "has no column JobID, which tells jobs from their steps. If it lists no steps, "
            f"set workload.format to table. Otherwise export it with {SACCT_EXPORT}"
        )
    for needed, is_there in (
        ("Submit", "submit" in names),
        (
            "Elapsed, nor Start and End",
            names & {"elapsed", "elapsedraw"} or header.has(*TIMES[1:3]),
        ),
        ("NCPUS, nor AllocTRES", names & set(fields.CPU_COLUMNS)),
    ):
        if not is_there:
            raise source.error(f"has no column {needed}. Export it with {SACCT_EXPORT}")
    return header


def table_of(source: Source, options: ReadOptions) -> Table:
    """Read the columns of one export or jobcomp log."""
    style = replace(options.style, is_whole=True)
    if jobcomp.recognises(source):
        return jobcomp.table_of(source, style)
    if json_export.recognises(source):
        return json_export.table_of(source, style)
    header = checked_header(source, options)
    wanted = (*COLUMNS, "suspended", "eligible", *LABELS, *DETAIL_COLUMNS, *UNMODELLED)
    parse_rows = FreeTextParser(source, header) if is_as_printed(header) else None
    table = read_table(source, header, wanted, style, parse_rows)
    if header.titles == XDMOD and not options.style.titles:
        table.tally.notes.append("there is no header, so the columns are taken as Open XDMoD's")
    if foreign := tuple(title for title in header.titles if folded(title) in PLAIN_ONLY):
        listed = list_names(foreign)
        table.tally.notes.append(f"columns that are not sacct's, and not read: {listed}")
    return table
