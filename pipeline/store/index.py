"""Which of a study's runs the folder holds, and keeping those that end."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

import numpy as np
import polars as pl

from gpuacs.inputs import Inputs
from gpuacs.inputs.policies import ORDER_DIGITS, has_own_order
from gpuacs.simulation.preparation import Preparer
from pipeline.execution.runner import Outcome
from pipeline.store.parts import Parts, joined
from pipeline.store.tables import RUN_SCHEMA, gathered, part_table, run_id, study_tables
from pipeline.study.model import Study

COMMIT_SECONDS = 1.0  # the most that a killed driver forgets
SHARING = 64  # configurations that advance together. Fewer would end, and reach MLflow, sooner.
MISSING = -1


def still_holds(study: Study, backend: str) -> pl.Expr:
    """Whether a stored run needs no repeating. A failure may have been the machine's."""
    finished = pl.col("status") == "ok"
    as_long = pl.col("time_limit") >= (study.time_limit or np.inf)
    if study.is_timing:
        finished &= pl.col("backend") == backend
    if not (study.is_timing and backend == "gpu"):  # a core may finish what a GPU did not
        as_long &= pl.col("backend").ne_missing("gpu")
    return finished | ((pl.col("status") == "timeout") & as_long)


class RunIndex:
    """A run is known by its number in the study, and becomes a scenario only when it is sent."""

    def __init__(self, study: Study, inputs: Inputs, parts: Parts, backend: str) -> None:
        self.study, self.inputs, self.parts = study, inputs, parts
        scenarios = map(study.scenario, range(study.runs))
        hashes = pl.Series("input_hash", map(inputs.settings_hash, scenarios), pl.String)
        numbered = hashes.to_frame().with_row_index("number")
        # Two configurations may ask for the same run. The first does it for both.
        self.doer = numbered.select(pl.first("number").over("input_hash")).to_series().to_numpy()
        reusable = still_holds(study, backend)
        hashes = self.with_orders(hashes, reusable)
        ids = pl.Series("run_id", map(run_id, hashes), pl.String)
        self.rows = parts.find(ids).filter(reusable)
        found = ids.to_frame().join(
            self.rows.select("run_id").with_row_index(), "run_id", "left", maintain_order="left"
        )
        self.row_of = found["index"].cast(pl.Int64).fill_null(MISSING).to_numpy().copy()
        self.done = int((self.row_of[self.doer] != MISSING).sum())
        self.announced = np.zeros(len(study.configurations), bool)
        self.pending: list[tuple[int, Outcome]] = []
        self.due = 0.0

    def with_orders(self, hashes: pl.Series, reusable: pl.Expr) -> pl.Series:
        """Return the input hashes to look for, given the hashes of the runs' settings.

        A user's queue order is run here only where the folder has a run with those settings. A
        worker runs it again, and its result is stored under the order that it got.
        """
        study = self.study
        is_own = [has_own_order(each.scenario.scheduler) for each in study.configurations]
        if not any(is_own):
            return hashes
        halves, half = hashes.str.slice(ORDER_DIGITS), pl.col("input_hash").str.slice(ORDER_DIGITS)
        held = self.parts.stored(reusable & half.is_in(halves.implode())).select(half).to_series()
        is_held = halves.is_in(held.implode()).to_numpy()
        numbers = self.in_turn(is_held & np.repeat(is_own, study.repetitions))
        prepare = Preparer(self.inputs)
        scenarios = map(study.scenario, numbers.tolist())
        found = [self.inputs.hash_of(each, prepare.workload_of(each)[0]) for each in scenarios]
        return hashes.clone().scatter(numbers, found) if found else hashes

    def by_configuration(self, values: Any) -> Any:
        return values.reshape(-1, self.study.repetitions)

    def missing(self) -> Any:
        """The numbers of the runs to do."""
        return self.in_turn(self.row_of == MISSING)

    def in_turn(self, is_wanted: Any) -> Any:
        """Return these runs' numbers without repeats, those of one workload and seed together."""
        numbers = np.arange(self.study.runs)
        order = np.concatenate(
            [self.by_configuration(numbers)[block].T.ravel() for block in self.sharing()]
        )
        return order[(is_wanted & (self.doer == numbers))[order]]

    def sharing(self) -> Iterator[list[int]]:
        by_workload: dict[object, list[int]] = {}
        for index, configuration in enumerate(self.study.configurations):
            by_workload.setdefault(configuration.scenario.workload, []).append(index)
        for indices in by_workload.values():
            yield from (indices[at : at + SHARING] for at in range(0, len(indices), SHARING))

    def add(self, ended: Iterable[tuple[int, Outcome]]) -> bool:
        """Whether that led to a commit."""
        self.pending += ended
        if is_due := bool(self.pending) and monotonic() >= self.due:
            self.commit()
        return is_due

    def commit(self) -> None:
        """If it is interrupted, it can be called again."""
        if not self.pending:
            return
        rows = part_table(self.study, self.inputs, self.pending)
        self.parts.add(rows)
        first, self.rows = len(self.rows), joined(self.rows, rows)
        self.row_of[[number for number, _ in self.pending]] = np.arange(first, len(self.rows))
        self.done = int((self.row_of[self.doer] != MISSING).sum())
        self.pending, self.due = [], monotonic() + COMMIT_SECONDS

    def newly_complete(self) -> list[int]:
        """The configurations whose runs have all ended since this was last asked."""
        complete = self.by_configuration(self.row_of[self.doer] != MISSING).all(axis=1)
        new, self.announced = complete & ~self.announced, complete
        return [int(index) for index in np.flatnonzero(new)]

    def runs_of(self, index: int) -> pl.DataFrame:
        """A complete configuration's runs. Another thread may ask: `rows` only grows."""
        rows: list[int] = self.row_of[self.by_configuration(self.doer)[index]].tolist()
        return self.rows.select(*RUN_SCHEMA)[rows]

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The runs and their distributions, in the study's order, once none is missing."""
        return study_tables(self.study, gathered(self.rows, self.row_of[self.doer]))
