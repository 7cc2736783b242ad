"""Reading the columns that a format needs from a delimited or Parquet file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gpuacs.errors import InputError, quoted
from gpuacs.text import delimited, files, parquet
from gpuacs.text.delimited import IS_TOTAL, LINE, ROW
from gpuacs.text.header import Header, Style, folded
from gpuacs.text.source import Source
from gpuacs.text.tally import Mask, RowTally

PART = "#part"  # a row's file, in a table that was joined from several
COPIED = "copied:"  # the prefix of a column that is only copied to the results
NO_VALUE = r"(?i)^(|-|na|n/a|#n/a|nan|null|none|unknown)$"
# The most memory that a table takes, from its lines to the end of a run that replays it.
LINE_BYTES, ROW_BYTES, CELL_BYTES, TEXT_COPIES = 32, 300, 70, 3

RowParser = Callable[[pl.DataFrame], pl.DataFrame]  # from lines to rows, both with LINE and ROW


def mask(flags: pl.Series) -> Mask:
    """Convert a column of booleans to an array, in which null is False."""
    return flags.fill_null(False).to_numpy()


@dataclass(frozen=True)
class Table:
    """A file's columns, with what is needed to name a faulty cell's line and column.

    Methods take any spelling of a column's name. A column that the file lacks is all null.
    """

    source: Source
    header: Header
    style: Style
    frame: pl.DataFrame
    tally: RowTally
    others: list[pl.Series] = field(default_factory=list)  # columns that are only copied

    def __len__(self) -> int:
        return len(self.frame)

    def has(self, name: str) -> bool:
        return folded(name) in self.frame.columns

    def column(self, name: str) -> pl.Series:
        if self.has(name):
            return self.frame[folded(name)]
        return pl.repeat(None, len(self), dtype=pl.String, eager=True)

    def text(self, name: str) -> pl.Series:
        """Return a column as text, with null for an empty cell."""
        column = self.column(name)
        kind = column.dtype
        if kind.is_nested() or kind in (pl.Binary, pl.Duration):
            raise self.source.error(f"the column {self.title(name)} holds {kind}, which is no use")
        return column.cast(pl.String).replace("", None)

    def values(self, name: str) -> pl.Series:
        """Return a column as text, with null also for words such as N/A."""
        text = self.text(name)
        return text.set(text.str.contains(NO_VALUE).fill_null(False), None)

    def title(self, name: str) -> str:
        """Return a column's title as the file spells it, quoted for a message."""
        return quoted(self.header.titles[self.header.names.index(folded(name))])

    def where(self, kept: Mask) -> "Table":
        """Return the table with only some of its rows."""
        if kept.all():
            return self
        others = [each.filter(kept) for each in self.others]
        return replace(self, frame=self.frame.filter(pl.Series(kept)), others=others)

    def with_column(self, name: str, cells: pl.Series) -> "Table":
        return replace(self, frame=self.frame.with_columns(cells.alias(folded(name))))

    def without(self, *names: str) -> "Table":
        return replace(self, frame=self.frame.drop(map(folded, names), strict=False))

    def error(self, row: int, name: str, cause: str) -> InputError:
        """Make the error for a cell, which names its file, line, column and content."""
        number, cell = self.frame[LINE][row], self.column(name)[row]
        source = self.source.each[self.frame[PART][row] if PART in self.frame else 0]
        has_lines = self.header.separator and not source.is_parquet
        place = f":{number}" if has_lines else f": row {number:,}"
        shown = quoted("" if cell is None else cell)
        return InputError(f"{source.path}{place}: column {self.title(name)}: {shown} {cause}")

    def refuse(self, faulty: Mask | pl.Series, name: str, cause: str) -> None:
        """Raise an error for the first faulty cell, if there is one."""
        if (rows := mask(faulty) if isinstance(faulty, pl.Series) else faulty).any():
            raise self.error(int(np.argmax(rows)), name, cause)

    def names(self, name: str) -> pl.Series:
        """Return a column as text, and refuse an empty cell."""
        names = self.text(name)
        self.refuse(names.is_null(), name, "is empty, but every row needs one")
        return names

    def distinct_names(self, name: str, advice: str = "") -> pl.Series:
        """Return a column as text, and refuse an empty or repeated cell."""
        names = self.names(name)
        self.refuse(~names.is_first_distinct(), name, f"is in an earlier row too{advice}")
        return names


def read_lines(source: Source, tally: RowTally) -> pl.DataFrame:
    """Return a table's numbered lines, with a note if names in it may be garbled."""
    blocks, encoding = source.blocks(LINE_BYTES)
    lines = delimited.numbered_lines(blocks)
    if encoding == "Windows-1252" and lines[ROW].str.contains("[^[:ascii:]]").any():
        tally.notes.append("the text is not UTF-8, so it is read as Windows-1252")
    garbled = lines[ROW].str.count_matches("\N{REPLACEMENT CHARACTER}", literal=True).sum()
    tally.note("characters that could not be decoded", int(garbled))
    return lines


