"""A sweep from start to end: validate, run on Ray, aggregate, store, report, track."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from polars.exceptions import PanicException

from gpuacs.backends import cpu
from gpuacs.engine.features import Feature
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.preparation import Preparer
from gpuacs.simulation import check_backend
from gpuacs.text.units import whole_number
from pipeline import statistics, store
from pipeline.execution.cluster import connection
from pipeline.execution.worker import Outcome
from pipeline.records import distributions_table, runs_table
from pipeline.report.page import Report
from pipeline.store import SweepResult as SweepResult
from pipeline.study import Study, StudySource, read_study
from pipeline.tracking.client import ensure_store, mlflow_client
from pipeline.tracking.location import Location
from pipeline.tracking.logger import track

log = logging.getLogger("gpuacs")

MAX_WORKERS = 100_000


@dataclass(frozen=True)
class Sweep:
    """A study with all its inputs read and its options checked. Nothing has been started."""

    study: Study
    inputs: Inputs
    folder: Path
    tracking: Location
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
        check_backend(backend)
        if backend == "auto" and study.question.metric == "engine_seconds":
            backend = "cpu"  # times from two kinds of device cannot be compared
        try:
            workers = None if workers is None else whole_number(workers, 1, MAX_WORKERS)
        except ValueError as error:
            raise InputError(f"workers: {error}") from None
        inputs = Inputs.read([each.scenario for each in study.configurations])
        folder = store.default_folder(study.name) if out is None else Path(out)
        return cls(study, inputs, folder, Location.of(tracking_uri), address, workers, backend)

    def run(self, watch: Callable[[int, int], None] | None = None) -> SweepResult:
        store.sweep_folder(self.folder).check()
        store.sweep_folder(self.folder).check_report()
        features = Preparer(self.inputs).features(
            each.scenario for each in self.study.configurations
        )
        with ThreadPoolExecutor(1) as beside:
            beside.submit(ensure_store, self.tracking)  # while a core is idle; a fault shows later
            if not self.address:
                cpu.prepare(features)  # once here, not once in every actor
            with connection(self.address, self.workers, self.inputs.nbytes):
                beside.submit(self.warm_up)
                outcomes = self.outcomes(features, watch)
        runs = runs_table(self.study, self.inputs, outcomes)
        result = SweepResult(self.study.name, self.folder, runs, statistics.summarise(runs))
        store.save(result, self.study, distributions_table(runs, outcomes))
        return result

    def outcomes(
        self, features: Feature, watch: Callable[[int, int], None] | None
    ) -> dict[tuple[int, int], Outcome]:
        from pipeline.execution.pool import Pool  # Ray reads its settings when imported

        outcomes = {}
        for job, outcome in Pool(self.study, self.inputs, self.backend, features).outcomes(
            self.workers
        ):
            outcomes[job] = outcome
            if watch:
                watch(len(outcomes), self.study.runs)
        return outcomes

    def warm_up(self) -> None:
        """Do the slow starts of the last two stages now. Whatever fails here fails again there."""
        import_module("pipeline.report.writing")
        with mlflow_client(self.tracking):
            pass

    def report(self) -> Report | None:
        """Write report.html. The results are safe in the folder whether or not that works."""
        try:
            from pipeline.report.writing import write_report  # only now is Matplotlib needed

            return write_report(self.folder)
        except (Exception, PanicException) as error:
            log.warning("The results are in %s, but no report was written: %r", self.folder, error)
            return None

    def track(self, result: SweepResult, report: Report | None) -> bool:
        """Whether MLflow took the results. They are safe in the folder either way."""
        try:
            track(result, self.study, report, self.tracking)
        except Exception as error:  # a database's driver may raise anything
            cause = self.tracking.without_password(str(error).partition("\n")[0])
            log.warning("MLflow at %s was not updated: %s", self.tracking, cause)
            return False
        return True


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

    Bad input raises `gpuacs.InputError`. A run that fails does not raise: see its `status`.
    """
    planned = Sweep.plan(read_study(study, []), out, address, workers, tracking_uri, backend)
    result = planned.run()
    planned.track(result, planned.report())
    return result
