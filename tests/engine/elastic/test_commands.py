"""Elastic jobs through the commands, a sweep's actor, and the manual's example."""

import json
import subprocess
import sys

import polars as pl
import pytest

import gpuacs
from gpuacs.audit.checks import audit
from gpuacs.engine.parts import COMMON
from gpuacs.inputs import Inputs
from gpuacs.results import tables
from gpuacs.scenario.layers import layer_of_options
from gpuacs.scenario.sources import as_scenario
from pipeline.execution import runner
from pipeline.report.writing import write_report
from pipeline.study.model import read_study
from pipeline.sweeping import Sweep
from tests.cases import column
from tests.conftest import user_environment
from tests.manual.test_pages import example
from tests.pipeline.outcomes import metrics_of
from tests.pipeline.report.folders import sweep_into

SMALL = {
    "datacenter.fanout": [4, 3, 2],
    "workload": {"generator": "elastic", "requests": 40, "mean_vms": 8},
    "scheduler.dispatch": "jsa",
}


def test_a_warm_run_needs_no_numba_and_its_folder_repeats_checks_and_reports(tmp_path):
    blocked = 'import sys; sys.modules["numba"] = None; import pipeline.__main__'
    command = [sys.executable, "-c", blocked, "run", "elastic", "--json", "--out", tmp_path]
    done = subprocess.run(command, env=user_environment(), capture_output=True, check=True)
    summary, again = json.loads(done.stdout), gpuacs.simulate(tmp_path / "scenario.yaml").summary
    assert summary | {"engine_seconds": 0} == again | {"engine_seconds": 0}
    assert audit(tmp_path).violations == 0
    assert f"earned {summary['reward_ratio']:.2%} of the reward" in write_report(tmp_path).answer


@pytest.mark.parametrize("dispatch", ["jsa", "psp"])
def test_plain_python_gives_the_same_tables(monkeypatch, dispatch):
    compiled = gpuacs.simulate(SMALL | {"scheduler.dispatch": dispatch})
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    plain = gpuacs.simulate(compiled.scenario)
    for name in ("requests", "containers", "links", "timeline"):
        assert getattr(plain, name).equals(getattr(compiled, name))


def test_tables_written_in_parts_are_sound(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 50)
    gpuacs.simulate(SMALL).save(tmp_path)
    assert audit(tmp_path).violations == 0


def test_the_study_may_be_planned_for_gpus():
    assert (
        Sweep.plan(read_study("elastic-bandwidth", []), None, None, None, None, "gpu").backend
        == "gpu"
    )


def test_a_batch_may_mix_workloads_and_a_time_limit_stops_a_run():
    endless = SMALL | {"workload": {"generator": "elastic", "requests": 10**5, "mean_vms": 1}}
    endless["workload.max_deadline_factor"] = 10**6
    core = {"datacenter.k": 4, "workload.requests": 5}
    actor = runner.BatchRunner(Inputs(), 0.3, gpu_only=False, host_bytes=1e9)
    actor.start(False, COMMON)
    outcomes, _ = actor.run([as_scenario(each) for each in (SMALL, core, endless)])
    assert [metrics_of(each)["requests"] for each in outcomes] == [40, 5, None]
    assert outcomes[2].status == "timeout"


def test_a_result_from_before_the_new_metrics_still_checks_and_reports(tmp_path):
    result = gpuacs.simulate({"datacenter.k": 4, "workload.requests": 5})
    for name in ("reward_ratio", "deadline_misses", "throughput", "migrations"):
        assert result.summary.pop(name) is None
    result.save(tmp_path)
    assert audit(tmp_path).violations == 0
    assert write_report(tmp_path).answer.startswith("Accepted 5 of 5")


def test_the_study_keeps_its_axes_on_a_swim_trace(tmp_path):
    (path := tmp_path / "trace.tsv").write_text("job0\t9\t9\t1762\t0\t14347\n")
    plain = read_study("elastic-bandwidth", [])
    traced = read_study("elastic-bandwidth", layer_of_options([f"workload.trace={path}"]))
    assert [each.grid for each in traced.configurations] == [c.grid for c in plain.configurations]
    assert (plain.runs, traced.configurations[0].scenario.workload.requests) == (12 * 4 * 20, 500)


def test_the_study_runs_by_name_and_is_ranked_by_reward(tmp_path):
    narrowed = ("repetitions=1", "workload.mean_vms=25", "workload.max_deadline_factor=10")
    report = write_report(sweep_into(tmp_path, "elastic-bandwidth", *narrowed))
    assert "the highest share of reward earned" in report.answer
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Share of reward earned against workload.requests" in page
    runs = pl.read_parquet(tmp_path / "runs.parquet")
    alone = gpuacs.simulate("elastic").summary
    assert len(runs) == 5 * 4
    assert runs.filter(input_hash=alone["input_hash"])["reward_ratio"][0] == alone["reward_ratio"]


def test_the_manuals_workload_file(tmp_path):
    (path := tmp_path / "jobs.yaml").write_text(example("elastic.md", "yaml"))
    result = gpuacs.simulate({"workload.trace": path, "scheduler.dispatch": "jsa"})
    assert column(result, "bandwidth_mbps") == {"sort": 400}
