"""Logging a study to its MLflow experiment, so that each record appears there exactly once.

Every step is safe to interrupt and to repeat. A run gets its record's key when it is created and
is ended last, so one that is still running was interrupted, and is logged again.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuacs.results.folder import REPORT
from gpuacs.results.metrics import REPORTED
from pipeline.report.page import plots_in
from pipeline.store.folder import SWEEP_FILES, default_folder, sweep_folder
from pipeline.store.statistics import summarise
from pipeline.tracking.records import HASHES_TAG, KEY_TAG, ORIGIN_TAG, ExpectedKeys, RunRecord
from pipeline.tracking.store import TrackingStore

PAGE_SIZE = 200  # runs in one reply from MLflow; each comes with all its metrics

MetricPoint = tuple[str, float, int]  # a name, a value and a step


@dataclass(frozen=True)
class LoggedRun:
    """A run that the experiment already has, without its metrics."""

    info: Any
    tags: dict[str, str]
    parameters: dict[str, str]

    @property
    def is_complete(self) -> bool:
        return bool(self.info.status != "RUNNING")

    def is_superseded_by(self, record: RunRecord) -> bool:
        """Return whether this run, which has the record's name, is an earlier version of it."""
        if ORIGIN_TAG in record.tags:
            return self.tags.get(ORIGIN_TAG) == record.tags[ORIGIN_TAG]
        if HASHES_TAG not in self.tags:
            return False  # version 0.1 logged it, and its users expect runs to stay
        if self.tags[HASHES_TAG].split(",")[0] == record.tags[HASHES_TAG].split(",")[0]:
            return True  # the inputs are the same, though a file's path may differ
        settings = {key: value for key, value in self.parameters.items() if key != "repetitions"}
        return bool(settings) and settings.items() <= record.parameters.items()


class Experiment:
    def __init__(self, client: Any, name: str, store: TrackingStore) -> None:
        self.client = client
        self.id = self.find_or_create(name, store)
        self.by_key: dict[str, list[LoggedRun]] = defaultdict(list)
        self.by_name: dict[str, list[LoggedRun]] = defaultdict(list)
        self.is_listed = False
        self.known_keys: set[str] = set()  # these are known to be logged, without listing the runs

    def find_or_create(self, name: str, store: TrackingStore) -> str:
        """Return the id of the experiment with this name."""
        from mlflow.exceptions import MlflowException

        file = store.sqlite_file
        artifacts = (file.parent / "mlruns" / default_folder(name).name).as_uri() if file else None
        if (found := self.client.get_experiment_by_name(name)) is None:
            try:
                return str(self.client.create_experiment(name, artifacts))
            except MlflowException:  # another sweep may just have made it
                if (found := self.client.get_experiment_by_name(name)) is None:
                    raise
        if found.lifecycle_stage == "deleted":  # it keeps its name, so a new one cannot have it
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def handle(self, message: RunRecord | ExpectedKeys) -> None:
        """Act on one message from the sweep."""
        if isinstance(message, ExpectedKeys):
            self.known_keys = set(message.keys if self.ends_with(message.keys[-1]) else ())
        elif message.key not in self.known_keys:
            self.log(message)

    def ends_with(self, key: str) -> bool:
        """Return whether the experiment's latest run has this key and has finished."""
        latest = self.client.search_runs([self.id], max_results=1)
        return any(r.data.tags.get(KEY_TAG) == key and r.info.status == "FINISHED" for r in latest)

    def list_runs(self) -> None:
        """Index the runs that gpuacs has logged. Any other is a user's own, and is left alone."""
        token = None
        while not self.is_listed:
            page = self.client.search_runs([self.id], max_results=PAGE_SIZE, page_token=token)
            for run in page:
                if KEY_TAG in run.data.tags:
                    logged = LoggedRun(run.info, run.data.tags, run.data.params)
                    self.by_key[run.data.tags[KEY_TAG]].append(logged)
                    self.by_name[run.info.run_name].append(logged)
            self.is_listed = not (token := page.token)

    def log(self, record: RunRecord) -> None:
        """Log a record unless it is there already, and only then delete the runs it replaces."""
        if not self.is_listed:
            self.list_runs()
        # There may be two, if a server took a request but its reply was lost.
        found = max(self.by_key[record.key], key=lambda run: run.is_complete, default=None)
        if not (found and found.is_complete):
            run = found.info if found else self.create_run(record)
            if isinstance(record.content, Path):
                self.log_files(run, record.content, record.extras)
            else:
                self.log_metrics(run, record, record.content)
        self.delete_superseded(record, found)

    def create_run(self, record: RunRecord) -> Any:
        tags = record.tags | {KEY_TAG: record.key}
        return self.client.create_run(self.id, int(time.time() * 1000), tags, record.name).info

    def log_metrics(self, run: Any, record: RunRecord, runs: pl.DataFrame) -> None:
        """Log a configuration's parameters and metrics, and end its run."""
        from mlflow.entities import Metric, Param

        named = runs.select(pl.lit("").alias("configuration"), pl.all())
        summary = summarise(named.drop("run_id")).row(0, named=True)
        points = *means(summary), *series(runs.head(record.series_length))
        # With the run's own time as their timestamp, points that are logged again add no rows.
        metrics = [Metric(name, value, run.start_time, step) for name, value, step in points]
        parameters = [Param(*item) for item in record.parameters.items()]
        self.client.log_batch(run.run_id, metrics, parameters)
        all_ok = summary["runs_ok"] == summary["runs"]
        self.client.set_terminated(run.run_id, "FINISHED" if all_ok else "FAILED")

    def log_files(self, run: Any, folder: Path, extras: tuple[str, ...]) -> None:
        """Upload a sweep's files, report and plots, and end their run."""
        for name in (*SWEEP_FILES, *extras):
            self.client.log_artifact(run.run_id, str(folder / name))
        if sweep_folder(folder).has_our_report():
            self.client.log_artifact(run.run_id, str(folder / REPORT))
            for name, svg in plots_in((folder / REPORT).read_text("utf-8")):
                self.client.log_text(run.run_id, svg, f"plots/{name}.svg")
        self.client.set_terminated(run.run_id)

    def delete_superseded(self, record: RunRecord, kept: LoggedRun | None) -> None:
        """Delete a record's duplicates and earlier versions. MLflow can still restore them."""
        earlier = [run for run in self.by_name.pop(record.name, []) if run.is_superseded_by(record)]
        superseded = [run for run in (*self.by_key[record.key], *earlier) if run is not kept]
        for run_id in {run.info.run_id for run in superseded}:
            self.client.delete_run(run_id)


def means(summary: Mapping[str, Any]) -> Iterator[MetricPoint]:
    """Yield each metric's mean and interval. MLflow has no null, so those are left out."""
    yield "runs_ok", summary["runs_ok"], 0
    for name in REPORTED:
        for end in ("mean", "ci_low", "ci_high"):
            if (value := summary[f"{name}_{end}"]) is not None:
                yield f"{name}_{end}".removesuffix("_mean"), value, 0


def series(runs: pl.DataFrame) -> Iterator[MetricPoint]:
    """Yield each metric's value in each run, with the repetition as its step."""
    for name in REPORTED:
        for step, value in enumerate(runs[name]):
            if value is not None:
                yield f"{name}_by_repetition", float(value), step
