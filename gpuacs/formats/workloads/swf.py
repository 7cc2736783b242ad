"""The Standard Workload Format of the Parallel Workloads Archive: a job a line, in 18 columns."""

import re
import warnings
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.errors import InputError, quoted
from gpuacs.scale import CORE, SECOND
from gpuacs.text.source import Source
from gpuacs.text.tally import Mask, RowTally
from gpuacs.text.units import CPU, MEMORY, TIME
from gpuacs.workload.reading import Machine, Reading, ReadOptions

COLUMNS = 18
AVERAGES = slice(5, 7)  # the columns of CPU time and memory used, which often have decimals
SAMPLE_LINES = 100
JOB_BYTES = 600  # of memory, from reading a job to the end of a run that replays it
PARTIAL_STATUSES = (2, 3, 4)  # a piece of a job that was checkpointed or swapped out
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Field(IntEnum):
    """The positions of the columns that are used."""

    JOB = 0
    SUBMIT = 1
    WAIT = 2
    RUNTIME = 3
    PROCESSORS_GIVEN = 4
    PROCESSORS_ASKED = 7
    TIME_ASKED = 8
    MEMORY_ASKED = 9  # kilobytes for each processor
    STATUS = 10
    USER = 11
    GROUP = 12
    QUEUE = 14
    PARTITION = 15


LABELS = {
    "user": Field.USER,
    "account": Field.GROUP,
    "partition": Field.PARTITION,
    "qos": Field.QUEUE,
}


def recognises(source: Source, options: ReadOptions) -> bool:
    if re.match(r"\s*; +\w+: ", source.start):
        return True
    _, fields = next(job_lines(source.start.split("\n")), (0, []))
    return len(fields) == COLUMNS and all(map(NUMBER.fullmatch, fields))


def resembles(start: str) -> bool:
    """Return whether a text that no format recognises may be a damaged SWF log."""
    return bool(re.match(r"\s*(;|-?[0-9]+[ \t]+-?[0-9])", start))


def stated_machine(start: str) -> Machine | None:
    """Return the machine that the header comments state, if they do."""
    for label in ("MaxProcs", "MaxNodes"):
        pattern = (
            rf"^[ \t]*;[ \t]*{label}[ \t]*:[ \t]*([0-9]{{1,3}}(,[0-9]{{3}}){{1,3}}|[0-9]{{1,12}})\b"
        )
        stated = re.search(pattern, start, re.MULTILINE | re.IGNORECASE)
        if stated and (processors := int(stated[1].replace(",", ""))):
            return Machine(processors)
    return None


def stated_epoch(start: str) -> int | None:
    """Return the wall clock at the log's time 0, if the header comments state it."""
    stated = re.search(r"(?im)^[ \t]*;[ \t]*UnixStartTime[ \t]*:[ \t]*([0-9]{1,11})\b", start)
    return int(stated[1]) * SECOND if stated else None


def all_lines(source: Source) -> Iterator[str]:
    """Read the lines again, to find the number of a faulty one."""
    return chain.from_iterable(source.blocks(0)[0])


