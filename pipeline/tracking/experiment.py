"""Logging a study to its MLflow experiment, so that each record appears there exactly once.

Every step is safe to interrupt and to repeat. A run gets its record's key when it is created and
is ended last, so one that is still running was interrupted, and is logged again.
"""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pipeline.tracking import artifacts, views
from pipeline.tracking.messages import (
    CONFIGURATION_TAG,
    HASHES_TAG,
    KEY_TAG,
    ORIGIN_TAG,
    ExpectedKeys,
    Measurements,
    Ranking,
    RunRecord,
    StudyFiles,
    origin_of,
    run_name,
)
from pipeline.tracking.store import VARIABLE, TrackingStore

PAGE_SIZE = 200  # runs in one reply from MLflow; each comes with all its metrics


@dataclass(frozen=True)
class LoggedRun:
    """A run that the experiment already has, without its metrics."""

    info: Any
    tags: dict[str, str]
    parameters: dict[str, str]

    @property
    def is_complete(self) -> bool:
        return bool(self.info.status != "RUNNING")

    def is_superseded_by(self, record: RunRecord, origins: set[str]) -> bool:
        """Return whether this run, of the record's configuration, is an earlier version of it."""
        if origins:
            return self.tags.get(ORIGIN_TAG) in origins
        if HASHES_TAG not in self.tags:
            return False  # version 0.1 logged it, and its users expect runs to stay
        if self.tags[HASHES_TAG].split(",")[0] == record.tags[HASHES_TAG].split(",")[0]:
            return True  # the inputs are the same, though a file's path may differ
        settings = {key: value for key, value in self.parameters.items() if key != "repetitions"}
        return bool(settings) and settings.items() <= record.parameters.items()


