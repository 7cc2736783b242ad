"""What the builders of tables share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.language import Int32s
from gpuacs.results.run import Run
from gpuacs.workload.arrays import Names, owners


def where(known: NDArray[np.bool_], values: NDArray[Any] | pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series(known)).then(pl.Series(values))).to_series()


@dataclass(frozen=True)
class Part:
    """Some consecutive requests of a run. Their rows can be built and written by themselves."""

    run: Run
    requests: slice

    def items(self, first: Int32s) -> slice:
        """Their containers, pods or links."""
        return slice(int(first[self.requests.start]), int(first[self.requests.stop]))

    def owners(self, first: Int32s) -> Int32s:
        """The request of each of those, counting from this part's first."""
        return owners(first[self.requests.start : self.requests.stop + 1])

    def names(self) -> pl.Series:
        return pl.Series(self.run.workload.request_names[self.requests]).cast(pl.String)

    def member_names(
        self, given: Names | None, prefix: str, first: Int32s, wanted: Int32s
    ) -> pl.Series:
        """The given names of some containers or pods, or else their places after a prefix."""
        items = self.items(first)
        if given is not None:
            return pl.Series(given[items], dtype=pl.String).gather(wanted - items.start)
        places = np.arange(items.start, items.stop) - first[self.requests][self.owners(first)]
        names = prefix + pl.Series(np.arange(places.max(initial=0) + 1)).cast(pl.String)
        return names.gather(places[wanted - items.start])