def job_lines(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the fields of each line that holds more than a comment."""
    for number, line in enumerate(lines, 1):
        if fields := line.partition(";")[0].split():
            yield number, fields


def first_fault(lines: Iterable[str], path: Path) -> InputError:
    """Make the error for the first line that is not 18 numbers."""
    for number, fields in job_lines(lines):
        if len(fields) != COLUMNS:
            cause = f"has {len(fields)} columns; a job in an SWF log has {COLUMNS}"
            return InputError(f"{path}:{number}: {cause}, and a comment starts with ;")
        for column, field in enumerate(fields, 1):
            if not NUMBER.fullmatch(field) or not np.isfinite(float(field)):
                return InputError(
                    f"{path}:{number}: column {column}: {quoted(field)} is not a number"
                )
    return InputError(f"{path}: is not an SWF log")


def load_columns(lines: list[str]) -> list[NDArray[Any]]:
    """Parse all columns, as integers where the first lines have no fraction.

    Integers parse three times as fast as floats.
    """
    sample = [fields for _, fields in islice(job_lines(lines), SAMPLE_LINES)]
    is_whole = ["." not in "".join(column) for column in zip(*sample, strict=True)]
    is_whole[AVERAGES] = False, False
    kinds = np.dtype([("", np.int64 if whole else np.float64) for whole in is_whole])
    rows = np.loadtxt(lines, dtype=kinds, comments=";", ndmin=1)
    return [rows[name] for name in kinds.names or ()]


def parse_block(lines: list[str]) -> dict[Field, Float64s]:
    """Parse the columns that are used, and check the others. Raises a ValueError."""
    if next(job_lines(lines), None) is None:
        return dict.fromkeys(Field, np.zeros(0))
    try:
        with warnings.catch_warnings(action="error"):  # older NumPy warns, and drops a fraction
            columns = load_columns(lines)
    except (ValueError, Warning):
        columns = list(np.loadtxt(lines, comments=";", ndmin=2).T)
    if len(columns) != COLUMNS or any(c.dtype == float and ~np.isfinite(c).all() for c in columns):
        raise ValueError
    return {column: columns[column].astype(np.float64) for column in Field}


def read_columns(source: Source) -> dict[Field, Float64s]:
    """Parse the columns that are used, a block of lines at a time."""
    parts = []
    for lines in source.blocks(JOB_BYTES)[0]:
        try:
            parts.append(parse_block(lines))
        except ValueError:
            raise first_fault(all_lines(source), source.path) from None
    return {column: np.concatenate([part.pop(column) for part in parts]) for column in Field}


def microseconds(seconds: Float64s) -> Int64s:
    fraction, whole = np.modf(seconds)
    scaled: Int64s = whole.astype(np.int64) * SECOND + np.rint(fraction * SECOND).astype(np.int64)
    return scaled


def repeats(values: Float64s, among: Mask) -> Mask:
    """Mark the rows, of those in `among`, whose value an earlier one of them has."""
    rows = np.flatnonzero(among)
    again = among.copy()
    again[rows[np.unique(values[rows], return_index=True)[1]]] = False
    return again


def unusable(columns: dict[Field, Float64s], size: Float64s) -> dict[str, Mask]:
    """Return the rows to skip, by reason."""
    job, piece = columns[Field.JOB], np.isin(columns[Field.STATUS], PARTIAL_STATUSES)
    is_repeat, has_pieces = piece.copy(), piece.copy()
    is_repeat[piece] = piece.any() and np.isin(job[piece], job[~piece])
    has_pieces[piece] = np.isin(job[piece], job[repeats(job, piece)])
    return {
        "that only repeat part of a job": is_repeat,
        "that are pieces of a job with no whole record": has_pieces,
        "with no submit time": columns[Field.SUBMIT] < 0,
        "with no runtime": columns[Field.RUNTIME] < 0,
        "with no size": size <= 0,
    }


def faults(
    columns: dict[Field, Float64s], size: Float64s, memory: Float64s, used: Mask
) -> dict[str, Mask]:
    """Return the rows for which the log is refused, by cause."""
    job = columns[Field.JOB]
    is_misnumbered = (job % 1 != 0) | (abs(job) >= 1e15)
    times = [columns[each] for each in (Field.SUBMIT, Field.WAIT, Field.RUNTIME, Field.TIME_ASKED)]
    return {
        "the job number is not a whole number of at most 15 digits": is_misnumbered,
        "the job number is on an earlier line too": repeats(job, used),
        "a time is above the limit of 10^11 s": np.max(times, 0) > TIME.most / SECOND,
        "the size is above the limit of 10^12 processors": size > CPU.most / CORE,
        "the memory is above the limit of 100PB": memory > MEMORY.most,
    }


def read(source: Source, options: ReadOptions) -> Reading:
    from gpuacs.workload.assembly import from_jobs, labels_of, note_walltimes  # it loads Polars

    path, columns = source.path, read_columns(source)
    job, submit, runtime = columns[Field.JOB], columns[Field.SUBMIT], columns[Field.RUNTIME]
    asked, estimate = columns[Field.PROCESSORS_ASKED], columns[Field.TIME_ASKED]
    size = np.where(asked > 0, asked, columns[Field.PROCESSORS_GIVEN])

    tally = RowTally(len(job))
    used = tally.skip_rows(unusable(columns, size))
    with np.errstate(over="ignore"):
        memory = np.maximum(columns[Field.MEMORY_ASKED], 0) * 1024 * size
    for cause, faulty in faults(columns, size, memory, used).items():
        if (rows := np.flatnonzero(used & faulty)).size:
            number, _ = next(islice(job_lines(all_lines(source)), rows[0], None))
            raise InputError(f"{path}:{number}: {cause}")

    rows = np.flatnonzero(used)
    rows = rows[np.lexsort((job[rows], submit[rows]))]
    note_walltimes(tally, int(np.count_nonzero(estimate[rows] <= 0)))
    frames = from_jobs(
        tally,
        np.arange(len(rows)),
        job[rows].astype(np.int64),
        submit=microseconds(submit[rows]),
        runtime=microseconds(runtime[rows]),
        walltime=microseconds(np.where(estimate > 0, estimate, runtime)[rows]),
        cpu=np.ceil(size[rows] * CORE),
        ram=np.rint(memory[rows]),
    )
    numbers = {name: columns.pop(column)[rows] for name, column in LABELS.items()}
    wait = columns[Field.WAIT][rows]
    start = np.where(wait < 0, -1, np.rint((submit[rows] + wait.clip(0)) * SECOND))
    more = dict(labels_of(numbers | {"recorded_start": start}))
    if not (has_limit := estimate[rows] > 0).all():
        more["has_limit"] = has_limit
    header = source.start
    frames = frames.dropped("meets_limit")
    if (meets_limit := has_limit & (estimate == runtime)[rows]).any():
        more["meets_limit"] = meets_limit
    return Reading(
        frames.updated(requests=more), tally, stated_machine(header), stated_epoch(header)
    )
