"""Folders that versions 0.1 and 0.2 wrote, in each of their formats, open and lose nothing."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import gpuacs
from gpuacs.results.metrics import METRICS
from gpuacs.results.upgrades import RUN_FORMAT, upgrade_run
from gpuacs.scenario.sources import as_scenario
from pipeline.report.writing import write_report
from pipeline.store.folder import SWEEP_FORMAT
from pipeline.study.model import read_study
from tests.pipeline.store.folders import (
    SHORTEST_FIRST,
    contents,
    jobs_in,
    search_of,
    sweep,
    table,
    tune,
)
from tests.pipeline.sweeping import TINY

FOLDERS = {path.name: path for path in sorted((Path(__file__).parent / "released").iterdir())}
FEATURES = {
    "run_1": [],
    "run_2": ["elastic"],
    "run_3_interference": ["interference"],
    "run_3_virtualization": ["virtualization"],
    "run_4": [],
    "run_4_elastic": ["elastic"],
    "run_4_interference": ["interference"],
    "run_4_virtualization": ["virtualization"],
}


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
        ("run_4", "ok       paths", "of 12"),
        ("run_4_elastic", "ok       clusters", "of the reward"),
        ("run_4_interference", "ok       clashes", "The mean affinity was"),
        ("run_4_virtualization", "ok       moves", "of the hosts' CPU"),
        ("sweep_1", "4 runs", "placement=topsis"),
        ("sweep_2", "4 runs", "Every configuration"),
        ("sweep_3", "4 runs", "Every configuration"),
        ("tune_1", "4 runs", "tuned (trial 2)"),
        ("tune_2", "4 runs", "servers in use, 6.03"),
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
    assert json.loads(now["sweep.json"])["format_version"] == SWEEP_FORMAT
    assert check(folder)[0] == check(folder / "earlier/1")[0] == 0


def test_a_new_search_keeps_a_tuning_of_format_2_and_its_journal(copy_of, check, tmp_path):
    tune(search_of(jobs_in(tmp_path)), folder := copy_of("tune_2"))
    now = contents(folder)
    for file, content in contents(FOLDERS["tune_2"]).items():
        assert now[file if file.startswith("parts/") else f"earlier/1/{file}"] == content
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


def upgraded(summary, folder):
    return upgrade_run(summary, lambda name: table(folder / f"{name}.parquet"))


@pytest.mark.parametrize(("name", "features"), FEATURES.items())
def test_an_upgraded_run_has_the_features_and_attempts_of_a_new_one(name, features):
    stored = json.loads((FOLDERS[name] / "summary.json").read_text())
    summary, tables = upgraded(stored, FOLDERS[name])
    added = {"upgraded_from": stored["format_version"], "features": features}
    added["format_version"] = RUN_FORMAT
    assert summary == stored | added
    new = gpuacs.simulate(FOLDERS[name] / "scenario.yaml")
    assert (new.summary["format_version"], new.summary["features"]) == (RUN_FORMAT, features)
    assert tables["attempts"].equals(new.attempts)
    assert upgraded(new.summary, FOLDERS[name]) == (new.summary, {})


@pytest.mark.parametrize("name", ["run_4_elastic", "run_4_interference"])
def test_a_feature_is_found_though_its_metrics_had_nothing_to_measure(name):
    stored = json.loads((FOLDERS[name] / "summary.json").read_text())
    stored |= dict.fromkeys(("reward_ratio", "throughput", "mean_affinity"))
    assert upgraded(stored, FOLDERS[name])[0]["features"] == FEATURES[name]


@pytest.mark.parametrize("name", ["run_1", "run_4"])
def test_a_users_own_attempts_file_beside_it_is_not_overwritten(copy_of, name):
    ((folder := copy_of(name)) / "attempts.parquet").write_text("mine")
    with pytest.raises(gpuacs.InputError, match=r"attempts\.parquet: would be overwritten"):
        gpuacs.simulate(TINY).save(folder)


def widened(folder):
    """The study that the folder's user wrote, with a third placement and a third seed."""
    stored = read_study(folder / "study.yaml", []).configurations[0].scenario.settings()
    placements = ["best_fit", "topsis", "first_fit"]
    return {"base": stored, "grid": {"scheduler.placement": placements}, "repetitions": 3}


@pytest.mark.parametrize("name", ["sweep_1", "sweep_2", "sweep_3"])
def test_a_sweep_is_widened_and_keeps_every_value(copy_of, check, no_plots, name):
    """Every hash has changed since, so all runs are done again."""
    folder, before = copy_of(name), table(FOLDERS[name] / "runs.parquet")
    done, runs = sweep(widened(folder), folder)
    assert (done, len(runs), set(runs["status"])) == (9, 9, {"ok"})
    again = before.select("configuration", "seed").join(
        runs, ["configuration", "seed"], maintain_order="left"
    )
    measured = [each for each in METRICS if each in before and before[each].count()]
    for row, earlier in zip(again[measured].rows(), before[measured].rows(), strict=True):
        assert row == pytest.approx(earlier, rel=1e-14, abs=0)  # its sums had another order
    assert runs["p95_delay"].null_count() == 0  # it did not exist when those were stored
    now, earlier = contents(folder), contents(folder / "earlier/1")
    for file, content in contents(FOLDERS[name]).items():
        stays = name == "sweep_3" and file.startswith("parts/")  # they are of the present format
        assert (now[file] if stays else earlier.pop(file)) == content
    assert not earlier
    assert check(folder)[0] == 0
    write_report(folder)
    assert sweep(widened(FOLDERS[name]), folder)[0] == 0


def test_a_sweep_without_its_parts_is_widened_from_its_tables(copy_of):
    folder = copy_of("sweep_3")
    assert sweep(folder / "study.yaml", folder)[0] == 4
    shutil.rmtree(folder / "parts")
    assert sweep(widened(folder), folder)[0] == 5
    assert table(folder / "distributions.parquet")["delay"].null_count() == 0


POD = """{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c,
  resources: {requests: {cpu: 1}, limits: {cpu: 3}}}]}}"""
AUTUMN = """JobID|Submit|Start|End|Elapsed|NCPUS
1|2023-10-29T01:00:00|2023-10-29T01:00:00|2023-10-29T04:00:00|04:00:00|8
2|2023-10-29T05:00:00|2023-10-29T05:00:00|2023-10-29T06:00:00|01:00:00|8
"""


@pytest.mark.parametrize("name", FEATURES)
def test_its_scenario_repeats_its_tables(name):
    result = gpuacs.simulate(FOLDERS[name] / "scenario.yaml")
    for each in ("requests", "containers", "links"):
        assert getattr(result, each).equals(table(FOLDERS[name] / f"{each}.parquet"))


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
