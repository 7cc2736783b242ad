"""A search from start to end: try batches of settings, choose, confirm, store, report, track."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import polars as pl

from gpuacs.storage.manifests import TUNING
from pipeline.errors import PipelineError
from pipeline.report.formatting import counted
from pipeline.report.sweep.work import Work
from pipeline.store import statistics
from pipeline.store.index import RunIndex
from pipeline.store.parts import CachedParts
from pipeline.study.labels import as_text
from pipeline.study.model import Study, StudySource
from pipeline.sweeping import Sweep, SweepResources, SweepRunner, Watcher
from pipeline.tracking.messages import RunRecord, key_of
from pipeline.tracking.records import configuration_record
from pipeline.tuning import selection
from pipeline.tuning.folder import TRIAL_FILES, save_tuning, search_key, trials_table, tune_folder
from pipeline.tuning.folder import TuneResult as TuneResult
from pipeline.tuning.search import MOST_ROUNDS, Search, read_search
from pipeline.tuning.space import Point
from pipeline.tuning.trials import (
    Trial,
    check_measured,
    enforced_resources,
    input_caches,
    scores_of,
)
from pipeline.tuning.verdict import Evaluation, Verdict, least_work, short_of_base

log = logging.getLogger("gpuacs")


class Confirmation(SweepRunner):
    """A sweep of the finalists and their baselines, whose files in MLflow include the search's."""

    def extra_files(self) -> list[str]:
        of_search = TUNING, *TRIAL_FILES, *tune_folder(self.folder).stored_extras()
        return [*super().extra_files(), *of_search]

    def files(self) -> RunRecord:
        record = super().files()
        return replace(record, key=key_of(record.key, (self.folder / TUNING).read_text()))


