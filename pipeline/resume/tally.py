"""Which of a study's runs the folder holds, and keeping those that end."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

import numpy as np
import polars as pl

from gpuacs.inputs import Inputs
from pipeline import records
from pipeline.execution.worker import Outcome
from pipeline.resume.parts import Parts, joined
from pipeline.study import Study

COMMIT_SECONDS = 1.0  # the most that a killed driver forgets
SHARING = 64  # configurations that advance together. Fewer would end, and reach MLflow, sooner.
MISSING = -1


def still_holds(study: Study, backend: str) -> pl.Expr:
    """Whether a stored run needs no repeating. A failure may have been the machine's."""
    finished = pl.col("status") == "ok"
    if study.is_timing:
        finished &= pl.col("backend") == backend
    as_long = pl.col("time_limit") >= (study.time_limit or np.inf)
    return finished | ((pl.col("status") == "timeout") & as_long)


class Tally:
    """A run is known by its number in the study, and becomes a scenario only when it is sent."""

    def __init__(self, study: Study, inputs: Inputs, parts: Parts, backend: str) -> None:
        self.study, self.inputs, self.parts = study, inputs, parts
        ids = pl.Series("run_id", map(self.run_id, range(study.runs)), pl.String)
        self.rows = parts.find(ids).filter(still_holds(study, backend))
        numbered = ids.to_frame().with_row_index("number")
        # Two configurations may ask for the same run. The first does it for both.
        self.doer = numbered.select(pl.col("number").first().over("run_id")).to_series().to_numpy()
        found = numbered.join(
            self.rows.select("run_id").with_row_index(), "run_id", "left", maintain_order="left"
        )
        self.row_of = found["index"].cast(pl.Int64).fill_null(MISSING).to_numpy().copy()
        self.done = int((self.row_of != MISSING).sum())
        self.announced = np.zeros(len(study.configurations), bool)
        self.fresh: list[tuple[int, Outcome]] = []
        self.due = 0.0

    def run_id(self, number: int) -> str:
        return records.run_id(self.inputs.hash_of(self.study.scenario(number)))

    def by_configuration(self, values: Any) -> Any:
        return values.reshape(-1, self.study.repetitions)

    def missing(self) -> Any:
        """The numbers of the runs to do. Those of one workload and seed come together."""
        numbers = np.arange(self.study.runs)
        order = np.concatenate(
            [self.by_configuration(numbers)[block].T.ravel() for block in self.sharing()]
        )
        return order[((self.row_of == MISSING) & (self.doer == numbers))[order]]

    def sharing(self) -> Iterator[list[int]]:
        by_workload: dict[object, list[int]] = {}
        for index, configuration in enumerate(self.study.configurations):
            by_workload.setdefault(configuration.scenario.workload, []).append(index)
        for indices in by_workload.values():
            yield from (indices[at : at + SHARING] for at in range(0, len(indices), SHARING))

    def add(self, ended: Iterable[tuple[int, Outcome]]) -> bool:
        """Whether that led to a commit."""
        self.fresh += ended
        if is_due := bool(self.fresh) and monotonic() >= self.due:
            self.commit()
        return is_due

    def commit(self) -> None:
        """If it is interrupted, it can be called again."""
        if not self.fresh:
            return
        rows = records.kept_table(self.study, self.inputs, self.fresh)
        self.parts.add(rows)
        first, self.rows = len(self.rows), joined(self.rows, rows)
        self.row_of[[number for number, _ in self.fresh]] = np.arange(first, len(self.rows))
        self.done = int((self.row_of[self.doer] != MISSING).sum())
        self.fresh, self.due = [], monotonic() + COMMIT_SECONDS

    def newly_complete(self) -> list[int]:
        """The configurations whose runs have all ended since this was last asked."""
        complete = self.by_configuration(self.row_of[self.doer] != MISSING).all(axis=1)
        new, self.announced = complete & ~self.announced, complete
        return [int(index) for index in np.flatnonzero(new)]

    def runs_of(self, index: int) -> pl.DataFrame:
        """A complete configuration's runs. Another thread may ask: `rows` only grows."""
        rows: list[int] = self.row_of[self.by_configuration(self.doer)[index]].tolist()
        return self.rows.select(*records.SCHEMA)[rows]

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The runs and their distributions, in the study's order, once none is missing."""
        return records.study_tables(self.study, records.gathered(self.rows, self.row_of[self.doer]))
