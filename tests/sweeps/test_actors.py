"""Sweeps from Python, on a real Ray that is already running."""

import os
import shutil
import signal

import pytest

import pipeline
from gpuacs import InputError
from pipeline.execution.pool import plan
from pipeline.study import read_study
from pipeline.sweeping import Sweep

pytestmark = pytest.mark.usefixtures("ray_with_a_false_gpu")

SMALL = {"base": {"datacenter.k": 4, "workload.requests": 100}, "repetitions": 4}


@pytest.fixture
def options(tmp_path, swept):
    shutil.copy(swept[0] / "mlflow.db", tmp_path)  # far quicker than making a store
    return {"out": tmp_path / "out", "tracking_uri": f"sqlite:///{tmp_path}/mlflow.db"}


def test_there_is_an_actor_for_each_gpu_and_each_spare_core():
    assert plan({"CPU": 4, "GPU": 1}, "auto", 99) == [True, False, False, False]
    assert plan({"CPU": 4, "GPU": 2}, "gpu", 99) == [True, True]
    assert plan({"CPU": 4, "GPU": 1}, "cpu", 3) == [False] * 3
    with pytest.raises(InputError, match="Ray finds no GPU"):
        plan({"CPU": 4}, "gpu", 99)


def test_a_gpu_that_does_not_work_steps_aside_unless_it_is_demanded(options, caplog):
    runs = pipeline.sweep(SMALL, workers=1, **options).runs
    assert runs["status", "backend"].rows() == [("ok", "cpu")] * 4
    assert "A GPU is left out" in caplog.text
    with pytest.raises(InputError, match="gpu cannot be used"):
        pipeline.sweep(SMALL, backend="gpu", **options)


def test_a_trace_reaches_the_actors_by_content(options, tmp_path):
    trace = tmp_path / "w.yaml"
    trace.write_text("requests: [{walltime: 7, containers: [{cpu: 1}]}]")
    study = read_study({"base": {"workload.trace": trace}}, [])
    planned = Sweep.plan(study, address=None, workers=None, backend="cpu", **options)
    trace.unlink()
    assert planned.run().runs["makespan"].to_list() == [7]


def test_a_run_past_the_time_limit_is_recorded_and_not_averaged(options):
    study = {"grid": {"workload.requests": [0, 5000]}, "time_limit": "1us"}
    result = pipeline.sweep(study, backend="cpu", **options)
    assert result.runs["status"].to_list() == ["ok", "timeout"]
    assert result.summary["runs_ok", "requests_mean"].rows() == [(1, 0), (0, None)]


def test_the_batch_of_a_killed_actor_is_run_again(options):
    import ray

    def kill_the_actor(done, _):
        if done == 1:
            newest = max(ray._private.state.actors().values(), key=lambda a: a["StartTime"])
            os.kill(newest["Pid"], signal.SIGKILL)

    study = read_study({"repetitions": 6}, [])
    planned = Sweep.plan(study, address=None, workers=1, backend="cpu", **options)
    runs = planned.run(kill_the_actor).runs
    assert runs["seed", "status"].rows() == [(seed, "ok") for seed in range(1, 7)]


def test_results_are_kept_when_mlflow_cannot_take_them(options, tmp_path, caplog):
    (tmp_path / "mlflow.db").write_text("not a database" * 99)
    assert pipeline.sweep(SMALL, backend="cpu", **options).summary["runs_ok"].item() == 4
    assert (tmp_path / "out" / "runs.parquet").exists()
    assert "was not updated" in caplog.text
