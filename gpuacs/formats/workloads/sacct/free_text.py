"""Finding the cells of sacct's rows, whose free text may hold the delimiter or a line break.

sacct quotes nothing, so the cells around such text are known by their form.
"""

from dataclasses import dataclass
from itertools import groupby

import polars as pl

from gpuacs.errors import InputError
from gpuacs.formats.workloads.sacct.fields import IDS, NODE_COLUMNS
from gpuacs.text.delimited import BLANK, LINE, TOTAL
from gpuacs.text.header import Header
from gpuacs.text.source import Source
from gpuacs.text.table import Table, mask

FREE_TEXT = {"jobname", "constraints", "submitline", "workdir", "extra", "stdin", "stdout"}
FREE_TEXT |= {"stderr", "comment", "admincomment", "systemcomment"}
MARK = "\x1f"  # stands for the delimiter, which may be several characters
ESCAPED = "\x02"  # stands for the delimiter within a cell of free text
UNCLEAR = "\x03"  # stands for free text that cannot be told from its neighbours
CELL = f"[^{MARK}\n]*"
INSTANT = f"{CELL}[0-9][-:/.][0-9]{CELL}|[0-9]{{9,}}|unknown|none"
SPAN = "[0-9][-0-9:.]*|unlimited|partition_limit|invalid|infinite"
COUNT = "[0-9][0-9.]*[kmgtp]?"
FORMS = {
    name: form
    for names, form in (
        (IDS, f"[0-9][^{MARK}\\s]*"),
        (("submit",), INSTANT),
        (("eligible", "start", "end"), f"{INSTANT}|"),
        (("elapsed", "elapsedraw", "suspended", "systemcpu", "totalcpu"), SPAN),
        (("timelimit", "timelimitraw"), f"{SPAN}|"),
        (("ncpus", "alloccpus", "reqcpus", *NODE_COLUMNS), f"{COUNT}(?:-{COUNT})?"),
        (("alloctres", "reqtres"), f"[a-z]{CELL}={CELL}|"),
        (("reqmem",), f"{COUNT}[nc?]?|"),
        (("state",), r"(?-i:[A-Z_]+)(?: by [0-9]+)?\+?"),
    )
    for name in names
}


def pattern_of(name: str) -> str:
    return f" *(?:{FORMS[name]}) *" if name in FORMS else CELL


def restored(table: Table, name: str) -> pl.Series:
    """Return a column of free text as it was written, with null where that is unclear."""
    text = table.text(name)
    if name != "jobname" and (is_unclear := mask(text == UNCLEAR)).any():
        table.tally.note(
            f"jobs whose {table.title(name)} cannot be told from the text beside it", is_unclear
        )
    return text.replace(UNCLEAR, None).str.replace_all(
        ESCAPED, table.header.separator, literal=True
    )


def escaped(one: pl.Series, other: pl.Series, columns: int) -> pl.Series:
    """Return the cells of some columns of free text, given two ways to cut them out of a row."""
    is_clear = one == other
    if columns == 1:
        one = one.str.replace_all(MARK, ESCAPED, literal=True)
    is_clear &= one.str.count_matches(MARK, literal=True) == columns - 1
    return one.str.replace_all("\n", " ").set(~is_clear, MARK.join([UNCLEAR] * columns))


