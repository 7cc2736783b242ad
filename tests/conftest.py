"""Shared fixtures. This file imports nothing that a bare GPU machine lacks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuacs.backends import cpu
from gpuacs.engine.parts import ALL

ROOT = Path(__file__).parent.parent
FAIR = {"RAY_worker_niceness": "0"}  # or on a busy machine Ray's workers would hardly run
os.environ.pop("RAY_ADDRESS", None)  # no test may run on a developer's own cluster


def user_environment(**extra):
    """A user's environment: no store chosen, and none of the signs by which MLflow spots a test."""
    hidden = ("MLFLOW_TRACKING_URI", "CI", "PYTEST_CURRENT_TEST")
    kept = {name: value for name, value in os.environ.items() if name not in hidden}
    return kept | {"PYTHONPATH": str(ROOT)} | FAIR | extra


def command_line(*arguments):
    return [sys.executable, "-P", "-m", "pipeline", *map(str, arguments)]


def gpuacs_in(folder, *arguments, status=0, through=(), **environment):
    done = subprocess.run(
        [*through, *command_line(*arguments)],
        cwd=folder,
        env=user_environment(**environment),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="session", autouse=True)
def engines():
    """Compile every part at once, so that no test meets the notice of a compilation."""
    cpu.prepare(ALL)


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a new process, in an empty folder, and checks its exit status."""
    return lambda *arguments, **options: gpuacs_in(tmp_path, *arguments, **options)


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        pytest.skip("GPUACS_TEST_DATA does not name a folder of published traces")
    return Path(folder).absolute()
