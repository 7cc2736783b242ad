"""Sweeps on a cluster that Ray's own autoscaler grows and shrinks."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from benchmarks.autoscaler import autoscaling_cluster
from pipeline.execution.batches import RemoteBatch
from pipeline.execution.nodes import Node, Nodes
from pipeline.execution.pace import GPU_BATCH
from pipeline.execution.run_queue import RunQueue
from pipeline.execution.scaling import Scaler, WorkDone, more_gpus_for, workers_for
from pipeline.tracking.server import free_port
from tests.conftest import FAIR, command_line, user_environment
from tests.pipeline import faults
from tests.pipeline.searching import WEIGHTS
from tests.pipeline.services import running
from tests.pipeline.sweeping import TINY, but_for_timings, stored, undisturbed, until

IDLE_SECONDS = 3

# A queue order runs on the worker. This one holds each run until a file of its size appears.
HELD = """
import os, pathlib, time

def held(requests):
    signs = pathlib.Path(os.environ["TEST_SIGNS"])
    (signs / f"began-{len(requests)}").touch()
    while not (signs / f"go-{len(requests)}").exists():
        time.sleep(0.05)
    return requests["submit"]
"""


@contextmanager
def started(cluster, folder, command, study, *options):
    """The command on the cluster. Afterwards it must have ended well, and what it said is kept."""
    (folder / "s.json").write_text(json.dumps(study))
    (folder / "order.py").write_text(HELD)
    arguments = command, "s.json", "--out", "out", "--address", cluster.address, *options
    nowhere = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port(0)}"}
    environment = user_environment(**cluster.environment, **nowhere)
    with (folder / "said").open("w") as said:
        piped = {"stdout": said, "stderr": subprocess.STDOUT}
        with running(command_line(*arguments), cwd=folder, env=environment, **piped) as process:
            yield process


@pytest.mark.parametrize("version", [2, pytest.param(1, marks=pytest.mark.thorough)])
def test_a_sweep_grows_a_cluster_from_nothing_and_lets_it_shrink_in_its_tail(tmp_path, version):
    groups, sizes = {"cpu": ({"CPU": 1}, 2)}, range(50, 56)
    study = {"base": TINY | {"scheduler.queue": "order.py:held"}}
    study["grid"] = {"workload.requests": list(sizes)}
    with (
        autoscaling_cluster(groups, IDLE_SECONDS, version, TEST_SIGNS=str(tmp_path), **FAIR) as ray,
        started(ray, tmp_path, "sweep", study) as sweep,
    ):
        until(lambda: len(list(tmp_path.glob("began-*"))) == 2 or sweep.poll() is not None)
        assert ray.workers() == 2
        for size in sizes[1:]:
            (tmp_path / f"go-{size}").touch()
        until(lambda: ray.workers() == 1)
        assert sweep.poll() is None
        (tmp_path / "go-50").touch()
        until(lambda: (tmp_path / "out" / "runs.parquet").exists() and not ray.workers())
    runs = stored(tmp_path / "out" / "runs.parquet")
    assert runs["requests", "status"].rows() == [(size, "ok") for size in sizes]
    said = (tmp_path / "said").read_text()
    assert "was lost" not in said
    assert "infeasible" not in said


@pytest.mark.thorough
def test_a_killed_sweep_leaves_no_demand_and_a_search_grows_the_cluster_again(tmp_path):
    study = {"base": TINY | {"scheduler.queue": "order.py:held"}, "repetitions": 100}
    groups = {"cpu": ({"CPU": 1}, 2)}
    with autoscaling_cluster(groups, IDLE_SECONDS, TEST_SIGNS=str(tmp_path), **FAIR) as ray:
        with started(ray, tmp_path, "sweep", study):
            until(lambda: ray.workers() == 2)
        until(lambda: not ray.workers())
        (folder := tmp_path / "search").mkdir()
        with started(ray, folder, "tune", WEIGHTS) as search:
            until(lambda: (folder / "out" / "tune.json").exists() or search.poll() is not None)
            until(lambda: not ray.workers())
    assert stored(folder / "out" / "trials.parquet")["status"].to_list() == ["ok"] * 14


@pytest.mark.thorough
def test_a_sweep_for_gpus_gets_a_node_of_their_group_and_no_other(tmp_path):
    groups = {"cpu": ({"CPU": 1}, 2), "gpu": ({"CPU": 1, "GPU": 1}, 2)}
    hook = {"worker_process_setup_hook": "tests.pipeline.faults.install"}
    settings = FAIR | {"TEST_SIGNS": str(tmp_path), "CUDA_VISIBLE_DEVICES": faults.WORKING_GPU}
    settings["RAY_JOB_CONFIG_JSON_ENV_VAR"] = json.dumps({"runtime_env": hook})
    study, most = {"name": "s", "base": TINY, "repetitions": 70}, 0
    with (
        autoscaling_cluster(groups, IDLE_SECONDS, **settings) as ray,
        started(ray, tmp_path, "sweep", study, "--backend", "gpu") as sweep,
    ):

        def has_ended():
            nonlocal most
            most = max(most, ray.workers())
            return (tmp_path / "out" / "runs.parquet").exists() or sweep.poll() is not None

        until(has_ended)
        until(lambda: not ray.workers())
    runs = stored(tmp_path / "out" / "runs.parquet")
    assert (most, set(runs["status", "backend"].rows())) == (1, {("ok", "gpu")})
    undisturbed(study, tmp_path / "calm")
    calm = stored(tmp_path / "calm" / "runs.parquet")
    assert but_for_timings(runs.drop("backend", "device")) == but_for_timings(
        calm.drop("backend", "device")
    )


def test_a_sweep_wants_a_worker_for_each_ten_seconds_of_work_that_can_be_shared():
    assert workers_for(10**6, run_seconds=0) == 1  # until the first runs have been timed
    assert workers_for(2000, run_seconds=0.125) == 25
    assert workers_for(3, run_seconds=3600) == 3
    assert workers_for(64, 0.125, later_seconds=92) == 10
    assert workers_for(64, 0.125, later_seconds=10**6) == 32  # each has 0.25 s of every round


def test_gpus_are_wanted_beside_cores_only_for_full_batches_and_at_most_double():
    assert more_gpus_for(GPU_BATCH - 1, core_seconds=100, at_work=0) == 0
    assert more_gpus_for(100_000, core_seconds=0.002, at_work=0) == 0  # 200 s in all
    assert [more_gpus_for(100_000, 0.0301, at_work) for at_work in (0, 1, 4, 8)] == [1, 1, 4, 2]


def test_the_time_of_a_run_ignores_a_slow_start_and_follows_a_change():
    done = WorkDone()
    done.record(1, runs=1, now=0)
    assert done.run_seconds(running=1) == 0
    for now in range(1, 600):
        done.record(1, runs=1000 if now < 200 else 2, now=now)
    assert done.run_seconds(running=0) == pytest.approx(0.5, rel=0.01)


def test_workers_are_asked_for_by_what_the_sweep_holds_and_may_use():
    def lacking(backend, gpus=0, on_gpu=0, taken=0, workers=10**6):
        """Of a sweep on 4 cores, with 10,000 runs left that take 0.1 s each."""
        nodes, queue = Nodes(backend), RunQueue(range(10_000))
        nodes.alive = {"n": Node("here", cores=4, gpus=gpus)}
        scaler = Scaler(nodes, workers, may_grow=True)
        scaler.done.run_seconds = lambda _: 0.1
        batches = [RemoteBatch([0], queue, frozenset(), on_gpu=True, node="n")] * on_gpu
        batches += [RemoteBatch([0], queue, frozenset(), sent_at=-1e9)] * taken
        return scaler.lacking(queue, batches)

    assert lacking("cpu") == (96, 0)
    assert lacking("cpu", taken=3) == (99, 0)
    assert lacking("auto") == lacking("auto", gpus=1, on_gpu=1) == (96, 1)
    assert lacking("auto", gpus=1) == (96, 0)
    assert lacking("auto", workers=4) == (0, 0)
    assert lacking("gpu", gpus=1) == (0, 3)
