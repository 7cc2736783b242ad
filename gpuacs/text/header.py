"""Finding a table's column names: under any title rows, and whatever separates them."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from gpuacs.text.source import Source

SEPARATORS = ",;\t|"
HEADER_LINES = 100
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Style:
    """What the user or the format says of a table, where the table cannot."""

    titles: tuple[str, ...] = ()  # of a table without a header
    decimal: str | None = None  # point or comma
    date_order: str | None = None  # day_first or month_first
    timezone: str | None = None  # of dates that give none
    is_whole: bool = False  # the format has no fractions, so 1,234 is thousands


def folded(title: str) -> str:
    """`Job ID`, `job_id` and `JobID` are one name, as are `RAM (GB)` and `ram_gb`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold())


@dataclass(frozen=True)
class Header:
    titles: tuple[str, ...]
    separator: str = ""  # none in Parquet
    lines: int = 0  # before the first row
    quoted: bool = False  # whether its line begins with a quote

    @cached_property
    def names(self) -> list[str]:
        return [folded(title) for title in self.titles]

    def has(self, *names: str) -> bool:
        return all(name and name in self.names for name in map(folded, names))

    def listed(self) -> str:
        shown = [title[:40] for title in self.titles[:30] if title]
        return ", ".join(shown) + (", ..." if len(self.titles) > 30 else "")


def candidates(source: Source) -> Iterator[Header]:
    """Each of the first lines, split in each way that gives several cells."""
    for number, line in enumerate(source.start.split("\n", HEADER_LINES)[:HEADER_LINES], 1):
        for separator in SEPARATORS:
            if 0 < line.count(separator) < MAX_COLUMNS and line.strip(f'{SEPARATORS} "'):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if len(cells) > 1:
                    titles = tuple(cell.strip() for cell in cells)
                    yield Header(titles, separator, number, line.startswith('"'))


def widest(source: Source) -> Header | None:
    """The likeliest header of a table whose names are all unknown."""
    return max(candidates(source), key=lambda each: sum(map(bool, each.titles)), default=None)


def find_header(source: Source, known: Collection[str], style: Style) -> Header | None:
    """The first line with the most `known` names, if it has two. They are given folded."""
    if source.is_parquet:
        from gpuacs.text.parquet import column_names

        return Header(column_names(source))
    if style.titles:
        width = len(style.titles)
        first = next(candidates(source), Header((), ","))
        rows = (each for each in candidates(source) if len(each.titles) >= width)
        row = next(rows, first)
        return Header(style.titles, row.separator, 0, row.quoted)

    def score(header: Header) -> int:
        return sum(name in known for name in set(header.names))

    best = max(candidates(source), key=score, default=None)
    return best if best and score(best) >= 2 else None
