"""Finding which of a study's runs its folder already has, and storing the others as they end."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from time import monotonic
from typing import Any

import numpy as np
import polars as pl

from gpuacs.inputs import Inputs
from gpuacs.inputs.policies import ORDER_DIGITS, has_own_order
from gpuacs.simulation.preparation import Preparer, seeds_share_a_layout
from pipeline.execution.runner import Outcome
from pipeline.store.parts import PART_ROWS, Parts, latest_rows
from pipeline.store.percentiles import has_delays
from pipeline.store.rows import Distributions, RunRows, study_tables
from pipeline.store.tables import part_table, run_columns, run_id
from pipeline.study.model import Study

COMMIT_SECONDS = 1.0  # between writes of a part, and so the most work that a kill loses
BLOCK_SIZE = 64  # configurations that run seed by seed together, so that they share workloads
MISSING = -1


def text_column(name: str, values: Iterable[str]) -> pl.Series:
    """Return a column of these values, of which only a few are ever Python's strings at once."""
    values, column = iter(values), pl.Series(name, dtype=pl.String)
    while piece := list(islice(values, 8 * PART_ROWS)):
        column.append(pl.Series(piece, dtype=pl.String))
    return column.rechunk()


def is_among(values: pl.Series, ordered: pl.Series) -> pl.Series:
    """Return whether each value is in a sorted column. `is_in` would hash it for every part."""
    return ordered[ordered.search_sorted(values).clip(0, len(ordered) - 1)] == values


def is_reusable(study: Study, backend: str) -> pl.Expr:
    """Return a filter for the stored runs that need not be repeated.

    A failed run is always repeated, since the cause may have been the machine.
    """
    finished = (pl.col("status") == "ok") & has_delays(study.percentiles)
    as_long = pl.col("time_limit") >= (study.time_limit or np.inf)
    if study.is_timing:
        finished &= pl.col("backend") == backend
    if not (study.is_timing and backend == "gpu"):  # a core may finish what a GPU did not
        as_long &= pl.col("backend").ne_missing("gpu")
    return finished | ((pl.col("status") == "timeout") & as_long)


