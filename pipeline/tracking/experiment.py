"""A study's MLflow experiment, in which each record is to stand exactly once."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.store.folder import default_folder
from pipeline.tracking.records import HASHES_TAG, KEY_TAG, ORIGIN_TAG, RunRecord
from pipeline.tracking.store import TrackingStore

PAGE = 200  # runs; each comes with all its metrics


@dataclass(frozen=True)
class Logged:
    info: Any
    tags: dict[str, str]
    parameters: dict[str, str]

    @property
    def is_whole(self) -> bool:
        """Ending a run is the last step of logging it."""
        return bool(self.info.status != "RUNNING")

    def is_outdated_by(self, record: RunRecord) -> bool:
        """Whether it is the same thing at an earlier time, or only has the same name."""
        if ORIGIN_TAG in record.tags:
            return self.tags.get(ORIGIN_TAG) == record.tags[ORIGIN_TAG]
        if HASHES_TAG not in self.tags:
            return False  # a gpuacs that never replaced runs logged it, so its user counts on it
        if self.tags[HASHES_TAG].split(",")[0] == record.tags[HASHES_TAG].split(",")[0]:
            return True  # though a file's path may differ
        settings = {key: value for key, value in self.parameters.items() if key != "repetitions"}
        return bool(settings) and settings.items() <= record.parameters.items()


class Experiment:
    def __init__(self, client: Any, name: str, store: TrackingStore) -> None:
        self.client = client
        self.id = self.find_or_create(name, store)
        self.by_key: dict[str, list[Logged]] = defaultdict(list)
        self.by_name: dict[str, list[Logged]] = defaultdict(list)
        self.is_listed = False

    def ends_with(self, key: str) -> bool:
        """Whether the last thing that anyone logged here is whole, and has this key."""
        latest = self.client.search_runs([self.id], max_results=1)
        return any(r.data.tags.get(KEY_TAG) == key and r.info.status == "FINISHED" for r in latest)

    def list_runs(self) -> None:
        self.is_listed = True
        for run in self.all_runs():
            if KEY_TAG in run.data.tags:  # any other is a user's own
                logged = Logged(run.info, run.data.tags, run.data.params)
                self.by_key[run.data.tags[KEY_TAG]].append(logged)
                self.by_name[run.info.run_name].append(logged)

    def find_or_create(self, name: str, store: TrackingStore) -> str:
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

    def all_runs(self) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([self.id], max_results=PAGE, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def run_for(self, record: RunRecord) -> Logged | None:
        """A server that takes a request but loses the reply can leave two."""
        if not self.is_listed:
            self.list_runs()
        return max(self.by_key[record.key], key=lambda run: run.is_whole, default=None)

    def new_run(self, record: RunRecord) -> Any:
        tags = record.tags | {KEY_TAG: record.key}
        return self.client.create_run(self.id, int(time.time() * 1000), tags, record.name).info

    def retire_rivals(self, record: RunRecord) -> None:
        """Delete its twins and what it outdates. MLflow keeps such runs, and can restore them."""
        kept = self.run_for(record)
        outdated = [run for run in self.by_name.pop(record.name, []) if run.is_outdated_by(record)]
        rivals = [run for run in (*self.by_key[record.key], *outdated) if run is not kept]
        for run_id in {run.info.run_id for run in rivals}:
            self.client.delete_run(run_id)
