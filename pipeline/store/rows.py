"""The stored rows that a sweep uses, held so that a million of them fit in memory.

A run's percentiles are three quarters of its row, and are needed again only to write
distributions.parquet. Until then they wait in temporary files.
"""

import weakref
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pipeline.store.groups import GROUPS
from pipeline.store.parquet import write_in_pieces
from pipeline.store.parts import PART_ROWS
from pipeline.store.percentiles import delay_at
from pipeline.store.tables import (
    PART_SCHEMA,
    PERCENTILE_COLUMNS,
    PERCENTILES,
    RUN_SCHEMA,
    nulls,
    percentile_column,
    runs_table,
)
from pipeline.study.model import Study

SPOOL_BYTES = 2**20  # that a quantity may take in memory, before it goes to a file
LISTED = (GROUPS, "fill")  # the distributions' columns that stay in memory


class Spool:
    """One quantity's percentiles for each row, in a file that has no name."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.levels = name, PERCENTILES[name].size
        self.file = SpooledTemporaryFile(SPOOL_BYTES, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.row_bytes, self.rows = self.levels * np.float32().nbytes, 0

    def unknown(self, rows: int) -> NDArray[np.float32]:
        return np.full((rows, self.levels), np.nan, np.float32)

    def put(self, first: int, column: pl.Series) -> None:
        """Store a column as the rows from `first` on. Nulls are written only before a value."""
        if not column.count():
            return
        self.file.seek(min(self.rows, first) * self.row_bytes)
        for at in range(self.rows, first, PART_ROWS):
            self.file.write(self.unknown(min(PART_ROWS, first - at)).tobytes())
        values = self.unknown(len(column))
        values[column.is_not_null().to_numpy()] = column.drop_nulls().to_numpy()
        self.file.write(values.tobytes())
        self.file.flush()
        self.rows = first + len(column)

    def take(self, rows: NDArray[np.int64]) -> pl.Series:
        """Return these rows as a column. Neighbours are read together."""
        if not self.rows:
            return nulls(self.name, PERCENTILES[self.name], len(rows))
        values = self.unknown(len(rows))
        starts = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            self.file.seek(int(rows[start]) * self.row_bytes)
            self.file.readinto(values[start:end].data.cast("B"))  # past the end, they stay NaNs
        return percentile_column(self.name, values).alias(self.name)


class RunRows:
    """Rows of parts. `table` has all that a sweep's tables need of them but the percentiles."""

    def __init__(self, asked: tuple[str, ...], folder: Path) -> None:
        self.columns = [*RUN_SCHEMA, *map(delay_at, asked), *LISTED]
        self.table = PART_SCHEMA.to_frame().select(self.columns)
        self.spools = [Spool(name, folder) for name in PERCENTILES]

    def append(self, rows: pl.DataFrame) -> NDArray[np.int64]:
        """Add some rows, and return their positions."""
        first = len(self.table)
        for spool in self.spools:
            spool.put(first, rows[PERCENTILE_COLUMNS[spool.name]])
        kept = rows.select(self.columns).rechunk()
        self.table = self.table.vstack(pl.DataFrame([sparse(column) for column in kept]))
        return np.arange(first, len(self.table))

    def take(self, positions: NDArray[np.int64]) -> pl.DataFrame:
        """Return these rows of `table`. This is thread-safe, since that only grows."""
        first, last = int(positions.min()), int(positions.max())
        span, within = self.table[first : last + 1], pl.Series(positions - first)
        if len(span) <= PART_ROWS:
            return span.rechunk()[within]
        # A column at a time, or Polars would copy the whole table.
        return pl.DataFrame(
            [c[within] if c.count() else nulls(c.name, c.dtype, len(within)) for c in span]
        )


def sparse(column: pl.Series) -> pl.Series:
    """Return a column, in a form that takes no memory if it has only nulls."""
    return column if column.count() else nulls(column.name, column.dtype, len(column))


@dataclass(frozen=True)
class Distributions:
    """The table of each run's distributions, which is never whole in memory."""

    runs: pl.DataFrame  # each one's id, configuration and seed, and the `LISTED`
    spools: list[Spool]
    positions: NDArray[np.int64]  # of each run in the spools

    def piece(self, first: int, length: int) -> pl.DataFrame:
        runs, rows = self.runs.slice(first, length), self.positions[first : first + length]
        percentiles = [spool.take(rows) for spool in self.spools]
        return runs.drop(LISTED).hstack(percentiles).hstack(runs.select(LISTED))

    def write(self, path: Path) -> None:
        write_in_pieces(path, self.piece, len(self.runs), PART_ROWS)


def study_tables(
    study: Study, rows: pl.DataFrame, spools: list[Spool], positions: NDArray[np.int64]
) -> tuple[pl.DataFrame, Distributions]:
    """Return the runs and their distributions, given each run's row and its place in the spools."""
    runs = runs_table(study, rows)
    listed = runs.select("run_id", "configuration", "seed").hstack(rows.select(LISTED))
    return runs, Distributions(listed, spools, positions)
