"""A chunk of a run's requests, from which rows of its tables are built."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.language import Int32s
from gpuacs.results.run import Run
from gpuacs.workload.arrays import Names, owners


def where(known: NDArray[np.bool_], values: NDArray[Any] | pl.Series) -> pl.Series:
    """Return the values, with null wherever `known` is false."""
    return pl.select(pl.when(pl.Series(known)).then(pl.Series(values))).to_series()


@dataclass(frozen=True)
class Chunk:
    """Some consecutive requests of a run. Their rows can be built and written by themselves."""

    run: Run
    requests: slice

    def items(self, first: Int32s) -> slice:
        """Return the chunk's containers, pods or links, given each request's first."""
        return slice(int(first[self.requests.start]), int(first[self.requests.stop]))

    def owners(self, first: Int32s) -> Int32s:
        """Return the request of each of those items, counting from the chunk's first request."""
        return owners(first[self.requests.start : self.requests.stop + 1])

    def names(self) -> pl.Series:
        return pl.Series(self.run.workload.request_names[self.requests]).cast(pl.String)

    def member_names(
        self, given: Names | None, prefix: str, first: Int32s, wanted: Int32s
    ) -> pl.Series:
        """Return the names of some containers or pods. By default they are c0, c1 or p0, p1..."""
        items = self.items(first)
        if given is not None:
            return pl.Series(given[items], dtype=pl.String).gather(wanted - items.start)
        places = np.arange(items.start, items.stop) - first[self.requests][self.owners(first)]
        names = prefix + pl.Series(np.arange(places.max(initial=0) + 1)).cast(pl.String)
        return names.gather(places[wanted - items.start])
