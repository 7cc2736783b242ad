"""Searches: what they find, how they confirm it, and how they go on."""

import json
import re
import shutil
import subprocess
import sys

import optuna
import polars as pl
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from gpuacs import InputError, simulate
from gpuacs.scenario.sources import as_scenario, shipped
from gpuacs.text import yaml12
from pipeline.errors import PipelineError
from pipeline.execution.runner import Outcome
from pipeline.tracking.store import TrackingStore, mlflow_client
from tests.conftest import ROOT, user_environment
from tests.pipeline.outcomes import metrics_of, with_metrics
from tests.pipeline.searching import CROWDED, WEIGHTS, in_process, searched, untimed
from tests.pipeline.sweeping import stored
from tests.pipeline.tracking.stores import artifacts_of

MANUAL = (ROOT / "docs" / "tuning.md").read_text()


def jobs(count):
    """Jobs of one core and 10 s, all at once."""
    return pl.DataFrame({"submit": [0] * count, "runtime": [10] * count, "cpu": [1] * count})


def racks(**tune):
    """12 jobs on servers of one core. On n of them, job i waits 10 × (i // n) seconds."""
    site = {"topology": "tree", "fanout": [1], "server": {"cpu": 1}}
    search = {"search": {"datacenter.fanout[0]": [1, 14]}, "confirm": 2}
    return {"base": {"datacenter": site, "workload.trace": jobs(12)}, "tune": search | tune}


