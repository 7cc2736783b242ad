"""Reading Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import polars as pl

from gpuacs.text.source import Source

MAX_ROWS = 50_000_000
SAMPLED_ROWS = 1000


@contextmanager
def scanned(source: Source) -> Iterator[pl.LazyFrame]:
    """Open a Parquet file lazily. Any fault in using it becomes an InputError."""
    content = BytesIO(source.content)
    try:
        yield pl.scan_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise source.error(f"is a Parquet file that is damaged or cut short ({cause})") from None


def column_names(source: Source) -> tuple[str, ...]:
    with scanned(source) as table:
        return tuple(table.collect_schema().names())


def size_of(source: Source, positions: dict[str, int]) -> tuple[int, float]:
    """Return the number of rows, and the bytes that one of the first takes in these columns."""
    with scanned(source) as table:
        if (rows := table.select(pl.len()).collect().item()) > MAX_ROWS:  # from the footer alone
            raise source.error(f"has {rows:,} rows; the limit is {MAX_ROWS:,}")
        sample = table.select(pl.nth(list(positions.values()))).head(SAMPLED_ROWS).collect()
    return rows, sample.estimated_size() / max(len(sample), 1)


def read_columns(source: Source, positions: dict[str, int]) -> pl.DataFrame:
    """Read the columns at these positions, under these names."""
    with scanned(source) as table:
        return table.select(pl.nth(at).alias(name) for name, at in positions.items()).collect()