def check_memory(source: Source, rows: int, row_bytes: float) -> None:
    """Refuse a table if there is not so much memory for each of its rows."""
    files.check_memory(source.path, rows * row_bytes, f"reading its {rows:,} rows")


def bytes_of_row(cells: int, length: float = 0) -> float:
    """Return the most memory that a row takes, with so many cells and so many bytes of text."""
    return ROW_BYTES + cells * CELL_BYTES + TEXT_COPIES * length


def check_lines_fit(source: Source, lines: pl.DataFrame, columns: int) -> None:
    """Refuse a table if there is no memory to read so many columns from its lines."""
    if rows := int((~lines[ROW].str.contains(delimited.BLANK)).sum()):
        length = lines[ROW].str.len_bytes().cast(pl.Int64).sum() / rows
        check_memory(source, rows, bytes_of_row(columns, float(length)))


def other_positions(header: Header, read: Iterable[int]) -> dict[str, int]:
    """Find the other columns that have a title. One that comes again is numbered, as note_2."""
    positions: dict[str, int] = {}
    for at in sorted(set(range(len(header.titles))).difference(read)):
        name = title = header.titles[at]
        number = 1
        while COPIED + name in positions or (number > 1 and name in header.titles):
            name = f"{title}_{(number := number + 1)}"
        if title:
            positions[COPIED + name] = at
    return positions


def read_table(
    source: Source,
    header: Header,
    wanted: Iterable[str],
    style: Style,
    parse_rows: RowParser | None = None,
    keep_others: bool = False,
) -> Table:
    """Read some columns of a delimited or Parquet file.

    Args:
        source: The file.
        header: Its header, as `find_header` gives it.
        wanted: The names of the columns to read. Those that the file lacks are left out.
        style: How its numbers and dates are written.
        parse_rows: For a format that has no quoting, finds the rows among the lines.
        keep_others: Whether to read all other columns too, as `Table.others`.
    """
    positions, tally = {}, RowTally()
    for name in filter(header.has, map(folded, wanted)):
        positions[name] = header.names.index(name)
        if header.names.count(name) > 1:
            raise source.error(f"has two columns named {quoted(header.titles[positions[name]])}")
    copied = other_positions(header, positions.values()) if keep_others else {}
    if source.is_parquet:
        rows, length = parquet.size_of(source, positions | copied)
        check_memory(source, rows, bytes_of_row(len(positions | copied), length))
        frame = parquet.read_columns(source, positions | copied).with_row_index(LINE, 1)
        tally.rows, others = len(frame), [frame[name] for name in copied]
    else:
        frame = read_lines(source, tally).slice(header.lines)
        check_lines_fit(source, frame, len(positions | copied))
        frame = parse_rows(frame) if parse_rows else frame
        frame = delimited.split_rows(source.path, frame, header, positions | copied, not parse_rows)
        frame = delimited.without_repeated_headers(frame, header, positions)
        tally.rows = len(frame)
        if len(frame) > 1 and frame[IS_TOTAL][-1]:
            tally.skipped["with the table's totals"] += 1
            frame = frame.head(-1)
        others = [frame[name].replace("", None) for name in copied]
    return Table(source, header, style, frame.select(LINE, *positions), tally, others)


def join_other_columns(tables: list[Table]) -> list[pl.Series]:
    """Join the other columns by name, in any spelling. A file that lacks one gives nulls."""
    spelled: dict[str, str] = {}
    parts = []
    for table in tables:
        columns = {each.name: each for each in table.others}
        for name in list(columns):
            if (first := spelled.setdefault(folded(name), name)) not in columns:
                columns[first] = columns.pop(name)
        parts.append(pl.DataFrame({LINE: table.frame[LINE]} | columns))
    return pl.concat(parts, how="diagonal_relaxed", rechunk=True).drop(LINE).get_columns()


def join_tables(tables: list[Table], has_ids: bool) -> Table:
    """Join the tables of several files, which have the same columns.

    Exports may overlap, so if rows have ids, a row that an earlier file has too is skipped.
    """
    first, *others = tables
    if not others:
        return first
    cells = first.frame.width + len({column.name for each in tables for column in each.others})
    check_memory(first.source, sum(map(len, tables)), bytes_of_row(cells))
    names = first.frame.drop(LINE).columns
    parts = [
        each.frame.select(LINE, *names, pl.lit(n).alias(PART)) for n, each in enumerate(tables)
    ]
    try:
        frame, copied = pl.concat(parts, how="vertical_relaxed"), join_other_columns(tables)
    except pl.exceptions.PolarsError:
        cause = "its columns hold other types than those of the files that are given with it"
        raise first.source.error(cause) from None
    for each in others:
        first.tally.add(each.tally)
    table = replace(first, frame=frame, others=copied)
    if any(each.header.separator == ";" for each in others):  # there, 1.234 may be thousands
        table = replace(table, header=replace(first.header, separator=";"))
    if not has_ids:
        return table
    is_again = frame.select(pl.col(PART) > pl.col(PART).min().over(names)).to_series()
    return table.where(first.tally.skip_rows({"that repeat an earlier row": mask(is_again)}))
