"""Sweeps on a real cluster whose runs, workers, nodes and GPUs fail."""

import inspect
import os
import signal
import time
from unittest import mock

import polars as pl
import pytest
import ray

from gpuacs import InputError, Scenario
from gpuacs.backends.machine import processor
from gpuacs.engine.parts import COMMON
from gpuacs.inputs import Inputs
from pipeline.errors import PipelineError
from pipeline.execution import worker
from pipeline.execution.nodes import Node, Nodes
from pipeline.execution.run_queue import MAX_DEATHS, RunQueue
from pipeline.execution.runner import WorkerSettings
from tests.pipeline import faults, services
from tests.pipeline.searching import WEIGHTS, searched
from tests.pipeline.sweeping import TINY, but_for_timings, undisturbed, until, untracked
from tests.policies.test_placements import worst_fit

# More runs wait than one batch can hold, so every actor comes to one.
PAUSING = {"base": TINY, "grid": {"workload.requests": [50, faults.WAITS]}, "repetitions": 40}


@pytest.fixture(scope="module")
def head():
    with services.ray_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(head):
    """A cluster with no cores, until the test adds nodes."""
    yield head
    for node in list(head.nodes.worker_nodes):
        head.remove(node)
    head.clear_signs()
    until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1)


def sweep(study, folder, *steps, **options):
    """Each step is tried as the sweep goes on, until it returns something true."""
    steps, deadline = list(steps), time.monotonic() + 240

    def watch(*_):
        assert time.monotonic() < deadline, "the sweep does not end"
        if steps and steps[0]():
            del steps[0]

    with untracked(study, folder, **options) as session:
        runs = session.run(watch).runs
    assert not steps
    return runs


def once(condition, action):
    return lambda: condition() and (action(), True)


def test_a_run_that_fails_hangs_or_kills_its_worker_is_recorded_alone(cluster, tmp_path):
    cluster.add(2)
    sizes = [50, faults.RAISES, 51, 52, faults.CRASHES, 53, 54, faults.HANGS, 55, 56]
    study = {"base": TINY, "grid": {"workload.requests": sizes}, "time_limit": 2}
    runs = sweep(study, tmp_path)
    assert runs.filter(status="ok")["requests"].to_list() == list(range(50, 57))
    raised, crashed, hung = runs.remove(status="ok")["status", "error"].rows()
    assert raised == ("failed", "ValueError: a fault of the run's own")
    assert (crashed[0], crashed[1][:23]) == ("failed", "its worker died 3 times")
    assert hung == ("timeout", "stopped at the time limit of 2 s")


