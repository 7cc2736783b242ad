"""Splitting delimited text into cells, each row with the number of its line.

Polars' own CSV reader gives no line numbers, and fills a short row with nulls in silence.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.text import files
from gpuacs.text.header import Header

LINE = "#line"  # no folded name has a #
IS_TOTAL = "#total"
MAX_LINE = files.BLOCK_CHARACTERS
CHUNK_ROWS = 2**15
UNIT_SEPARATOR = "\x1f"
BLANK = r'^[\s,;|"\x00\x1a\x1f]*$'
TOTAL = r"(?i)^[\s,;|\x1f]*(grand )?(totals?|sum):? *([,;|\t\x1f]|$)"

Mender = Callable[[pl.DataFrame], pl.DataFrame]  # from lines to rows, each a LINE and a "row"


@dataclass(frozen=True)
class Splitter:
    path: Path
    header: Header
    positions: dict[str, int]  # of the columns to keep
    mend: Mender | None = None  # for text that quotes nothing
    others: dict[str, int] = field(default_factory=dict)  # kept too, but not compared with titles

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{line}: {cause}")

    def blocks(self, text: str, start: int) -> Iterator[str]:
        """Only a block's last line can be long, and splitting it takes 16 times its size."""
        for block in files.blocks(text, start):
            start += len(block) + 1
            if len(block) - block.rfind("\n") - 1 > MAX_LINE:
                cause = f"is longer than the limit of {MAX_LINE:,} characters"
                raise self.error(text.count("\n", 0, start - 1) + 1, cause)
            yield block

    def plain_rows(self, text: str, start: int) -> Iterator[pl.DataFrame]:
        line = self.header.lines + 1
        for block in self.blocks(text, start):
            rows = pl.Series("row", [block]).str.split("\n").explode().to_frame()
            yield rows.with_row_index(LINE, line)
            line += len(rows)

    def quoted_rows(self, text: str, start: int) -> Iterator[pl.DataFrame]:
        separator = self.header.separator
        padding = re.compile(rf'"(?<!"") +(?=[{separator}\n]|\Z)')  # the csv module refuses it
        blocks = (padding.sub('"', block) for block in self.blocks(text, start))
        lines = (f"{line}\n" for block in blocks for line in block.split("\n"))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

        def numbered() -> Iterator[tuple[int, str]]:
            line = self.header.lines + 1
            try:
                for cells in reader:
                    yield line, UNIT_SEPARATOR.join(cells)
                    line = self.header.lines + reader.line_num + 1
            except csv.Error as error:
                raise self.error(line, f"a quoted cell does not end properly ({error})") from None

        rows = numbered()
        while chunk := list(islice(rows, CHUNK_ROWS)):
            yield pl.DataFrame(chunk, {LINE: pl.UInt32, "row": pl.String}, orient="row")

    def cells(self, rows: pl.DataFrame, separator: str) -> pl.DataFrame:
        row, titles = pl.col("row"), self.header.titles
        width = max((place + 1 for place, title in enumerate(titles) if title), default=0)
        count = row.str.count_matches(separator, literal=True).cast(pl.Int64) + 1
        rows = rows.with_columns(count.alias("count"), row.str.contains(TOTAL).alias(IS_TOTAL))
        is_short = pl.col("count") < width
        is_remark = row.str.starts_with("# ") | (is_short & row.str.starts_with("#"))  # #7 is an id
        rows = rows.filter(~row.str.contains(BLANK) & ~is_remark)
        ends_open = rows["row"].str.strip_chars_end(" ").str.ends_with(separator).all()
        spare = ends_open and (rows["count"] > len(titles)).all()  # each row ends in a separator
        is_long = pl.col("count") > len(titles) + int(spare)
        if len(ragged := rows.filter((is_short & ~pl.col(IS_TOTAL)) | is_long)):
            line, found = ragged[LINE][0], ragged["count"][0]
            cause = f"the table has {width:,} columns, but this row has {found:,}"
            if found > width and not self.mend:
                cause += f". Quote any cell that holds {self.header.separator!r}."
            raise self.error(line, cause)
        rows = rows.with_columns(row.str.split(separator))
        return rows.select(
            LINE,
            IS_TOTAL,
            *(
                row.list.get(at, null_on_oob=True).str.strip_chars().alias(name)
                for name, at in (self.positions | self.others).items()
            ),
        )

    def split(self, text: str) -> pl.DataFrame:
        start = 0
        for _ in range(self.header.lines):
            start = text.find("\n", start) + 1 or len(text)
        chunks, separator = self.plain_rows(text, start), self.header.separator
        if self.mend and (lines := list(chunks)):
            chunks = self.mend(pl.concat(lines)).iter_slices(CHUNK_ROWS)
        elif text.find('"', start) >= 0:
            chunks, separator = self.quoted_rows(text, start), UNIT_SEPARATOR
        parts = [self.cells(rows, separator) for rows in chunks]
        kept = dict.fromkeys(self.positions | self.others, pl.String)
        schema = {LINE: pl.UInt32, IS_TOTAL: pl.Boolean} | kept
        table = pl.concat([pl.DataFrame(schema=schema), *parts], rechunk=True)
        repeats_header = pl.all_horizontal(
            pl.col(name).str.to_lowercase().eq_missing(self.header.titles[at].lower())
            for name, at in self.positions.items()
        )
        return table.filter(~repeats_header)