class Experiment:
    def __init__(self, client: Any, name: str, store: TrackingStore) -> None:
        self.client, self.store = client, store
        self.id = self.find_or_create(name)
        self.by_key: dict[str, list[LoggedRun]] = defaultdict(list)
        self.by_configuration: dict[str, list[LoggedRun]] = defaultdict(list)
        self.is_listed = False
        self.longest_name = 0
        self.known_keys: set[str] = set()  # these are known to be logged, without listing the runs

    def find_or_create(self, name: str) -> str:
        """Return the id of the experiment with this name.

        MLflow cannot change where an experiment's files go. So one whose project has moved is
        renamed, with all its runs, and the sweep is logged again to a new one.
        """
        from mlflow.exceptions import MlflowException

        if (found := self.client.get_experiment_by_name(name)) is None:
            try:
                artifacts.create_experiment(self.client, self.store, name)
            except MlflowException:  # another sweep may just have made it
                if self.client.get_experiment_by_name(name) is None:
                    raise
            if (found := self.client.get_experiment_by_name(name)) is None:
                raise ConnectionError(f"The server in {VARIABLE} has another database.")
        if found.lifecycle_stage == "deleted":  # it keeps its name, so a new one cannot have it
            self.client.restore_experiment(found.experiment_id)
        if artifacts.has_moved(found, self.store):
            aside = f"{name} (before move {found.experiment_id})"
            self.client.rename_experiment(found.experiment_id, aside)
            return self.find_or_create(name)
        return str(found.experiment_id)

    def handle(self, message: RunRecord | ExpectedKeys) -> None:
        """Act on one message from the sweep."""
        if isinstance(message, ExpectedKeys):
            self.known_keys = set(message.keys if self.ends_with(message.keys[-1]) else ())
        elif message.key not in self.known_keys:
            self.log(message)

    def ends_with(self, key: str) -> bool:
        """Return whether the experiment's latest run has this key, and is whole and on show."""
        shown = self.client.get_experiment(self.id).tags.get(views.REPORT_TAG)
        return any(
            (run.data.tags.get(KEY_TAG), run.info.run_id) == (key, shown)
            and run.info.status == "FINISHED"
            and not artifacts.are_lost(run.info, self.store)
            for run in self.client.search_runs([self.id], max_results=1)
        )

    def list_runs(self) -> None:
        """Index the runs that gpuacs has logged. Any other is a user's own, and is left alone."""
        token = None
        while not self.is_listed:
            page = self.client.search_runs([self.id], max_results=PAGE_SIZE, page_token=token)
            for run in page:
                if KEY_TAG in run.data.tags:
                    logged = LoggedRun(run.info, run.data.tags, run.data.params)
                    self.by_key[run.data.tags[KEY_TAG]].append(logged)
                    configuration = run.data.tags.get(CONFIGURATION_TAG, run.info.run_name)
                    self.by_configuration[configuration].append(logged)
            self.is_listed = not (token := page.token)

    def log(self, record: RunRecord) -> None:
        """Log a record unless it is there already, and only then delete the runs it replaces."""
        if not self.is_listed:
            self.list_runs()
        # There may be two, if a server took a request but its reply was lost.
        found = max(self.by_key[record.key], key=lambda run: run.is_complete, default=None)
        superseded, others = self.other_versions(record, found)
        run = self.named_run(record, found, others)
        if isinstance(content := record.content, StudyFiles):
            if not (found and found.is_complete) or artifacts.are_lost(run, self.store):
                self.log_files(run, content)
            if content.ranking:
                self.show_report(run, content.ranking)
        elif not (found and found.is_complete):
            self.log_metrics(run, record.parameters, content)
        for run_id in superseded:  # MLflow can still restore them
            self.client.delete_run(run_id)

    def other_versions(
        self, record: RunRecord, kept: LoggedRun | None
    ) -> tuple[set[str], list[LoggedRun]]:
        """Return the ids of a record's duplicates and earlier versions, and the runs that stay."""
        origins = set(self.origins(record))
        versions = [run for run in self.by_configuration.pop(record.name, []) if run is not kept]
        superseded = {run.info.run_id for run in self.by_key[record.key] if run is not kept}
        superseded |= {run.info.run_id for run in versions if run.is_superseded_by(record, origins)}
        return superseded, [run for run in versions if run.info.run_id not in superseded]

    def origins(self, record: RunRecord) -> list[str]:
        """Return the origins by which a sweep's files are known. The last survives a move."""
        if not isinstance(record.content, StudyFiles):
            return []
        folders = [folder := record.content.folder]
        if self.store.sqlite_file and folder.is_relative_to(self.store.project):
            folders.append(folder.relative_to(self.store.project))
        return [origin_of(each, record.changes) for each in folders]

    def named_run(self, record: RunRecord, found: LoggedRun | None, others: list[LoggedRun]) -> Any:
        """Return the record's run, under a name of its own. One that is missing is created."""
        taken = {run.info.run_name: run.parameters for run in others}
        name = run_name(record, taken)
        self.longest_name = max(self.longest_name, len(name))
        if not found:
            tags = record.tags | {KEY_TAG: record.key, CONFIGURATION_TAG: record.name}
            if origins := self.origins(record):
                tags[ORIGIN_TAG] = origins[-1]
            return self.client.create_run(self.id, int(time.time() * 1000), tags, name).info
        if found.info.run_name in taken:
            self.client.set_tag(found.info.run_id, CONFIGURATION_TAG, record.name)
            self.client.update_run(found.info.run_id, name=name)
        return found.info

    def log_metrics(self, run: Any, parameters: dict[str, str], measured: Measurements) -> None:
        """Log a configuration's parameters and metrics, and end its run."""
        from mlflow.entities import Metric, Param

        # With the run's own time as their timestamp, points that are logged again add no rows.
        metrics = [Metric(key, value, run.start_time, step) for key, value, step in measured.points]
        self.client.log_batch(run.run_id, metrics, [Param(*item) for item in parameters.items()])
        self.client.set_terminated(run.run_id, "FINISHED" if measured.all_finished else "FAILED")

    def log_files(self, run: Any, files: StudyFiles) -> None:
        """Upload a sweep's files, report and plots, and end their run."""
        paths = [files.folder / name for name in files.names]
        artifacts.upload(self.client, self.store, run, files.folder, paths)
        self.client.set_terminated(run.run_id)

    def show_report(self, run: Any, ranking: Ranking) -> None:
        """Make the experiment open on this sweep's ranking and report, unless it already does."""
        experiment = self.client.get_experiment(self.id)
        if experiment.tags.get(views.REPORT_TAG) != run.run_id:
            views.show_report(self.client, experiment, run.run_id, ranking, self.longest_name)
