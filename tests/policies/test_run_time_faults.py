"""What raises in plain Python is an error with its line, and an endless loop can be stopped."""

import math
import signal
import subprocess
import threading

import numba
import numpy as np
import pytest

import gpuacs
from gpuacs.backends.compiler.checks import indexed
from gpuacs.engine.codes import Stop
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer
from tests.cases import fat_tree, job, simulate, values
from tests.conftest import command_line, user_environment

TABLE, GRID = np.arange(4.0), np.ones((2, 3))


def ratio(above, below):
    return above // below  # 30


def faulty(server, pod, fault=0.0):
    """One function holds them all, since each compile takes seconds. `none` is 0 on server 5."""
    none, value = server.number - 5, 0.0
    if fault == 1:
        if none:
            bonus = 1.0
        value = bonus  # 1
    elif fault == 2:
        for step in range(abs(none)):  # noqa: B007
            pass
        value = step  # 2
    elif fault == 3:
        value = 7 // none  # 3
    elif fault == 4:
        value = 7 % none  # 4
    elif fault == 5:
        value /= none  # 5
    elif fault == 6:
        value = int(1.0 if none else math.inf)  # 6
    elif fault == 7:
        value = math.floor(1.0 if none else math.nan)  # 7
    elif fault == 8:
        value = max(0.0, math.log(abs(none)))  # 8
    elif fault == 9:
        value = math.sqrt(abs(none) - 1) > 0  # 9
    elif fault == 10:
        value = min(1.0, math.exp(0 if none else 1000))  # 10
    elif fault == 11:
        value = TABLE[0 if none else 4]  # 11
    elif fault == 12:
        value = GRID[1, -1 if none else -4]  # 12
    elif fault == 13:
        value = (1.0, 2.0)[0 if none else 2]  # 13
    elif fault == 14:
        value = (abs(none) - 1.0) ** 0.5 > 0  # 14
    elif fault == 15:
        value = none**-1  # 15
    elif fault == 16:
        value = 2**40 * (1 if none else 2**40) % 7  # 16
    elif fault == 17:
        value = 1 << (abs(none) - 1)  # 17
    elif fault == 18:
        value = round(1.0 if none else math.inf)  # 18
    elif fault == 19:
        if none:
            outer = 1.0
        value = (lambda: outer)()  # 19
    elif fault == 30:
        value = ratio(1, none)
    elif fault == 40:
        while none != 0.5:
            none += 1
    elif fault == 41:
        left = server.free_cpu - pod.cpu_min
        while left != 0:  # it would never end on a server without room
            left -= 1
        value = -math.sqrt(server.free_cpu - pod.cpu_min)
    elif fault == 42:
        value = (server.number + 1) * 6364136223846793005 + 1 & 1023
    return value


def line_of(fault):
    with open(__file__) as file:  # noqa: PTH123
        return next(n for n, line in enumerate(file, 1) if line.endswith(f"  # {fault}\n"))


def placed(fault, jobs=1):
    requests = [job(str(number), 0, 1, cpu=3) for number in range(jobs)]
    return simulate(fat_tree(4, cpu=4), requests, placement=faulty, parameters={"fault": fault})


KINDS = {
    "UnboundLocalError": (1, 2),
    "NameError": (19,),
    "ZeroDivisionError": (3, 4, 5, 15, 30),
    "OverflowError": (6, 7, 10, 16, 18),
    "ValueError": (8, 9, 14, 17),
    "IndexError": (11, 12, 13),
}


@pytest.mark.parametrize(("kind", "fault"), [(k, f) for k, each in KINDS.items() for f in each])
def test_a_fault_on_one_server_is_an_error_with_its_line(kind, fault):
    message = rf"test_run_time_faults.py:{line_of(fault)}: {kind}.*scoring server 5 for pod 0"
    with pytest.raises(gpuacs.InputError, match=message):
        placed(fault)


