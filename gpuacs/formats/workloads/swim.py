"""SWIM's MapReduce traces: a job a line, with its arrival and its bytes but no runtime."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np

from gpuacs.errors import InputError
from gpuacs.text.header import HEADER_LINES, Header, Style, header_candidates
from gpuacs.text.source import Source
from gpuacs.text.units import MEMORY, TIME
from gpuacs.workload.swim import SwimTrace

WHAT = "a SWIM trace"
COLUMNS = ("name", "submit", "gap", "input", "shuffle", "output")
NUMBER = re.compile(r"-?[0-9][0-9.,'\s]*([eE][-+]?[0-9]+)?")
FIRST_JOB = re.compile(r"""(?im)^["'\t,;| ]*job[0-9]+["']?[\t,;| ]""")
QUOTED_NAME = re.compile(r'(?m)^([\t,;| ]*+"(?:[^"]|"")*+")( *[\t,;|].*)')


def on_first_line(row: re.Match[str]) -> str:
    """Put a row whose name holds line breaks on one line, keeping later lines' numbers."""
    return row[1].replace("\n", " ") + row[2] + "\n" * row[1].count("\n")


def candidate_rows(source: Source) -> list[Header]:
    """Return the first lines, split by each possible separator, spaces included."""
    if '"' in source.start:
        source = replace(source, held=QUOTED_NAME.sub(on_first_line, source.start).encode())
    lines = enumerate(source.start.split("\n", HEADER_LINES)[:HEADER_LINES], 1)
    spaced = [Header(tuple(line.split()), " ", number) for number, line in lines]
    return sorted([*header_candidates(source), *spaced], key=lambda row: row.lines)


def cells_of(row: Header) -> list[str]:
    """Return a row's cells, without the empty columns that a spreadsheet may add."""
    return [cell for cell in row.titles if cell or len(row.titles) == len(COLUMNS)]


def is_job(row: Header) -> bool:
    if len(cells := cells_of(row)) != len(COLUMNS):
        return False
    return bool(FIRST_JOB.match(f"{cells[0]} ")) or all(map(NUMBER.fullmatch, cells[1:]))


def may_precede(row: Header) -> bool:
    """Return whether a row may stand above the jobs: a title, a comment or a fitting header."""
    cells = [cell.lower() for cell in row.titles if cell]
    if len(cells) < 3 or row.separator == " " or cells[0].startswith("#"):
        return True
    return len(cells) == len(COLUMNS) and "input" in cells[3] and "shuffle" in cells[4]


def header_of(source: Source) -> Header | None:
    """Make a header for a trace, which has none, from the layout of its first job."""
    rows = candidate_rows(source)
    if (first := next(filter(is_job, rows), None)) is None:
        return None
    for row in rows:
        is_earlier = row.lines < first.lines and row.separator == first.separator
        if is_earlier and not (may_precede(row) or FIRST_JOB.match(f"{row.titles[0]} ")):
            return None
    names, is_exact = iter(COLUMNS), len(first.titles) == len(COLUMNS)
    titles = tuple(next(names) if cell or is_exact else "" for cell in first.titles)
    return replace(first, titles=titles, lines=first.lines - 1)


def recognises(source: Source) -> bool:
    return bool(FIRST_JOB.search(source.start, 0, 2**13) and header_of(source))


def check_preamble(source: Source, header: Header) -> None:
    """Refuse a damaged first job, which would otherwise pass for a title."""
    lines = source.start.split("\n", header.lines)[: header.lines]
    for number, line in enumerate(lines, 1):
        if FIRST_JOB.match(line):
            raise InputError(f"{source.path}:{number}: is not a job's name and five numbers")


def read(source: Source, decimal: str | None) -> SwimTrace:
    """Read a SWIM trace. `decimal` is the setting for its decimal mark."""
    from gpuacs.text.numbers import amounts  # recognising a trace does not load Polars
    from gpuacs.text.table import read_table
    from gpuacs.workload.assembly import in_order, whole

    source.check_readable()
    if not (header := header_of(source)):
        raise source.error(
            f"is not {WHAT}, whose rows are: {', '.join(COLUMNS)}. The elastic generator reads "
            "no other kind of trace. For a workload file, leave out workload.generator."
        )
    check_preamble(source, header)
    if header.separator == " ":
        text = re.sub(r"[ \t]+", "\t", re.sub(r"(?m)^ +| +$", "", source.text()))
        source, header = replace(source, held=text.encode()), replace(header, separator="\t")
    table = read_table(source, header, COLUMNS, Style(decimal=decimal, is_whole=True))
    names, submit = table.distinct_names("name"), amounts(table, "submit", TIME)
    read_in, shuffled = (amounts(table, name, MEMORY, 1) for name in ("input", "shuffle"))
    unusable = {"with no submit time": submit, "with no size": read_in + shuffled}
    rows = in_order(submit, table.tally.skip_rows({k: np.isnan(v) for k, v in unusable.items()}))
    if not len(rows):
        raise source.error(f"has no job to simulate: skipped {table.tally.reasons()}")
    kept, columns = (
        names.gather(rows).to_list(),
        whole([submit[rows], read_in[rows], shuffled[rows]]),
    )
    digest = hashlib.sha256(json.dumps(kept).encode() + columns.tobytes()).hexdigest()
    return SwimTrace(
        source.path.name, kept, columns[0], columns[1], columns[2], table.tally, digest
    )
