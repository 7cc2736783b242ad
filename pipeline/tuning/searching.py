"""A search from start to end: try batches of settings, choose, confirm, store, report, track."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from pipeline.errors import PipelineError
from pipeline.report.formatting import counted
from pipeline.report.sweep.work import Work
from pipeline.store import statistics
from pipeline.store.index import RunIndex
from pipeline.store.parts import CachedParts
from pipeline.study.model import Study, StudySource
from pipeline.sweeping import Sweep, SweepResources, SweepRunner, Watcher
from pipeline.tracking.records import RunRecord, configuration_record, key_of
from pipeline.tuning import choosing, folder
from pipeline.tuning.folder import TuneResult as TuneResult
from pipeline.tuning.journal import Journal, search_key
from pipeline.tuning.search import MOST_ROUNDS, Search, read_search
from pipeline.tuning.space import Point
from pipeline.tuning.trials import Trial, check_measured, counted_in, scores_of, tables_of
from pipeline.tuning.verdict import Standing, Verdict, least_work, short_of_base

log = logging.getLogger("gpuacs")


class Confirmation(SweepRunner):
    """A sweep of the finalists and their rivals, whose files in MLflow include the search's."""

    def files(self) -> RunRecord:
        record, stored = super().files(), folder.tune_folder(self.folder)
        key = key_of(record.key, (self.folder / folder.MANIFEST).read_text())
        extras = (*record.extras, folder.MANIFEST, *folder.TABLES, *stored.stored_extras())
        return replace(record, key=key, extras=extras)


