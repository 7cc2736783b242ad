"""Inputs and results at s3:// URLs, on a real S3 server on loopback."""

import json
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
import requests
from typer.testing import CliRunner

import gpuacs
from gpuacs.storage import urls
from gpuacs.storage.s3 import client, inputs, lease, results
from pipeline.cli import app
from pipeline.execution.runner import BatchRunner
from pipeline.tracking.server import free_port
from tests.conftest import ROOT, user_environment
from tests.formats.samples import WORKLOADS
from tests.pipeline.searching import WEIGHTS, in_process, searched, untimed
from tests.pipeline.services import SECRET_KEY, Relay, running, s3_server
from tests.pipeline.sweeping import (
    TINY,
    but_for_timings,
    undisturbed,
    until,
    untracked,
    without_ray,
)

STUDY = {"base": TINY, "grid": {"workload.requests": [20, 30]}, "repetitions": 3}
NUMBERS = count()
POD = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c}]}}"
SITE = {
    "etc/slurm.conf": "ClusterName=lab\nInclude nodes.d/*.conf\nInclude /etc/slurm/parts.conf\n",
    "etc/nodes.d/a.conf": "NodeName=n[01-04] CPUs=16 RealMemory=64000\n",
    "etc/parts.conf": "PartitionName=batch Nodes=ALL Default=YES\n",
    "etc/topology.conf": "SwitchName=s Nodes=n[01-04]\n",
    "logs/jobs [1] é.txt": "JobID|User|Submit|Elapsed|Timelimit|NNodes|NCPUS\n"
    + "".join(f"{n}|ada|2024-03-14T09:0{n}:00|0{n}:00:00|09:00:00|4|64\n" for n in (3, 2, 1)),
    "logs/carbon.csv": "time,carbon\n2024-03-14T00:00:00Z,100\n2024-03-15T00:00:00Z,300\n",
    "code/order.py": "from keys import KEY\n\ndef order(requests):\n    return requests[KEY]\n",
    "code/keys.py": "KEY = 'submit'\n",
    "runs/s.yaml": """
        workload: {trace: "../logs/jobs [1] é.txt"}
        slurm: {conf: ../etc/slurm.conf}
        scheduler: {queue: "../code/order.py:order", dispatch: easy}
        datacenter: {server: {power: {idle: 100, peak: 200}}}
        energy: {carbon: ../logs/carbon.csv}
    """,
}


@pytest.fixture(scope="module")
def server():
    with s3_server() as port:
        yield port


