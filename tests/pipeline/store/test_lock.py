"""One sweep at a time in a folder, and nothing to remove after a kill."""

import errno
import os
import socket
import subprocess
import sys

import pytest

from gpuacs import InputError
from pipeline.store.lock import folder_lock
from tests.conftest import user_environment
from tests.pipeline.store.folders import sweep
from tests.pipeline.sweeping import TINY, untracked

LEASE_SECONDS = 1.0
HOLDER = """
import pathlib, socket, sys
socket.gethostname = lambda: sys.argv[2]
from pipeline.store import lock
lock.LEASE_SECONDS = float(sys.argv[3])
with lock.folder_lock(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def unsupported(*_):
    raise OSError(errno.ENOSYS, "as on Lustre without its flock option")


def local_to_each_machine(*_):
    """A lock that always succeeds, as on NFS with local_lock."""


def test_a_second_sweep_on_a_folder_is_refused(tmp_path, cli):
    study = {"base": TINY, "repetitions": 2}
    with untracked(study, tmp_path / "out"):
        said = cli("sweep", "quickstart", "--out", "out", status=2).stderr
    assert f"another sweep is using this folder (process {os.getpid()} on " in said
    assert sweep(study, tmp_path / "out")[0] == 2


@pytest.mark.parametrize(
    ("host", "flock"),
    [(socket.gethostname(), None), ("node-2", unsupported), ("node-2", local_to_each_machine)],
    ids=["working_locks", "no_locks", "local_locks"],
)
def test_a_live_sweep_is_named_and_a_killed_one_gives_way(tmp_path, monkeypatch, host, flock):
    monkeypatch.setattr("pipeline.store.lock.LEASE_SECONDS", LEASE_SECONDS)
    if flock:
        monkeypatch.setattr("fcntl.flock", flock)
    command = [sys.executable, "-c", HOLDER, tmp_path, host, str(LEASE_SECONDS)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=user_environment(), **pipes) as holder:
        holder.stdout.readline()
        named = rf"another sweep .* \(process {holder.pid} on {host}\)"
        with pytest.raises(InputError, match=named), folder_lock(tmp_path):
            pass
        holder.kill()
    with folder_lock(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] in ([], [".sweep.lock"])
