"""Drivers that are killed or run out of disk, and an MLflow server with PostgreSQL and passwords.

The tests of that server are all in this file, so that it is started only once.
"""

import json
import random
import shlex
import shutil
import subprocess
import time
from contextlib import closing, suppress

import psutil
import psycopg2
import pytest

from gpuacs import InputError
from pipeline.cli.ui import ui
from pipeline.tracking.server import free_port, studies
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
from tests.pipeline.tracking.stores import log_here

SIZES = list(range(5000, 5006))
STUDY = {"base": TINY, "grid": {"workload.requests": SIZES}, "repetitions": 25}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with services.postgresql() as port:
        server = services.MlflowServer(port, tmp_path_factory.mktemp("mlflow"))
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


def assert_the_server_has(server, experiment, file):
    with mlflow_client(TrackingStore.of(server.signed())) as client:
        files = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])[0]
    assert server.download(files.info.run_id, file.name) == file.read_bytes()
    assert list(server.folder.glob(f"artifacts/*/{files.info.run_id}/artifacts/{file.name}"))


def command_lines():
    """What `ps` shows of all that this process has started: the servers, Ray and the writer."""
    lines = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            lines.append(process.cmdline())
    return lines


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
    there = {"RAY_ADDRESS": cluster.nodes.address, "MLFLOW_TRACKING_USERNAME": "ann"}
    there["MLFLOW_TRACKING_PASSWORD"] = PASSWORD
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
    relay = services.Relay(server.wait().port)
    sweep = planned(study, tmp_path / "out", workers=1, uri=server.signed(port=relay.port))

    def stop_the_server(*_):
        if not relay.is_cut and logged(server, "outage"):
            assert PASSWORD not in str(command_lines())
            relay.cut()
            cluster.go()

    with sweep.opened() as session:
        runs = session.run(stop_the_server).runs
        assert not session.track()
    assert but_for_timings(runs) == undisturbed(study, tmp_path / "calm")
    assert "To catch up once it works, run the same command again" in caplog.text
    assert [name for name, *_ in logged(server, "outage")] == ["requests=50"]

    assert PASSWORD not in caplog.text

    relay = services.Relay(server.port, relay.port)
    with sweep.opened() as session:
        assert session.run().runs.equals(runs)
        assert session.track()
    assert logged(server, "outage") == each_once(sizes, 3)
    relay.cut()
    assert_the_server_has(server, "outage", tmp_path / "out" / "runs.parquet")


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
    # The database's URI goes in the option, since the variable is to name its server.
    arguments += ["--tracking-uri", server.database]
    done = gpuacs_in(tmp_path, *arguments, MLFLOW_TRACKING_URI=server.signed())
    assert (program, logged(server, "my study")) == ("gpuacs", each_once(SIZES, 2))
    assert_the_server_has(server, "my study", tmp_path / "results" / "my-study" / "report.html")
    assert not (tmp_path / "mlruns").exists()
    files = [path.read_text(errors="ignore") for path in tmp_path.rglob("*") if path.is_file()]
    assert not [text for text in (done.stdout, done.stderr, *files) if PASSWORD in text]


@pytest.mark.parametrize("is_new", [False, True])
def test_a_servers_database_takes_the_runs_and_their_files_wait_for_the_server(
    server, tmp_path, monkeypatch, is_new
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    study = {"name": f"new {is_new}", "base": TINY, "grid": {"workload.requests": [50]}}
    # Only an administrator may write to an experiment that the server did not see made.
    signed = server.wait().signed().replace(f"ann:{PASSWORD}", f"admin:{services.TOKEN}")
    database, served = TrackingStore.of(server.database), TrackingStore.of(signed)
    with mlflow_client(database) as direct, mlflow_client(served) as client:
        if not is_new:
            client.create_experiment(study["name"])
        with pytest.raises(ConnectionError, match="Set MLFLOW_TRACKING_URI to that server's URL"):
            log_here(direct, database, study, tmp_path / "out")
        assert logged(server, study["name"])[0] == each_once([50], 1)[0]
        log_here(client, served, study, tmp_path / "out")
    assert logged(server, study["name"]) == each_once([50], 1)
    assert_the_server_has(server, study["name"], tmp_path / "out" / "runs.parquet")
    assert not (tmp_path / "mlruns").exists()


def test_ui_prints_a_servers_links_without_the_password_and_needs_the_right_one(
    server, monkeypatch, capsys
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.wait().signed())
    with mlflow_client(TrackingStore.of(None)) as client:
        client.create_run(number := client.create_experiment("linked"))
    ui()
    assert capsys.readouterr().out.startswith(f"linked: {server.uri}/#/experiments/{number}/runs?")
    for uri in (server.uri, server.signed(f"not{PASSWORD}")):
        with pytest.raises(InputError, match=r"wants a user and a password") as refusal:
            studies(TrackingStore.of(uri))
        assert PASSWORD not in str(refusal.value)