class Searcher:
    """Call `explore` and `confirm`, then `report` and `track` on the confirmation."""

    def __init__(self, search: Search, sweep: Sweep, resources: SweepResources) -> None:
        self.search, self.sweep, self.resources = search, sweep, resources
        self.asked = search.goals  # the search's own gain a floor when the base has run
        self.needs_floor = self.asked.keeps_work
        self.key = search_key(search, sweep.inputs)
        self.journal = Journal(resources.folder, self.key)
        self.trials: list[Trial] = []
        examples = (each.scenario for each in search.examples.configurations)
        self.needed = {name for each in examples for name in counted_in(each, sweep.inputs)}

    def completed(self, study: Study, watch: Watcher | None) -> RunIndex:
        run_index = RunIndex(study, self.sweep.inputs, self.resources.parts, self.sweep.backend)

        def follow(_: bool) -> None:
            if watch:
                watch(run_index.done + len(run_index.pending), study.runs)

        self.resources.executor.run_missing(run_index, follow, has_more=True)
        return run_index

    def standings(self, run_index: RunIndex) -> tuple[pl.DataFrame, list[Standing]]:
        runs, inputs = run_index.tables()[0], self.sweep.inputs
        work = Work(runs)
        rows = {row["configuration"]: row for row in statistics.summarise(runs).to_dicts()}
        short = short_of_base(work, rows[choosing.BASE]) if choosing.BASE in rows else set()
        found = []
        for each in run_index.study.configurations:
            scores = scores_of(self.asked, each, rows[each.name], work.shares[each.name], inputs)
            found.append(Standing(each, rows[each.name], scores, each.name in short))
        return runs, found

    def attempt(self, points: list[Point], watch: Watcher | None) -> None:
        search, inputs, before = self.search, self.sweep.inputs, len(self.trials)
        files = sum(map(len, tables_of(inputs)))
        batch = [
            Trial.of(n, p, search.space, inputs, self.needed)
            for n, p in enumerate(points, before + 1)
        ]
        if sum(map(len, tables_of(inputs))) > files:
            self.resources.executor.stop_workers()
        self.trials += batch
        if not (valid := [trial for trial in batch if trial.scenario]):
            return

        def follow(done: int, _: int) -> None:
            if watch:
                watch(before + min(len(valid), done // study.repetitions), search.trials)

        base = [choosing.base(search.space)] * self.needs_floor
        study = search.study_of([trial.configuration() for trial in valid] + base)
        run_index = self.completed(study, follow)
        table, standings = self.standings(run_index)
        if base:
            goals = self.asked.with_floor(least_work(Work(table), standings.pop().summary))
            self.search, self.needs_floor = replace(search, goals=goals), False
        for index, standing in enumerate(standings):
            trial, runs = valid[index], run_index.runs_of(index)
            faults = runs.remove(status="ok")["status", "error"].rows()
            trial.status, trial.error = faults[0] if faults else ("ok", None)
            trial.summary, trial.scores = standing.summary, standing.scores
            self.resources.tracker.add(partial(configuration_record, study, index, runs))
        check_measured(search.goals, self.trials)

    def explore(self, watch: Watcher | None = None) -> None:
        """Whole batches are written down, so raising `trials` later gives the same search."""
        search, journal = self.search, self.journal
        if begun := min(len(journal.points), search.trials):
            whole = counted(search.trials, "trial")
            log.info("%s has begun %s of the %s.", self.sweep.folder, f"{begun:,}", whole)
        while (done := len(self.trials)) < search.trials:
            if done == len(journal.points):
                from pipeline.tuning.sampler import propose  # only now is Optuna needed

                journal.add(propose(self.search, self.trials))
            if done == len(journal.points):
                log.info("No new settings are left after %s.", counted(done, "trial"))
                break
            self.attempt(journal.points[done : search.trials], watch)
        self.check_scores()

    def check_scores(self) -> None:
        scored = [scores for _, scores in choosing.scored(self.trials)]
        if not scored:
            cause = self.trials[0].error or "a goal has no value, since no request was accepted"
            raise PipelineError(f"No trial has a result. In the first, {cause}")
        if len(scored) > 1 and all(s[n] == scored[0][n] for s in scored for n in self.asked.places):
            log.warning("Every trial scored the same on the search's seeds, so none is better.")

    def choose(self, watch: Watcher | None) -> tuple[Trial, list[Trial], int]:
        """The winner, its front, and the round of unseen seeds that is to confirm it.

        The best trial is often one that only just meets a bound, by the luck of its seeds. If it
        breaks the bound on others, or runs less of the work than the base does there, one with
        more room takes its place, and meets new seeds.
        """
        search, goals, trials = self.search, self.search.goals, list(self.trials)
        if not (front := choosing.front_of(trials, goals)):
            return choosing.closest(trials, goals), [], 0
        base = [choosing.base(search.space)] * goals.keeps_work
        for attempt in range(MOST_ROUNDS):
            winner = choosing.compromise(front, goals)
            if not (goals.bounds or base) or attempt == MOST_ROUNDS - 1:
                break
            study = search.on_unseen_seeds([winner.configuration(choosing.TUNED), *base], attempt)
            runs, (unseen, *rivals) = self.standings(self.completed(study, watch))
            if not (winner.scores and unseen.scores) or unseen.meets(self.asked):
                break
            missed, fault = self.asked, "breaks a constraint"
            if unseen.runs_less:
                missed = missed.with_floor(least_work(Work(runs), rivals[0].summary))
                fault = "runs less of the work than the base"
            goals = goals.tightened(missed, winner.scores, unseen.scores)
            trials.remove(winner)
            if not (safer := choosing.front_of(trials, goals)):
                break
            log.info("Trial %s %s on unseen seeds, and gives way.", winner.number, fault)
            front = safer
        return winner, front, attempt

    def confirm(self, watch: Watcher | None = None) -> tuple[TuneResult, Verdict, Confirmation]:
        search = self.search
        winner, front, attempt = self.choose(watch)
        finalists = [t.configuration(choosing.TUNED) for t in choosing.finalists(winner, front)]
        study = search.on_unseen_seeds(finalists + choosing.rivals(search.space, winner), attempt)
        study = replace(study, report=replace(study.report, baseline=choosing.BASE))
        session = Confirmation(replace(self.sweep, study=study), self.resources)
        session.run_missing(watch)
        runs, standings = self.standings(session.run_index)
        count = len(finalists)
        verdict = Verdict(self.asked, standings[:count], standings[count:], runs, bool(front))
        result = TuneResult(
            study.name,
            self.sweep.folder,
            winner.scenario if front else None,
            verdict.is_confirmed,
            folder.trials_table(search, self.trials, choosing.front_of(self.trials, search.goals)),
            session.tables()[0].summary,
        )
        folder.save(result, self.facts(result, winner, study), session)
        return result, verdict, session

    def facts(self, result: TuneResult, winner: Trial, confirmation: Study) -> dict[str, Any]:
        def seeds(study: Study) -> list[int]:
            return [study.scenario(0).seed, study.scenario(study.repetitions - 1).seed]

        return {
            "name": result.name,
            "search": self.key,
            **self.search.goals.settings(),
            "trials": len(self.trials),
            "best_trial": winner.number if result.best else None,
            "is_confirmed": result.is_confirmed,
            "search_seeds": seeds(self.search.examples),
            "confirmation_seeds": seeds(confirmation),
        }


@contextmanager
def opened(search: Search, sweep: Sweep) -> Iterator[Searcher]:
    with sweep.acquire(CachedParts, folder.tune_folder) as resources:
        yield Searcher(search, sweep, resources)


def tune(
    study: StudySource,
    *,
    out: str | os.PathLike[str] | None = None,
    address: str | None = None,
    workers: int | None = None,
    tracking_uri: str | None = None,
    backend: str = "auto",
) -> TuneResult:
    """Do what `gpuacs tune` does, for a dict, a study file or a shipped study's name.

    Trials that the folder already holds are not repeated. Bad input raises `gpuacs.InputError`.
    Constraints that are not met do not raise: see `best` and `is_confirmed`.
    """
    search = read_search(study, [])
    planned = Sweep.plan(search.examples, out, address, workers, tracking_uri, backend)
    with opened(search, planned) as searcher:
        searcher.explore()
        result, _, confirmation = searcher.confirm()
        confirmation.report()
        confirmation.track()
    return result
