"""Servers that go down and come up again."""

from random import Random

import numpy as np
import pytest

from gpuacs.engine.codes import Cause, Status
from gpuacs.scale import SECOND
from tests.cases import job, rejections, starts
from tests.engine.neighbours.cases import servers
from tests.engine.problems import downtimes, holdings, prepared, result_of
from tests.golden import scenarios

WAITING = ["greedy", "strict", "easy", "reserve"]


def failing(count, requests, dispatch, *rows, **server):
    scheduler = {"placement": "first_fit", "dispatch": dispatch}
    settings = {"datacenter": servers(count, cpu=4, **server), "scheduler": scheduler}
    return result_of(prepared(settings, requests, downtimes=downtimes(*rows)))


@pytest.mark.parametrize("dispatch", ["immediate", *WAITING])
def test_a_request_that_loses_its_server_starts_again_on_another(dispatch):
    power = {"idle": 0, "peak": 3600, "empty": 0}
    result = failing(2, [job("A", 0, 100, cpu=4)], dispatch, (0, 30, 1000), power=power)
    assert result.attempts[:, :5].rows() == [
        ("A", 1, 0, 30, "failed"),
        ("A", 2, 30, 130, "completed"),
    ]
    assert result.requests["start", "finish"].rows() == [(0, 130)]
    assert result.containers["server"].to_list() == [1]
    assert result.timeline["time"].to_list() == [0, 30, 130]  # the repair is not part of the run
    assert result.summary["energy_kwh"] == pytest.approx(0.130)


@pytest.mark.parametrize("dispatch", WAITING)
def test_a_request_waits_for_a_repair_though_nothing_runs(dispatch):
    requests = [job("A", 0, 100, cpu=4), job("B", 40, 10, cpu=4)]
    result = failing(1, requests, dispatch, (0, 30, 50), (0, 45, 60))
    assert result.attempts["start"].to_list() == [0, 60, 160]


@pytest.mark.parametrize("dispatch", WAITING)
def test_an_interrupted_request_keeps_to_its_deadline(dispatch):
    requests = [job("A", 0, 100, cpu=2, deadline=120), job("B", 0, 100, cpu=2, deadline=140)]
    result = failing(1, requests, dispatch, (0, 30, 50))
    assert rejections(result) == {"A": ("deadline", 30), "B": ("deadline", 40)}


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
def test_no_plan_counts_on_a_server_that_is_down(dispatch):
    requests = [job("A", 0, 10, cpu=4), job("B", 0, 50, cpu=4), job("C", 1, 10, cpu=4)]
    result = failing(2, requests, dispatch, (0, 10, 1000))
    assert starts(result) == {"A": 0, "B": 0, "C": 50}


def test_logs_grow_while_the_run_goes_on():
    outages = [(0, 2 * turn + 1, 2 * turn + 2) for turn in range(200)]
    settings = {"datacenter": servers(1, cpu=4)}
    run = prepared(settings, [job("A", 0, 5, cpu=4)], downtimes=downtimes(*outages))
    world, result = run.world, result_of(run)
    assert run.world is world
    assert result.attempts["start"].to_list() == list(range(0, 402, 2))


@pytest.mark.parametrize("model", ["plain", "interference", "virtualization", "elastic"])
@pytest.mark.parametrize("seed", range(12))
def test_failures_combine_with_everything(model, seed):
    rng = Random(seed)
    settings = getattr(scenarios, model)(rng)
    policy = {"placement": rng.choice(["ahp", "round_robin", "locality"]), "groups": "none"}
    policy |= {"dispatch": rng.choice([*WAITING, "jsa", "psp"]), "priority": None}
    settings["scheduler"] |= policy
    settings["workload"] |= {"requests": 60}
    count = prepared(settings).world.cluster.servers
    times = [rng.randrange(200) for _ in range(30)]
    rows = [(rng.randrange(count), time, time + rng.randint(1, 40)) for time in times]
    run = prepared(settings, downtimes=downtimes(*rows))
    empty = run.world.live.cpu.copy(), run.world.live.cable.copy(), run.world.live.extra.copy()
    result_of(run)

    live, attempts = run.world.live, run.attempts
    assert all(map(np.array_equal, empty, (live.cpu, live.cable, live.extra)))
    assert (run.world.schedule.status >= Status.STARTED).all()
    assert (attempts.cause == Cause.FINISHED).sum() == run.accepted.sum()
    assert set(attempts.end[attempts.cause == Cause.FAILED]) <= {time * SECOND for time in times}
    if settings.get("virtualization", {}).get("migration") != "pod":
        server, cpu, start, end = holdings(run)
        for which, down, up in rows:
            assert not ((server == which) & (start < up * SECOND) & (end > down * SECOND)).any()
        for which, time in zip(server, start, strict=True):
            assert cpu[(server == which) & (start <= time) & (time < end)].sum() <= empty[0][which]