@pytest.fixture
def bucket(server, tmp_path, monkeypatch):
    """A new bucket's URL. The working folder is empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    monkeypatch.setattr(results, "UPLOAD_SECONDS", 0.05)
    client.file_system().mkdir(name := f"bucket-{next(NUMBERS)}")
    yield f"s3://{name}"
    assert not list(tmp_path.glob("s3*"))


def put(url, text):
    client.write(urls.key_of(url), text.encode())


def files_at(url):
    return results.files_under(urls.key_of(url))


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "gpuacs_s3" not in done.output
    return done.output


def untimed_summary(result):
    return result.summary | {"engine_seconds": None}


def test_files_give_the_same_run_from_s3_and_its_stored_scenario_repeats(bucket, tmp_path):
    for name, text in SITE.items():
        put(f"{bucket}/{name}", text)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    local, remote = gpuacs.simulate("runs/s.yaml"), gpuacs.simulate(f"{bucket}/runs/s.yaml")
    assert untimed_summary(remote) == untimed_summary(local)
    assert remote.scenario.slurm.conf == f"{bucket}/etc/slurm.conf"

    remote.save(f"{bucket}/out")
    stored = b"".join(client.read(f"{bucket[5:]}/out/{name}") for name in files_at(f"{bucket}/out"))
    assert b"gpuacs_s3" not in stored
    assert SECRET_KEY.encode() not in stored
    again = f"{bucket}/out/scenario.yaml"
    assert untimed_summary(gpuacs.simulate(again)) == untimed_summary(local)
    put(f"{bucket}/etc/topology.conf", "SwitchName=other Nodes=n[01-04]\n")
    with pytest.raises(gpuacs.InputError, match=f"{bucket}/etc/topology.conf has changed since"):
        gpuacs.simulate(again)


def test_a_folder_of_manifests_is_read_as_it_is_now(bucket, caplog):
    for name in ("a", "b", "more/c"):
        put(f"{bucket}/app/{name}.yaml", POD % name[-1])
    scenario = {"datacenter.k": 2, "workload.trace": f"{bucket}/app/"}
    assert len(gpuacs.simulate(scenario).containers) == 2
    assert "subfolders that are not read: more" in caplog.text
    client.delete(f"{bucket[5:]}/app/a.yaml")
    put(f"{bucket}/app/b.yaml", POD % "renamed")
    assert gpuacs.simulate(scenario).requests["request"].str.contains("renamed").to_list() == [True]


def test_a_log_that_was_just_replaced_gives_its_own_machine(bucket, monkeypatch):
    monkeypatch.setattr(inputs, "TRUSTED_SECONDS", 600)
    jobs = "".join(f"{n} 0 -1 100 4 -1 -1 4 100{' -1' * 9}\n" for n in (1, 2))
    workload = {"trace": f"{bucket}/log.swf"}
    for cores, delay, kind in ((4, 50, dict), (8, 0, gpuacs.Scenario), (4, 50, dict)):
        put(workload["trace"], f"; MaxProcs: {cores}\n{jobs}")
        assert gpuacs.simulate(kind(workload=workload)).summary["mean_delay"] == delay


def test_the_commands_write_and_read_a_run(bucket):
    put(f"{bucket}/log.swf", WORKLOADS["swf"])
    put(f"{bucket}/out/notes.txt", "mine")
    out, trace = f"{bucket}/out", f"{bucket}/log.swf"
    assert "SWF" in command("inspect", trace).upper()
    assert f"gpuacs report {out}\n" in command("run", "--trace", trace, "--out", out)
    assert "The result is sound" in command("check", f"{out}/")
    assert command("explain", out, "1")
    with mock.patch("pipeline.report.writing.render") as render:  # which takes seconds
        render.return_value = mock.Mock(files={"plots/a.svg": b"<svg/>"}, library="")
        assert f"The report is {out}/report.html" in command("report", out)
    assert {"notes.txt", "report.html", "plots/a.svg"} <= files_at(out).keys()
    gpuacs.simulate(TINY).save(out)
    assert not {"report.html", "plots/a.svg"} & files_at(out).keys()
    assert [name for name in files_at(out) if not name.endswith((".parquet", ".json"))] == [
        "notes.txt",
        "scenario.yaml",
    ]
    with pytest.raises(gpuacs.InputError, match=f"^{out}: holds a run"):
        undisturbed(STUDY, out)


def test_errors_name_the_url_and_no_secret(bucket, server, monkeypatch):
    put(f"{bucket}/bad.yaml", "seed: 1\nschedular: {}\n")
    put(f"{bucket}/far.yaml", "workload: {trace: ../../other/log.swf}")
    result = gpuacs.simulate(TINY)
    for action, given, message in (
        (gpuacs.simulate, f"{bucket}/bad.yaml", f"^{bucket}/bad.yaml:2: schedular"),
        (gpuacs.simulate, f"{bucket}/far.yaml", "far.yaml:1: .* leads out of its bucket"),
        (gpuacs.simulate, {"workload.trace": f"{bucket}/no"}, f"{bucket}/no: No such file"),
        (gpuacs.simulate, {"workload.trace": "s3://absent/a"}, "there is no bucket absent"),
        (gpuacs.simulate, {"datacenter.file": "gs://b/hush"}, "only those of s3://"),
        (gpuacs.simulate, "s3://b/s.yaml?X-Amz-Signature=hush", "is not s3://BUCKET/PATH"),
        (result.save, "s3://absent/out", "^s3://absent/out: there is no bucket absent"),
        (result.save, "s3://id:hush@b/out", "is not s3://BUCKET/PATH"),
        (result.save, f"{bucket}/bad.yaml", "is a file, not a folder"),
    ):
        with pytest.raises(gpuacs.InputError, match=message) as refusal:
            action(given)
        assert "hush" not in str(refusal.value)

    checking = f"http://127.0.0.1:{server}/moto-api/reset-auth"
    requests.post(checking, b"0")
    try:
        with pytest.raises(gpuacs.InputError, match=r"S3 refuses it .* AWS_ACCESS_KEY_ID"):
            result.save(f"{bucket}/out")
    finally:
        requests.post(checking, b"inf")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port(0)}")
    with pytest.raises(gpuacs.InputError, match="Could not connect"):
        result.save(f"{bucket}/out")


def test_a_failed_run_names_its_policy_by_its_url(bucket, tmp_path):
    put(policy := f"{bucket}/bad.py", "def order(requests):\n    return 1 / 0\n")
    study = {"base": TINY | {"scheduler.queue": f"{policy}:order"}}
    with untracked(study, tmp_path / "out") as session:
        with mock.patch("gpuacs.errors.COPIES", []):  # as in a worker's process
            (outcome,), _ = BatchRunner(session.sweep.inputs, None, False, 0, ()).run(
                [session.study.scenario(0)]
            )
        session.run_index.add([(0, outcome)])
        assert f" {policy}:2: ZeroDivisionError" in session.run().runs["error"].item()


KILLED = """
import json, sys, time
from gpuacs.storage.s3 import lease
from tests.pipeline.sweeping import untracked, without_ray
lease.LEASE_SECONDS = 1.0
with untracked(json.loads(sys.argv[1]), sys.argv[2]) as session:
    without_ray(session, most=4)
    time.sleep(600)
