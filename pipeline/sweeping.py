"""A sweep from start to end: validate, run what is missing, aggregate, store, report, track."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from polars.exceptions import PanicException

from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.results.folder import ResultFolder, damaged_files
from gpuacs.results.metrics import REPORTED
from gpuacs.simulation.simulate import check_backend
from gpuacs.storage import urls
from gpuacs.storage.atomic import explaining_full_disk
from gpuacs.storage.checksums import CHECKSUMS, damage_to
from gpuacs.storage.manifests import MANIFEST_BESIDE
from gpuacs.text.units import whole_number
from pipeline.execution import jobs
from pipeline.execution.executor import Executor
from pipeline.report.formatting import counted
from pipeline.report.rendering import Converter
from pipeline.store import statistics
from pipeline.store.folder import SweepResult as SweepResult
from pipeline.store.folder import default_folder, manifest_of, read_tables, save_sweep, sweep_folder
from pipeline.store.groups import summarise_groups
from pipeline.store.index import RunIndex
from pipeline.store.lock import folder_lock
from pipeline.store.parts import Parts, damaged_parts
from pipeline.store.receipts import Receipt, folder_receipt, study_receipt
from pipeline.store.rows import Distributions
from pipeline.store.tables import run_columns
from pipeline.study.model import Study, StudySource, read_study
from pipeline.tracking.messages import ExpectedKeys, Ranking, RunRecord
from pipeline.tracking.records import configuration_record, files_key, files_record, with_sources
from pipeline.tracking.store import TrackingStore
from pipeline.tracking.tracker import Tracker

if TYPE_CHECKING:
    from pipeline.report.stored import StoredSweep
    from pipeline.report.sweep.ranking import Comparison

log = logging.getLogger("gpuacs")

MAX_WORKERS = 100_000
MOST_LISTED = 100  # configurations that a sweep with nothing to do looks up in MLflow one by one

Watcher = Callable[[int, int], None]


@dataclass(frozen=True)
class SweepResources:
    """A locked results folder, with its stored runs, its executor and its MLflow tracker."""

    folder: Path
    parts: Parts
    executor: Executor
    tracker: Tracker
    converter: Converter


@dataclass(frozen=True)
class Sweep:
    """A study with all its inputs read and its options checked. Nothing has been started."""

    study: Study
    inputs: Inputs
    folder: Path
    tracking: TrackingStore
    address: str | None
    workers: int | None
    backend: str

    @classmethod
    def plan(
        cls,
        study: Study,
        out: str | os.PathLike[str] | None,
        address: str | None,
        workers: int | None,
        tracking_uri: str | None,
        backend: str,
    ) -> "Sweep":
        """Check the options, which are those of `sweep`, and read the study's input files."""
        check_backend(backend)
        if backend == "auto" and study.is_timing:
            backend = "cpu"
        try:
            workers = None if workers is None else whole_number(workers, 1, MAX_WORKERS)
        except ValueError as error:
            raise InputError(f"workers: {error}") from None
        folder = default_folder(study.name) if out is None else urls.local_folder(out)
        inputs = Inputs.read([each.scenario for each in study.configurations])
        tracking = TrackingStore.of(tracking_uri, jobs.store_folder(folder))
        jobs.check_lasting(folder, tracking.sqlite_file)
        address = None if address == "local" else address or jobs.address()
        return cls(study, inputs, folder, tracking, address, workers, backend)

    @contextmanager
    def opened(self) -> Iterator["SweepRunner"]:
        """Lock the folder, and yield the runner of this sweep."""
        with self.acquire() as resources:
            yield SweepRunner(self, resources)

    @contextmanager
    def acquire(
        self,
        kind: type[Parts] = Parts,
        folder_at: Callable[[Path], ResultFolder] = sweep_folder,
    ) -> Iterator[SweepResources]:
        """Lock the folder and start tracking. On leaving, stop Ray and the tracker."""
        executor = Executor(self.study, self.inputs, self.address, self.workers, self.backend)
        path = self.folder.absolute()
        with ExitStack() as started:
            started.enter_context(urls.writing(self.folder, keep=True))
            folder_at(self.folder).check()
            folder_at(self.folder).check_report()
            started.enter_context(explaining_full_disk(self.folder))
            started.enter_context(folder_lock(path))
            tracker = Tracker(self.tracking, self.study.name)
            started.callback(tracker.stop)
            started.callback(executor.close)
            converter = started.enter_context(closing(Converter()))
            for damaged in damaged_files(self.folder):
                if damaged.name not in MANIFEST_BESIDE:  # reading edited settings warns of them
                    log.warning("%s. It is not used.", damage_to(damaged))
            yield SweepResources(path, kind(path), executor, tracker, converter)


