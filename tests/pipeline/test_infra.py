"""The files in infra/: their commands run here without containers, and their own checkers."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

import pipeline
from gpuacs.storage import urls
from gpuacs.storage.s3 import client
from pipeline.tracking.server import free_port, studies
from pipeline.tracking.store import TrackingStore
from tests.conftest import ROOT, user_environment
from tests.pipeline import services
from tests.pipeline.services import COMPOSE, PROGRAMS, running
from tests.pipeline.sweeping import stored, until

INFRA = ROOT / "infra"
JOB = yaml.safe_load((INFRA / "rayjob.yaml").read_text())["spec"]


def checker(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.thorough
def test_the_rayjobs_entrypoint_runs_as_a_job_on_the_compose_stacks_head(tmp_path):
    (upload := tmp_path / "upload").mkdir()
    (upload / "w.yaml").write_text("requests: [{walltime: 7, containers: [{cpu: 1}]}]")
    (upload / "s.yaml").write_text("base: {workload.trace: w.yaml}")
    (upload / "pipeline.py").write_text("raise SystemExit('a user module must not hide ours')")
    entrypoint = shlex.split(JOB["entrypoint"])
    entrypoint[entrypoint.index("quickstart")] = "s.yaml"
    port, path = free_port(0), f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    head = services.compose_command(
        "head", ("6379", 0), ("8265", port), ("cpus=0", "cpus=1"), ("1000000000", 10**8)
    )
    head += ["--dashboard-agent-listen-port=0", f"--ray-client-server-port={free_port(0)}"]
    head += ["--min-worker-port=0", "--max-worker-port=0"]
    with services.short_folder() as home, services.s3_server():
        client.file_system().mkdir(urls.key_of(url := entrypoint[-1]).partition("/")[0])
        settings = services.ray_environment(home) | {"PATH": path}
        del settings["RAY_preload_python_modules"]  # only our private Ray has it, and takes no jobs
        options = {"env": user_environment(**settings), "cwd": home}
        with running(head, stdout=subprocess.DEVNULL, **options) as process:
            until(lambda: (home / "ray" / "ray_current_cluster").exists() or process.poll())
            submit = ["ray", "job", "submit", f"--address=http://127.0.0.1:{port}"]
            submit += ["--working-dir", upload, "--", "env", f"PYTHONPATH={ROOT}", *entrypoint]
            done = subprocess.run(submit, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        out = urls.reading(url)
    assert "Running on the Ray cluster at" in done.stdout
    assert f"Browse them in MLflow with: gpuacs ui {url}\n" in done.stdout
    assert studies(TrackingStore.in_folder(out))[0].name == "s"
    assert list(out.glob("mlartifacts/**/report.html"))
    assert stored(out / "runs.parquet")["makespan"].to_list() == [7]


def test_a_job_is_refused_a_folder_that_ray_deletes(tmp_path, monkeypatch):
    (upload := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(upload)
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    with pytest.raises(ValueError, match="Give --out an absolute path"):
        pipeline.sweep("quickstart")
    with pytest.raises(ValueError, match="Give the MLflow store an absolute path"):
        pipeline.sweep("quickstart", out=tmp_path, tracking_uri="sqlite:///mine.db")


def test_the_compose_stack_publishes_ports_on_loopback_only():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", [])]
    assert [port.split(":")[0] for port in ports] == ["127.0.0.1"] * 2


def test_one_service_builds_each_image_and_none_pulls_it():
    ours = [each for each in COMPOSE.values() if each["image"].startswith("gpuacs")]
    assert [each["image"] for each in ours if "build" in each] == ["gpuacs:cpu", "gpuacs:cuda"]
    assert all(each["pull_policy"] == ("build" if "build" in each else "never") for each in ours)


def test_the_image_pins_python_and_the_ray_that_the_job_names():
    recipe, ray = (INFRA / "Dockerfile").read_text(), JOB["rayClusterSpec"]["rayVersion"]
    assert re.search(r"(?m)^FROM python:3\.\d+\.\d+-", recipe)
    assert f'"ray=={ray}"' in recipe
    assert f'"ray>={ray.removesuffix(".0")},' in (ROOT / "pyproject.toml").read_text()


def test_compose_accepts_the_stack_only_with_both_secrets():
    secrets = {"POSTGRES_PASSWORD": "a", "RAY_AUTH_TOKEN": "b"}
    command = "docker-compose", "--env-file", os.devnull, "--profile", "gpu", "config", "-q"
    for missing in (None, *secrets):
        done = checker(*command, cwd=INFRA, env=os.environ | secrets | {missing or "UNUSED": ""})
        assert (missing in done.stderr and done.returncode) if missing else not done.returncode


@pytest.mark.parametrize(
    "command", [("hadolint", "infra/Dockerfile"), ("shellcheck", "infra/sweep.sbatch")]
)
def test_a_files_own_checker_finds_no_fault(command):
    done = checker(*command, cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, "")
