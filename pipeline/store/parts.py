"""Every run that a folder's sweeps have ended, in Parquet files that appear whole or not at all.

A part's name ends with its checksum. Other files are left as they are.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, groupby, takewhile
from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.results.folder import PARTS, journals_in
from gpuacs.results.upgrades import is_journal_of_format_1, upgrade_table
from gpuacs.storage import checksums
from gpuacs.storage.atomic import recover_drafts, write_atomically
from pipeline.store.folder import SWEEP_FORMAT, finished_runs, read_verified
from pipeline.store.parquet import as_parquet
from pipeline.store.tables import PART_SCHEMA, PERCENTILE_COLUMNS

log = logging.getLogger("gpuacs")

CHECKSUM_DIGITS = 32
PART_NAME = re.compile(rf"runs-\d{{9}}-[0-9a-f]{{{CHECKSUM_DIGITS}}}\.parquet")
PART_ROWS = 2048  # about the most that a part has, since it is read and written whole
MOST_SMALL = 64  # new parts before a merge, since thousands of files are slow to read


def parts_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in (folder / PARTS).glob("runs-*") if PART_NAME.fullmatch(path.name)
    )


def is_intact_part(path: Path, content: bytes) -> bool:
    return path.stem.endswith(checksums.of_bytes(content)[:CHECKSUM_DIGITS])


def is_intact_journal(path: Path) -> bool:
    """Return whether each line of a search's journal is whole and matches its checksum."""
    content = path.read_bytes()
    *lines, unfinished = content.split(b"\n")
    is_intact = not unfinished and all(map(checksums.verified_json, lines))
    return is_intact or (path.suffix == ".json" and is_journal_of_format_1(content))


def damaged_parts(folder: Path) -> list[Path]:
    """Return the parts and journals that fail their checksums."""
    return [
        *(path for path in parts_in(folder) if not is_intact_part(path, path.read_bytes())),
        *(path for path in journals_in(folder) if not is_intact_journal(path)),
    ]


def read_part(path: Path) -> pl.DataFrame | None:
    """Read a part. If it is damaged, rename it and return None."""
    if not is_intact_part(path, content := path.read_bytes()):
        log.warning(
            "%s is damaged, so it is set aside. Its runs come from the tables, or are done again.",
            path,
        )
        path.replace(path.with_suffix(".damaged"))
        return None
    if (version := int(pl.read_parquet_metadata(content)["format_version"])) > SWEEP_FORMAT:
        raise InputError(
            f"{path}: has format {version}, from a newer gpuacs; this one reads format "
            f"{SWEEP_FORMAT}. Upgrade gpuacs, or choose another folder."
        )
    return upgrade_table(pl.read_parquet(content), PART_SCHEMA).select(*PART_SCHEMA)


def from_tables(folder: Path, ids: pl.Series) -> pl.DataFrame | None:
    """Return these finished runs from a sweep's own tables, or None if those are damaged."""
    found = []
    for name in ("runs.parquet", "distributions.parquet"):
        if (table := read_verified(folder, name)) is None:
            return None
        wanted = table.filter(pl.col("run_id").is_in(ids.implode()))
        found.append(wanted.unique("run_id", keep="first", maintain_order=True))
    runs, percentiles = found[0], found[1].drop("configuration", "seed")
    rows = runs.join(
        percentiles.rename(PERCENTILE_COLUMNS, strict=False), "run_id", maintain_order="left"
    )
    return upgrade_table(rows, PART_SCHEMA).select(*PART_SCHEMA)


class Parts:
    """A folder's parts, for the holder of its lock. A run may be in several of them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path, self.files = folder, folder / PARTS, parts_in(folder)
        recover_drafts(self.path)
        self.number = int(self.files[-1].name.split("-")[1]) if self.files else 0
        self.unmerged = 0
        self.lengths: dict[Path, int] = {}  # of those that have been read or written

    def read(self) -> Iterator[pl.DataFrame]:
        """Yield the rows of each intact part, oldest first."""
        for path in list(self.files):
            if (rows := read_part(path)) is None:
                self.files.remove(path)
            else:
                self.lengths[path] = len(rows)
                yield rows

    def adopt_tables(self, in_parts: pl.Series) -> Iterator[pl.DataFrame]:
        """Copy into a part the runs that only the tables have, before those are replaced."""
        if (listed := finished_runs(self.folder, with_copies=False)) is None:
            return
        lacking = listed.filter(~listed.is_in(in_parts.implode()))
        if len(lacking) and (rows := from_tables(self.folder, lacking)) is not None:
            for piece in rows.iter_slices(PART_ROWS):
                self.write(piece)
                yield piece

    def stored(self) -> Iterator[pl.DataFrame]:
        """Yield every stored row, oldest first, a part at a time."""
        in_parts = pl.Series(dtype=pl.String)
        for rows in self.read():
            in_parts.append(rows["run_id"].filter(rows["status"] == "ok"))
            yield rows
        yield from self.adopt_tables(in_parts)

    def write(self, rows: pl.DataFrame) -> None:
        self.number += 1
        content = as_parquet(rows, format_version=str(SWEEP_FORMAT))
        checksum = checksums.of_bytes(content)[:CHECKSUM_DIGITS]
        path = self.path / f"runs-{self.number:09}-{checksum}.parquet"
        write_atomically(path, content)
        self.files.append(path)
        self.lengths[path] = len(rows)

    def add(self, rows: pl.DataFrame) -> None:
        self.write(rows)
        self.unmerged += 1
        if self.unmerged >= MOST_SMALL:
            self.merge()

    def is_small(self, path: Path) -> bool:
        return self.lengths.get(path, PART_ROWS) < PART_ROWS // 2

    def merge(self) -> None:
        """Join the latest small parts into few."""
        self.unmerged = 0
        if len(small := list(takewhile(self.is_small, self.files[::-1]))) < 2:
            return
        ends = accumulate(self.lengths[path] for path in small[::-1])
        numbered = zip(ends, small[::-1], strict=True)
        with suppress(OSError):  # without room for the copy, they stay as they are
            for _, together in groupby(list(numbered), lambda pair: pair[0] // PART_ROWS):
                self.join([path for _, path in together])

    def join(self, paths: list[Path]) -> None:
        """Write these parts as one, and delete them once it is written."""
        intact = [rows for path in paths if (rows := read_part(path)) is not None]
        rows = pl.concat([pl.DataFrame(schema=PART_SCHEMA), *intact])
        self.write(rows[latest_rows(rows)])
        for path in paths:
            self.files.remove(path)
            path.unlink(missing_ok=True)


class CachedParts(Parts):
    """Parts that are read once and kept in memory, since a search reads them for every batch."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.rows = pl.concat([pl.DataFrame(schema=PART_SCHEMA), *super().stored()])

    def stored(self) -> Iterator[pl.DataFrame]:
        yield self.rows

    def add(self, rows: pl.DataFrame) -> None:
        super().add(rows)
        self.rows = appended(self.rows, rows)


def appended(rows: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of both tables. They are copied only once they are in many chunks."""
    both = rows.vstack(more)
    return both.rechunk() if both.n_chunks() > 1000 else both


def latest_rows(rows: pl.DataFrame) -> pl.Series:
    """Return the position of one row for each run: its last that finished, or else its last."""
    keys = rows.select("run_id", is_ok=pl.col("status") == "ok").with_row_index()
    return keys.sort("is_ok", "index").unique("run_id", keep="last")["index"].sort()