"""


def test_a_sweep_keeps_others_out_and_resumes_after_a_kill(bucket, tmp_path):
    out, environment = f"{bucket}/out", user_environment(TMPDIR=str(tmp_path))
    with running([sys.executable, "-c", KILLED, json.dumps(STUDY), out], env=environment) as first:
        until(lambda: len(files_at(f"{out}/parts")) == 4 or first.poll())
        with pytest.raises(gpuacs.InputError, match=f"writing here \\(process {first.pid} on"):
            undisturbed(STUDY, out)
        first.send_signal(signal.SIGKILL)
    with untracked(STUDY, out) as session:
        assert without_ray(session) == 2
        runs = session.run().runs
    assert but_for_timings(runs) == undisturbed(STUDY, tmp_path / "calm")
    assert not [name for name in files_at(out) if name.startswith((".gpuacs", ".sweep"))]
    assert "6 runs" in command("check", out)

    for number, size in enumerate((40, 50), 1):
        undisturbed({"base": TINY | {"workload.requests": size}}, out)
        assert f"earlier/{number}/runs.parquet" in files_at(out)
    with untracked(STUDY, out) as session:
        assert without_ray(session) == 0


def test_merged_parts_are_replaced_and_a_sweep_that_lost_its_lease_only_adds(bucket, tmp_path):
    out = f"{bucket}/out"
    with pytest.raises(OSError, match="took it over") as loss, untracked(STUDY, out) as session:
        without_ray(session, most=3)
        until(lambda: len(files_at(f"{out}/parts")) == 3)
        session.run_index.parts.merge()
        (merged,) = until(lambda: len(found := files_at(f"{out}/parts")) == 1 and found)
        put(f"{out}/{results.LEASE}", "another's")
        until(lambda: not results.OPEN[session.folder].lease.etag)
        without_ray(session)
        session.run_index.parts.merge()
        session.run()
    assert f"parts/{merged}" in files_at(out)
    assert "runs.parquet" not in files_at(out)
    (kept := Path(str(loss.value).split()[-1])).parent.rename(tmp_path / "kept")
    assert (tmp_path / "kept" / kept.name / "runs.parquet").exists()
    with untracked(STUDY, out) as session:
        assert without_ray(session) == 0


class Killed(BaseException):
    pass


@pytest.mark.parametrize(("step", "requests_stored"), [("upload", 50), ("copy", 7)])
def test_a_kill_during_an_upload_leaves_one_result_whole(bucket, step, requests_stored):
    gpuacs.simulate(TINY).save(out := f"{bucket}/out")
    whole, real, calls = files_at(out).keys(), getattr(client, step), count()

    def dying(*arguments):
        if next(calls) >= 3:
            raise Killed
        real(*arguments)

    with mock.patch.object(client, step, dying), pytest.raises(Killed):
        gpuacs.simulate(TINY | {"workload.requests": 7}).save(out)
    for _ in ("as it was left", "after the next writer"):
        assert f"{requests_stored} requests" in command("check", out)
        with urls.writing(urls.local_folder(out)):
            pass
    assert files_at(out).keys() == whole


def test_a_sweep_outlasts_an_outage(bucket, server, monkeypatch, caplog):
    relay, out = Relay(server), f"{bucket}/out"
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.port}")
    with untracked(STUDY, out) as session:
        relay.cut()
        without_ray(session)
        until(lambda: "The runs go on" in caplog.text)
        relay = Relay(server, relay.port)
        session.run()
    assert "6 runs" in command("check", out)
    relay.cut()


def test_a_search_resumes(bucket, tmp_path):
    calls = count()

    def stop_once(_, outcome):
        if next(calls) == 15:
            raise KeyboardInterrupt
        return outcome

    with in_process() as all_runs:
        calm, _ = searched(WEIGHTS, tmp_path / "calm")
    with in_process(stop_once) as runs:
        with pytest.raises(KeyboardInterrupt):
            searched(WEIGHTS, f"{bucket}/out")
        resumed, _ = searched(WEIGHTS, f"{bucket}/out")
    assert len(runs) == len(all_runs)
    assert untimed(resumed.trials) == untimed(calm.trials)
    assert gpuacs.simulate(f"{bucket}/out/best.yaml").scenario == calm.best


def test_a_local_run_loads_nothing_of_s3(tmp_path):
    script = "import gpuacs, sys; gpuacs.simulate({'workload.requests': 5}).save(sys.argv[1]); "
    script += "assert not {'s3fs', 'botocore', 'gpuacs.storage.s3'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)


def test_a_worker_needs_no_s3(bucket, tmp_path):
    for name, text in (SITE | {"pods.csv": WORKLOADS["alibaba"]}).items():
        put(f"{bucket}/{name}", text)
    pods = {"workload.trace": f"{bucket}/pods.csv", "scheduler.typical": f"{bucket}/pods.csv"}
    pods |= {"scheduler.placement": "fgd", "datacenter": {"k": 2, "server": {"gpu": 8}}}
    for number, base in enumerate((f"{bucket}/runs/s.yaml", pods)):
        with untracked({"base": base}, tmp_path / str(number)) as session:
            with mock.patch("gpuacs.storage.s3.inputs.recent") as asked:
                without_ray(session)
            assert not asked.called
            assert session.run().runs["status"].to_list() == ["ok"]