def test_a_server_without_room_is_not_scored():
    assert placed(41, jobs=2).containers["server"].to_list() == [0, 1]


def test_a_hash_may_wrap_round_under_a_mask():
    best = max(range(16), key=lambda number: (number + 1) * 6364136223846793005 + 1 & 1023)
    assert values(placed(42).containers, "server", "0") == [best]


def integers(server, pod, wanted=0.0):
    """Each term is one that 64 bits could get wrong."""
    n, total = server.number * 9, 0

    def add(term):
        nonlocal total
        total += term

    add(int(min(n, 1 << 63)))
    add((0b101100 >> n) & 1)
    add(0b101100 & (1 << n))
    add(3 ** (n % 39) % 7)
    add((n * 6364136223846793005 + 1442695040888963407) % 2**32)
    add(((2,) * 3)[2 ** (n % 2)])
    return total == wanted


@pytest.mark.parametrize("number", [4, 8, 15])
def test_integers_that_do_not_overflow_are_those_of_python(number):
    n = number * 9
    wanted = n + pow(3, n % 39, 7) + (n * 6364136223846793005 + 1442695040888963407) % 2**32 + 2
    scheduler = {"placement": integers, "parameters": {"wanted": wanted}}
    result = simulate(fat_tree(4), [job("A", 0, 1, cpu=1)], **scheduler)
    assert values(result.containers, "server", "A") == [number]


@pytest.mark.parametrize("index", [(2, 0), (-3, 0), (0, 3), (1, -4)])
def test_the_index_check_needs_no_help_from_numba_as_on_a_gpu(index):
    read = numba.njit(lambda table, at: indexed(table, at)[at], boundscheck=False)
    assert read(GRID, (-2, 2)) == 1
    with pytest.raises(IndexError):
        read(GRID, index)


def test_a_function_without_source_cannot_divide_by_zero_either():
    with pytest.raises(gpuacs.InputError, match="ZeroDivisionError"):
        simulate(fat_tree(2), [job("A", 0, 1, cpu=1)], placement=eval("lambda s, p: 1 // s.pods"))


def stopped_after(seconds, settings):
    scenario = as_scenario(settings)
    run, threads = Preparer(Inputs.read([scenario]))(scenario), set(threading.enumerate())
    complete([run], "cpu", time_limit=seconds)
    for thread in set(threading.enumerate()) - threads:
        thread.join()  # it would hang if the loop went on
    return run.world


ENDLESS = {"placement": faulty, "parameters": {"fault": 40}}


@pytest.mark.parametrize("model", [{}, {"interference": {}}], ids=str)
def test_the_time_limit_ends_an_endless_loop(model):
    world = stopped_after(0.05, {"workload.requests": 1, "scheduler": ENDLESS} | model)
    assert world.done == Stop.NOT_YET
    assert placed(0).summary["accepted"] == 1


@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_the_time_limit_stops_a_single_huge_request(dispatch):
    workload = {"requests": 1, "containers": 100_000, "pods": 100_000, "links": "none"}
    scheduler = {"placement": "ahp_published", "dispatch": dispatch}
    world = stopped_after(0.05, {"datacenter.k": 46, "workload": workload, "scheduler": scheduler})
    assert (world.done, world.schedule.starts) == (Stop.NOT_YET, 0)


ANNOUNCING = """
import sys
from gpuacs.backends import cpu, slices
from pipeline.cli import main

def announced(work, *others):
    slices.run_interruptibly(lambda: (print("running", flush=True), work()), *others)

cpu.run_interruptibly = announced
main()
"""


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_gpuacs_run_in_an_endless_loop(sign, tmp_path):
    options = [
        f"--set=scheduler.placement={__file__}:faulty",
        "--set=scheduler.parameters.fault=40",
    ]
    command = [command_line()[0], "-c", ANNOUNCING, "run", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, env=user_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(sign)
            assert process.wait(60) in (130, 128 + sign, -sign)
        finally:
            process.kill()
