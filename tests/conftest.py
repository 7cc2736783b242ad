"""Shared fixtures. This file imports nothing that a bare GPU machine lacks."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from gpuacs.backends import cpu
from gpuacs.engine.parts import ALL

ROOT = Path(__file__).parent.parent
FAIR = {"RAY_worker_niceness": "0"}  # or on a busy machine Ray's workers would hardly run
os.environ.pop("RAY_ADDRESS", None)  # no test may run on a developer's own cluster

# What `pytest --fast` leaves out, in tests/. These files are not even imported.
SLOW = [
    # They need Ray, MLflow, a browser, a GPU's compiler or published traces.
    "pipeline/cli pipeline/execution pipeline/tracking pipeline/tuning pipeline/test_infra.py",
    "pipeline/report/test_browser.py pipeline/study/test_default_dispatch.py",
    "manual/test_examples.py formats/test_real_files.py engine/test_published.py",
    "backends/test_gpu.py backends/test_launching.py backends/compiler/test_ptx.py",
    "emulator gpucheck backends/test_threads.py",
    # They start many processes, compile, or draw reports.
    "engine/*/test_commands.py audit/test_check_command.py pipeline/report/test_command.py",
    "policies pipeline/store results backends/test_batch.py backends/test_cache.py",
    # They go through many cases.
    "audit/test_sound_runs.py audit/test_vast_times.py",
    "formats/test_clocks.py formats/test_memory.py formats/test_resaved.py formats/test_sacct.py",
]


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out the slow test files")


def pytest_ignore_collect(collection_path, config):
    slow = (f"tests/{pattern}" for line in SLOW for pattern in line.split())
    return (config.getoption("fast") and any(map(collection_path.match, slow))) or None


def pytest_collection_modifyitems(items):
    """The GPU's kernels take minutes to compile. Begin with that, and let no worker wait for it."""
    moved = {"test_ptx.py": "", "test_launching.py": "gpucheck", "test_threads.py": "gpucheck"}
    items.sort(key=lambda item: moved.get(item.path.name, item.nodeid.removeprefix("tests/")[:8]))


def pytest_sessionstart():
    """Compile every part before the workers start, so that no test meets the notice of it."""
    cpu.prepare(ALL)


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


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a new process, in an empty folder, and checks its exit status."""
    return lambda *arguments, **options: gpuacs_in(tmp_path, *arguments, **options)


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        pytest.skip("GPUACS_TEST_DATA does not name a folder of published traces")
    return Path(folder).absolute()


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a new file, whose name tells nothing."""
    folders = count()

    def write(content, name="f"):
        (folder := tmp_path / str(next(folders))).mkdir()
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write
