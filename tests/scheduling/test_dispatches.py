"""Dispatches in plain Python: what they see, what they can do, and how they fail."""

import traceback
from random import Random

import numpy as np
import pytest

import gpuacs
from benchmarks.peers.dispatches import easy
from gpuacs.audit.checks import audit
from gpuacs.scheduling import driver
from tests.cases import (
    fat_tree,
    job,
    pair,
    pool,
    rejections,
    simulate,
    starts,
    values,
    write_workload,
)
from tests.golden import scenarios


def greedy(state):
    for request in state.queue:
        if not state.start(request) and not state.running:
            state.reject(request)


def attempts(result):
    return result.attempts.select("request", "start", "end", "cause").rows()


def assert_sound(result, folder):
    result.save(folder / "result")
    assert not [each for each in audit(folder / "result").findings if each.count]


@pytest.mark.parametrize("model", [scenarios.plain, scenarios.virtualization])
@pytest.mark.parametrize("seed", range(3))
def test_greedy_in_python_is_the_built_in_greedy(model, seed):
    settings = model(Random(seed))
    settings["workload"] |= {"requests": 40}
    digests = []
    for dispatch in (greedy, "greedy"):
        settings["scheduler"] |= {"dispatch": dispatch}
        digests.append(scenarios.digest(gpuacs.simulate(settings)))
    assert digests[0] == digests[1]


@pytest.mark.parametrize("dispatch", [greedy, easy])
def test_on_kth_they_give_the_built_in_schedules(data, dispatch):
    log = {"workload.trace": data / "swf/sc15-results/KTH-SP2.easy.swf.gz", "workload.first": 2000}
    ours, built_in = gpuacs.simulate_many(
        log | {"scheduler.dispatch": each} for each in (dispatch, dispatch.__name__)
    )
    assert ours.requests["start"].equals(built_in.requests["start"])


FEATURES = {
    "shared links": {"datacenter.sharing": "max_min"},
    "sleeping servers": {"datacenter.power_down": {"after": 5, "wake": 3}},
    "failures": {"failures": {"mtbf": 300, "repair": 10}},
}


@pytest.mark.parametrize("feature", FEATURES)
def test_it_combines_with_other_features(feature):
    def patient(state):
        for request in state.queue:
            state.start(request)

    workload = {"requests": 25, "arrival_window": 60, "walltime": [20, 60], "cpu": [1, 4]}
    settings = {"datacenter": fat_tree(4, cpu=8), "workload": workload} | FEATURES[feature]
    ours, built_in = gpuacs.simulate_many(
        settings | {"scheduler.dispatch": each} for each in (patient, "greedy")
    )
    assert attempts(ours) == attempts(built_in)
    assert ours.summary["mean_delay"] > 0


def test_it_sees_requests_and_servers_one_by_one_and_as_columns():
    seen = {}

    def look(state):
        greedy(state)
        queue, running, servers = state.queue, state.running, state.servers
        seen[state.now] = (
            [(each.name, each.cpu_min, each.walltime, each.start) for each in queue],
            (running.name.tolist(), running.end.tolist(), running.served.tolist()),
            (servers.free_cpu.tolist(), [each.free_ram for each in servers]),
            servers.gpus.tolist(),
        )
        for each in (*queue, *running):
            assert not {"runtime", "duration", "recorded_start"} & {*dir(each), *each.labels}

    requests = [
        job("A", 0, 50, runtime=40, cpu=3, ram="1GB", gpu=0.25),
        job("B", 0, 60, runtime=10, cpu=4),
        job("C", 2, 7, cpu=2),
    ]
    servers = fat_tree(2, cpu=4, ram="8GB", gpu=2)
    simulate(servers, requests, dispatch=look, placement="first_fit")
    assert list(seen) == [0, 2, 10, 17, 40]
    assert seen[2] == (
        [("C", 2, 7, None)],
        (["A", "B"], [50, 60], [2, 2]),  # by arrival, though B ends first
        ([1, 0], [7, 8]),
        [[0.75, 1], [1, 1]],
    )


@pytest.mark.parametrize("placement", ["ahp", "slurm", "locality"])
def test_given_servers_are_used_but_never_overbooked(placement, tmp_path):
    def choosy(state):
        for request in state.queue:
            state.start(request, [9, 14] if request.name != "C" else [state.servers[3], 9])

    requests = [
        pair("A", 0, 10, "600Mbps", cpu=1),
        pair("B", 1, 10, "600Mbps", cpu=1),  # it has cores there, but no bandwidth
        pair("C", 2, 10, "1Mbps", cpu=4),  # and this has no cores
    ]
    result = simulate(fat_tree(4, cpu=4), requests, dispatch=choosy, placement=placement)
    assert starts(result) == {"A": 0, "B": 10, "C": 20}
    assert [values(result.containers, "server", of) for of in "AC"] == [[9, 14], [3, 9]]
    assert_sound(result, tmp_path)


def test_after_servers_that_fail_the_placement_may_choose_any():
    def hopeful(state):
        for request in state.queue:
            assert state.start(request, 1) or state.start(request)

    requests = [job("A", 0, 9, cpu=4), job("B", 1, 9, cpu=4)]
    result = simulate(fat_tree(2, cpu=4), requests, dispatch=hopeful)
    assert result.containers["server"].to_list() == [1, 0]