def test_a_killed_worker_a_lost_node_and_a_new_one_change_no_result(
    cluster, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("pipeline.execution.stall.PATIENCE_SECONDS", 0.5)
    nodes = [cluster.add(1), cluster.add(1)]

    def are_waiting(count):
        return lambda: len(cluster.waiting()) == count

    def kill_one():
        os.kill(victim := cluster.waiting()[0], signal.SIGKILL)
        until(lambda: not services.is_running(victim))

    runs = sweep(
        PAUSING,
        tmp_path / "a",
        once(are_waiting(2), kill_one),
        once(are_waiting(2), lambda: cluster.remove(nodes[0])),
        once(are_waiting(1), lambda: (cluster.remove(nodes[1]), caplog.clear())),
        once(lambda: "the cluster has no free core" in caplog.text, lambda: cluster.add(1)),
        once(are_waiting(1), cluster.go),
    )
    assert but_for_timings(runs) == undisturbed(PAUSING, tmp_path / "b")


@pytest.mark.thorough
def test_a_run_is_not_blamed_for_nodes_that_are_stopped_under_it(cluster, tmp_path):
    study, nodes = {"base": TINY | {"workload.requests": faults.WAITS}}, [cluster.add(1)]

    def replace_the_node():
        cluster.nodes.remove_node(nodes.pop(), allow_graceful=True)
        cluster.clear_signs()
        nodes.append(cluster.add(1))

    stops = [once(cluster.waiting, replace_the_node)] * MAX_DEATHS
    runs = sweep(study, tmp_path, *stops, once(cluster.waiting, cluster.go))
    assert runs["status"].to_list() == ["ok"]


def test_each_actor_has_its_own_gpu_and_says_if_it_does_not_work(cluster, tmp_path, caplog):
    cluster.add(2, gpus=["98", "99"])
    both_said = once(lambda: caplog.text.count("A GPU is left out") == 2, cluster.go)
    runs = sweep(PAUSING, tmp_path / "a", both_said, backend="auto")
    assert set(runs["status", "backend"].rows()) == {("ok", "cpu")}
    assert caplog.text.count("GPU 98: CuPy") == caplog.text.count("GPU 99: CuPy") == 1
    with pytest.raises(InputError, match=r"gpu cannot be used: GPU 9[89]: CuPy"):
        sweep(PAUSING, tmp_path / "b", backend="gpu")


def test_gpu_and_cpu_nodes_work_side_by_side(cluster, tmp_path):
    cluster.add(1)
    with pytest.raises(InputError, match="Ray finds no GPU"):
        sweep(PAUSING, tmp_path, backend="gpu")
    cluster.add(1, gpus=[faults.WORKING_GPU])
    study = {"base": TINY | {"workload.requests": faults.WAITS}, "repetitions": 600}
    both_work = once(lambda: len(cluster.waiting()) == 2, cluster.go)
    runs = sweep(study, tmp_path, both_work, backend="auto")
    assert set(runs["status", "backend"].rows()) == {("ok", "cpu"), ("ok", "gpu")}


@pytest.mark.thorough
def test_other_cores_pack_for_a_gpu_whose_actor_cannot_keep_up(cluster, tmp_path):
    cluster.add(2, gpus=[faults.WORKING_GPU])
    base = TINY | {"workload.requests": faults.PACKS_SLOWLY, "interference": {}}
    study = {"base": base, "repetitions": 101}
    runs = sweep(study, tmp_path / "a", backend="gpu")
    assert (cluster.signs / "helped").exists()
    as_on_a_core = runs.with_columns(backend=pl.lit("cpu"), device=pl.lit(processor()[0]))
    assert but_for_timings(as_on_a_core) == undisturbed(study, tmp_path / "b")


@pytest.mark.thorough
def test_a_run_that_times_out_on_a_gpu_is_done_again_on_a_core(cluster, tmp_path):
    cluster.add(1, gpus=[faults.SLOW_GPU])
    study = {"base": TINY, "repetitions": 70, "time_limit": 60}
    expected = undisturbed(study, tmp_path / "calm")
    for backend in ("auto", "gpu"):
        cluster.clear_signs()
        assert but_for_timings(sweep(study, tmp_path / backend, backend=backend)) == expected
        assert (cluster.signs / "on-gpu").exists()
    timed = sweep(study | {"metric": "engine_seconds"}, tmp_path / "timed", backend="gpu")
    assert set(timed["status", "backend"].rows()) == {("timeout", "gpu")}
    assert undisturbed(study, tmp_path / "timed") == expected


def test_a_gpu_that_is_still_at_work_holds_up_no_sweep(cluster, tmp_path):
    cluster.add(2, gpus=[faults.SILENT_GPU])
    study = {"base": TINY | {"workload.requests": faults.WAITS}, "repetitions": 100}
    gpu_has_begun = once((cluster.signs / "on-gpu").exists, cluster.go)
    runs = sweep(study, tmp_path / "a", gpu_has_begun, backend="auto")
    assert but_for_timings(runs) == undisturbed(study, tmp_path / "b")


def test_a_node_with_another_gpuacs_gives_no_result(cluster, tmp_path, caplog):
    cluster.add(1, TEST_VERSION="0.0.7")
    with pytest.raises(PipelineError, match=r"No node is left to run on: it has gpuacs 0\.0\.7"):
        sweep(PAUSING, tmp_path)
    caplog.clear()
    cluster.add(1)
    runs = sweep(PAUSING, tmp_path, once(lambda: "is left out" in caplog.text, cluster.go))
    assert set(runs["status"]) == {"ok"}
    assert "0.0.7" not in runs["gpuacs_version"]


def test_a_trace_travels_by_content_and_a_frozen_worker_is_replaced(cluster, tmp_path, monkeypatch):
    cluster.add(2)
    monkeypatch.setattr("pipeline.execution.dispatcher.SILENCE_SECONDS", 3)
    request = "{walltime: 7, containers: [{cpu: 1}]}"
    (trace := tmp_path / "w.yaml").write_text(
        f"requests: [{', '.join([request] * faults.FREEZES)}]"
    )
    with untracked({"base": {"workload.trace": trace}, "time_limit": 2}, tmp_path) as session:
        trace.unlink()
        assert session.run().runs["makespan"].to_list() == [7]
    assert (cluster.signs / "froze").exists()


def test_a_users_placement_reaches_two_nodes_without_its_file(cluster, tmp_path):
    cluster.add(1)
    cluster.add(1)
    (file := tmp_path / "mine.py").write_text(
        f"import gpuacs, numpy as np\n{inspect.getsource(worst_fit)}"
    )
    grid = {"scheduler.placement": ["worst_fit", f"{file}:worst_fit"]}
    with untracked({"base": TINY, "grid": grid, "repetitions": 40}, tmp_path) as session:
        file.unlink()
        runs = session.run().runs
    built_in, own = runs.partition_by("configuration")
    assert own["utility", "link_fragmentation"].equals(built_in["utility", "link_fragmentation"])


OWN_DISPATCHES = """
def greedy(state):
    for request in list(state.queue):
        state.start(request)

class Strict:
    def schedule(self, state):
        while state.queue and state.start(state.queue[0]):
            pass

def faulty(state):
    raise ValueError("mine")
"""


def test_a_users_dispatch_runs_on_ray_without_its_file(cluster, tmp_path):
    cluster.add(1)
    (file := tmp_path / "mine.py").write_text(OWN_DISPATCHES)
    own = [f"{file}:{name}" for name in ("greedy", "Strict", "faulty")]
    crowded = TINY | {"datacenter.k": 2, "workload.arrival_window": 20, "workload.cpu": [4, 8]}
    study = {"base": crowded, "grid": {"scheduler.dispatch": ["greedy", "strict", *own]}}
    with untracked(study | {"repetitions": 3}, tmp_path) as session:
        file.unlink()
        runs = session.run().runs
    greedy, strict, *delays, _ = runs["mean_delay"].reshape((5, 3)).to_list()
    assert greedy != strict
    assert delays == [greedy, strict]
    assert runs["status"].to_list() == ["ok"] * 12 + ["failed"] * 3
    assert "ValueError: mine" in runs["error"][-1]


def test_a_search_keeps_its_actor_between_batches_and_replaces_one_that_died_idle(
    cluster, tmp_path
):
    cluster.add(1)
    cluster.go()
    settings = f"workload.requests={faults.WAITS}", "repetitions=1", "tune.batch=3"
    study, killed = WEIGHTS | {"base": TINY}, []

    def kill_after_two_batches(done, _):
        if done == 6 and not killed:
            killed.extend(cluster.waiting())
            os.kill(killed[0], signal.SIGKILL)

    with mock.patch("pipeline.sweeping.Tracker"):
        result, _ = searched(study, tmp_path, *settings, watch=kill_after_two_batches)
    assert result.trials["status"].to_list() == ["ok"] * 14
    assert (len(killed), len(list(cluster.signs.glob("waiting-*")))) == (1, 2)


def test_three_deaths_single_out_a_culprit_among_thousands():
    queue, finished, blamed, deaths = RunQueue(range(4096)), [], [], 0
    while batch := queue.take(4096):
        if 1234 not in batch:
            finished += batch
            continue
        deaths += 1
        blamed += [] if queue.retry(batch) else batch
    assert (blamed, deaths) == ([1234], 3)
    assert sorted([*finished, 1234]) == list(range(4096))


def test_the_further_models_run_on_actors(cluster, tmp_path):
    cluster.add(1)
    variants = {
        "elastic": {"workload.generator": "elastic", "scheduler.dispatch": "jsa"},
        "crowd": TINY | {"interference": {}},
        "cloud": TINY | {"workload.links": "none", "virtualization": {}},
    }
    runs = sweep({"variants": variants}, tmp_path / "on-ray")
    assert set(runs["status"]) == {"ok"}
    assert but_for_timings(runs) == undisturbed({"variants": variants}, tmp_path / "here")


def test_a_gpu_whose_actors_keep_dying_is_left_out_and_its_cores_stay():
    nodes = Nodes("auto")
    nodes.alive, nodes.prepared = {"n": Node("here", cores=1, gpus=1)}, {"n"}
    for deaths, has_gpu in ((2, True), (2, True), (3, False)):
        nodes.record_gpu_success("n")
        for _ in range(deaths):
            nodes.record_gpu_death("n", cause="a driver's fault")
        assert (nodes.cores(), nodes.gpus()) == (1, has_gpu)


@pytest.mark.thorough
def test_runs_that_kill_an_actor_on_its_core_do_not_count_against_its_gpu(
    cluster, tmp_path, caplog
):
    cluster.add(1, gpus=[faults.WORKING_GPU])
    crashing = {"base": TINY | {"workload.requests": faults.CRASHES}}
    with mock.patch("pipeline.execution.dispatcher.Dispatcher.take_for_gpu", lambda *_: []):
        assert sweep(crashing, tmp_path, backend="gpu")["status"].to_list() == ["failed"]
    assert "left out" not in caplog.text


@pytest.mark.thorough
def test_a_node_whose_workers_do_not_start_is_left_out(cluster, tmp_path):
    cluster.add(1, TEST_CRASH_AT_START="1")
    with pytest.raises(PipelineError, match="No node is left to run on: its workers do not start"):
        sweep(PAUSING, tmp_path)


@pytest.mark.thorough
def test_a_batch_that_waits_for_another_users_core_moves_to_a_new_node(
    cluster, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("pipeline.execution.stall.PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr("pipeline.execution.dispatcher.PLACEMENT_SECONDS", 0.5)
    cluster.add(1)
    ray.get((others := ray.util.placement_group([{"CPU": 1}])).ready())
    new_node = once(lambda: "the cluster has no free core" in caplog.text, lambda: cluster.add(1))
    assert sweep({"base": TINY}, tmp_path, new_node)["status"].to_list() == ["ok"]
    ray.util.remove_placement_group(others)


def test_a_batch_that_proves_slow_is_given_back_for_others_to_share(monkeypatch):
    monkeypatch.setattr(worker, "MAX_BATCH_SECONDS", 0)
    core = worker.Worker(WorkerSettings(Inputs(), COMMON, None, "cpu", False), "node", host_bytes=0)
    reports = core.run([Scenario(workload={"requests": 5})] * 3, on_gpu=False)
    assert sum(len(each.outcomes) for each in reports) == 1
