"""Compiled functions with arrays for parameters, and the fields that they can see."""

import logging
import math

import numpy as np
import pytest

import gpuacs
from tests.cases import fat_tree, job, pool, simulate, starts

RANDOM = np.random.default_rng(3)
ROOM = {"datacenter": fat_tree(4, cpu=8), "workload": {"requests": 1, "containers": 1, "pods": 1}}


def network(server, pod, hidden, bias, out=np.ones(3)):  # noqa: B008
    seen = np.array([server.number / 8, server.rack % 3, 1])
    layer = np.tanh(hidden @ seen + bias)
    mixed = np.maximum(-layer, 0) / (2 + layer * layer) + seen @ hidden
    return np.dot(mixed, out) + hidden[server.rack % 3, -1] * layer[0] + sum(layer) / len(bias)


def test_a_network_scores_as_numpy_does_and_new_weights_compile_nothing(caplog):
    class Server:
        def __init__(self, number):
            self.number, self.rack = number, number // 2

    chosen = set()
    for turn in range(6):
        weights = {"hidden": RANDOM.normal(size=(3, 3)), "bias": RANDOM.normal(size=3)}
        weights |= {"out": RANDOM.normal(size=3)} if turn % 2 else {}
        caplog.clear()
        with caplog.at_level(logging.INFO, "gpuacs"):
            own = {"scheduler": {"placement": network, "parameters": weights}}
            (server,) = gpuacs.simulate(ROOM | own).containers["server"]
        assert server == np.argmax([network(Server(n), None, **weights) for n in range(16)])
        assert turn == 0 or "Compiling" not in caplog.text
        chosen.add(server)
    assert len(chosen) > 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bias": [[1, 2], [3]]}, "bias: the rows of a matrix must all be as long"),
        ({"bias": [1, math.nan]}, "scheduler.parameters.bias"),
        ({"bias": []}, "an array needs from 1 to"),
        ({"out": 1}, "out: must be an array, as its default is"),
        ({"bias": [0] * 129}, "128 along a side"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    weights = {"hidden": np.eye(3), "bias": np.zeros(3)} | changes
    with pytest.raises(gpuacs.InputError, match=message):
        gpuacs.simulate(ROOM | {"scheduler": {"placement": network, "parameters": weights}})


def expecting(server, pod, user=0.0, priority=0.0):
    """Takes server 1 for B only if all that it sees is as the test arranged."""
    if pod.submit == 0:
        return server.number
    as_arranged = (
        (server.gpus[0], server.gpus[1], server.gpus[2], server.next_end) == (0.75, 1.0, 0.0, 50.0)
        and (pod.now, pod.submit, pod.gpu_part) == (4.0, 4.0, 0.5)
        and (pod.user, pod.priority) == (user, priority)
    )
    return 2 * as_arranged + (server.next_end == math.inf)


def test_a_placement_sees_the_clock_labels_gpus_and_planned_ends(tmp_path):
    (trace := tmp_path / "jobs.csv").write_text(
        "job,submit,walltime,runtime,cpu,gpu,user,priority\n"
        "A,0,50,20,1,0.25,ann,0\nB,4,9,9,1,0.5,bo,7\n"
    )
    for priority, servers in ((7, [1, 1]), (6, [1, 0])):
        own = {"placement": expecting, "parameters": {"user": 1, "priority": priority}}
        settings = {"datacenter": fat_tree(2, gpu=2), "workload.trace": trace, "scheduler": own}
        assert gpuacs.simulate(settings).containers["server"].to_list() == servers


def mixed_order(request, wait, usage, ageing=0.0, share=0.0):
    return request.walltime - ageing * wait + share * usage + 0 / (request.cpu_min - 3)


@pytest.mark.parametrize("dispatch", ["greedy", "easy"])
def test_a_compiled_order_ages_requests(dispatch):
    requests = [job("A", 0, 10, cpu=1), job("old", 1, 30, cpu=1), job("short", 9, 15, cpu=1)]
    for ageing, first in ((1, "short"), (2, "old")):  # their keys are 30 - 9a and 15 - a
        own = {"queue": mixed_order, "parameters": {"ageing": ageing}, "dispatch": dispatch}
        assert starts(simulate(pool(cpu=1), requests, **own))[first] == 10


def test_a_compiled_order_sees_its_users_usage(tmp_path):
    (trace := tmp_path / "jobs.csv").write_text(
        "job,submit,runtime,cpu,user\nended,0,4,2,ann\nruns,0,99,1,ann\nother,4,6,2,cy\n"
        "A,5,10,2,ann\nB,5,27,2,bo\nC,5,29,2,di\n"
    )
    own = {"queue": mixed_order, "parameters": {"share": 1}}
    result = gpuacs.simulate({"datacenter": pool(cpu=3), "workload.trace": trace, "scheduler": own})
    # At 10, ann has used 8 + 10 core-seconds, so A's key is 28. At 37 it is 55.
    assert [starts(result)[name] for name in "BCA"] == [10, 37, 66]


def test_a_fault_in_a_compiled_order_is_told_with_its_line():
    line = mixed_order.__code__.co_firstlineno + 1
    with pytest.raises(gpuacs.InputError, match=f"test_arrays.py:{line}: ZeroDivisionError"):
        simulate(pool(cpu=4), [job("A", 0, 9, cpu=3)], queue=mixed_order)