def test_a_sites_limits_and_held_requests_bind_it(tmp_path):
    (trace := tmp_path / "jobs.csv").write_text(
        "job,submit,runtime,cpu,user,dependency\nA,0,10,1,ann,\nB,0,10,1,ann,\nC,0,5,1,bo,afterok:B\n"
    )
    settings = {"workload.trace": trace, "datacenter": pool(cpu=8), "scheduler.dispatch": greedy}
    result = gpuacs.simulate(settings | {"site": {"caps": [{"user": "*", "jobs": 1}]}})
    assert starts(result) == {"A": 0, "B": 10, "C": 20}


class RoundRobin:
    def __init__(self, quantum=10):
        self.quantum, self.turns = quantum, 0

    def schedule(self, state):
        for request in state.running:
            if state.queue and state.now >= request.start + self.quantum:
                state.preempt(request)
        for request in sorted(state.queue, key=lambda each: each.served):
            if state.start(request):
                self.turns += 1
                state.wake_at(state.now + self.quantum)


def test_a_class_slices_time_and_suspended_requests_keep_their_work(tmp_path):
    requests = [job("A", 0, 12, cpu=1), job("B", 0, 7, cpu=1)]
    settings = {"dispatch": RoundRobin, "preemption": "suspend", "parameters": {"quantum": 5}}
    workload = write_workload(tmp_path, requests)
    result = gpuacs.simulate(
        {"datacenter": pool(cpu=1), "workload": workload, "scheduler": settings}
    )
    assert attempts(result) == [
        ("A", 0, 5, "preempted"),
        ("A", 10, 15, "preempted"),
        ("A", 17, 19, "completed"),
        ("B", 5, 10, "preempted"),
        ("B", 15, 17, "completed"),
    ]
    assert result.summary["preemptions"] == 3
    assert_sound(result, tmp_path)
    assert attempts(gpuacs.simulate(tmp_path / "result/scenario.yaml")) == attempts(result)


def test_without_a_rule_of_preemption_work_is_lost(tmp_path):
    def newest(state):
        for request in state.queue[::-1]:
            if request.submit == state.now:
                for other in state.running:
                    state.preempt(other)
            state.start(request)

    result = simulate(pool(cpu=1), [job("A", 0, 9, cpu=1), job("B", 2, 1, cpu=1)], dispatch=newest)
    assert attempts(result)[:2] == [("A", 0, 2, "preempted"), ("A", 3, 12, "completed")]
    assert result.summary["preemptions"] == 1
    assert_sound(result, tmp_path)


def test_every_waking_is_kept_and_a_rejection_is_final():
    times = []

    def idle(state):
        times.append(state.now)
        for time in (-1, 0.1 + 0.2, 7, 4, np.inf):
            state.wake_at(time)
        if state.now == 7:
            state.reject(state.queue[0])

    result = simulate(pool(cpu=1), [job("A", 0, 9, cpu=1)], dispatch=idle)
    assert (times, rejections(result)) == ([0, 0.300001, 4, 7], {"A": ("unplaceable", 7)})


def test_one_run_uses_the_object_itself_and_many_use_fresh_copies():
    settings = {"datacenter": pool(cpu=99, ram="1TB"), "workload.requests": 3}
    policy = RoundRobin(quantum=10**6)
    gpuacs.simulate_many([settings | {"scheduler.dispatch": policy}] * 2)
    assert policy.turns == 0
    gpuacs.simulate(settings | {"scheduler.dispatch": policy})
    assert policy.turns == 3


def test_its_generator_follows_the_seed(tmp_path):
    def lazy(state):
        if not state.queue:
            return
        if state.now > 0:
            state.start(0)
        state.wake_at(1 + state.random.random())

    def start(seed):
        workload = write_workload(tmp_path, [job("A", 0, 9, cpu=1)])
        settings = {"datacenter": pool(cpu=1), "workload": workload, "seed": seed}
        return starts(gpuacs.simulate(settings | {"scheduler.dispatch": lazy}))["A"]

    assert start(1) == start(1) != start(2)


def test_an_exception_keeps_its_traceback_with_the_users_own_lines(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "# a comment\nclass Mine:\n\n    def schedule(self, state):\n        pick(state)\n\n\n"
        "def pick(state):\n    # another\n    state.preempt(state.queue[0])\n"
    )
    with pytest.raises(ValueError, match="request 0 is not running") as caught:
        simulate(pool(cpu=1), [job("A", 3, 9, cpu=1)], dispatch=f"{file}:Mine")
    frames = [each for each in traceback.extract_tb(caught.tb) if each.filename == str(file)]
    assert [(each.lineno, each.name) for each in frames] == [(5, "schedule"), (10, "pick")]
    assert caught.value.__notes__ == ["The dispatch Mine was called at 3 s."]


@pytest.mark.parametrize(
    ("dispatch", "why"),
    [
        (lambda state: None, "at 1 s, and nothing more will happen"),
        (lambda state: state.wake_at(state.now + 1), "it has woken 50 times without starting any"),
    ],
)
def test_one_that_leaves_requests_waiting_is_told_so(dispatch, why, monkeypatch):
    monkeypatch.setattr(driver, "MOST_IDLE_PASSES", 50)
    with pytest.raises(gpuacs.InputError, match=f"left request A and 1 more waiting .*{why}"):
        simulate(pool(cpu=1), [job("A", 0, 9, cpu=1), job("B", 1, 9, cpu=1)], dispatch=dispatch)


@pytest.mark.parametrize(
    ("servers", "message"), [([0, 1], "2 servers are given for 1 pods"), (-1, "no server -1")]
)
def test_wrong_servers_are_an_error(servers, message):
    with pytest.raises(ValueError, match=message):
        simulate(fat_tree(2), [job("A", 0, 9, cpu=1)], dispatch=lambda s: s.start(0, servers))
