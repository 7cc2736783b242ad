"""A Polars frame that is given in place of a trace's path."""

import hashlib
import sys
from io import BytesIO
from typing import Any


class InlineFrame:
    """A frame held as Parquet, so that it is immutable, hashable, and easy to send or save.

    It is not a dataclass, because pydantic would take one apart.
    """

    def __init__(self, parquet: bytes) -> None:
        self.parquet = parquet
        self.name = f"frame-{hashlib.sha256(parquet).hexdigest()[:16]}.parquet"  # beside a result

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InlineFrame) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


def is_polars(value: object) -> bool:
    """Return whether a value is a Polars frame, without the cost of importing Polars."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def as_frame(given: Any) -> InlineFrame:
    """Convert a Polars frame, lazy or not. Raises a ValueError if it cannot be collected."""
    import polars as pl

    buffer = BytesIO()
    try:
        given.lazy().collect().select(pl.exclude(pl.Object)).rechunk().write_parquet(buffer)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the frame cannot be read: {str(error).splitlines()[0]}") from None
    return InlineFrame(buffer.getvalue())
