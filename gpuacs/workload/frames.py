"""A Polars frame as a scenario holds it: unchanging, comparable, and ready to be sent or saved."""

import hashlib
import sys
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any


@dataclass(frozen=True)
class Frame:
    name: str  # of the file that holds it beside a result, which its content decides
    parquet: bytes = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.name


def is_polars(value: object) -> bool:
    """Whoever made a frame has imported Polars, so nobody else need wait for it."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def as_frame(given: Any) -> Frame:
    """Raises a ValueError that gives the cause."""
    import polars as pl

    buffer = BytesIO()
    try:
        given.lazy().collect().select(pl.exclude(pl.Object)).rechunk().write_parquet(buffer)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the frame cannot be read: {str(error).splitlines()[0]}") from None
    content = buffer.getvalue()
    return Frame(f"frame-{hashlib.sha256(content).hexdigest()[:16]}.parquet", content)
