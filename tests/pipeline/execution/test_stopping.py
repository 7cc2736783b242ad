"""Commands that are stopped or killed, and the Ray that a sweep starts or joins."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from pipeline.processes.scratch import scratch
from pipeline.tracking.server import free_port
from tests.conftest import command_line, user_environment
from tests.pipeline.services import end, is_running, running, short_folder
from tests.pipeline.sweeping import TINY, committed, planned, until

OWNER = """
import subprocess, sys, time
from pipeline.processes.scratch import scratch
with scratch() as own:
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], env=own.environment)
    print(own.path, flush=True)
    time.sleep(600)
"""


def family_of(process):
    return psutil.Process(process.pid).children(recursive=True)


def has_gcs(driver):
    return any(each.name() == "gcs_server" for each in family_of(driver))


def wait_for_the_end_of(family):
    until(lambda: not [each for each in family if is_running(each.pid)], seconds=20)


@pytest.mark.parametrize(
    ("number", "is_under_way"),
    [(signal.SIGINT, False), (signal.SIGINT, True), (signal.SIGHUP, False), (signal.SIGKILL, True)],
    ids=["ctrl_c_starting", "ctrl_c_running", "hung_up_starting", "killed"],
)
def test_a_stopped_sweep_keeps_what_is_done_and_leaves_nothing(tmp_path, number, is_under_way):
    (tmp_path / "s.json").write_text(json.dumps({"repetitions": 20_000}))
    command = command_line("sweep", "s.json", "--workers", 1, "--address", "local")
    out, unused = tmp_path / "results" / "s", f"127.0.0.1:{free_port(0)}"
    with short_folder() as temporary:
        settings = user_environment(TMPDIR=str(temporary), RAY_ADDRESS=unused)
        options = {"cwd": tmp_path, "env": settings, "text": True}
        with running(command, stderr=subprocess.PIPE, preexec_fn=heed_signals, **options) as driver:
            until(lambda: committed(out) if is_under_way else has_gcs(driver))
            before, family = committed(out), family_of(driver)
            (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
            said = driver.communicate(timeout=60)[1]
        wait_for_the_end_of(family)
        assert not list(temporary.iterdir())
    status = -number if number == signal.SIGKILL else 128 + number
    assert (driver.returncode, "Traceback" in said) == (status, False), said
    assert number != signal.SIGINT or "the same command goes on from there" in said
    assert not is_under_way or "Running on this machine, with 1 core" in said
    assert before.items() <= committed(out).items()
    assert not list(tmp_path.glob(".draft-*"))


def heed_signals():
    """A shell has its background jobs ignore Ctrl-C, and the tests may be one."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def test_a_killed_ui_leaves_no_server(tmp_path, swept):
    options = {"cwd": tmp_path, "env": user_environment(TMPDIR=str(tmp_path))}
    with running(command_line("ui", swept[0], "--port", 0), **options) as ui:
        until(lambda: any("uvicorn" in each.cmdline() for each in family_of(ui)))
        family = family_of(ui)
        ui.kill()
        ui.wait()
    wait_for_the_end_of(family)
    assert not list(tmp_path.iterdir())


def test_the_next_command_clears_what_a_killed_reaper_left_and_nothing_else(tmp_path):
    (tmp_path / "gpuacs-mine").mkdir()
    options = {"env": user_environment(TMPDIR=str(tmp_path)), "stdout": subprocess.PIPE}
    with running([sys.executable, "-c", OWNER], text=True, **options) as owner:
        left, family = tmp_path / owner.stdout.readline().strip(), family_of(owner)
        reaper, child = sorted(family, key=lambda each: "-c" in each.cmdline())
        with scratch(tmp_path):
            assert left.exists() and is_running(child.pid)
        end([reaper, owner])
    assert left.exists()
    with scratch(tmp_path):
        wait_for_the_end_of(family)
    assert [each.name for each in tmp_path.iterdir()] == ["gpuacs-mine"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's folder")
def test_another_users_folder_is_left_alone(tmp_path):
    with scratch(tmp_path) as own:
        (owner_file,) = own.path.iterdir()
    own.path.mkdir()
    owner_file.touch()
    os.chown(own.path, 1, 1)
    with scratch(tmp_path):
        assert owner_file.exists()


def test_an_address_where_nothing_listens_is_refused(cli):
    address, loopback = f"127.0.0.1:{free_port(0)}", {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    said = cli("sweep", "quickstart", "--address", address, status=2, **loopback).stderr
    assert f'address: no Ray can be joined at "{address}"' in said
    said = cli("sweep", "quickstart", status=2, RAY_ADDRESS=address, **loopback).stderr
    assert f'RAY_ADDRESS: no Ray can be joined at "{address}"' in said
    assert "give --address local" in said


@pytest.mark.parametrize(
    ("variable", "expected"), [("head:6379", "head:6379"), ("local", None), ("", None)]
)
def test_the_environment_names_the_cluster(tmp_path, monkeypatch, variable, expected):
    monkeypatch.setenv("RAY_ADDRESS", variable)
    assert planned({"base": TINY}, tmp_path).address == expected


@pytest.mark.thorough
def test_a_command_that_swallows_its_exit_is_ended_all_the_same():
    code = """
import signal, time, pipeline.cli as cli
cli.LEAVING_SECONDS = 0.1
cli.exit_on_signals()
try:
    signal.raise_signal(signal.SIGTERM)
except SystemExit:
    time.sleep(600)
"""
    done = subprocess.run([sys.executable, "-c", code], env=user_environment(), timeout=120)
    assert done.returncode == 128 + signal.SIGTERM
