"""Ctrl-C, on a sweep that has its own Ray."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from pipeline.tracking.server import free_port
from tests.conftest import command_line, user_environment
from tests.sweeps.services import is_running, running, short_folder
from tests.sweeps.sweeping import committed, until


def has_gcs(driver):
    return any(each.name() == "gcs_server" for each in psutil.Process(driver.pid).children())


@pytest.mark.parametrize("is_under_way", [False, True], ids=["starting", "running"])
def test_ctrl_c_keeps_what_is_done_and_leaves_nothing_behind(tmp_path, is_under_way):
    (tmp_path / "s.json").write_text(json.dumps({"repetitions": 20_000}))
    command, out = command_line("sweep", "s.json", "--workers", 1), tmp_path / "results" / "s"
    with short_folder() as temporary:
        options = {"cwd": tmp_path, "env": user_environment(TMPDIR=str(temporary)), "text": True}
        with running(command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c, **options) as driver:
            until(lambda: committed(out) if is_under_way else has_gcs(driver))
            before, family = committed(out), psutil.Process(driver.pid).children(recursive=True)
            os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
            said = driver.communicate(timeout=60)[1]
        until(lambda: not [each for each in family if is_running(each.pid)], seconds=20)
        assert not list(temporary.iterdir())
    assert (driver.returncode, "Traceback" in said) == (130, False), said
    assert "the same command goes on from there" in said
    assert before.items() <= committed(out).items()
    assert not list(tmp_path.glob(".mlflow-*"))


def heed_ctrl_c():
    """A shell has its background jobs ignore it, and the tests may be one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_an_address_where_nothing_listens_is_refused(cli):
    address, loopback = f"127.0.0.1:{free_port(0)}", {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    said = cli("sweep", "quickstart", "--address", address, status=2, **loopback).stderr
    assert f'no Ray can be joined at "{address}"' in said
