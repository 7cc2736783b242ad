"""MLflow holds each configuration once, whatever it held before."""

import shutil
from pathlib import Path

import pytest

from gpuacs import InputError
from pipeline.tracking.experiment import Experiment
from pipeline.tracking.server import free_port, studies
from pipeline.tracking.store import TrackingStore, mlflow_client
from tests.pipeline.sweeping import TINY, untracked, without_ray

STUDY = {"name": "s", "base": TINY, "grid": {"scheduler.queue": ["fcfs", "spf"]}, "repetitions": 3}
NAMES = ["queue=fcfs", "queue=spf", "study files"]


class Store:
    def __init__(self, client, location, folder):
        self.client, self.location, self.folder = client, location, folder

    def log(self, study, *settings):
        """What the writer's process does, done here."""
        with untracked(study, self.folder, *settings) as session:
            without_ray(session)
            session.run()
            session.track()
        experiment = Experiment(self.client, session.study.name, self.location)
        for call in session.tracker.add.call_args_list:
            experiment.handle(call.args[0]())

    def runs(self, name="s", view=1):
        experiment = self.client.get_experiment_by_name(name).experiment_id
        found = self.client.search_runs([experiment], run_view_type=view)
        return sorted(found, key=lambda run: run.info.run_name)

    def names(self, *arguments):
        return [run.info.run_name for run in self.runs(*arguments)]

    def steps(self, run):
        history = self.client.get_metric_history(run.info.run_id, "utility_by_repetition")
        return sorted(point.step for point in history)


@pytest.fixture
def store(tmp_path, swept):
    location = TrackingStore.of_file(
        Path(shutil.copy(swept[0] / "mlflow.db", tmp_path))
    )  # saves seconds
    with mlflow_client(location) as client:
        yield Store(client, location, tmp_path / "out")


def test_a_policys_source_is_logged_and_an_edit_gives_new_runs(store, tmp_path):
    def short(requests):
        return requests["walltime"]

    study = STUDY | {"grid": {"scheduler.queue": [f"{tmp_path / 'mine.py'}:order", short]}}
    for column in ("pods", "cpu_min"):
        (tmp_path / "mine.py").write_text(f"def order(requests):\n    return requests['{column}']")
        store.log(study)
        edited, same, files = store.runs()
        assert f"requests['{column}']" in edited.data.tags["gpuacs.queue_source"]
    assert same.info.run_name.startswith("queue=short #")
    kept = [each.path for each in store.client.list_artifacts(files.info.run_id)]
    assert edited.data.tags["gpuacs.queue_source"].split()[1] in kept
    assert len(store.runs(view=3)) == 5  # one configuration and the files were replaced


def test_more_repetitions_replace_a_run_and_other_settings_add_one(store):
    store.log(STUDY)
    own = store.client.create_run(store.runs()[0].info.experiment_id, run_name=NAMES[0]).info
    store.log(STUDY, "repetitions=5")
    assert store.client.get_run(own.run_id).info.lifecycle_stage == "active"
    store.client.delete_run(own.run_id)
    assert store.names() == NAMES
    assert store.steps(store.runs()[0]) == [0, 1, 2, 3, 4]
    store.log(STUDY, "datacenter.k=6")
    assert store.names() == sorted(NAMES * 2)


def test_runs_that_version_0_1_logged_are_never_replaced(store):
    store.log(STUDY)
    *earlier, _ = store.runs()
    for run in earlier:
        store.client.delete_tag(run.info.run_id, "gpuacs.input_hashes")  # it had no such tag
    store.log(STUDY, "repetitions=5")
    assert {run.info.run_id for run in earlier} < {run.info.run_id for run in store.runs()}
    assert store.names() == sorted(NAMES + NAMES[:-1])


@pytest.mark.parametrize("step", ["log_batch", "set_terminated", "log_artifact"])
def test_a_crash_between_two_steps_is_made_good(store, monkeypatch, step):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store.client, step, lambda *_: 1 / 0)
        store.log(STUDY)
    store.log(STUDY)
    assert [run.info.status for run in store.runs(view=3)] == ["FINISHED"] * 3
    assert [store.steps(run) for run in store.runs()] == [[0, 1, 2], [0, 1, 2], []]


def test_a_twin_goes_and_a_deleted_run_comes_back(store):
    store.log(STUDY)
    first, second, _ = store.runs()
    store.client.create_run(first.info.experiment_id, tags=first.data.tags)
    store.client.delete_run(second.info.run_id)
    store.log(STUDY)
    assert store.names() == NAMES
    assert store.runs()[0].info.run_id == first.info.run_id


def test_a_large_study_that_was_logged_last_is_not_looked_through(store, monkeypatch):
    monkeypatch.setattr("pipeline.sweeping.MOST_LISTED", 1)
    monkeypatch.setattr("gpuacs.results.folder.ResultFolder.has_our_report", lambda _: True)
    monkeypatch.setattr("pipeline.sweeping.save_sweep", lambda *_: None)
    monkeypatch.setattr(
        Experiment, "log_files", lambda self, run, *_: self.client.set_terminated(run.run_id)
    )
    for settings in ([], ["repetitions=4"], []):
        store.log(STUDY, *settings)
    assert [store.steps(run) for run in store.runs()] == [[0, 1, 2], [0, 1, 2], []]
    monkeypatch.setattr("pipeline.tracking.experiment.Experiment.list_runs", lambda _: 1 / 0)
    store.log(STUDY)


def test_the_series_of_a_large_study_are_shorter_and_its_means_are_of_all_runs(store, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.records.SERIES_RUNS", 22)
    store.log(STUDY, "repetitions=12")
    *configurations, _ = store.runs()
    assert [store.steps(run) for run in configurations] == [list(range(11))] * 2
    assert [run.data.metrics["runs_ok"] for run in configurations] == [12, 12]


def test_a_database_that_is_down_is_reported_without_waiting(monkeypatch):
    uri = f"postgresql+psycopg2://ann:s3cret@127.0.0.1:{free_port(0)}/runs"
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("MLflow waits to try again"))
    with pytest.raises(InputError, match=r"ann:\*\*\*@.*Connection refused"):
        studies(TrackingStore.of(uri))


@pytest.mark.parametrize(
    ("uri", "shown", "quoted"),
    [
        ("postgresql://ann:p@ss@db/runs", "postgresql://ann:***@db/runs", 'host "ss@db"'),
        ("postgresql://ann:ss a/b@db/runs", "postgresql://ann:***@db/runs", "ss%20a%2Fb"),
        ("postgresql://db:5/r?password=ss&a=1", "postgresql://db:5/r?password=***&a=1", "'ss'"),
        ("https://ann:%73s@host", "https://ann:***@host", "ann:ss@host"),
    ],
)
def test_a_password_is_never_shown(uri, shown, quoted):
    location = TrackingStore.of(uri)
    assert str(location) == repr(location) == shown
    assert "ss" not in location.without_password(f"{uri.partition('//')[2]} {quoted}").replace(
        "password", ""
    )