@dataclass(frozen=True)
class ReportViews:
    """The report's views of a result. They use its own tables, since its folder may change."""

    folder: Path
    study: Study
    runs: pl.DataFrame
    groups: pl.DataFrame

    def stored(self) -> "StoredSweep":
        from pipeline.report.stored import StoredSweep

        return StoredSweep(self.folder, manifest_of(self.study), self.runs, self.groups)

    def comparison(self) -> pl.DataFrame:
        from pipeline.report.views import sweep_comparison

        return sweep_comparison(self.stored())

    def html(self) -> str:
        from pipeline.report.views import sweep_html

        return sweep_html(self.stored())


def on_exact(study: Study) -> str:
    """Return the note for a study that asks for repetitions of a replay."""
    exact = sum(study.exact)
    which = "Each configuration" if all(study.exact) else f"Each of {exact:,} configurations"
    if exact == 1 and not all(study.exact):
        which = f"“{study.configurations[study.exact.index(True)].name}”"
    return (
        f"{which} gives the same result for every seed, so it is simulated once and is exact for "
        "its trace. For repetitions that differ, set workload.resample: weeks."
    )


class SweepRunner:
    """The steps of a sweep. Call `run`, `report` and `track`, in that order."""

    def __init__(self, sweep: Sweep, resources: SweepResources) -> None:
        self.sweep, self.study, self.folder = sweep, sweep.study, resources.folder
        self.executor, self.tracker = resources.executor, resources.tracker
        self.parts, self.converter = resources.parts, resources.converter
        self.result: SweepResult | None = None  # once `run` has returned
        self.was_finished = False  # by an earlier sweep, whose tables are used as they are
        self.keys: dict[int, str] = {}  # of the MLflow records made so far, by configuration
        schedulers = (each.scenario.scheduler for each in sweep.study.configurations)
        self.sources = sweep.inputs.policies.sources(schedulers)

    @cached_property
    def run_index(self) -> RunIndex:
        return RunIndex(self.study, self.sweep.inputs, self.parts, self.sweep.backend)

    @cached_property
    def study_receipt(self) -> Receipt | None:
        return study_receipt(self.study, self.sweep.inputs, self.sweep.backend)

    @cached_property
    def comparison(self) -> "Comparison":
        """The ranking of the saved tables, which the terminal, the report and MLflow share."""
        from pipeline.report.stored import read_sweep
        from pipeline.report.sweep.ranking import compare

        if result := self.result:
            return compare(
                ReportViews(self.folder, self.study, result.runs, result.groups).stored()
            )
        return compare(read_sweep(sweep_folder(self.folder)))

    def runs_of(self, index: int) -> pl.DataFrame:
        """Return a complete configuration's runs. The tracker's thread calls this."""
        run_index: RunIndex = vars(self).get("run_index")  # type: ignore[assignment]
        if not (result := self.result):  # which is set before `run` lets go of the index
            return run_index.runs_of(index)
        runs = result.runs.slice(index * self.study.repetitions, self.study.repetitions)
        return runs[run_columns(self.study)]

    def record(self, index: int) -> RunRecord:
        """Return the MLflow record of a configuration whose runs have all ended."""
        record = configuration_record(self.study, index, self.runs_of(index))
        self.keys[index] = record.key
        scheduler = self.study.configurations[index].scenario.scheduler
        return with_sources(record, self.sweep.inputs.policies.used_by(scheduler))

    def expected_keys(self) -> ExpectedKeys:
        """Return the keys of all records, so that MLflow can be checked with one look-up."""
        keys = [self.record(index).key for index in range(len(self.study.configurations))]
        return ExpectedKeys([*keys, files_key(self.study, keys, has_report=True)])

    def track_expected_keys(self) -> None:
        if len(self.study.configurations) > MOST_LISTED:
            self.tracker.add(self.expected_keys)

    def track_completed(self) -> None:
        """Queue for MLflow each configuration whose last run has just been committed."""
        for index in self.run_index.newly_complete():
            self.tracker.add(partial(self.record, index))

    def run(self, watch: Watcher | None = None, will_report: bool = False) -> SweepResult:
        """Do the missing runs and save the tables. `watch` gets the runs done, and their total."""
        study = self.study
        if study.simulations < study.runs:
            log.info("%s", on_exact(study))
        self.result = self.finished_result()
        self.was_finished = self.result is not None
        if not self.was_finished:
            self.tracker.start()
        if done := study.runs if self.was_finished else self.run_index.done:
            whole = counted(study.runs, "run")
            log.info("%s already holds %s of the %s.", self.sweep.folder, f"{done:,}", whole)
        if self.result:
            return self.result
        if done == study.runs:
            self.track_expected_keys()
        self.track_completed()
        self.run_missing(watch)
        if will_report and done < study.runs:
            self.converter.start()  # it loads while the tables are written
        self.result = self.save()
        del self.run_index  # its rows are now in the result
        return self.result

    def finished_result(self) -> SweepResult | None:
        """Return the folder's tables, if this very study made them and every run has finished."""
        if not (self.folder / CHECKSUMS).exists():
            return None
        receipt = folder_receipt(self.study_receipt, self.folder)
        if not (receipt and receipt.exists()):
            return None
        is_damaged = damaged_files(self.folder) or damaged_parts(self.folder)
        return None if is_damaged else self.result_of(*read_tables(self.folder))

    def run_missing(self, watch: Watcher | None) -> None:
        def follow(has_committed: bool) -> None:
            if has_committed:
                self.track_completed()
            if watch:
                watch(self.run_index.done, self.study.runs)

        is_any_missing = self.run_index.done < self.study.runs
        with closing(self.executor):
            self.executor.run_missing(self.run_index, follow)
        self.track_completed()
        if is_any_missing:
            self.run_index.parts.merge()

    def result_of(
        self, runs: pl.DataFrame, summary: pl.DataFrame, groups: pl.DataFrame
    ) -> SweepResult:
        views = ReportViews(self.folder, self.study, runs, groups)
        return SweepResult(self.study.name, self.sweep.folder, runs, summary, groups, views)

    def tables(self) -> tuple[SweepResult, Distributions]:
        """Return the result and its distributions."""
        runs, distributions = self.run_index.tables()
        summary = statistics.summarise(runs).with_columns(exact=pl.Series(self.study.exact))
        return self.result_of(runs, summary, summarise_groups(distributions.runs)), distributions

    def save(self) -> SweepResult:
        result, distributions = self.tables()
        save_sweep(result, self.study, distributions, self.sweep.inputs)
        receipt = folder_receipt(self.study_receipt, self.folder)
        if receipt and (result.runs["status"] == "ok").all():
            receipt.write()
        return result

    def report(self) -> bool:
        """Write report.html, and return whether it is there. The results are safe even if not."""
        folder = sweep_folder(self.sweep.folder)
        if folder.has_our_report():  # so it is current: new tables delete it
            return True
        try:
            from pipeline.report.sweep.sections import comparison_report
            from pipeline.report.writing import save_report

            save_report(folder, comparison_report(self.comparison), self.converter)
        except (Exception, PanicException) as error:
            log.warning("The results are in %s, but no report was written: %r", self.folder, error)
            return False
        return True

    def extra_files(self) -> list[str]:
        """Return the folder's files that go to MLflow, beyond those that every sweep has."""
        return sorted(self.sources)

    def files(self) -> RunRecord:
        """Return the MLflow record that holds the study's files."""
        keys, ranking = [self.keys[index] for index in range(len(self.study.configurations))], None
        if has_report := sweep_folder(self.folder).has_our_report():
            metric = self.study.report.metric or self.comparison.metric
            ranking = Ranking(metric, REPORTED[metric].more_is_better)
        key = files_key(self.study, keys, has_report)
        return files_record(self.study, key, self.folder, self.extra_files(), ranking)

    def tracking_receipt(self) -> Receipt | None:
        """Describe the folder and a SQLite store as they are now."""
        state = self.sweep.tracking.state()
        tables = folder_receipt(self.study_receipt, self.folder) if self.result and state else None
        has_report = sweep_folder(self.folder).has_our_report()
        return tables and Receipt.of(tables, self.folder, has_report, state)

    def track(self, watch: Watcher | None = None, catch_up: str = "") -> bool:
        """Wait for MLflow, and return whether it has everything. The folder has it either way."""
        if self.was_finished:
            if (receipt := self.tracking_receipt()) and receipt.exists():
                return True
            self.track_expected_keys()
            for index in range(len(self.study.configurations)):
                self.tracker.add(partial(self.record, index))
        self.tracker.add(self.files)
        if self.tracker.finish(watch):
            if receipt := self.tracking_receipt():
                receipt.write()
            return True
        log.warning(
            "MLflow at %s was not updated: %s\nNo result is lost. To catch up once it works, run "
            "the same command again, which repeats no finished run%s",
            *self.tracker.trouble(),
            f":\n  {catch_up}" if catch_up else ".",
        )
        return False


def sweep(
    study: StudySource,
    *,
    out: str | os.PathLike[str] | None = None,
    address: str | None = None,
    workers: int | None = None,
    tracking_uri: str | None = None,
    backend: str = "auto",
) -> SweepResult:
    """Do what `gpuacs sweep` does, for a dict, a study file or a shipped study's name.

    Runs that the folder already holds are not repeated. Bad input raises `gpuacs.InputError`.
    A run that fails does not raise: see its `status`.

    Args:
        study: The study.
        out: The results folder or its s3:// URL, by default `results/NAME`.
        address: A Ray cluster's HOST:PORT, or "local" for a private Ray. The default is the Ray
            that this process has joined, or else the one in RAY_ADDRESS, or else a private one.
        workers: The most cores and GPUs to use at once, by default all.
        tracking_uri: MLflow's store, by default MLFLOW_TRACKING_URI or else `./mlflow.db`.
        backend: "auto", "cpu" or "gpu".
    """
    planned = Sweep.plan(read_study(study, []), out, address, workers, tracking_uri, backend)
    with planned.opened() as runner:
        result = runner.run(will_report=True)
        runner.report()
        runner.track()
    return result
