"""Every run that a folder's sweeps have ended, in Parquet files that appear whole or not at all.

A part's name ends with its checksum. Other files are left as they are.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import polars as pl

from gpuacs.errors import InputError
from gpuacs.results.folder import PARTS
from gpuacs.results.upgrades import is_unsealed_journal, upgrade_table
from gpuacs.storage import checksums
from gpuacs.storage.atomic import recover_drafts, write_atomically
from pipeline.store.folder import SWEEP_FORMAT, as_parquet, finished_runs, read_verified
from pipeline.store.tables import PART_SCHEMA, PERCENTILE_COLUMNS

log = logging.getLogger("gpuacs")

DIGITS = 32  # of a checksum
NAME = re.compile(rf"runs-\d{{9}}-[0-9a-f]{{{DIGITS}}}\.parquet")
SMALL_BYTES = 2 * 2**20  # on disk; in memory, a part may be tens of times as large
MOST_SMALL = 64  # thousands of files would be slow to read, and unkind to a shared file system


def parts_in(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / PARTS).glob("runs-*") if NAME.fullmatch(path.name))


def is_sound(path: Path, content: bytes) -> bool:
    return path.stem.endswith(checksums.of_bytes(content)[:DIGITS])


def is_sound_journal(content: bytes) -> bool:
    return checksums.unsealed(content) is not None or is_unsealed_journal(content)


def damaged_parts(folder: Path) -> list[Path]:
    """Return the parts and journals that fail their checksums."""
    journals = sorted((folder / PARTS).glob("search-*.json"))
    return [
        *(path for path in parts_in(folder) if not is_sound(path, path.read_bytes())),
        *(path for path in journals if not is_sound_journal(path.read_bytes())),
    ]


def read_part(path: Path) -> pl.DataFrame | None:
    """None if it is damaged. It is then set aside, and its runs count as missing."""
    if not is_sound(path, content := path.read_bytes()):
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
    """Only the holder of the folder's lock may use this. A run may be in several parts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path, self.files = folder, folder / PARTS, parts_in(folder)
        recover_drafts(self.path)
        self.number = int(self.files[-1].name.split("-")[1]) if self.files else 0
        self.unmerged = 0

    def read(self) -> Iterator[pl.DataFrame]:
        """Oldest first."""
        for path in list(self.files):
            if (rows := read_part(path)) is None:
                self.files.remove(path)
            else:
                yield rows

    def adopt_tables(self, held: pl.Series) -> Iterator[pl.DataFrame]:
        """Copy into a part the runs that only the tables have, before those are replaced."""
        if (listed := finished_runs(self.folder)) is None:
            return
        lacking = listed.filter(~listed.is_in(held.implode()))
        if len(lacking) and (rows := from_tables(self.folder, lacking)) is not None:
            self.write(rows)
            yield rows

    def stored(self, wanted: pl.Expr) -> pl.DataFrame:
        found, held = [pl.DataFrame(schema=PART_SCHEMA)], pl.Series(dtype=pl.String)
        for rows in self.read():
            found.append(rows.filter(wanted))
            held.append(rows["run_id"].filter(rows["status"] == "ok"))
        return pl.concat(found + [rows.filter(wanted) for rows in self.adopt_tables(held)])

    def find(self, ids: pl.Series) -> pl.DataFrame:
        """A row for each of these runs that is here."""
        return standing(self.stored(pl.col("run_id").is_in(ids.implode())))

    def write(self, rows: pl.DataFrame) -> None:
        self.number += 1
        content = as_parquet(rows, format_version=str(SWEEP_FORMAT))
        path = self.path / f"runs-{self.number:09}-{checksums.of_bytes(content)[:DIGITS]}.parquet"
        write_atomically(path, content)
        self.files.append(path)

    def add(self, rows: pl.DataFrame) -> None:
        self.write(rows)
        self.unmerged += 1
        if self.unmerged >= MOST_SMALL:
            self.merge()

    def merge(self) -> None:
        """Join the latest small parts. They go only once their successor is safe."""
        self.unmerged = 0
        with suppress(OSError):  # with no room for the copy, they are as good apart
            small = list(takewhile(lambda f: f.stat().st_size < SMALL_BYTES, self.files[::-1]))
            if len(small) < 2:
                return
            sound = [rows for path in small[::-1] if (rows := read_part(path)) is not None]
            self.write(standing(pl.concat([pl.DataFrame(schema=PART_SCHEMA), *sound])))
            for path in small:
                self.files.remove(path)
                path.unlink(missing_ok=True)


class CachedParts(Parts):
    """They are read once and held in memory, for a search that looks into them at every batch."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.held = super().stored(pl.lit(True))

    def stored(self, wanted: pl.Expr) -> pl.DataFrame:
        return self.held.filter(wanted)

    def add(self, rows: pl.DataFrame) -> None:
        super().add(rows)
        self.held = joined(self.held, rows)


def joined(rows: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    both = rows.vstack(more)
    return both.rechunk() if both.n_chunks() > 1000 else both


def standing(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each run: its last that finished, or else its last."""
    keys = rows.select("run_id", is_ok=pl.col("status") == "ok").with_row_index()
    last = keys.sort("is_ok", "index").unique("run_id", keep="last")["index"].sort()
    return rows if len(last) == len(rows) else rows[last]
