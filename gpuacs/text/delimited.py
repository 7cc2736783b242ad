"""Splitting delimited text into cells, keeping each row's line number for error messages.

Polars splits the rows, and Python's csv module reads any quotes. Neither columnar CSV reader will
do: Polars' fills a short row in silence, and PyArrow's lets an unclosed quote swallow the file.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.text.header import Header

LINE = "#line"  # the # keeps these apart from a table's own columns
IS_TOTAL = "#total"
ROW = "row"
BYTES_AT_ONCE = 2**21
ROWS_AT_ONCE = 5_000  # that are held as Python's strings
UNIT_SEPARATOR = "\x1f"  # stands for the separator where a cell may hold that too
BLANK = r'^[\s,;|"\x00\x1a\x1f]*$'
TOTAL = r"(?i)^[\s,;|\x1f]*(grand )?(totals?|sum):? *([,;|\t\x1f]|$)"


def numbered_lines(blocks: Iterable[list[str]]) -> pl.DataFrame:
    """Return each line of a text as ROW, with its number as LINE."""
    parts = [pl.Series(ROW, lines, pl.String) for lines in blocks]
    return pl.concat([pl.Series(ROW, [], pl.String), *parts]).to_frame().with_row_index(LINE, 1)


def unquoted_rows(path: Path, lines: pl.DataFrame, separator: str) -> Iterator[tuple[int, str]]:
    """Yield each row's first line number, and its cells joined by UNIT_SEPARATOR."""
    padding = rf'(^|[^"])" +({re.escape(separator)}|$)'  # the csv module refuses it after a quote
    parts = (part[ROW] for part in lines.iter_slices(ROWS_AT_ONCE))
    texts = (text for part in parts for text in part.str.replace_all(padding, '$1"$2') + "\n")
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line = lines[LINE][0]
    try:
        for cells in reader:
            yield line, UNIT_SEPARATOR.join(cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{line}: a quoted cell does not end properly ({error})") from None


def without_quotes(path: Path, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    rows = unquoted_rows(path, lines, separator)
    parts = iter(lambda: list(islice(rows, ROWS_AT_ONCE)), [])
    return pl.concat(pl.DataFrame(part, lines.schema, orient="row") for part in parts)


def data_rows(
    path: Path, rows: pl.DataFrame, header: Header, separator: str, may_quote: bool
) -> pl.DataFrame:
    """Drop blank rows and comments, and refuse a row with too few or too many cells."""
    row, count = pl.col(ROW), pl.col("count")
    width = max((place + 1 for place, title in enumerate(header.titles) if title), default=0)
    # A whole row may begin with an id such as #7.
    is_comment = row.str.starts_with("# ") | (row.str.starts_with("#") & (count < width))
    rows = rows.with_columns(
        row.str.contains(TOTAL).alias(IS_TOTAL),
        count=row.str.count_matches(separator, literal=True) + 1,
    ).filter(~row.str.contains(BLANK) & ~is_comment)
    most = len(header.titles)
    if (rows["count"] > most).all():  # fine if that is because every row ends in a separator
        most += rows[ROW].str.strip_chars_end(" ").str.ends_with(separator).all()
    if len(ragged := rows.filter(((count < width) & ~pl.col(IS_TOTAL)) | (count > most))):
        line, found = ragged.select(LINE, count).row(0)
        cause = f"the table has {width:,} columns, but this row has {found:,}"
        if found > width and may_quote:
            cause += f". Quote any cell that holds {header.separator!r}."
        raise InputError(f"{path}:{line}: {cause}")
    return rows


def split_rows(
    path: Path,
    rows: pl.DataFrame,
    header: Header,
    columns: dict[str, int],
    may_quote: bool = True,
) -> pl.DataFrame:
    """Split the lines below a header into columns of text, beside LINE and IS_TOTAL.

    Args:
        path: The file, for error messages.
        rows: Its lines below the header, as `numbered_lines` gives them.
        header: The header, which gives the separator and the number of cells in a row.
        columns: The name and position of each column to keep.
        may_quote: False if a quotation mark is an ordinary character, as it is to sacct.
    """
    separator = header.separator
    if may_quote and rows[ROW].str.contains('"', literal=True).any():
        rows, separator = without_quotes(path, rows, separator), UNIT_SEPARATOR
    cells = [
        pl.col(ROW).list.get(position, null_on_oob=True).str.strip_chars().alias(name)
        for name, position in columns.items()
    ]
    rows = data_rows(path, rows, header, separator, may_quote)
    # Splitting reserves 16 bytes for each byte of text, so it is done in parts.
    parts = rows.select(pl.col(ROW).str.len_bytes().cast(pl.Int64).cum_sum() // BYTES_AT_ONCE)
    ends = [0, *parts.to_series().rle().struct["len"].cum_sum()] if len(rows) else [0, 0]
    split = (rows[a:b].with_columns(pl.col(ROW).str.split(separator)) for a, b in pairwise(ends))
    return pl.concat((part.select(LINE, IS_TOTAL, *cells) for part in split), rechunk=True)


def without_repeated_headers(
    table: pl.DataFrame, header: Header, columns: dict[str, int]
) -> pl.DataFrame:
    """Drop the rows that repeat the header in these columns, as in files that were joined."""
    is_header = pl.all_horizontal(
        pl.col(name).str.to_lowercase().eq_missing(header.titles[position].lower())
        for name, position in columns.items()
    )
    return table.filter(~is_header)