class RunIndex:
    """Maps each run of a study, by its number, to its stored row.

    `rows` holds the rows, and `row_of` each run's position in it, or MISSING. Runs that have ended
    wait in `pending` until the next commit. An exact configuration's first row serves all its runs.
    """

    def __init__(self, study: Study, inputs: Inputs, parts: Parts, backend: str) -> None:
        self.study, self.inputs, self.parts = study, inputs, parts
        of_each = (
            inputs.settings_hashes(each.scenario, each.seeds(study.repetitions))
            for each in study.configurations
        )
        own = text_column("input_hash", chain.from_iterable(of_each))
        numbers = np.arange(study.runs)
        repetition = numbers % study.repetitions
        self.is_copy = np.repeat(study.exact, study.repetitions) & (repetition > 0)
        self.hashes = own if self.is_copy.any() else own.clear()  # only the copies need them
        hashes = own[numbers - repetition * self.is_copy]
        numbered = hashes.to_frame().with_row_index("number")
        # Two configurations may ask for the same run. Only the first is run, and serves both.
        self.first_equal = (
            numbered.select(pl.first("number").over("input_hash")).to_series().to_numpy()
        )
        reusable = is_reusable(study, backend)
        hashes = self.with_queue_orders(hashes, reusable)
        self.rows = RunRows(study.percentiles, parts.folder)
        self.row_of = self.find(hashes, reusable)
        self.done = int((self.row_of[self.first_equal] != MISSING).sum())
        self.announced = np.zeros(len(study.configurations), bool)
        self.pending: list[tuple[int, Outcome]] = []
        self.next_commit = 0.0

    def find(self, hashes: pl.Series, reusable: pl.Expr) -> Any:
        """Load the stored runs with these input hashes, and return the position of each."""
        stored = self.parts.stored()
        if (first := next(stored, None)) is None:
            return np.full(len(hashes), MISSING)
        ids = text_column("run_id", map(run_id, hashes))
        ordered, is_usable = ids.sort(), pl.Series(dtype=pl.Boolean)
        for part in chain([first], stored):
            rows = part.filter(is_among(part["run_id"], ordered))
            self.rows.append(rows)
            is_usable.append(rows.with_columns(is_usable=reusable)["is_usable"])
        latest = latest_rows(self.rows.table)
        usable = self.rows.table.select("run_id").with_row_index()[latest].filter(is_usable[latest])
        found = ids.to_frame().join(usable, "run_id", "left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(MISSING).to_numpy().copy()

    def with_queue_orders(self, hashes: pl.Series, reusable: pl.Expr) -> pl.Series:
        """Return the input hashes to look for, given the hashes of the runs' settings.

        A user's queue order is run here only where the folder has a run with those settings. A
        worker runs it again, and its result is stored under the order that it got.
        """
        study = self.study
        is_own = [has_own_order(each.scenario.scheduler) for each in study.configurations]
        if not any(is_own):
            return hashes
        halves, half = hashes.str.slice(ORDER_DIGITS), pl.col("input_hash").str.slice(ORDER_DIGITS)
        held = pl.Series(dtype=pl.String)
        for part in self.parts.stored():
            held.append(part.filter(reusable).select(half).to_series())
        is_held = halves.is_in(held.implode()).to_numpy()
        numbers = self.in_run_order(is_held & np.repeat(is_own, study.repetitions))
        prepare = Preparer(self.inputs)
        scenarios = map(study.scenario, numbers.tolist())
        found = [
            self.inputs.hash_of(each, prepare.bare_problem(each).workload) for each in scenarios
        ]
        return hashes.clone().scatter(numbers, found) if found else hashes

    def by_configuration(self, values: Any) -> Any:
        return values.reshape(-1, self.study.repetitions)

    def missing(self) -> Any:
        """Return the numbers of the runs to do."""
        return self.in_run_order(self.row_of == MISSING)

    def in_run_order(self, is_wanted: Any) -> Any:
        """Return these runs' numbers without repeats, with those that share the most together."""
        numbers = np.arange(self.study.runs)
        order = np.concatenate(
            [self.by_configuration(numbers)[block].T.ravel() for block in self.workload_blocks()]
        )
        return order[(is_wanted & (self.first_equal == numbers))[order]]

    def workload_blocks(self) -> Iterator[list[int]]:
        """Yield groups of configurations that are to advance together, a seed at a time.

        One whose seeds share a layout goes alone. Others go with those of the same workload
        settings, so that the host builds each seed's workload once.
        """
        by_workload: dict[object, list[int]] = {}
        for index, configuration in enumerate(self.study.configurations):
            key = configuration.scenario.workload, seeds_share_a_layout(configuration.scenario)
            by_workload.setdefault(key, []).append(index)
        for indices in by_workload.values():
            is_alone = seeds_share_a_layout(self.study.configurations[indices[0]].scenario)
            size = 1 if is_alone else BLOCK_SIZE
            yield from (indices[at : at + size] for at in range(0, len(indices), size))

    def add(self, ended: Iterable[tuple[int, Outcome]]) -> bool:
        """Add runs that have ended, and return whether that led to a commit."""
        self.pending += ended
        is_full = len(self.pending) >= PART_ROWS
        if is_due := is_full or (bool(self.pending) and monotonic() >= self.next_commit):
            self.commit()
        return is_due

    def commit(self) -> None:
        """Write the pending runs to a part. If it is interrupted, it can be called again."""
        if not self.pending:
            return
        rows = part_table(self.study, self.inputs, self.pending)
        self.parts.add(rows)
        self.row_of[[number for number, _ in self.pending]] = self.rows.append(rows)
        self.done = int((self.row_of[self.first_equal] != MISSING).sum())
        self.pending, self.next_commit = [], monotonic() + COMMIT_SECONDS

    def newly_complete(self) -> list[int]:
        """Return the configurations that have become complete since the last call."""
        complete = self.by_configuration(self.row_of[self.first_equal] != MISSING).all(axis=1)
        new, self.announced = complete & ~self.announced, complete
        return [int(index) for index in np.flatnonzero(new)]

    def runs_of(self, index: int) -> pl.DataFrame:
        """Return a complete configuration's runs. This is thread-safe, since `rows` only grows."""
        numbers = np.arange(self.study.repetitions) + index * self.study.repetitions
        rows = self.rows.take(self.row_of[self.first_equal[numbers]])
        return self.with_own_seeds(rows[run_columns(self.study)], numbers)

    def with_own_seeds(self, rows: pl.DataFrame, numbers: Any) -> pl.DataFrame:
        """Give each copy among these runs its own seed and ids. It took no time in the engine."""
        if not len(places := np.flatnonzero(self.is_copy[numbers])):
            return rows
        hashes = self.hashes[copies := numbers[places]]
        own = {
            "run_id": text_column("run_id", map(run_id, hashes)),
            "input_hash": hashes,
            "seed": rows["seed"][places] + pl.Series(copies % self.study.repetitions),
            "engine_seconds": None,
        }
        return rows.with_columns(rows[name].clone().scatter(places, own[name]) for name in own)

    def tables(self) -> tuple[pl.DataFrame, Distributions]:
        """Return the runs and their distributions in the study's order, once none is missing."""
        positions = self.row_of[self.first_equal]
        rows = self.with_own_seeds(self.rows.take(positions), np.arange(self.study.runs))
        return study_tables(self.study, rows, self.rows.spools, positions)
