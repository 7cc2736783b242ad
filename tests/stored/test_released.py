"""Folders that the first release wrote, in each of its formats, open whole and lose nothing."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import gpuacs
from gpuacs.scenario.sources import as_scenario
from pipeline.report.writing import write_report
from pipeline.study import read_study
from tests.stored.folders import SHORTEST_FIRST, contents, jobs_in, search_of, sweep, tune
from tests.sweeps.sweeping import TINY

ELASTIC = {"workload.generator": "elastic", "scheduler.dispatch": "psp"}
FOLDERS = {path.name: path for path in sorted((Path(__file__).parent / "released").iterdir())}
FOLDERS["sweep_1"] = Path(__file__).parent.parent / "sweeps/format_1/results"


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copytree(FOLDERS[name], tmp_path / name)


@pytest.mark.parametrize(
    ("name", "checked", "reported"),
    [
        ("run_1", "ok       paths", "Accepted 12 of 12"),
        ("run_2", "ok       shares", "of 8"),
        ("run_3_interference", "ok       clashes", "Accepted 12 of 12"),
        ("run_3_virtualization", "ok       moves", "Accepted 12 of 12"),
        ("sweep_1", "4 runs", "placement=topsis"),
        ("sweep_2", "4 runs", "Every configuration"),
        ("tune_1", "4 runs", "tuned (trial 2)"),
    ],
)
def test_it_opens_in_check_and_report(copy_of, check, caplog, name, checked, reported):
    status, said = check(folder := copy_of(name))
    assert (status, checked in said) == (0, True)
    assert reported in write_report(folder).answer
    assert contents(FOLDERS[name]).items() < contents(folder).items()
    assert not caplog.text


@pytest.mark.parametrize("name", ["sweep_1", "sweep_2", "tune_1"])
def test_new_work_in_its_folder_keeps_all_of_it_and_reuses_none(copy_of, check, tmp_path, name):
    folder = copy_of(name)
    if name == "tune_1":
        tune(search_of(jobs_in(tmp_path)), folder)
    else:
        assert sweep(folder / "study.yaml", folder)[0] == 4
    now = contents(folder)
    for file, content in contents(FOLDERS[name]).items():
        assert now[file if file.startswith("parts/search") else f"earlier/1/{file}"] == content
    assert pl.read_parquet(folder / "parts/runs-*.parquet").height
    assert json.loads(now["sweep.json"])["format_version"] == 3
    assert check(folder)[0] == check(folder / "earlier/1")[0] == 0


def test_a_run_replaces_one_of_any_format_and_no_other_kind(copy_of, tmp_path):
    (result := gpuacs.simulate(TINY)).save(tmp_path / "fresh")
    for name in FOLDERS:
        if name.startswith("run"):
            result.save(folder := copy_of(name))
            assert contents(folder) == contents(tmp_path / "fresh")
        else:
            with pytest.raises(gpuacs.InputError, match="cannot hold a run"):
                result.save(copy_of(name))


def test_one_with_both_a_run_and_a_sweep_opens(copy_of, check, no_plots):
    folder = shutil.copytree(FOLDERS["run_1"], copy_of("sweep_2"), dirs_exist_ok=True)
    write_report(folder)
    assert (check(folder)[0], (folder / "report.html").exists()) == (0, True)


@pytest.mark.parametrize("model", [{}, {"interference": {}}, ELASTIC])
def test_every_model_now_has_one_format(model):
    assert gpuacs.simulate({"workload.requests": 3} | model).summary["format_version"] == 4


POD = """{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c,
  resources: {requests: {cpu: 1}, limits: {cpu: 3}}}]}}"""
AUTUMN = """JobID|Submit|Start|End|Elapsed|NCPUS
1|2023-10-29T01:00:00|2023-10-29T01:00:00|2023-10-29T04:00:00|04:00:00|8
2|2023-10-29T05:00:00|2023-10-29T05:00:00|2023-10-29T06:00:00|01:00:00|8
"""


@pytest.mark.parametrize("name", [name for name in FOLDERS if name.startswith("run")])
def test_its_scenario_repeats_its_tables(name):
    result = gpuacs.simulate(FOLDERS[name] / "scenario.yaml")
    for table in ("requests", "containers", "links"):
        assert getattr(result, table).equals(pl.read_parquet(FOLDERS[name] / f"{table}.parquet"))


@pytest.mark.parametrize("name", ["sweep_1", "sweep_2", "tune_1"])
def test_its_study_gives_up_as_it_did(name):
    study = read_study(FOLDERS[name] / "study.yaml", [])
    assert {each.scenario.scheduler.on_no_route for each in study.configurations} == {"give_up"}


def test_so_does_the_best_of_its_tuning_but_not_a_file_of_the_users_own(copy_of):
    best = copy_of("tune_1") / "best.yaml"
    assert as_scenario(best).scheduler.on_no_route == "give_up"
    assert (
        as_scenario(shutil.copy(best, best.with_name("mine.yaml"))).scheduler.on_no_route == "retry"
    )


@pytest.mark.parametrize(
    ("text", "table", "column", "then", "now"),
    [(POD, "containers", "cpu", [3], [1]), (AUTUMN, "requests", "submit", [0, 14400], [0, 18000])],
)
def test_its_trace_is_read_with_its_defaults(copy_of, text, table, column, then, now):
    (trace := copy_of("run_1") / "trace").write_text(text)
    stored = trace.with_name("scenario.yaml")
    stored.write_text("workload: {trace: trace}\nscheduler: {routing: widest}")
    for scenario, expected in ((stored, then), ({"workload.trace": trace}, now)):
        assert getattr(gpuacs.simulate(scenario), table)[column].to_list() == expected


def test_its_study_runs_the_copy_of_a_policy_that_was_edited_since(copy_of):
    folder = copy_of("sweep_2")
    (folder / "policy-0123456789ab.py").write_text("def order(r):\n    return r['walltime']\n")
    (folder / "mine.py").write_text("def order(r):\n    return -r['walltime']\n")
    settings = jobs_in(folder, queue="mine.py:order")
    (folder / "study.yaml").write_text(json.dumps({"variants": {"mine": settings}}))
    assert sweep(folder / "study.yaml", folder)[1]["total_delay"].to_list() == [SHORTEST_FIRST]
    assert (folder / "earlier/1/policy-0123456789ab.py").exists()
