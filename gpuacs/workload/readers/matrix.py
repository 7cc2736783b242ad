"""Matrices of speeds: a table, Gavel's throughputs, or a mapping in YAML or JSON."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path

from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.text.delimited import IS_TOTAL, Splitter
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.files import MIB
from gpuacs.text.header import Header, candidates
from gpuacs.text.source import Source
from gpuacs.text.table import table_text
from gpuacs.text.tally import Tally
from gpuacs.text.units import plain_number
from gpuacs.workload.matrix import MAX_CLASSES, SLOWEST, Matrix, speed_of

MAX_BYTES = 32 * MIB
DEFAULT_GPU = "v100"
ON_ONE_GPU = re.compile(r"\('(.+)', 1\)")
MAPPING = re.compile(r"(?:\s|#.*+|---)*+(?:\{|[^\n,;\t|]+:[ \t]*(?:\{|\n\s+\S[^\n,;|]*:))")

Rows = dict[str, dict[str, float]]


def cell_speed(cell: str) -> float:
    """No speed passes 1, so a comma can only be a decimal mark."""
    text = unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-")
    with suppress(InvalidOperation, ValueError):
        number = Decimal(text.removesuffix("%").strip())
        return speed_of(float(number.scaleb(-2 if text.endswith("%") else 0)))
    return speed_of(cell)  # which words the fault


def header_of(source: Source) -> Header:
    """The first line with the most names after its corner, which may be empty."""
    header = max(candidates(source), key=lambda each: sum(map(bool, each.titles[1:])), default=None)
    if header is None:
        raise source.error("is not a matrix: it needs a line of classes, and a row for each")
    if len(header.titles) > MAX_CLASSES + 1:
        raise source.error(f"has more than the limit of {MAX_CLASSES:,} classes")
    return header


def table_rows(source: Source) -> Rows:
    text = table_text(source, Tally())
    header = header_of(replace(source, held=text.encode()))
    columns = {at: title for at, title in enumerate(header.titles) if at and title}
    if len(set(columns.values())) < len(columns):
        raise source.error(f"names a class twice in its first line: {header.listed()}")
    positions = {str(at): at for at in (0, *columns)}
    table = Splitter(source.path, header, positions).split(text)
    rows: Rows = {}
    for line, name, *cells in table.drop(IS_TOTAL).iter_rows():
        if not name or name in rows:
            cause = f"{quoted(name)} has an earlier row too" if name else "the row has no class"
            raise InputError(f"{source.path}:{line}: {cause}")
        rows[name] = {}
        for beside, cell in zip(columns.values(), cells, strict=True):
            try:
                rows[name][beside] = cell_speed(cell or "")
            except ValueError as error:
                raise InputError(
                    f"{source.path}:{line}: column {quoted(beside)}: {error}"
                ) from None
    return rows


def throughput(value: object) -> float:
    return plain_number(value, 0, math.inf)


def own_throughput(value: object) -> float:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"{quoted(value)} is not a pair of throughputs")
    return throughput(value[0])


def gavel_rows(top: Entry, gpu: str) -> Rows:
    """Of the jobs that take one GPU, and can run on this kind. Noise above 1 counts as 1."""
    if gpu not in top.fields:
        raise top.error(f"has no GPU {quoted(gpu)}. {suggestion(gpu, map(str, top.fields))}")
    found = filter(None, (ON_ONE_GPU.fullmatch(str(key)) for key in top.child(gpu).fields))
    jobs = {job[0]: job[1] for job in found if top.child(gpu, job[0]).need("null", throughput)}
    rows: Rows = {name: {} for name in jobs.values()}
    for key, name in jobs.items():
        job = top.child(gpu, key)
        for other, beside in jobs.items():
            speed = job.need(other, own_throughput) / job.need("null", throughput)
            rows[name][beside] = speed and min(max(speed, SLOWEST), 1)
    return rows


def mapped_rows(top: Entry) -> Rows:
    rows = {as_name(name): top.child(name) for name in top.fields}
    return {a: {as_name(b): row.need(b, speed_of) for b in row.fields} for a, row in rows.items()}


def read(path: Path, gpu: str | None) -> Matrix:
    source = Source(path, MAX_BYTES)
    source.check_readable()
    if source.is_parquet:
        raise source.error("is a Parquet table. Save the matrix as CSV.")
    is_gavel = source.has_keys("null") and "('" in source.start
    if gpu and not is_gavel:
        raise source.error("is not Gavel's file of throughputs, so interference.gpu has no meaning")
    try:
        if is_gavel or MAPPING.match(source.start):
            top = Entry.top(source.document())
            return Matrix.of(gavel_rows(top, gpu or DEFAULT_GPU) if is_gavel else mapped_rows(top))
        return Matrix.of(table_rows(source))
    except InputError:
        raise
    except ValueError as error:
        raise source.error(str(error)) from None
