"""A private Ray keeps to this machine, and leaves the user's program as it found it."""

import os
import subprocess
import sys

import psutil
import pytest
import ray
from uv import find_uv_bin

from gpuacs.backends.cache import cache_folder
from pipeline.errors import PipelineError
from tests.conftest import FAIR, user_environment
from tests.pipeline import services
from tests.pipeline.sweeping import TINY, untracked

IMPORTS_RAY_FIRST = """
import ipaddress, psutil, ray
from tests.pipeline.sweeping import TINY, untracked

hosts = set()

def watch(*_):
    for child in psutil.Process().children(recursive=True):
        try:
            sockets = child.net_connections()
        except psutil.Error:
            continue
        hosts.update(end.ip for each in sockets for end in (each.laddr, each.raddr) if end)

with untracked({"base": TINY}, "out", workers=1) as sweep:
    assert sweep.run(watch).runs["status"].to_list() == ["ok"]
addresses = [ipaddress.ip_address(host.removeprefix("::ffff:")) for host in hosts]
assert addresses and all(each.is_loopback for each in addresses), hosts
assert not ray.is_initialized() and not psutil.Process().children()
"""


def test_a_caller_that_imported_ray_under_uv_run_gets_one_on_loopback(tmp_path):
    (home := tmp_path / "home").mkdir()
    (subfolder := tmp_path / "studies").mkdir()  # from which Ray's own support for uv would raise
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    uv = [find_uv_bin(), "run", "--offline", "--no-project", "--no-cache", "--python"]
    done = subprocess.run(
        [*uv, sys.executable, "python", "-c", IMPORTS_RAY_FIRST],
        cwd=subfolder,
        env=user_environment(HOME=str(home), GPUACS_CACHE_DIR=str(cache_folder())),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert not list(home.iterdir())


@pytest.mark.thorough
def test_a_caller_can_lose_a_driver_sweep_again_and_then_start_its_own_ray(tmp_path, monkeypatch):
    for name, value in FAIR.items():
        monkeypatch.setenv(name, value)
    before = dict(os.environ)

    def kill_the_driver(*_):
        children = psutil.Process().children()
        living = [each for each in children if services.is_running(each.pid)]
        services.end(each for each in living if "pipeline.execution.driver" in each.cmdline())

    with (
        pytest.raises(PipelineError, match="Ray's driver has ended"),
        untracked({"base": TINY}, tmp_path, workers=1) as sweep,
    ):
        sweep.run(kill_the_driver)
    with untracked({"base": TINY}, tmp_path, workers=1) as sweep:
        assert sweep.run().runs["status"].to_list() == ["ok"]
    assert dict(os.environ) == before
    with services.ray_cluster():
        assert [node["Alive"] for node in ray.nodes()] == [True]
