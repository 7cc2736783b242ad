"""Logging a sweep: an MLflow run for each configuration, and one more for the files."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from gpuacs.results.folder import REPORT
from gpuacs.version import __version__
from pipeline import store
from pipeline.labels import brief, flattened
from pipeline.report.page import Report
from pipeline.statistics import AVERAGED
from pipeline.study import Configuration, Study
from pipeline.tracking.client import mlflow_client
from pipeline.tracking.location import Location

KEY_TAG = "gpuacs.key"  # the same results get the same key, so none is logged twice
MOST_POINTS = 200  # of a series: MLflow stores only a few thousand points a second
FILES_RUN = "study files"
LONGEST_PARAMETER = 250


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def parameters(configuration: Configuration, repetitions: int) -> dict[str, str]:
    variant = {"variant": configuration.variant} if configuration.variant else {}
    named = configuration.grid | flattened(configuration.scenario) | variant
    named["repetitions"] = repetitions
    return {key: brief(value, LONGEST_PARAMETER) for key, value in named.items()}


def metric_points(summary: Mapping[str, Any], runs: pl.DataFrame) -> Iterator[tuple[str, Any, int]]:
    """Names, values and steps. MLflow has no null, so a metric without a value is left out."""
    yield "runs_ok", summary["runs_ok"], 0
    for name in AVERAGED:
        yield name, summary[f"{name}_mean"], 0
        for end in ("ci_low", "ci_high"):
            yield f"{name}_{end}", summary[f"{name}_{end}"], 0
        for repetition, value in enumerate(runs[name].head(MOST_POINTS)):
            yield f"{name}_by_repetition", value, repetition


class Experiment:
    def __init__(self, client: Any, name: str, location: Location) -> None:
        self.client = client
        self.id = self.find_or_create(name, location)
        self.logged = {run.data.tags.get(KEY_TAG): run.info for run in self.all_runs()}

    def find_or_create(self, name: str, location: Location) -> str:
        from mlflow.exceptions import MlflowException

        file = location.sqlite_file
        artifacts = (
            (file.parent / "mlruns" / store.default_folder(name).name).as_uri() if file else None
        )
        if (found := self.client.get_experiment_by_name(name)) is None:
            try:
                return str(self.client.create_experiment(name, artifacts))
            except MlflowException:  # another sweep may just have made it
                if (found := self.client.get_experiment_by_name(name)) is None:
                    raise
        if found.lifecycle_stage == "deleted":  # it keeps its name, so a new one cannot have it
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def all_runs(self) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([self.id], page_token=token)
            yield from page
            if not (token := page.token):
                return

    def open_run(self, name: str, key: str) -> Any:
        """A new run, or one that a crash left unfinished; None if it is logged already."""
        if info := self.logged.get(key):
            return info if info.status == "RUNNING" else None
        tags = {KEY_TAG: key, "gpuacs.version": __version__}
        return self.client.create_run(self.id, int(time.time() * 1000), tags, name[:250]).info


def track(
    result: store.SweepResult, study: Study, report: Report | None, location: Location
) -> None:
    with mlflow_client(location) as client:
        from mlflow.entities import Metric, Param

        experiment = Experiment(client, study.name, location)
        each_runs = result.runs.iter_slices(study.repetitions)
        keys = []
        for configuration, summary, runs in zip(
            study.configurations, result.summary.iter_rows(named=True), each_runs, strict=True
        ):
            named = parameters(configuration, study.repetitions)
            keys.append(key_of(configuration.name, named, runs.select("run_id", "status").rows()))
            if info := experiment.open_run(configuration.name, keys[-1]):
                metrics = [
                    Metric(name, value, info.start_time, step)
                    for name, value, step in metric_points(summary, runs)
                    if value is not None
                ]
                client.log_batch(info.run_id, metrics, [Param(*item) for item in named.items()])
                all_ok = summary["runs_ok"] == summary["runs"]
                client.set_terminated(info.run_id, "FINISHED" if all_ok else "FAILED")
        if info := experiment.open_run(FILES_RUN, key_of(*keys, study.question, report is None)):
            for name in store.FILES:
                client.log_artifact(info.run_id, str(result.folder / name))
            if report:
                client.log_artifact(info.run_id, str(result.folder / REPORT))
                for plot in report.plots:
                    client.log_text(info.run_id, plot.svg, f"plots/{plot.name}.svg")
            client.set_terminated(info.run_id)
