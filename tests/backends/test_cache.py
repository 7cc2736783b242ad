import json
import pickle
import shutil
import subprocess
import sys

import pytest

from gpuacs import Scenario
from gpuacs.backends import cache, cpu_parts
from gpuacs.engine.parts import COMMON, Part
from gpuacs.inputs import Inputs
from gpuacs.simulation.preparation import Preparer, parts_needed
from tests.conftest import ROOT, command_line, user_environment

SMALL_RUN = ("run", "--json", "--set", "workload.requests=50", "--set", "datacenter.k=4")


def copy_of_package(folder):
    for package in ("gpuacs", "pipeline"):
        shutil.copytree(
            ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    return folder / "gpuacs"


def parts_in(folder):
    return [file.stem.partition("-")[2].upper() for file in folder.iterdir()]


@pytest.fixture
def built(tmp_path, monkeypatch):
    """The parts that this process compiles, into an empty cache. A part's code is its name."""
    built = []

    def compile_here(part):
        built.append(part)
        return part.name.encode()

    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cpu_parts, "compile_here", compile_here)
    monkeypatch.setattr(cpu_parts, "MOST_COMPILERS", 1)
    monkeypatch.setattr(cpu_parts, "LOADED", {})
    monkeypatch.setattr(cpu_parts.machine, "NativeCode", bytes)
    return built


def loaded_afresh(parts):
    cpu_parts.LOADED.clear()
    cpu_parts.load(parts)
    return {part: code.decode() for part, code in cpu_parts.LOADED.items()}


def test_a_change_to_any_engine_file_changes_the_key(tmp_path):
    package = copy_of_package(tmp_path)
    files = [*package.glob("engine/**/*.py"), package / "backends/compiler/translate.py"]
    digests = {cache.source_digest.__wrapped__(package)}
    for file in files:
        file.write_text(file.read_text() + "\n")
        digests.add(cache.source_digest.__wrapped__(package))
    assert len(digests) == len(files) + 1


@pytest.mark.parametrize("damage", [lambda code: code[:-1], lambda code: b""])
def test_a_part_is_built_once_unless_its_file_is_damaged(built, monkeypatch, damage):
    both = {Part.CORE: "CORE", Part.EASY: "EASY"}
    assert loaded_afresh(Part.CORE | Part.EASY) == loaded_afresh(Part.CORE | Part.EASY) == both
    assert len(built) == 2
    file = cpu_parts.path_of(Part.EASY)
    file.write_bytes(damage(file.read_bytes()))
    assert loaded_afresh(Part.CORE | Part.EASY) == both
    assert built[2:] == [Part.EASY]
    monkeypatch.setattr(cpu_parts.machine, "fingerprint", lambda: "another processor")
    loaded_afresh(Part.CORE)
    assert built[3:] == [Part.CORE]


def test_a_further_part_compiles_only_that_part(built, tmp_path, caplog):
    loaded_afresh(COMMON)
    built.clear()
    with caplog.at_level("INFO", "gpuacs"):
        assert len(loaded_afresh(COMMON | Part.GRAPHS)) == len(COMMON) + 1
    assert built == [Part.GRAPHS]
    assert "Compiling more of the engine" in caplog.messages[-1]
    assert sorted(parts_in(tmp_path)) == sorted(part.name for part in COMMON | Part.GRAPHS)


@pytest.mark.parametrize(
    ("ending", "made_up_for"),
    [("", False), ("sys.exit(1)", True), ("os.kill(os.getpid(), 9)", True)],
)
def test_the_share_of_a_compiler_that_dies_is_compiled_here(
    built, monkeypatch, ending, made_up_for
):
    output = pickle.dumps({Part.EASY: b"from afar"})
    output = output[:-5] if made_up_for else output
    program = f"import os, sys; os.write(1, {output!r}); {ending}"
    monkeypatch.setattr(cpu_parts, "shares_of", lambda parts: [[part] for part in parts])
    monkeypatch.setattr(
        cpu_parts,
        "start_compiler",
        lambda share: subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE),
    )
    codes = loaded_afresh(Part.CORE | Part.EASY)
    assert codes == {Part.CORE: "CORE", Part.EASY: "EASY" if made_up_for else "from afar"}
    assert built == [Part.CORE, Part.EASY][: 1 + made_up_for]


def test_an_unwritable_cache_costs_only_a_warning(built, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert loaded_afresh(Part.CORE) == {Part.CORE: "CORE"}
    assert "GPUACS_CACHE_DIR" in caplog.text


@pytest.mark.thorough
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
    needed = parts_needed(Preparer(Inputs()), [Scenario(datacenter={"k": 4})])
    assert sorted(parts_in(tmp_path / "cache")) == sorted(part.name for part in needed)
