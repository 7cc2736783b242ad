"""Every run that a folder's sweeps have ended, in Parquet files that appear whole or not at all."""

import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import polars as pl
from polars.exceptions import PanicException, PolarsError

from gpuacs.errors import InputError
from gpuacs.results.folder import flush
from pipeline import store
from pipeline.records import AS_KEPT, KEPT, with_later_metrics, with_later_percentiles

log = logging.getLogger("gpuacs")

NAME = re.compile(r"runs-\d{9}-[0-9a-f]{8}\.parquet")
SMALL_BYTES = 2 * 2**20  # on disk; in memory, a part may be tens of times as large
MOST_SMALL = 64  # thousands of files would be slow to read, and unkind to a shared file system
UNREADABLE = (PolarsError, PanicException, ValueError, KeyError)


def read_part(path: Path) -> pl.DataFrame | None:
    """None if it is damaged. It is then set aside, and its runs count as missing."""
    content = path.read_bytes()
    try:
        version = int(pl.read_parquet_metadata(content)["format_version"])
        if version <= store.FORMAT_VERSION:
            rows = with_later_percentiles(pl.read_parquet(content), "_percentiles")
            return with_later_metrics(rows).select(*KEPT).cast(KEPT)
    except (*UNREADABLE, OSError):
        log.warning("%s is damaged, so it is set aside and its runs are done again.", path)
        path.rename(path.with_suffix(".damaged"))
        return None
    raise InputError(
        f"{path}: has format {version}, from a newer gpuacs; this one reads format "
        f"{store.FORMAT_VERSION}. Upgrade gpuacs, or choose another folder."
    )


def from_tables(folder: Path) -> pl.DataFrame | None:
    """The finished runs in a sweep's own tables, which are all that format 1 has."""
    try:
        runs, distributions = (
            pl.read_parquet((folder / f"{name}.parquet").read_bytes()).unique(
                "run_id", keep="first", maintain_order=True
            )
            for name in ("runs", "distributions")
        )
        distributions = with_later_percentiles(distributions)
        percentiles = distributions.rename(AS_KEPT).select("run_id", *AS_KEPT.values())
        rows = runs.filter(status="ok").join(percentiles, "run_id", maintain_order="left")
        unknown = {name: None for name in ("device", "time_limit") if name not in rows}
        return with_later_metrics(rows).with_columns(**unknown).select(*KEPT).cast(KEPT)
    except (*UNREADABLE, FileNotFoundError):
        log.warning("The earlier tables in %s are damaged, so their runs are done again.", folder)
        return None


def write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(".draft")
    path.parent.mkdir(exist_ok=True)
    try:
        draft.write_bytes(content)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush(path.parent)


class Parts:
    """Only the holder of the folder's lock may use this. A run may be in several parts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / store.PARTS
        self.files = sorted(f for f in self.path.glob("runs-*") if NAME.fullmatch(f.name))
        self.number = int(self.files[-1].name.split("-")[1]) if self.files else 0
        self.unmerged = 0

    def read(self) -> Iterator[pl.DataFrame]:
        """Oldest first."""
        for path in list(self.files):
            if (rows := read_part(path)) is None:
                self.files.remove(path)
            else:
                yield rows

    def adopt_tables(self) -> Iterator[pl.DataFrame]:
        """Copy the runs of the folder's tables into a part, before those tables are replaced."""
        if (self.folder / "runs.parquet").exists() and (
            rows := from_tables(self.folder)
        ) is not None:
            self.write(rows)
            yield rows

    def stored(self, wanted: pl.Expr) -> pl.DataFrame:
        had = len(self.files)
        found = [rows.filter(wanted) for rows in self.read()]
        if not found or len(found) < had or store.sweep_folder(self.folder).stored_version() == 1:
            found += [rows.filter(wanted) for rows in self.adopt_tables()]
        return pl.concat([pl.DataFrame(schema=KEPT), *found])

    def find(self, ids: pl.Series) -> pl.DataFrame:
        """A row for each of these runs that is here."""
        return standing(self.stored(pl.col("run_id").is_in(ids.implode())))

    def write(self, rows: pl.DataFrame) -> None:
        self.number += 1
        path = self.path / f"runs-{self.number:09}-{secrets.token_hex(4)}.parquet"
        write_whole(path, store.as_parquet(rows, format_version=str(store.FORMAT_VERSION)))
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
            self.write(standing(pl.concat([pl.DataFrame(schema=KEPT), *sound])))
            for path in small:
                self.files.remove(path)
                path.unlink(missing_ok=True)


class HeldParts(Parts):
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
