"""Adding the workload's other columns, such as `user`, to the tables of a result."""

from collections.abc import Callable, Mapping
from functools import partial

import polars as pl

from gpuacs.results.parts import Part
from gpuacs.workload.schema import beside

Builder = Callable[[Part], pl.DataFrame]
# Readers of a result take these columns as signs of elastic jobs or of interference.
RESERVED = {"requests": ("vms", "profile_runtime"), "containers": ("class",)}


def extended(name: str, build: Builder, part: Part) -> pl.DataFrame:
    workload = part.run.workload
    rows = part.requests if name == "requests" else part.items(workload.first_container)
    others = [column[rows] for column in workload.other_columns.get(name, ())]
    return beside(build(part), others, RESERVED.get(name, ()))


def with_other_columns(builders: Mapping[str, Builder]) -> dict[str, Builder]:
    """Make each builder of a table add the other columns after its own."""
    return {name: partial(extended, name, build) for name, build in builders.items()}
