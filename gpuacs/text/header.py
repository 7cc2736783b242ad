"""Finding a table's column names: under any title rows, and whatever separates them."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuacs.text.source import Source

SEPARATORS = ",;\t|"
HEADER_LINES = 100
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Style:
    """How a table is written, as far as the user's settings or its format say."""

    titles: tuple[str, ...] = ()  # of a table without a header
    decimal: str | None = None  # point or comma
    date_order: str | None = None  # day_first or month_first
    timezone: str | None = None  # of dates that give none
    is_whole: bool = False  # the format has no fractions, so 1,234 is thousands


def folded(title: str) -> str:
    """Reduce a name to lower-case letters and digits, so that `Job ID` equals `job_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", title).casefold())


@dataclass(frozen=True)
class Header:
    """A table's column titles, and how its rows are laid out."""

    titles: tuple[str, ...]
    separator: str = ""  # none in Parquet
    lines: int = 0  # the number of lines above the first row of data
    quoted: bool = False  # whether its line begins with a quote

    @cached_property
    def names(self) -> list[str]:
        """The titles, folded."""
        return [folded(title) for title in self.titles]

    def has(self, *names: str) -> bool:
        """Return whether the table has all these columns, in any spelling."""
        return all(name and name in self.names for name in map(folded, names))


def list_names(names: Sequence[str], most: int = 30) -> str:
    """List the first few names for a message, each cut to a readable length."""
    shown = [name[:40] for name in names[:most] if name]
    return ", ".join(shown) + (", ..." if len(names) > most else "")


def header_candidates(source: Source) -> Iterator[Header]:
    """Yield each of the first lines, split by each separator that it holds."""
    for number, line in enumerate(source.start.split("\n", HEADER_LINES)[:HEADER_LINES], 1):
        for separator in SEPARATORS:
            if 0 < line.count(separator) < MAX_COLUMNS and line.strip(f'{SEPARATORS} "'):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if len(cells) > 1:
                    titles = tuple(cell.strip() for cell in cells)
                    yield Header(titles, separator, number, line.startswith('"'))


def widest_header(source: Source) -> Header | None:
    """Return the line with the most cells, as the header if no name is known."""
    return max(
        header_candidates(source), key=lambda each: sum(map(bool, each.titles)), default=None
    )


def find_header(source: Source, known: Collection[str], style: Style) -> Header | None:
    """Find the first line with the most known names. None if no line has two.

    Args:
        source: The file. A Parquet file has its own header.
        known: The names that the format knows, folded.
        style: If it gives titles, the file has no header, and only its separator is looked for.
    """
    if source.is_parquet:
        from gpuacs.text.parquet import column_names

        return Header(column_names(source))
    if style.titles:
        width = len(style.titles)
        first = next(header_candidates(source), Header((), ","))
        rows = (each for each in header_candidates(source) if len(each.titles) >= width)
        row = next(rows, first)
        return Header(style.titles, row.separator, 0, row.quoted)

    def score(header: Header) -> int:
        return sum(name in known for name in set(header.names))

    best = max(header_candidates(source), key=score, default=None)
    return best if best and score(best) >= 2 else None
