"""A plain table, with a row for each job or for each container."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.formats.workloads.plain.columns import BY_FOLDED, SIZE_WORDS, Column, match_columns
from gpuacs.formats.workloads.plain.containers import (
    NamedColumns,
    check_one_server,
    container_columns,
    per_request,
    request_names,
    split_other_columns,
)
from gpuacs.formats.workloads.plain.dependencies import with_dependencies
from gpuacs.formats.workloads.plain.job_table import JobTable
from gpuacs.text.header import Header, find_header, folded, list_names, widest_header
from gpuacs.text.numbers import Floats, counts
from gpuacs.text.source import Source
from gpuacs.text.table import COPIED, join_tables, mask, read_table
from gpuacs.text.tally import RowTally
from gpuacs.text.units import CPU, MEMORY
from gpuacs.workload.assembly import (
    NO_SHARE,
    from_jobs,
    gpu_columns,
    in_order,
    nullable,
    stated,
    whole,
)
from gpuacs.workload.reading import Reading, ReadOptions
from gpuacs.workload.schema import frame_of

SIZES = {"cpu", "cpu_max", "ram", "ram_max", "gpu"}
TIMING = {"submit", "start", "end", "runtime", "walltime", "deadline"}
STARTS = [name for name, meaning in BY_FOLDED.items() if meaning.quantity == "start"]
OTHER_TIMES = {  # and the titles of their columns
    "eligible": ["eligible", "eligible_time"],
    "not_before": ["not_before"],
    "recorded_start": ["recorded_start", *STARTS],
}
ONLY_COPIED = "columns that are only copied to the results"


def header_of(source: Source, options: ReadOptions) -> Header | None:
    mapped = {folded(title) for _, title in options.column_map if title}
    return find_header(source, BY_FOLDED.keys() | mapped, options.style)


def recognises(source: Source, options: ReadOptions) -> bool:
    return header_of(source, options) is not None


def columns_in_use(found: dict[str, Column], is_submit_mapped: bool) -> dict[str, Column]:
    """Drop the columns that are not needed. A start may stand for submit, and a pod for id."""
    columns, idle = dict(found), set[str]()
    if "start" in found and not is_submit_mapped:
        columns.setdefault("submit", found["start"])
    if "pod" in found:
        columns.setdefault("id", found["pod"])
    if "runtime" in found or not {"start", "end"} <= found.keys():
        idle |= {"start", "end"}
    if "id" not in columns:
        idle.add("container")
    return {key: column for key, column in columns.items() if key not in idle}


def columns_of(source: Source, header: Header, options: ReadOptions) -> dict[str, Column]:
    """Return the column of each quantity, and refuse a table that lacks times or sizes."""
    try:
        columns = match_columns(header, options.column_map)
    except ValueError as error:
        raise source.error(str(error)) from None
    is_submit_mapped = any(
        BY_FOLDED[folded(key)].quantity == "submit" for key, _ in options.column_map
    )
    columns = columns_in_use(columns, is_submit_mapped)

    def missing(what: str, remedy: str) -> Exception:
        return source.error(
            f"has no {what} among its columns ({list_names(header.titles)}). "
            f"If one has another name, set workload.columns.{remedy}."
        )

    if options.is_fill:
        columns = {key: column for key, column in columns.items() if key not in TIMING}
    elif not columns.keys() & {"runtime", "walltime", "end"}:
        raise missing("times: no runtime or walltime", "runtime=NAME")
    if not columns.keys() & SIZES:
        raise missing("sizes: no cpu, ram or gpu", "cpu=NAME")
    is_timed = "submit" in columns or is_submit_mapped or options.is_fill
    if not is_timed and unread_titles(header, columns):
        raise missing("submit times", "submit=NAME (or =null, for all at once)")
    return columns


def unread_titles(header: Header, columns: dict[str, Column]) -> tuple[str, ...]:
    read = {"", *(folded(column.title) for column in columns.values())}
    return tuple(title for title in header.titles if folded(title) not in read)


def notes_on_times(columns: dict[str, Column]) -> Iterator[str]:
    """Yield notes on what stands in for a missing column of times."""
    if "submit" not in columns:
        yield "there are no submit times, so all requests arrive at 0"
    elif (named := BY_FOLDED.get(folded(columns["submit"].title))) and named.quantity == "start":
        yield "requests arrive at their start times"
    if not columns.keys() & {"runtime", "end"}:
        yield "there are no runtimes, so each request runs for its walltime"


def notes_on(header: Header, columns: dict[str, Column], copied: set[str]) -> Iterator[str]:
    """Yield notes on the columns that are only copied."""
    titles = tuple(title for title in unread_titles(header, columns) if folded(title) in copied)
    if sizes := tuple(filter(SIZE_WORDS.search, titles)):
        advice = "though they may bear on a job's size (workload.columns)"
        yield f"{ONLY_COPIED}, {advice}: {list_names(sizes)}"
    if others := tuple(title for title in titles if title not in sizes):
        yield f"{ONLY_COPIED}: {list_names(others)}"


def read_file(source: Source, options: ReadOptions) -> JobTable:
    if not (header := header_of(source, options) or widest_header(source)):
        raise source.error("is not a table: no line has cells between commas, semicolons or tabs")
    columns = columns_of(source, header, options)
    titles = (each.title for each in columns.values())
    return JobTable(read_table(source, header, titles, options.style, keep_others=True), columns)


def join_files(parts: list[JobTable]) -> JobTable:
    """Join the rows of several files, which must give the same quantities in the same columns."""
    first = parts[0]
    for part in parts[1:]:
        for quantity in first.columns | part.columns:
            if folded(first[quantity].title) != folded(part[quantity].title):
                ours, theirs = (
                    f"the column {each.table.title(title)}" if title else "no column"
                    for each, title in (
                        (part, part[quantity].title),
                        (first, first[quantity].title),
                    )
                )
                raise part.table.source.error(
                    f"has {ours} for {quantity}, but {first.table.source.path.name} has {theirs}. "
                    "Tables that are read as one need the same columns."
                )
    return JobTable(
        join_tables([part.table for part in parts], "id" in first.columns), first.columns
    )


def other_times(
    jobs: JobTable, submit: Floats, start: Floats, epoch: int | None
) -> tuple[NamedColumns, set[str]]:
    """Read the holds and recorded starts. Also returns the names of the columns that gave them."""
    if "submit" not in jobs.columns or jobs["submit"] == jobs["start"]:
        return {}, set()
    times, used = {"recorded_start": start}, set()
    for name, titles in OTHER_TIMES.items():
        if name == "recorded_start" and "start" in jobs.columns:
            titles = titles[:1]
        if found := jobs.other_time(*titles):
            times[name] = found[1] - (epoch or 0)
            used.add(found[0])
    is_early = times["recorded_start"] < submit
    jobs.table.tally.note("rows whose start is before their submit time, and is left out", is_early)
    return stated({k: nullable(np.where(v >= submit, v, np.nan)) for k, v in times.items()}), used


def read(source: Source, options: ReadOptions) -> Reading:
    parts = [read_file(each, options) for each in source.each]
    jobs = join_files(parts)
    table, columns, tally = jobs.table, jobs.columns, jobs.table.tally
    numeric = jobs.without_names()
    (ids, request), (timing, start, epoch) = request_names(jobs), numeric.timing()
    sizes = dict(zip(("cpu_min", "cpu_max"), numeric.range("cpu", CPU), strict=True))
    sizes |= zip(("ram_min", "ram_max"), numeric.range("ram", MEMORY), strict=True)
    gpu = counts(numeric.table, jobs["gpu"].title)
    if not options.whole_gpus:
        table.refuse((gpu > 1) & (gpu % 1 > 0), jobs["gpu"].title, NO_SHARE)
    if options.is_fill:
        timing |= dict.fromkeys(("runtime", "walltime"), np.ones(len(table)))
    unsized = np.logical_and.reduce([np.isnan(values) for values in (*sizes.values(), gpu)])
    if request is not None:
        timing = {key: per_request(jobs, key, values, request) for key, values in timing.items()}
        unsized = np.bincount(request, ~unsized, len(table))[request] == 0
    kept = tally.skip_rows(
        {
            "with no submit time": np.isnan(timing["submit"]),
            "with no runtime": np.isnan(timing["runtime"]),
            "with no size": unsized,
        }
    )
    rows = heads = in_order(timing["submit"], kept)
    if request is not None:
        rows = rows[np.lexsort((request[rows], timing["submit"][rows]))]
        heads = rows[request[rows] == rows]
    more, of_containers = split_other_columns(table, request)
    times, used = other_times(numeric, timing["submit"], start, epoch)
    more = {name: each for name, each in more.items() if name not in used} | times
    if "gpu_model" in more and request is None:  # some traces name the model CPU
        more["gpu_model"] = more["gpu_model"].set(pl.Series(~(gpu > 0)), None)
    more = {n: each for n, each in more.items() if n.startswith(COPIED) or each.count()}
    frames = from_jobs(tally, heads, ids.gather(heads), cpu=sizes["cpu_min"], more=more, **timing)
    if not columns.keys() & {"runtime", "end"}:  # its walltimes stand for runtimes
        frames = frames.dropped("meets_limit")
    if request is not None:
        frames = replace(
            frames, containers=frame_of("containers", container_columns(jobs, rows, request))
        )
        if "server" in of_containers:
            check_one_server(table, of_containers["server"], rows, frames.containers)
    if "dependency" in more and not options.independent_jobs:
        frames = with_dependencies(frames, table, heads)
    for quantity in ("cpu", "ram"):
        if quantity in columns:
            is_blank = np.isnan(sizes[f"{quantity}_min"][rows])
            tally.note(f"rows with no {quantity}, taken as 0", is_blank)
    is_past = (timing["deadline"] < timing["submit"])[heads]
    tally.note(
        "requests whose deadline, read on the clock of submit, has passed on arrival", is_past
    )
    unread = {folded(n.removeprefix(COPIED)) for n in more | of_containers if n.startswith(COPIED)}
    if not options.is_fill:
        tally.notes += notes_on_times(columns)
    for part in parts:
        tally.add(RowTally(notes=list(notes_on(part.table.header, columns, unread))))
    if "nodes" in more:
        tally.note(
            "rows with several nodes, whose sizes are read as totals", mask(more["nodes"] > 1)
        )
    amounts = {name: whole(np.nan_to_num(values[rows])) for name, values in sizes.items()}
    copied = {name: column.gather(rows) for name, column in of_containers.items()}
    return Reading(
        frames.updated(containers=amounts | gpu_columns(gpu[rows]) | copied), tally, epoch=epoch
    )
