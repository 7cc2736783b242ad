"""The command for a real GPU, rehearsed on the emulated one."""

import json
import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT, user_environment
from tests.emulator.fixtures import NEW, need_gcc, shared_cubins

MISSING = ("ray", "mlflow", "polars", "pydantic", "yaml", "rich", "typer")


@pytest.fixture
def check(tmp_path):
    """Runs the command on a bare machine, and gives its exit status and its results."""
    need_gcc()
    shared_cubins(NEW)
    for name in MISSING:
        (tmp_path / f"{name}.py").write_text("raise ImportError('a bare GPU machine lacks it')")
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text('#!/bin/sh\necho "$2: 0 errors"\n[ "$2" != racecheck ]\n')
    sanitizer.chmod(0o755)
    environment = user_environment(
        PYTHONPATH=os.pathsep.join(map(str, (tmp_path, ROOT / "tests/emulator/stand_in", ROOT))),
        PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
    )

    def run(*options):
        command = [sys.executable, "-m", "gpuacs.gpucheck", "--shapes", "32", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.stdout == (tmp_path / "gpucheck/results.md").read_text(), done.stderr
        return done, json.loads((tmp_path / "gpucheck/results.json").read_text())

    return run


@pytest.mark.thorough
def test_every_step_is_done_in_order_and_a_failure_stops_no_other(check):
    done, results = check("--size", "0.004")
    kinds = ["machine", "compile", "match", "rate", "shape", "sanitizer"]
    assert [*dict.fromkeys(each["kind"] for each in results)] == kinds
    assert [each["name"] for each in results if "error" in each] == ["racecheck"]
    assert (done.returncode, results[0]["gpu"]) == (1, "Emulated GPU")
    rates = {each["name"]: each for each in results if each["kind"] == "rate"}
    assert [*rates] == ["network", "batch log", "ahp_published"]
    for name, rate in rates.items():
        (row,) = (
            line for line in done.stdout.splitlines() if f"| {name} | {rate['runs']} |" in line
        )
        assert f"| {rate['gpu'] / rate['one_core']:.3g}× |" in row


def test_no_step_starts_once_the_time_is_up(check):
    done, results = check("--minutes", "0")
    assert done.returncode == 0
    assert {each["skipped"] for each in results} == {"no time was left"}
