import json
import shutil
import subprocess

import pytest

from gpuacs.backends import cache
from gpuacs.engine.features import CORE, Feature
from tests.conftest import ROOT, command_line, user_environment

SMALL_RUN = ("run", "--json", "--set", "workload.requests=50", "--set", "datacenter.k=4")


def copy_of_package(folder):
    for package in ("gpuacs", "pipeline"):
        shutil.copytree(
            ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    return folder / "gpuacs"


def test_a_change_to_any_engine_file_changes_the_key(tmp_path):
    package = copy_of_package(tmp_path)
    files = [*package.glob("engine/**/*.py"), package / "backends" / "translate.py"]
    digests = {cache.source_digest.__wrapped__(package)}
    for file in files:
        file.write_text(file.read_text() + "\n")
        digests.add(cache.source_digest.__wrapped__(package))
    assert len(digests) == len(files) + 1


@pytest.mark.parametrize("damage", [lambda code: code[:-1], lambda code: b""])
def test_code_is_built_once_unless_its_file_is_damaged(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path))
    assert cache.compiled_code("CPU", "one", CORE, lambda: b"first") == b"first"
    assert cache.compiled_code("CPU", "one", CORE, lambda: b"second") == b"first"
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cache.compiled_code("CPU", "one", CORE, lambda: b"third") == b"third"
    assert cache.compiled_code("CPU", "another processor", CORE, lambda: b"fourth") == b"fourth"


def test_code_with_more_features_serves_but_code_with_fewer_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path))
    both = Feature.GRAPHS | Feature.RESERVE
    assert cache.compiled_code("CPU", "one", Feature.GRAPHS, lambda: b"graphs") == b"graphs"
    assert cache.compiled_code("CPU", "one", both, lambda: b"both") == b"both"
    assert cache.compiled_code("CPU", "one", Feature.RESERVE, lambda: b"reserve") == b"both"


def test_an_unwritable_cache_costs_only_a_warning(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert cache.compiled_code("CPU", "one", CORE, lambda: b"code") == b"code"
    assert "GPUACS_CACHE_DIR" in caplog.text


def test_two_processes_compile_at_once_and_write_nothing_to_the_installation(tmp_path):
    install = copy_of_package(tmp_path / "install").parent
    before = set(install.rglob("*"))
    environment = user_environment(
        PYTHONPATH=str(install),
        GPUACS_CACHE_DIR=str(tmp_path / "cache"),
        PYTHONDONTWRITEBYTECODE="1",
    )

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command_line(*SMALL_RUN), cwd=tmp_path, env=environment, **pipes)

    for output, notes in [process.communicate() for process in (start(), start())]:
        assert "Compiling the engine" in notes
        assert json.loads(output)["accepted"] == 50
    output, notes = start().communicate()
    assert (json.loads(output)["accepted"], notes) == (50, "")
    assert set(install.rglob("*")) == before
    assert len(list((tmp_path / "cache").iterdir())) == 1