def mean_delay(servers):
    return sum(10 * (job // servers) for job in range(12)) / 12


def test_the_fewest_servers_for_a_delay(tmp_path):
    study = racks(minimize="servers", constraints={"mean_delay": {"max": "5s"}}, trials=30)
    study["tune"]["search"] = {"datacenter.fanout[0]": [1, 60]}
    with in_process():
        result, said = searched(study, tmp_path, "tune.batch=6")
    assert min(n for n in range(1, 61) if mean_delay(n) <= 5) == 6
    assert (result.best.datacenter.fanout, result.is_confirmed) == ((6,), True)
    assert result.trials["servers"].n_unique() == 30
    assert "Its number of servers is 6, against 1 for “base”, which breaks" in said
    assert "exact for this trace" in said
    assert simulate(tmp_path / "best.yaml").summary["mean_delay"] == 5


def test_a_front_has_every_trial_that_no_other_beats_and_a_small_space_ends_early(tmp_path):
    with in_process():
        result, _ = searched(racks(minimize=["servers", "max_delay"]), tmp_path)
    assert sorted(result.trials["servers"]) == list(range(1, 15))
    front = result.trials.filter("on_front").sort("servers")["servers", "max_delay_mean"].rows()
    assert front == [(1, 110), (2, 50), (3, 30), (4, 20), (6, 10), (12, 0)]
    assert result.best.datacenter.servers in (3, 4)  # each is 2/11 and 3/11 from the two ideals
    assert len(result.confirmation) == 6 + 1


def test_no_best_is_written_or_left_if_no_trial_meets_the_constraints(tmp_path):
    study = racks(minimize="servers", trials=3)
    with in_process():
        searched(study, tmp_path)
        assert (tmp_path / "best.yaml").exists()
        result, said = searched(study, tmp_path, "tune.constraints={makespan: {max: 9}}")
    assert (result.best, result.is_confirmed) == (None, False)
    assert "No trial met the constraints" in said
    assert not (tmp_path / "best.yaml").exists()


def test_a_winner_that_breaks_its_bound_on_unseen_seeds_gives_way_to_one_with_room(tmp_path):
    def later(scenario, outcome):
        delay = metrics_of(outcome)["mean_delay"] + 2 * (scenario.seed > 1)
        return with_metrics(outcome, mean_delay=delay)

    with in_process(later):
        study = racks(minimize="servers", constraints={"mean_delay": {"max": 5}}, batch=14)
        result, _ = searched(study, tmp_path, "tune.trials=14", "scheduler.placement=random")
    assert min(n for n in range(1, 15) if mean_delay(n) + 2 <= 5) == 9
    assert (result.best.datacenter.fanout, result.is_confirmed) == ((9,), True)
    assert json.loads((tmp_path / "tune.json").read_text())["confirmation_seeds"] == [4, 5]


def test_trials_that_fail_or_are_invalid_are_recorded_and_never_win(tmp_path):
    def fail_with_one_pod(scenario, outcome):
        return Outcome("failed", "broken") if scenario.workload.pods == 1 else outcome

    search = {"datacenter.server.power": {"idle": [1, 9], "peak": [2, 9]}, "workload.pods": [1, 2]}
    study = {"base": CROWDED, "tune": {"minimize": "energy_kwh", "search": search, "trials": 20}}
    with in_process(fail_with_one_pod):
        trials = (result := searched(study, tmp_path)[0]).trials
    for row in trials.rows(named=True):
        status = "failed" if row["workload.pods"] == 1 else "ok"
        is_invalid = row["datacenter.server.power.idle"] > row["datacenter.server.power.peak"]
        assert row["status"] == ("invalid" if is_invalid else status)
    assert set(trials["status"]) == {"ok", "failed", "invalid"}
    assert result.best.workload.pods == 2
    with in_process(fail_with_one_pod), pytest.raises(PipelineError, match="In the first, broken"):
        searched(WEIGHTS, tmp_path, "workload.pods=1", "tune.trials=1")


def test_a_goal_without_a_value_stops_the_search_after_one_batch(tmp_path):
    with in_process() as done, pytest.raises(InputError, match=r"Set datacenter\.server\.power"):
        searched(WEIGHTS, tmp_path, "tune.minimize=energy_kwh")
    assert len(done) == 5 * 2


def test_choices_that_read_a_file_in_a_new_way_together(tmp_path):
    for name, count in (("a", 1), ("b", 2), ("c", 3)):
        jobs(count).write_csv(tmp_path / f"{name}.csv")
    traces = [str(tmp_path / f"{name}.csv") for name in "abc"]
    search = {
        "trace": {"choice": traces},
        "date_order": {"choice": [None, "day_first", "month_first"]},
    }
    tune = {"maximize": "accepted", "search": {"workload": search}, "trials": 9, "confirm": 1}
    with in_process():
        result, _ = searched({"base": {"workload.trace": traces[0]}, "tune": tune}, tmp_path / "o")
    assert sorted(result.trials["accepted_mean"]) == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_a_parameter_of_a_users_policy_is_searched(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def order(requests, sign=-1.0):\n    return sign * requests['walltime']\n"
    )
    pl.DataFrame({"submit": 0, "runtime": [10, 20, 40], "cpu": 1}).write_csv(tmp_path / "t.csv")
    base = {"datacenter": {"topology": "pool", "server.cpu": 1}, "workload.trace": "t.csv"}
    tune = {"minimize": "total_delay", "search": {"scheduler.parameters.sign": [-1, 1]}}
    study = {"base": base | {"scheduler.queue": "mine.py:order"}, "tune": tune | {"trials": 6}}
    (tmp_path / "s.json").write_text(json.dumps(study))
    with in_process():
        result, _ = searched(tmp_path / "s.json", tmp_path / "out", "tune.confirm=1")
    assert result.confirmation["total_delay_mean"].to_list() == [10 + 30, 40 + 60]
    assert simulate(tmp_path / "out" / "best.yaml").summary["total_delay"] == 10 + 30


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with in_process() as done:
        return searched(WEIGHTS, tmp_path_factory.mktemp("tuned"))[0], done


def test_the_winner_meets_the_base_and_the_presets_on_other_seeds(undisturbed):
    result, done = undisturbed
    assert [sorted({each.seed for each in part}) for part in (done[:28], done[28:])] == [
        [1, 2],
        [3, 4, 5],
    ]
    best = result.trials.sort("acceptance_ratio_mean", descending=True, maintain_order=True)
    assert result.confirmation["configuration"].to_list() == [
        f"tuned (trial {best['trial'][0]})",
        *("base", "weights=flat", "weights=consolidation", "weights=network"),
    ]
    settings = as_scenario(result.folder / "best.yaml").settings()
    assert settings["scheduler"]["weights"]["ram"] == best["scheduler.weights.ram"][0]
    again = [simulate(settings | {"seed": seed}).summary["accepted"] for seed in (3, 4, 5)]
    assert result.confirmation["accepted_mean"][0] == pytest.approx(sum(again) / 3)


def test_raising_trials_costs_only_the_new_ones_and_changes_none(tmp_path, undisturbed):
    with in_process() as done:
        searched(WEIGHTS, tmp_path, "tune.trials=12")
        done.clear()
        result, _ = searched(WEIGHTS, tmp_path)
    assert sum(each.seed <= 2 for each in done) == 2 * 2
    assert untimed(result.trials) == untimed(undisturbed[0].trials)


@pytest.mark.parametrize(("lines", "torn"), [(0, 0), (2, 0), (5, 0), (8, 0), (8, 40)])
def test_a_search_goes_on_from_wherever_its_journal_ends(
    tmp_path, undisturbed, caplog, lines, torn
):
    """After a line for the study, each batch has one for its points and one for each trial."""
    folder = shutil.copytree(undisturbed[0].folder, tmp_path / "out")
    (journal,) = folder.glob("parts/search-*.jsonl")
    written = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(written[:lines]) + written[lines][:torn])
    journal.with_suffix(".jsonl.lock").touch()
    with in_process() as done:
        assert searched(WEIGHTS, folder)[0].trials.equals(undisturbed[0].trials)
    assert not done
    assert (f"{journal} is damaged" in caplog.text) == bool(torn)


def test_optuna_opens_the_journal(undisturbed):
    (journal,) = undisturbed[0].folder.glob("parts/search-*.jsonl")
    study = optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend(str(journal)))
    )
    expected = undisturbed[0].trials["acceptance_ratio_mean"].to_list()
    assert [trial.value for trial in study.trials] == expected


