"""A Polars frame as a scenario holds it: unchanging, comparable, and ready to be sent or saved."""

import hashlib
import sys
from io import BytesIO
from typing import Any


class InlineFrame:
    """Not a dataclass, which pydantic would take apart."""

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
    """Whoever made a frame has imported Polars, so nobody else need wait for it."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def as_frame(given: Any) -> InlineFrame:
    """Raises a ValueError that gives the cause."""
    import polars as pl

    buffer = BytesIO()
    try:
        given.lazy().collect().select(pl.exclude(pl.Object)).rechunk().write_parquet(buffer)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the frame cannot be read: {str(error).splitlines()[0]}") from None
    return InlineFrame(buffer.getvalue())
