"""MLflow holds each configuration once, whatever it held before."""

import json
import re
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from gpuacs import InputError
from pipeline.store.folder import sweep_folder
from pipeline.store.statistics import ENDS
from pipeline.tracking import views
from pipeline.tracking.artifacts import has_moved
from pipeline.tracking.server import free_port, studies
from pipeline.tracking.store import TrackingStore, mlflow_client
from tests.pipeline.sweeping import TINY, stored, untracked
from tests.pipeline.tracking.stores import Store, artifacts_of

STUDY = {"name": "s", "base": TINY, "grid": {"scheduler.queue": ["fcfs", "spf"]}, "repetitions": 3}
ONE = STUDY | {"grid": {"scheduler.queue": ["spf"]}, "repetitions": 1}
NAMES = ["queue=fcfs", "queue=spf", "study files"]


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Copying a store takes a thirtieth of the time that making one does."""
    location = TrackingStore.in_folder(tmp_path_factory.mktemp("empty"))
    location.sqlite_file.touch()  # so that it is made in this process
    with mlflow_client(location):
        return location.sqlite_file


@contextmanager
def project_in(folder):
    with mlflow_client(location := TrackingStore.in_folder(folder)) as client:
        yield Store(client, location, folder / "out")


@pytest.fixture
def store(tmp_path, empty_store, monkeypatch):
    """It gets few metrics, since each costs time. cli/test_sweep.py looks for them all."""
    few = {"utility", "p75_delay"}.intersection
    monkeypatch.setattr("pipeline.tracking.records.metric_columns", lambda r: [*few(r.columns)])
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    (project := tmp_path / "100% of [#1]? (é)").mkdir()
    shutil.copy(empty_store, project)
    with project_in(project) as store:
        yield store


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
    kept = [each.name for each in artifacts_of(store.location.project, files).iterdir()]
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
    assert store.names() == sorted(NAMES + [f"{name} [k=6]" for name in NAMES])


def test_runs_of_other_settings_never_share_a_name(store):
    store.log(ONE, "scheduler.queue=spf", "workload.requests=40")  # the grid's key is said once
    store.log(ONE)
    store.log(ONE | {"base": TINY | {"workload.requests": 30}})  # as if its file was edited
    names = ["queue=spf", "queue=spf [requests=30]", "queue=spf [requests=40]"]
    assert store.names() == [*names, "study files", "study files [queue=spf, requests=40]"]
    assert [run.data.params["workload.requests"] for run in store.runs()[:3]] == ["50", "30", "40"]

    earlier = store.runs()[2].info.run_id  # as version 0.1 named it
    store.client.update_run(earlier, name="queue=spf")
    store.client.delete_tag(earlier, "gpuacs.configuration")
    store.log(ONE, "workload.requests=40")
    assert (store.names()[:3], store.runs()[2].info.run_id) == (names, earlier)


def test_the_link_follows_the_latest_ranking_and_keeps_a_users_description(store):
    for metric, is_ascending in (("utility", False), ("p75_delay", True)):
        store.log(ONE, f"metric={metric}")
        tags, number = store.experiment().tags, store.experiment().experiment_id
        state = json.loads(json.loads(tags[views.VIEW_TAG])["state"])
        assert (state["orderByKey"], state["orderByAsc"]) == (f"metrics.`{metric}`", is_ascending)
        assert state["selectedColumns"][0] == state["orderByKey"]
        assert metric in store.runs()[0].data.metrics
        if not is_ascending:
            described = f"{tags[views.DESCRIPTION_TAG]}\n\nMine."
            store.client.set_experiment_tag(number, views.DESCRIPTION_TAG, described)
    (links,) = studies(store.location)
    assert f"/runs/{store.runs()[-1].info.run_id}/artifacts/report.html" in links.report
    assert (
        re.fullmatch(r"\[.*\]\((.*)\) .*\n\nMine.", tags[views.DESCRIPTION_TAG])[1] == links.report
    )


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("is_old", [False, True])
def test_a_moved_project_keeps_its_artifacts_and_leaves_its_old_place_alone(
    store, tmp_path, move, is_old
):
    old, new = store.location.project, tmp_path / "elsewhere" / "new % name"
    if is_old:  # as version 0.1 made it
        store.client.create_experiment("s", (old / "mlruns" / "s").as_uri())
    store.log(ONE)
    move(old, new)
    left = contents(old)
    with project_in(new) as moved:
        assert [study.has_moved for study in studies(moved.location)] == [is_old]
        moved.log(ONE, "repetitions=2")
        assert moved.names() == ["queue=spf", "study files"]  # the earlier files were replaced
        files = artifacts_of(new, moved.runs()[-1])
        assert (files / "runs.parquet").read_bytes() == (new / "out/runs.parquet").read_bytes()
        names = [study.name for study in studies(moved.location)]
        assert names == ["s"] + ["s (before move 1)"] * is_old
    assert (old.exists(), contents(old)) == (move is shutil.copytree, left)


def test_a_place_that_a_user_chose_for_artifacts_is_kept(store, tmp_path):
    store.client.create_experiment("s", (chosen := tmp_path / "mlruns" / "mine").as_uri())
    store.log(ONE)
    assert len(list(chosen.glob("*/artifacts/report.html"))) == 1


def test_deleted_artifacts_come_back_with_the_exports_but_not_a_users_own_plots(store):
    store.log(ONE)
    shutil.rmtree(store.location.project / "mlartifacts")
    sweep_folder(store.folder).write_exports({"comparison.csv": b"a", "plots/bars.svg": b"b"})
    (store.folder / "plots" / "mine.svg").touch()
    store.log(ONE)
    files = artifacts_of(store.location.project, store.runs()[-1])
    assert {"groups.parquet", "report.html", "comparison.csv"} < {f.name for f in files.iterdir()}
    assert contents(files / "plots") == {files / "plots" / "bars.svg": b"b"}


def test_an_experiment_made_in_the_pages_gets_its_files_where_they_are_served(store):
    store.client.create_experiment("s", "mlflow-artifacts:/1")
    (served := store.location.served_folder).mkdir()
    store.log(ONE)
    assert (served / "1" / store.runs()[-1].info.run_id / "artifacts" / "report.html").is_file()


def test_runs_that_version_0_1_logged_are_never_replaced(store):
    store.log(STUDY)
    *earlier, _ = store.runs()
    for run in earlier:
        store.client.delete_tag(run.info.run_id, "gpuacs.input_hashes")  # it had no such tag
    store.log(STUDY, "repetitions=5")
    assert {run.info.run_id for run in earlier} < {run.info.run_id for run in store.runs()}
    assert store.names() == sorted(NAMES + [f"{name} [repetitions=5]" for name in NAMES[:-1]])


@pytest.mark.parametrize("step", ["log_batch", "set_terminated", "copyfile"])
def test_a_crash_between_two_steps_is_made_good(store, monkeypatch, step):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shutil if step == "copyfile" else store.client, step, lambda *_: 1 / 0)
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
    for settings in ([], ["repetitions=4"], []):
        store.log(STUDY, *settings)
    assert [store.steps(run) for run in store.runs()] == [[0, 1, 2], [0, 1, 2], []]
    monkeypatch.setattr("pipeline.tracking.experiment.Experiment.list_runs", lambda _: 1 / 0)
    store.log(STUDY)


def test_a_repeated_sweep_asks_mlflow_only_if_the_store_has_changed(store):
    def asks():
        with untracked(ONE, store.folder, uri=store.location.uri) as session:
            session.run()
            assert session.track()
        return session.tracker.add.called

    store.log(ONE)
    assert [asks(), asks()] == [True, False]
    store.client.delete_run(store.runs()[0].info.run_id)
    assert [asks(), asks()] == [True, False]
    shutil.rmtree(store.location.served_folder)
    assert asks()


def test_a_configurations_means_and_intervals_are_those_of_the_summary(store):
    store.log(STUDY)
    summary = stored(store.folder / "summary.parquet")
    for run, row in zip(store.runs(), summary.to_dicts(), strict=False):
        logged = [run.data.metrics[f"utility{end}"] for end in ("", "_ci_low", "_ci_high")]
        assert logged == pytest.approx([row[f"utility_{end}"] for end in ENDS], rel=1e-12)


@pytest.mark.parametrize(("room", "steps"), [(24, 12), (23, 0)])
def test_a_large_study_logs_its_means_and_no_series(store, monkeypatch, room, steps):
    monkeypatch.setattr("pipeline.tracking.records.SERIES_RUNS", room)
    store.log(STUDY, "repetitions=12")
    *configurations, _ = store.runs()
    assert [store.steps(run) for run in configurations] == [list(range(steps))] * 2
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


def test_a_project_with_postgresql_has_moved_only_if_its_artifacts_came_along(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    database, old = TrackingStore.of("postgresql://db/runs"), tmp_path / "a" / "mlruns" / "1"
    experiment = SimpleNamespace(name="s", artifact_location=str(old))
    assert not has_moved(experiment, database)  # it may be another machine's
    (tmp_path / "mlruns" / "1").mkdir(parents=True)
    assert has_moved(experiment, database)
    old.mkdir(parents=True)
    assert not has_moved(experiment, database)