def test_a_tuning_of_a_newer_format_is_refused(tmp_path, undisturbed):
    folder = shutil.copytree(undisturbed[0].folder, tmp_path / "out")
    (folder / "tune.json").write_text(json.dumps({"format_version": 99, "gpuacs_version": "9"}))
    with in_process(), pytest.raises(InputError, match="newer gpuacs"):
        searched(WEIGHTS, folder)


def test_a_users_own_best_yaml_is_kept(tmp_path):
    (tmp_path / "best.yaml").write_text("mine")
    with in_process(), pytest.raises(InputError, match=r"best\.yaml: would be overwritten"):
        searched(WEIGHTS, tmp_path)


def test_the_command_ends_a_broken_search_on_ray_and_tracks_it(tmp_path, cli, swept, undisturbed):
    def break_off(_, outcome):
        if len(done) == 23:
            raise KeyboardInterrupt
        return outcome

    (tmp_path / "s.json").write_text(json.dumps(WEIGHTS))
    with in_process(break_off) as done, pytest.raises(KeyboardInterrupt):
        searched(WEIGHTS, out := tmp_path / "results" / "weights")
    shutil.copy(swept[0] / "mlflow.db", tmp_path)  # saves seconds
    printed = cli("tune", "s.json", "--workers", 1).stdout
    assert "gpuacs run results/weights/best.yaml" in printed
    assert untimed(stored(out / "trials.parquet")) == untimed(undisturbed[0].trials)
    assert "tuned (trial" in (out / "report.html").read_text()
    with mlflow_client(TrackingStore.of_file(tmp_path / "mlflow.db")) as client:
        runs = client.search_runs([client.get_experiment_by_name("weights").experiment_id])
        named = {run.info.run_name: run for run in runs}
        files = {each.name for each in artifacts_of(tmp_path, named["study files"]).iterdir()}
    assert len(runs) == len(named) == 14 + 5 + 1
    row, logged = undisturbed[0].trials.row(13, named=True), named["trial 14"].data
    assert logged.metrics["acceptance_ratio"] == row["acceptance_ratio_mean"]
    assert f"cpu: {row['scheduler.weights.cpu']}," in logged.params["scheduler.weights"]
    assert {"best.yaml", "trials.csv", "report.html"} <= files


def test_optuna_is_loaded_only_to_propose_trials():
    code = "import sys, pipeline.cli; pipeline.tune; sys.exit('optuna' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], env=user_environment(), check=True)


def test_the_manuals_studies(tmp_path):
    studies = list(map(yaml12.load, re.findall(r"```yaml\n(.*?)```", MANUAL, re.S)))
    assert studies[0] == yaml12.load(shipped("study")["tune-weights"].read_text())
    smaller = "workload.requests=100", "tune.trials=3", "tune.confirm=2"
    with in_process():
        for study in studies:
            is_a_log = study["base"] == "slurm-site"
            assert searched(study, tmp_path, *smaller[is_a_log:])[0].is_confirmed


def test_the_manuals_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.sweeping.SweepRunner.report", lambda _: None)  # saves seconds
    with in_process():
        exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], names := {})
    assert names["found"].is_confirmed
