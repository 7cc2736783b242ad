"""Drivers that are killed or run out of disk, and an MLflow server on PostgreSQL that goes away."""

import json
import random
import shlex
import shutil
import subprocess
import time
from contextlib import closing

import psutil
import psycopg2
import pytest

from pipeline.tracking.server import free_port
from pipeline.tracking.store import TrackingStore, mlflow_client
from tests.conftest import command_line, gpuacs_in, user_environment
from tests.pipeline import faults, services
from tests.pipeline.services import PASSWORD, is_running, running
from tests.pipeline.sweeping import (
    TINY,
    but_for_timings,
    committed,
    planned,
    stored,
    undisturbed,
    until,
)

SIZES = list(range(5000, 5006))
STUDY = {"base": TINY, "grid": {"workload.requests": SIZES}, "repetitions": 25}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with services.postgresql() as port:
        server = services.MlflowServer(port, tmp_path_factory.mktemp("mlflow"))
        server.start()
        yield server
        server.kill()


@pytest.fixture(scope="module")
def cluster():
    with services.ray_cluster() as cluster:
        cluster.add(2)
        yield cluster


def logged(server, experiment):
    """Every run, even a deleted one: its name, its status and the points of one series."""
    query = """select r.name, r.status, count(m.key)
        from runs r join experiments e using (experiment_id)
        left join metrics m on m.run_uuid = r.run_uuid and m.key = 'utility_by_repetition'
        where e.name = %s group by r.run_uuid order by r.name"""
    with closing(psycopg2.connect(server.database.replace("+psycopg2", ""))) as connection:
        cursor = connection.cursor()
        cursor.execute(query, [experiment])
        return cursor.fetchall()


def each_once(sizes, repetitions):
    runs = [(f"requests={size}", "FINISHED", repetitions) for size in sorted(sizes)]
    return [*runs, ("study files", "FINISHED", 0)]


def test_a_driver_killed_at_random_moments_loses_nothing_and_repeats_nothing(
    server, cluster, tmp_path
):
    (tmp_path / "killed.json").write_text(json.dumps(STUDY))
    (tmp_path / "pipeline.py").write_text("raise SystemExit('a user module must not hide ours')")
    out, chance, kept = tmp_path / "results" / "killed", random.Random(5), {}
    arguments = "sweep", "killed.json", "--tracking-uri", server.wait().uri
    there = {"RAY_ADDRESS": cluster.nodes.address}
    for has_come in (
        lambda: committed(out),
        lambda: len(committed(out)) > min(len(kept), 149),
        lambda: logged(server, "killed"),
    ):
        with running(
            command_line(*arguments), cwd=tmp_path, env=user_environment(**there)
        ) as driver:
            until(has_come)
            time.sleep(chance.uniform(0, 0.4))
            children = psutil.Process(driver.pid).children(recursive=True)
            driver.kill()
        for child in children:
            until(lambda pid=child.pid: not is_running(pid))
        assert kept.items() <= committed(out).items()
        kept.update(committed(out))
    gpuacs_in(tmp_path, *arguments, **there)
    runs = stored(out / "runs.parquet")
    assert kept.items() <= set(runs["run_id", "engine_seconds"].rows())
    assert but_for_timings(runs) == undisturbed(STUDY, tmp_path / "calm")
    assert logged(server, "killed") == each_once(SIZES, 25)


def test_a_full_disk_gives_a_clear_error_and_leaves_a_store_to_go_on_from(cluster, tmp_path):
    (tmp_path / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=60k none disk && "$@"', "-"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], cwd=tmp_path).returncode:
        pytest.skip("no small disk can be mounted here")
    (tmp_path / "s.json").write_text(json.dumps(STUDY))
    saving = ["sh", "-c", '"$@"; status=$?; cp -r disk/out .; exit $status', "-"]
    arguments = "sweep", "s.json", "--out", "disk/out", "--address", cluster.nodes.address
    nowhere = f"http://127.0.0.1:{free_port(0)}"
    done = gpuacs_in(
        tmp_path, *arguments, status=1, through=mounted + saving, MLFLOW_TRACKING_URI=nowhere
    )
    assert "cannot be written: No space left on device" in done.stderr
    assert 0 < len(committed(tmp_path / "out")) < 150
    assert undisturbed(STUDY, tmp_path / "out") == undisturbed(STUDY, tmp_path / "calm")


def test_a_sweep_outlasts_its_mlflow_server_and_the_next_catches_up(
    server, cluster, tmp_path, caplog
):
    sizes = [50, faults.WAITS]
    study = {"name": "outage", "base": TINY, "grid": {"workload.requests": sizes}, "repetitions": 3}
    sweep = planned(study, tmp_path / "out", workers=1, uri=server.wait().uri)

    def stop_the_server(*_):
        if server.process.poll() is None and logged(server, "outage"):
            server.kill()
            cluster.go()

    with sweep.opened() as session:
        runs = session.run(stop_the_server).runs
        assert not session.track()
    assert but_for_timings(runs) == undisturbed(study, tmp_path / "calm")
    assert "To catch up once it works, run the same command again" in caplog.text
    assert [name for name, *_ in logged(server, "outage")] == ["requests=50"]

    server.start()
    server.wait()
    with sweep.opened() as session:
        assert session.run().runs.equals(runs)
        assert session.track()
    assert logged(server, "outage") == each_once(sizes, 3)
    with mlflow_client(TrackingStore.of(server.uri)) as client:
        files = client.search_runs([client.get_experiment_by_name("outage").experiment_id])[0]
        assert "runs.parquet" in {each.path for each in client.list_artifacts(files.info.run_id)}


def test_the_command_that_catches_up_works_and_no_password_shows(server, tmp_path):
    study = STUDY | {"repetitions": 2}
    (tmp_path / "my study.json").write_text(json.dumps(study))
    undisturbed(study, tmp_path / "results" / "my-study")
    wrong = server.wait().database.replace(PASSWORD, f"not{PASSWORD}")
    command = command_line("sweep", "my study.json", "--tracking-uri", wrong)
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with running(command, cwd=tmp_path, env=user_environment(), **piped) as driver:
        family = until(psutil.Process(driver.pid).children), [psutil.Process(driver.pid)]
        assert not [each for some in family for each in some if PASSWORD in str(each.cmdline())]
        said = driver.communicate()[0]
    assert driver.returncode == 0
    assert "password authentication failed" in said
    assert PASSWORD not in said

    advice = said.splitlines()[-1]
    assert "# with MLFLOW_TRACKING_URI set to postgresql+psycopg2://mlflow:***@" in advice
    program, *arguments = shlex.split(advice, comments=True)
    done = gpuacs_in(tmp_path, *arguments, MLFLOW_TRACKING_URI=server.database)
    assert (program, logged(server, "my study")) == ("gpuacs", each_once(SIZES, 2))
    files = [path.read_text(errors="ignore") for path in tmp_path.rglob("*") if path.is_file()]
    assert not [text for text in (done.stdout, done.stderr, *files) if PASSWORD in text]
