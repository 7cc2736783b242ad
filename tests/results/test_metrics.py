"""A metric is declared in one file, and everything else learns of it from there."""

import json
import shutil
import subprocess
import sys

import polars as pl
import pytest

from gpuacs import simulate
from tests.conftest import ROOT, gpuacs_in, user_environment
from tests.pipeline.store.folders import ONE_CORE, jobs_in, sweep

SHORTEST_RUN = """DECLARED.append(
    Metric("shortest_run", "Shortest run", "s", total(Curve.TOTAL_TIME, SECOND))
)
METRICS = {"""
WIDEN = """
import sys
from pathlib import Path
from pipeline.report.writing import write_report
from tests.pipeline.store.folders import sweep
sweep(Path("study.yaml"), Path("sweep"), "repetitions=2")
print(write_report(Path("sweep")).answer)
"""


def test_measuring_does_not_load_polars():
    code = "import gpuacs, sys; gpuacs.simulate({'workload.requests': 5}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=user_environment())
    assert b"polars" not in loaded.split()


def test_a_metric_added_to_one_file_reaches_summaries_tables_reports_and_the_schema(tmp_path):
    seeded = {"workload.deadline_factor": [1000, 2000]}  # or a second repetition would be a copy
    study = {"base": jobs_in(tmp_path) | seeded, "grid": {"datacenter.server.cpu": [1, 2]}}
    sweep(study | {"repetitions": 1}, tmp_path / "sweep")  # stored before the metric existed
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"metric": "shortest_run"}))
    (tmp_path / "scenario.yaml").write_text(json.dumps(study["base"]))

    copy = tmp_path / "copy"
    for package in ("gpuacs", "pipeline"):
        shutil.copytree(ROOT / package, copy / package)
    (copy / "tests").symlink_to(ROOT / "tests")
    metrics = copy / "gpuacs/results/metrics.py"
    metrics.write_text(metrics.read_text("utf-8").replace("METRICS = {", SHORTEST_RUN), "utf-8")

    def command(*arguments):
        return gpuacs_in(tmp_path, *arguments, PYTHONPATH=str(copy)).stdout

    assert f"{'Shortest run':<28}10 s" in command("run", "scenario.yaml", "--out", "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["shortest_run"] == 10
    command("report", "run")
    assert "Shortest run" in (tmp_path / "run/report.html").read_text("utf-8")
    assert '"shortest_run"' in command("schema", "study")

    environment = user_environment(PYTHONPATH=str(copy))
    subprocess.run([sys.executable, "-c", WIDEN], cwd=tmp_path, env=environment, check=True)
    runs = pl.read_parquet(tmp_path / "sweep/runs.parquet")
    assert runs["shortest_run"].to_list() == [None, 10, None, 10]
    assert pl.read_csv(tmp_path / "sweep/summary.csv")["shortest_run_mean"].to_list() == [10, 10]
    assert "Shortest run" in (tmp_path / "sweep/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("preemption", "deadline", "expected"),
    [
        # The long job loses 10 s, waits 20 s and ends at 130 s. The urgent one never waits.
        ("requeue", None, (2, 0, (1.3 + 1) / 2, 1, 130)),
        ("cancel", None, (2, 1, 1, 20 / 120, 30)),
        ("requeue", 105, (1, 0, 1, 20 / 120, 30)),  # it can no longer meet its deadline
    ],
)
def test_the_metrics_of_a_preempted_request(file, preemption, deadline, expected):
    jobs = f"submit,runtime,cpu,priority,deadline\n0,100,1,0,{deadline or ''}\n10,20,1,5,\n"
    scenario = {"datacenter": ONE_CORE, "workload.trace": file(jobs, "jobs.csv")}
    scheduler = {"queue": "priority", "dispatch": "strict", "preemption": preemption}
    summary = simulate(scenario | {"scheduler": scheduler}).summary
    names = "accepted", "killed", "mean_bounded_slowdown", "work_ratio", "makespan"
    assert [summary[name] for name in names] == pytest.approx(expected)
    total_time = {2: (130 + 20) / 2 if preemption == "requeue" else (10 + 20) / 2, 1: 20}
    assert summary["mean_total_time"] == total_time[summary["accepted"]]
    assert (summary["preemptions"], summary["max_delay"], summary["cpu_footprint"]) == (1, 0, 1)