class Tuner:
    """Call `explore` and `confirm`, then `report` and `track` on the confirmation."""

    def __init__(self, search: Search, sweep: Sweep, resources: SweepResources) -> None:
        self.search, self.sweep, self.resources = search, sweep, resources
        # Once the base has run, self.search's goals also require a trial to run as much work.
        self.stated_goals = search.goals
        self.needs_floor = self.stated_goals.keeps_work
        self.key = search_key(search, sweep.inputs)
        self.trials: list[Trial] = []
        examples = (each.scenario for each in search.examples.configurations)
        self.needed = {name for each in examples for name in enforced_resources(each, sweep.inputs)}

    def run_study(self, study: Study, watch: Watcher | None) -> RunIndex:
        """Do the study's missing runs."""
        run_index = RunIndex(study, self.sweep.inputs, self.resources.parts, self.sweep.backend)

        def follow(_: bool) -> None:
            if watch:
                watch(run_index.done + len(run_index.pending), study.runs)

        self.resources.executor.run_missing(run_index, follow, has_more=True)
        return run_index

    def evaluate(self, run_index: RunIndex) -> tuple[pl.DataFrame, list[Evaluation]]:
        """Return a study's runs, and an evaluation of each of its configurations."""
        runs, inputs = run_index.tables()[0], self.sweep.inputs
        work = Work(runs)
        rows = {row["configuration"]: row for row in statistics.summarise(runs).to_dicts()}
        short = short_of_base(work, rows[selection.BASE]) if selection.BASE in rows else set()
        found = []
        for each in run_index.study.configurations:
            scores = scores_of(
                self.stated_goals, each, rows[each.name], work.shares[each.name], inputs
            )
            found.append(Evaluation(each, rows[each.name], scores, each.name in short))
        return runs, found

    def run_batch(self, points: list[Point], watch: Watcher | None) -> None:
        """Run and score a trial for each point. The base runs beside the first batch."""
        search, inputs, before = self.search, self.sweep.inputs, len(self.trials)
        files = sum(map(len, input_caches(inputs)))
        batch = [
            Trial.of(n, p, search.space, inputs, self.needed)
            for n, p in enumerate(points, before + 1)
        ]
        if sum(map(len, input_caches(inputs))) > files:
            self.resources.executor.resend_inputs()  # new ones will get the new files
        self.trials += batch
        if not (valid := [trial for trial in batch if trial.scenario]):
            return

        def follow(done: int, _: int) -> None:
            if watch:
                watch(before + min(len(valid), done // study.repetitions), search.trials)

        base = [selection.base(search.space)] * self.needs_floor
        study = search.study_of([trial.configuration() for trial in valid] + base)
        run_index = self.run_study(study, follow)
        table, evaluations = self.evaluate(run_index)
        if base:
            goals = self.stated_goals.with_floor(least_work(Work(table), evaluations.pop().summary))
            self.search, self.needs_floor = replace(search, goals=goals), False
        for index, evaluation in enumerate(evaluations):
            trial, runs = valid[index], run_index.runs_of(index)
            faults = runs.remove(status="ok")["status", "error"].rows()
            trial.status, trial.error = faults[0] if faults else ("ok", None)
            trial.summary, trial.scores = evaluation.summary, evaluation.scores
            self.resources.tracker.add(partial(configuration_record, study, index, runs))
        check_measured(search.goals, self.trials)

    def explore(self, watch: Watcher | None = None) -> None:
        """Run the trials, beginning with those that the folder's journal already has.

        The last batch is stored whole, so raising `trials` later continues the same search.
        """
        # Optuna is slow to import, and a dry run does not need it.
        from pipeline.tuning.journal import Journal
        from pipeline.tuning.sampler import propose

        search = self.search
        journal = Journal(self.resources.folder, self.key, search)
        if begun := min(len(journal.points), search.trials):
            whole = counted(search.trials, "trial")
            log.info("%s has begun %s of the %s.", self.sweep.folder, f"{begun:,}", whole)
        while (done := len(self.trials)) < search.trials:
            if done == len(journal.points):
                journal.add_batch(propose(self.search, self.trials, journal))
            if done == len(journal.points):
                log.info("No new settings are left after %s.", counted(done, "trial"))
                break
            self.run_batch(journal.points[done : search.trials], watch)
            journal.add_scores(self.trials, self.search.goals)
        self.check_scores()

    def check_scores(self) -> None:
        scored = [scores for _, scores in selection.scored(self.trials)]
        if not scored:
            cause = self.trials[0].error or "a goal has no value, since no request was accepted"
            raise PipelineError(f"No trial has a result. In the first, {cause}")
        if len(scored) > 1 and all(
            s[n] == scored[0][n] for s in scored for n in self.stated_goals.places
        ):
            log.warning("Every trial scored the same in the search, so none is better.")

    def choose(self, watch: Watcher | None) -> tuple[Trial, list[Trial], int]:
        """Return the winner, its Pareto front, and the round of unseen seeds that is to confirm it.

        The best trial is often one that only just meets a bound, by the luck of its seeds. If it
        breaks the bound on others, or runs less of the work than the base does there, one with
        more room takes its place, and meets new seeds.
        """
        search, goals, trials = self.search, self.search.goals, list(self.trials)
        if not (front := selection.pareto_front(trials, goals)):
            return selection.closest(trials, goals), [], 0
        base = [selection.base(search.space)] * goals.keeps_work
        for attempt in range(MOST_ROUNDS):
            winner = selection.compromise(front, goals)
            if search.is_exact or not (goals.bounds or base) or attempt == MOST_ROUNDS - 1:
                break
            study = search.on_unseen_seeds([winner.configuration(selection.TUNED), *base], attempt)
            runs, (unseen, *baselines) = self.evaluate(self.run_study(study, watch))
            if not (winner.scores and unseen.scores) or unseen.meets(self.stated_goals):
                break
            missed, fault = self.stated_goals, "breaks a constraint"
            if unseen.runs_less:
                missed = missed.with_floor(least_work(Work(runs), baselines[0].summary))
                fault = "runs less of the work than the base"
            goals = goals.tightened(missed, winner.scores, unseen.scores)
            trials.remove(winner)
            if not (safer := selection.pareto_front(trials, goals)):
                break
            log.info("Trial %s %s on unseen seeds, and gives way.", winner.number, fault)
            front = safer
        return winner, front, attempt

    def confirm(self, watch: Watcher | None = None) -> tuple[TuneResult, Verdict, Confirmation]:
        """Run the finalists and baselines on unseen seeds, and store the tuning."""
        search = self.search
        winner, front, attempt = self.choose(watch)
        finalists = [t.configuration(selection.TUNED) for t in selection.finalists(winner, front)]
        study = search.on_unseen_seeds(
            finalists + selection.baselines(search.space, winner), attempt
        )
        study = replace(study, report=replace(study.report, baseline=selection.BASE))
        confirmation = Confirmation(replace(self.sweep, study=study), self.resources)
        confirmation.run_missing(watch)
        runs, evaluations = self.evaluate(confirmation.run_index)
        count, exact = (
            len(finalists),
            [each.name for each in compress(study.configurations, study.exact)],
        )
        verdict = Verdict(
            self.stated_goals, evaluations[:count], evaluations[count:], runs, bool(front), exact
        )
        result = TuneResult(
            study.name,
            self.sweep.folder,
            winner.scenario if front else None,
            verdict.is_confirmed,
            trials_table(search, self.trials, selection.pareto_front(self.trials, search.goals)),
            confirmation.tables()[0].summary,
        )
        save_tuning(result, self.describe(result, winner, study, verdict), confirmation)
        return result, verdict, confirmation

    def describe(
        self, result: TuneResult, winner: Trial, confirmation: Study, verdict: Verdict
    ) -> dict[str, Any]:
        """Return the content of tune.json."""

        def seeds(study: Study) -> list[int]:
            return [study.scenario(0).seed, study.scenario(study.repetitions - 1).seed]

        base = selection.base(self.search.space).grid
        return {
            "name": result.name,
            "search": self.key,
            **self.search.goals.settings(),
            "trials": len(self.trials),
            "best_trial": winner.number if result.best else None,
            "is_confirmed": result.is_confirmed,
            "search_seeds": seeds(self.search.examples),
            "confirmation_seeds": seeds(confirmation),
            "is_exact": self.search.is_exact,
            "searched": result.trials.columns[1 : result.trials.columns.index("status")],
            "winner_trial": winner.number,
            "winner_values": {key: as_text(value) for key, value in winner.values.items()},
            "base_values": {k: None if v is None else as_text(v) for k, v in base.items()},
            "sentences": list(verdict.sentences()),
        }


@contextmanager
def opened(search: Search, sweep: Sweep) -> Iterator[Tuner]:
    """Lock the search's folder, and yield its tuner."""
    with sweep.acquire(CachedParts, tune_folder) as resources:
        yield Tuner(search, sweep, resources)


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
    with opened(search, planned) as tuner:
        tuner.explore()
        result, _, confirmation = tuner.confirm()
        confirmation.report()
        confirmation.track()
    return result
