"""The Standard Workload Format of the Parallel Workloads Archive: a job a line, in 18 columns."""

import re
import warnings
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Float64s, Int64s
from gpuacs.errors import InputError, quoted
from gpuacs.scale import CORE, SECOND
from gpuacs.text import files
from gpuacs.text.source import Source
from gpuacs.text.tally import Mask, RowTally
from gpuacs.text.units import CPU, MEMORY, TIME
from gpuacs.workload.reading import Machine, Reading, ReadOptions

COLUMNS = 18
AVERAGES = slice(5, 7)  # the columns of CPU time and memory used, which often have decimals
SAMPLE_LINES = 100
PARTIAL_STATUSES = (2, 3, 4)  # a piece of a job that was checkpointed or swapped out
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Column(IntEnum):
    JOB = 0
    SUBMIT = 1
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
    "user": Column.USER,
    "account": Column.GROUP,
    "partition": Column.PARTITION,
    "qos": Column.QUEUE,
}


def recognises(source: Source, options: ReadOptions) -> bool:
    if re.match(r"\s*; +\w+: ", source.start):
        return True
    _, fields = next(job_lines(source.start.split("\n")), (0, []))
    return len(fields) == COLUMNS and all(map(NUMBER.fullmatch, fields))


def resembles(start: str) -> bool:
    return bool(re.match(r"\s*(;|-?[0-9]+[ \t]+-?[0-9])", start))


def stated_machine(start: str) -> Machine | None:
    for label in ("MaxProcs", "MaxNodes"):
        pattern = (
            rf"^[ \t]*;[ \t]*{label}[ \t]*:[ \t]*([0-9]{{1,3}}(,[0-9]{{3}}){{1,3}}|[0-9]{{1,12}})\b"
        )
        stated = re.search(pattern, start, re.MULTILINE | re.IGNORECASE)
        if stated and (processors := int(stated[1].replace(",", ""))):
            return Machine(processors)
    return None


def all_lines(text: str) -> Iterator[str]:
    return (line for block in files.blocks(text) for line in block.split("\n"))


def job_lines(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(lines, 1):
        if fields := line.partition(";")[0].split():
            yield number, fields


def first_fault(lines: Iterable[str], path: Path) -> InputError:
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


def mostly_whole(lines: list[str]) -> list[NDArray[Any]]:
    """Whole numbers parse three times as fast. The first lines tell which columns hold them."""
    sample = [fields for _, fields in islice(job_lines(lines), SAMPLE_LINES)]
    is_whole = ["." not in "".join(column) for column in zip(*sample, strict=True)]
    is_whole[AVERAGES] = False, False
    kinds = np.dtype([("", np.int64 if whole else np.float64) for whole in is_whole])
    rows = np.loadtxt(lines, dtype=kinds, comments=";", ndmin=1)
    return [rows[name] for name in kinds.names or ()]


def numbers_of(lines: list[str]) -> dict[Column, Float64s]:
    """Parse the columns that are used, and check the others. Raises a ValueError."""
    if next(job_lines(lines), None) is None:
        return dict.fromkeys(Column, np.zeros(0))
    try:
        with warnings.catch_warnings(action="error"):  # older NumPy warns, and drops a fraction
            columns = mostly_whole(lines)
    except (ValueError, Warning):
        columns = list(np.loadtxt(lines, comments=";", ndmin=2).T)
    if len(columns) != COLUMNS or any(c.dtype == float and ~np.isfinite(c).all() for c in columns):
        raise ValueError
    return {column: columns[column].astype(np.float64) for column in Column}


def read_columns(text: str, path: Path) -> dict[Column, Float64s]:
    try:
        parts = [numbers_of(block.split("\n")) for block in files.blocks(text)]
    except ValueError:
        raise first_fault(all_lines(text), path) from None
    return {column: np.concatenate([part.pop(column) for part in parts]) for column in Column}


def microseconds(seconds: Float64s) -> Int64s:
    fraction, whole = np.modf(seconds)
    scaled: Int64s = whole.astype(np.int64) * SECOND + np.rint(fraction * SECOND).astype(np.int64)
    return scaled


def repeats(values: Float64s, among: Mask) -> Mask:
    """The rows, among some, whose value an earlier one of them has."""
    rows = np.flatnonzero(among)
    again = among.copy()
    again[rows[np.unique(values[rows], return_index=True)[1]]] = False
    return again


def unusable(columns: dict[Column, Float64s], size: Float64s) -> dict[str, Mask]:
    """The rows to skip, by reason."""
    job, piece = columns[Column.JOB], np.isin(columns[Column.STATUS], PARTIAL_STATUSES)
    is_repeat, has_pieces = piece.copy(), piece.copy()
    is_repeat[piece] = piece.any() and np.isin(job[piece], job[~piece])
    has_pieces[piece] = np.isin(job[piece], job[repeats(job, piece)])
    return {
        "that only repeat part of a job": is_repeat,
        "that are pieces of a job with no whole record": has_pieces,
        "with no submit time": columns[Column.SUBMIT] < 0,
        "with no runtime": columns[Column.RUNTIME] < 0,
        "with no size": size <= 0,
    }


def faults(
    columns: dict[Column, Float64s], size: Float64s, memory: Float64s, used: Mask
) -> dict[str, Mask]:
    """The rows that refuse the log, by cause."""
    job = columns[Column.JOB]
    is_misnumbered = (job % 1 != 0) | (abs(job) >= 1e15)
    times = [columns[each] for each in (Column.SUBMIT, Column.RUNTIME, Column.TIME_ASKED)]
    return {
        "the job number is not a whole number of at most 15 digits": is_misnumbered,
        "the job number is on an earlier line too": repeats(job, used),
        "a time is above the limit of 10^11 s": np.max(times, 0) > TIME.most / SECOND,
        "the size is above the limit of 10^12 processors": size > CPU.most / CORE,
        "the memory is above the limit of 100PB": memory > MEMORY.most,
    }


def read(source: Source, options: ReadOptions) -> Reading:
    from gpuacs.workload.assembly import from_jobs, labels_of, note_walltimes  # it loads Polars

    path, text = source.path, source.text()
    columns = read_columns(text, path)
    job, submit, runtime = columns[Column.JOB], columns[Column.SUBMIT], columns[Column.RUNTIME]
    asked, estimate = columns[Column.PROCESSORS_ASKED], columns[Column.TIME_ASKED]
    size = np.where(asked > 0, asked, columns[Column.PROCESSORS_GIVEN])

    tally = RowTally(len(job))
    used = tally.skip_rows(unusable(columns, size))
    with np.errstate(over="ignore"):
        memory = np.maximum(columns[Column.MEMORY_ASKED], 0) * 1024 * size
    for cause, faulty in faults(columns, size, memory, used).items():
        if (rows := np.flatnonzero(used & faulty)).size:
            number, _ = next(islice(job_lines(all_lines(text)), rows[0], None))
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
    labels = labels_of({name: columns.pop(column)[rows] for name, column in LABELS.items()})
    return Reading(frames.updated(requests=labels), tally, stated_machine(source.start))