@dataclass(frozen=True)
class FreeTextParser:
    """Turns sacct's lines into rows, each with as many cells as the header."""

    source: Source
    header: Header

    @property
    def names(self) -> list[str]:
        """The columns' names, without the empty one after the last delimiter of --parsable."""
        return self.header.names[: -1 if not self.header.titles[-1] else None]

    def group_columns(self) -> list[list[str]]:
        """Group neighbouring columns by whether they are free text."""
        return [list(group) for _, group in groupby(self.names, FREE_TEXT.__contains__)]

    def pattern(self, groups: list[list[str]], text: str) -> str:
        """Return a pattern for a row that captures each group of columns."""
        parts = (
            f"({MARK.join([text] * len(group))})"
            if group[0] in FREE_TEXT
            else f"({MARK.join(map(pattern_of, group))})"
            for group in groups
        )
        return f"(?is)^{MARK.join(parts)}"

    def beginning(self) -> str:
        """Return a pattern for a row's beginning, up to the first columns whose form is known."""
        groups = self.group_columns()
        known = next(place for place, group in enumerate(groups) if FORMS.keys() & set(group))
        pattern = f"{self.pattern(groups[: known + 1], '.*')}(?:{MARK}|$)"
        may_hide_cut_row = self.names[0] in IDS and self.names[-1] in FREE_TEXT
        return f"{pattern}|^{FORMS['jobid']}{MARK}" if may_hide_cut_row else pattern

    def row_starts(self, lines: pl.DataFrame) -> pl.Series:
        """Mark the lines that begin a row. Unless the id is first, a tail may look like one."""
        odd = lines.with_row_index().filter(~pl.col("is_whole"))
        begins = pl.col("row").str.contains(self.beginning()) & (pl.col("count") > 1)
        is_sure, width = self.names[0] in IDS, len(self.names)
        row_starts, cells, last = lines["is_whole"].to_numpy().copy(), 0, -1
        for place, count, may_begin in odd.select("index", "count", begins).iter_rows():
            cells = cells if 0 <= last == place - 1 else width
            row_starts[place] = may_begin and (is_sure or cells >= width)
            cells, last = count if row_starts[place] else cells + count - 1, place
        return pl.Series(row_starts)

    def join_lines(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Join each line with those that continue it. Empty rows and comments stand alone."""
        row, count, width = pl.col("row"), pl.col("count"), len(self.header.titles)
        is_no_row = row.str.contains(BLANK) | row.str.contains(TOTAL) | row.str.starts_with("# ")
        is_whole = (count == width) & (row.str.ends_with(MARK) | (width == len(self.names)))
        lines = (
            lines.with_columns(count=row.str.count_matches(MARK, literal=True) + 1)
            .filter((count > 1) | ~(is_no_row | row.str.starts_with("#")))
            .with_columns(is_whole=is_whole | (is_no_row & is_whole.shift(fill_value=True)))
        )
        if lines["is_whole"].all():
            return lines
        rows = lines.with_columns(number=self.row_starts(lines).cum_sum())
        return rows.group_by("number", maintain_order=True).agg(
            pl.first(LINE), row.str.join("\n"), pl.col("is_whole").all()
        )

    def refuse(self, rows: pl.DataFrame, faulty: pl.Series, cause: str) -> None:
        if faulty.any():
            line, row = rows.filter(faulty).select(LINE, "row").row(0)
            counts = f"the table has {len(self.names):,} columns, but this row has "
            counts += f"{row.count(MARK) + 1:,}" + (", with the lines below" if "\n" in row else "")
            raise InputError(f"{self.source.path}:{line}: {counts}{cause}")

    def with_text_escaped(self, rows: pl.DataFrame) -> pl.Series:
        """Escape each row's free text, and refuse a row that can be split in several ways."""
        groups = self.group_columns()
        ending = f"{MARK}?$" if self.header.titles[-1] else f"{MARK} *$"
        first, last = (
            rows["row"].str.extract_groups(self.pattern(groups, text) + ending).struct.unnest()
            for text in (".*?", ".*")
        )
        self.refuse(rows, first["1"].is_null(), "")
        cells, found = [], zip(first, last, strict=True)
        for group in groups:
            one, other = next(found)
            if group[0] in FREE_TEXT:
                one = escaped(one, other, len(group))
            elif FORMS.keys() & set(group):
                advice = ". It is unclear which are free text: export without those columns."
                self.refuse(rows, (one != other) & (one != "") & (other != ""), advice)
                one = one.zip_with(one != "", other)
            else:  # a piece of free text must not pass for a user or an account
                one = one.set((one != other).fill_null(False), MARK * (len(group) - 1))
            cells.append(pl.lit(one))
        return pl.select(pl.concat_str(cells, separator=MARK)).to_series()

    def __call__(self, lines: pl.DataFrame) -> pl.DataFrame:
        row, delimiter = pl.col("row"), self.header.separator
        counts = lines["row"].str.count_matches(delimiter, literal=True) + 1
        is_regular = (counts == len(self.header.titles)) | (lines["row"] == "")
        if is_regular.all() or not FREE_TEXT & set(self.names):
            return lines
        rows = self.join_lines(
            lines.with_columns(row.str.replace_all(delimiter, MARK, literal=True))
        )
        if len(odd := (~rows["is_whole"]).arg_true()):
            rows = rows.with_columns(rows["row"].scatter(odd, self.with_text_escaped(rows[odd])))
        return rows.select(LINE, row.str.replace_all(MARK, delimiter, literal=True))
