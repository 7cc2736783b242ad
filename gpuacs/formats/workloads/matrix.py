"""Matrices of speeds: a table, Gavel's throughputs, or a mapping in YAML or JSON."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import Field, PlainValidator, TypeAdapter

from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.text.delimited import LINE, numbered_lines, split_rows, without_repeated_headers
from gpuacs.text.document import Document, Place, as_name
from gpuacs.text.files import MIB, blocks
from gpuacs.text.header import Header, folded, header_candidates, list_names
from gpuacs.text.source import Source
from gpuacs.text.units import plain_number
from gpuacs.text.validation import Record, errors_at
from gpuacs.workload.matrix import MAX_CLASSES, Matrix
from gpuacs.workload.speeds import SLOWEST, speed_of

MAX_BYTES = 32 * MIB
TABLE_COSTS = {"": 8} | dict.fromkeys(",;\t|\n", 150)
DEFAULT_GPU = "v100"
ON_ONE_GPU = re.compile(r"\('(.+)', 1\)")
MAPPING = re.compile(r"(?:\s|(?:#|//).*+|---)*+(?:\{|[^\n,;\t|]+:[ \t]*(?:\{|\n\s+\S[^\n,;|]*:))")

Rows = dict[str, dict[str, float]]
Speed = Annotated[float, PlainValidator(speed_of)]


def cell_speed(cell: str) -> float:
    """Parse a speed or a percentage. No speed is above 1, so a comma is a decimal mark."""
    text = unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-")
    with suppress(InvalidOperation, ValueError):
        number = Decimal(text.removesuffix("%").strip())
        return speed_of(float(number.scaleb(-2 if text.endswith("%") else 0)))
    return speed_of(cell)  # which words the fault


def header_of(source: Source) -> Header:
    """Find the first line with the most names after its first cell, which may be empty."""
    header = max(
        header_candidates(source), key=lambda each: sum(map(bool, each.titles[1:])), default=None
    )
    if header is None:
        raise source.error("is not a matrix: it needs a line of classes, and a row for each")
    if len(header.titles) > MAX_CLASSES + 1:
        raise source.error(f"has more than the limit of {MAX_CLASSES:,} classes")
    return header


def named_column(table: pl.DataFrame, titles: tuple[str, ...]) -> str:
    """Find the column of the rows' classes: the first with most of the header's names."""
    known = set(map(folded, titles)) - {""}
    return max(
        table.columns,
        key=lambda at: sum(folded(cell) in known for cell in table[at].head(20).drop_nulls()),
    )


def table_rows(source: Source) -> Rows:
    """Read a matrix from a table. A column's title may differ from its row's in case or spacing."""
    text = unicodedata.normalize("NFC", source.text(TABLE_COSTS))
    header = header_of(replace(source, held=text.encode()))
    positions = {str(at): at for at in range(len(header.titles))}
    lines = numbered_lines(blocks(source.path, text.encode(), "utf-8")).slice(header.lines)
    table = split_rows(source.path, lines, header, positions)
    table = without_repeated_headers(table, header, positions)
    names = table[named_column(table.select(*positions), header.titles)].fill_null("")
    spellings = (
        {folded(name): name for name in names} if len(set(map(folded, names))) == len(names) else {}
    )
    columns = {
        at: title if title in names else spellings.get(folded(title), title)
        for at, title in zip(positions, header.titles, strict=True)
        if title and at != names.name
    }
    remarks = [at for at in columns if not table[at].str.contains(r"\d").any()]
    columns = {at: name for at, name in columns.items() if name in names or at not in remarks}
    if len(set(columns.values())) < len(columns):
        raise source.error(f"names a class twice in its first line: {list_names(header.titles)}")
    rows: Rows = {}
    for name, cells in zip(names, table.iter_rows(named=True), strict=True):
        place = f"{source.path}:{cells[LINE]}"
        if not name or name in rows:
            cause = f"{quoted(name)} has an earlier row too" if name else "the row has no class"
            raise InputError(f"{place}: {cause}")
        rows[name] = {}
        for at, beside in columns.items():
            try:
                rows[name][beside] = cell_speed(cells[at] or "")
            except ValueError as error:
                raise InputError(f"{place}: column {quoted(beside)}: {error}") from None
    return rows


def throughput(value: object) -> float:
    return plain_number(value, 0, math.inf)


def own_throughput(value: object) -> float:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError(f"{quoted(value)} is not a pair of throughputs")
    return throughput(value[0])


class GavelJob(Record):
    """A job in Gavel's file. Its other keys are the jobs that it was run beside."""

    alone: Annotated[float, PlainValidator(throughput)] = Field(alias="null")


def gavel_rows(document: Document, gpu: str) -> Rows:
    """Return the speeds of the jobs that take one GPU of this kind. Noise above 1 counts as 1."""
    with errors_at(top := Place(document)):
        by_gpu = TypeAdapter(dict[str, Any]).validate_python(document.load())
    if gpu not in by_gpu:
        raise top.error(f"has no GPU {quoted(gpu)}. {suggestion(gpu, by_gpu)}")
    with errors_at(top, gpu):
        listed = TypeAdapter(dict[str, Any]).validate_python(by_gpu[gpu])
        names = {key: found[1] for key in listed if (found := ON_ONE_GPU.fullmatch(key))}
        jobs = TypeAdapter(dict[str, GavelJob]).validate_python({key: listed[key] for key in names})
    jobs = {key: job for key, job in jobs.items() if job.alone}
    pairs = TypeAdapter(dict[str, Annotated[float, PlainValidator(own_throughput)]])
    rows: Rows = {}
    for key, job in jobs.items():
        with errors_at(top, gpu, key):
            shared = pairs.validate_python({other: listed[key].get(other) for other in jobs})
        speeds = {names[other]: each / job.alone for other, each in shared.items()}
        rows[names[key]] = {name: s and min(max(s, SLOWEST), 1) for name, s in speeds.items()}
    return rows


def mapped_rows(document: Document) -> Rows:
    """Return the speeds of a mapping. `Matrix.of` reports one that is left empty."""
    speeds = TypeAdapter(dict[str, dict[str, Speed | None] | None])
    with errors_at(Place(document)):
        rows = speeds.validate_python(document.load())
    return {
        as_name(a): {as_name(b): speed for b, speed in (row or {}).items() if speed is not None}
        for a, row in rows.items()
    }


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
            document = source.document()
            rows = gavel_rows(document, gpu or DEFAULT_GPU) if is_gavel else mapped_rows(document)
            return Matrix.of(rows)
        return Matrix.of(table_rows(source))
    except InputError:
        raise
    except ValueError as error:
        raise source.error(str(error)) from None
