"""Writing Parquet, so that a full disk raises OSError. Polars' own errors would hide the cause."""

import io
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import polars as pl


def as_parquet(table: pl.DataFrame, **metadata: str) -> bytes:
    content = io.BytesIO()
    table.rechunk().write_parquet(content, metadata=metadata or None)
    return content.getvalue()


class WatchedFile(io.RawIOBase):
    """Passes on what is written to it, and keeps any error."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            return self.file.write(content)
        except OSError as error:
            self.error = error
            raise


def write_in_pieces(
    path: Path, piece: Callable[[int, int], pl.DataFrame], rows: int, at_once: int
) -> None:
    """Write a table with few of its rows in memory. `piece` takes a first row and a length."""
    turn = threading.Lock()

    def piece_at(first: int) -> pl.DataFrame:
        with turn:
            return piece(first, at_once).rechunk()

    schema = piece(0, 1).schema
    pieces = [pl.defer(partial(piece_at, at), schema=schema) for at in range(0, rows, at_once)]
    with path.open("wb") as file:
        watched = WatchedFile(file)
        try:
            table = pl.concat(pieces, parallel=False)
            table.sink_parquet(cast(IO[bytes], watched), row_group_size=at_once)
        finally:
            if watched.error:
                raise watched.error
