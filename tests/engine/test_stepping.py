"""Passes that are made from Python."""

from random import Random

import pytest

from gpuacs import Result, simulate
from gpuacs.backends.stepping import NOW, Stepper
from gpuacs.scale import SECOND
from tests.cases import job, pool, rejections, starts
from tests.engine.problems import prepared
from tests.golden import scenarios


def stepped(schedule, settings, requests=None):
    run = prepared(settings, requests, dispatch="host")
    stepper = Stepper(run.world)
    while stepper.next_instant():
        schedule(stepper)
    return Result(run, "cpu", 0.0)


def strict(stepper):
    for request in stepper.queue:
        if not stepper.start(request):
            if stepper.running:
                return
            stepper.reject(request)


@pytest.mark.parametrize("model", [scenarios.plain, scenarios.interference])
@pytest.mark.parametrize("seed", range(8))
def test_strict_in_python_is_the_built_in_strict(model, seed):
    settings = model(Random(seed))
    settings["scheduler"] |= {"dispatch": "strict"}
    settings["workload"] |= {"requests": 60}
    digest = scenarios.digest
    assert digest(stepped(strict, settings)) == digest(simulate(settings))


def test_a_preempted_request_loses_its_work_and_starts_again():
    def newest_first(stepper):
        for request in stepper.queue[::-1]:
            older = [other for other in stepper.running if other < request]
            while not stepper.start(request) and older:
                stepper.preempt(older.pop())

    requests = [job("long", 0, 100, cpu=4), job("urgent", 10, 5, cpu=2)]
    result = stepped(newest_first, {"datacenter": pool(cpu=4)}, requests)
    assert result.attempts[:, :5].rows() == [
        ("long", 1, 0, 10, "preempted"),
        ("long", 2, 15, 115, "completed"),
        ("urgent", 1, 10, 15, "completed"),
    ]
    assert result.summary["cpu_footprint"] == pytest.approx((110 * 4 + 5 * 2) / (115 * 4))


def test_time_slices_by_waking_and_preempting_fill_no_log():
    def slices_for_a_minute(stepper):
        if stepper.words[NOW] < 60 * SECOND:
            stepper.wake_at(stepper.words[NOW] + SECOND)
        for request in stepper.running:
            stepper.preempt(request)
        strict(stepper)

    result = stepped(slices_for_a_minute, {"datacenter": pool(cpu=4)}, [job("A", 0, 9, cpu=1)])
    assert result.attempts["start"].to_list() == list(range(61))
    assert result.summary["makespan"] == 69


def test_the_engine_refuses_to_overbook():
    def all_or_nothing(stepper):
        for request in stepper.queue:
            if not stepper.start(request):
                stepper.reject(request)

    requests = [job("A", 0, 9, cpu=3), job("B", 1, 9, cpu=2)]
    result = stepped(all_or_nothing, {"datacenter": pool(cpu=4)}, requests)
    assert (starts(result), rejections(result)) == ({"A": 0}, {"B": ("unplaceable", 1)})


def test_only_a_waiting_request_starts_and_only_a_running_one_is_preempted():
    requests = [job("A", 0, 9, cpu=3), job("B", 1, 9, cpu=2)]
    stepper = Stepper(prepared({"datacenter": pool(cpu=4)}, requests, dispatch="host").world)
    assert stepper.next_instant()
    with pytest.raises(ValueError, match="request 1 is not waiting"):
        stepper.start(1)
    with pytest.raises(ValueError, match="request 0 is not running"):
        stepper.preempt(0)
