import json
import os
import subprocess
import sys

import polars as pl
import pytest

import gpuacs
from gpuacs.backends import gpu
from gpuacs.results.metrics import METRICS
from gpuacs.results.result import TABLES
from gpuacs.scenario.sources import shipped
from pipeline.cli import terminal
from tests.conftest import user_environment

SMALL = (
    "--set",
    "workload.requests=300",
    "--set",
    "datacenter.k=4",
    "--set",
    "workload.cpu=[1, 6]",
)


def test_json_prints_the_summary_and_nothing_else(cli):
    summary = json.loads(cli("run", *SMALL, "--json").stdout)
    about = ["format_version", "gpuacs_version", "features", "input_hash", "backend"]
    assert list(summary) == [*about, "engine_seconds", *METRICS]
    assert (summary["requests"], summary["backend"]) == (300, "cpu")


def test_the_summary_says_why_requests_were_rejected(cli):
    printed = cli("run", *SMALL, "--set", "workload.cpu=25").stdout
    assert "fat-tree of 16 servers" in printed
    assert "300 (300 too_large)" in printed


def test_a_saved_scenario_gives_the_same_tables_in_any_process(cli, tmp_path):
    cli("run", *SMALL, "--set", "scheduler.dispatch=easy", "--out", "first", PYTHONHASHSEED="1")
    cli("run", "first/scenario.yaml", "--out", "again", PYTHONHASHSEED="2")
    cli("run", "first/scenario.yaml", "--out", "plain", NUMBA_DISABLE_JIT="1")
    in_a_batch = gpuacs.simulate_many(["network-bound", tmp_path / "first/scenario.yaml"])[1]
    for table in TABLES:
        for folder in ("first", "again", "plain"):
            stored = pl.read_parquet(tmp_path / folder / f"{table}.parquet")
            assert stored.equals(getattr(in_a_batch, table))


def test_tables_written_in_parts_are_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("gpuacs.results.tables.CHUNK_ROWS", 9000)
    result = gpuacs.simulate("network-bound")
    result.save(tmp_path)
    for table in TABLES:
        assert pl.read_parquet(tmp_path / f"{table}.parquet").equals(getattr(result, table))


def test_the_input_hash_follows_a_traces_content_not_its_path(tmp_path):
    def input_hash(name, walltime):
        (tmp_path / name).write_text(f"requests: [{{walltime: {walltime}, containers: [{{}}]}}]")
        return gpuacs.simulate({"workload.trace": tmp_path / name}).summary["input_hash"]

    assert input_hash("a", 1) == input_hash("b", 1) != input_hash("a", 2)


def test_out_replaces_an_earlier_result_but_never_a_users_file(cli, tmp_path):
    (tmp_path / "scenario.yaml").write_text("seed: 2  # mine")
    assert "would be overwritten" in cli("run", "scenario.yaml", "--out", ".", status=2).stderr
    assert (tmp_path / "scenario.yaml").read_text() == "seed: 2  # mine"
    cli("run", *SMALL, "--out", "out")
    (tmp_path / "out" / "notes.txt").touch()
    cli("run", *SMALL, "--set", "workload.requests=0", "--out", "out")
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["requests"] == 0
    assert len(list((tmp_path / "out").iterdir())) == len(TABLES) + 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--set", "scheduler.queu=spf"],
            '--set: scheduler.queu: unknown key. Did you mean "queue"?',
        ),
        (
            ["--set", "datacenter.bandwidth=[bold]"],
            '--set: datacenter.bandwidth: ["bold"] is not an',
        ),
        (["--set", "seed"], '--set: "seed" is not KEY=VALUE'),
        (["--set", "workload.cpu=[1,"], '--set: workload.cpu: "[1," is not valid YAML'),
        (["--trace", "none.swf"], "none.swf: No such file or directory"),
        (["--trace", "."], "is a folder"),
        (["none.yaml"], "none.yaml: there is no such file"),
        (["--backend", "tpu"], '"tpu" is not a back end'),
        (["--out", os.devnull], "results cannot be written here"),
    ],
)
def test_bad_input_exits_2_with_the_place_and_cause(cli, arguments, message):
    done = cli("run", *arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_demanding_a_gpu_that_is_not_there_is_an_error(cli):
    done = cli("run", *SMALL, "--backend", "gpu", status=2, CUDA_VISIBLE_DEVICES="")
    assert "gpu cannot be used" in done.stderr


@pytest.mark.gpu
def test_a_gpu_gives_the_same_tables():
    try:
        gpu.cupy_module()
    except gpu.NoGpuError as error:
        pytest.skip(str(error))
    on_cpu, on_gpu = (gpuacs.simulate("network-bound", backend=name) for name in ("cpu", "gpu"))
    assert all(getattr(on_cpu, table).equals(getattr(on_gpu, table)) for table in TABLES)


def test_a_run_loads_neither_ray_nor_mlflow_nor_a_compiler():
    gpuacs.simulate({"workload.requests": 1})
    blocked = 'import sys; sys.modules.update(dict.fromkeys(["ray", "mlflow", "numba", "polars"]))'
    command = [sys.executable, "-c", f"{blocked}; import pipeline.__main__", "run", *SMALL]
    assert subprocess.run(command, env=user_environment(), capture_output=True).returncode == 0


@pytest.mark.parametrize("name", shipped("scenario"))
def test_every_shipped_scenario_runs_by_name(name):
    summary = gpuacs.simulate(name).summary
    assert summary["accepted"] + summary["rejected"] == summary["requests"] > summary["rejected"]


def test_only_long_work_shows_progress(monkeypatch, capsys):
    with terminal.progress_of("requests") as update:
        update(1, 4000)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    with terminal.progress_of("requests") as update:
        update(1000, 4000)
    assert capsys.readouterr().err == "1,000 of 4,000 requests\n"


def test_a_million_requests_need_no_table_of_time_by_servers():
    workload = {"requests": 10**6, "arrival_window": 10**7, "containers": 1}
    result = gpuacs.simulate({"datacenter.k": 4, "workload": workload})
    assert result.summary["accepted"] == 10**6
    assert len(result.timeline) <= 2049
    spans = result.timeline["time"].diff().shift(-1)
    assert (result.timeline["running"] * spans).sum() == pytest.approx(
        result.requests["runtime"].sum()
    )
