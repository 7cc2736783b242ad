"""Checkpoints, random failures, suspension and sleeping servers, on cases worked out by hand."""

import numpy as np
import pytest

from gpuacs.build.conditions import Checkpoints, FailureRate, Failures, PowerDown
from gpuacs.engine.failures import logarithm
from gpuacs.scale import SECOND
from tests.cases import column, fat_tree, job, pair, pool, simulate, starts
from tests.engine.problems import downtimes, prepared, rebuilt, result_of

EVERY_100_S = Failures(checkpoints=Checkpoints(100 * SECOND, 10 * SECOND, 30 * SECOND))


def on_a_pool(requests, **changes):
    return result_of(prepared({"datacenter": pool(cpu=1)}, requests, **changes))


def test_a_request_keeps_the_work_up_to_its_last_finished_checkpoint():
    # The checkpoints end at 110 and 220. From 260 it restarts for 30, and has 100 + 10 + 50 left.
    result = on_a_pool(
        [job("A", 0, 1000, runtime=350, cpu=1)],
        failures=EVERY_100_S,
        downtimes=downtimes((0, 250, 260)),
    )
    assert result.attempts.select("start", "end").rows() == [(0, 250), (260, 450)]
    shares = {"goodput": 350, "checkpoint_share": 30, "restart_share": 30, "redone_share": 30}
    for name, seconds in (shares | {"down_share": 10, "idle_share": 0}).items():
        assert result.summary[name] == pytest.approx(seconds / 450)
    assert (result.summary["interruptions"], result.summary["work_ratio"]) == (1, 1)
    assert result.summary["mean_bounded_slowdown"] == 450 / 350


def test_a_checkpoint_that_is_cut_short_saves_nothing():
    result = on_a_pool(
        [job("A", 0, 1000, runtime=150, cpu=1)],
        failures=EVERY_100_S,
        downtimes=downtimes((0, 105, 105)),
    )
    assert column(result, "finish") == {"A": 105 + 30 + 160}


def test_only_a_stated_walltime_kills_for_the_time_that_checkpoints_add():
    result = on_a_pool(
        [job("A", 0, 360, runtime=350, cpu=1), job("B", 500, 350, cpu=1)], failures=EVERY_100_S
    )
    assert column(result, "status") == {"A": "killed", "B": "completed"}
    assert column(result, "finish") == {"A": 360, "B": 880}


def test_the_mean_wall_time_is_dalys():
    mtbf, cost, restart, interval, pieces = 6490, 60, 300, 882.5, 100_000
    checkpoints = Checkpoints("young", cost * SECOND, restart * SECOND, mtbf * SECOND)
    failures = Failures(FailureRate(mtbf * SECOND, 0), checkpoints=checkpoints)
    result = on_a_pool([job("A", 0, interval * pieces, cpu=1)], failures=failures)
    expected = mtbf * np.exp(restart / mtbf) * np.expm1((interval + cost) / mtbf) * pieces
    assert result.summary["makespan"] == pytest.approx(expected, rel=0.005)


def test_a_request_that_can_never_finish_is_rejected():
    result = on_a_pool([job("A", 0, 10**6, cpu=1)], failures=Failures(FailureRate(SECOND, SECOND)))
    assert column(result, "reason") == {"A": "no_progress"}


def test_every_policy_meets_the_same_failures():
    logs = []
    for placement in ("best_fit", "worst_fit"):
        settings = {
            "datacenter": {"k": 4},
            "workload": {"requests": 60},
            "scheduler": {"placement": placement},
        }
        run = prepared(settings, failures=Failures(FailureRate(900 * SECOND, 20 * SECOND)))
        result_of(run)
        log = run.world.logs.outages
        logs.append([*zip(log.time[: log.count], log.unit[: log.count], strict=True)][:20])
    assert logs[0] == logs[1]
    assert len(logs[0]) == 20


def test_the_logarithm_is_numpys():
    for value in (2.0**-53, 1e-9, 0.3, 0.5, 0.999999, 1.0):
        assert logarithm(value) == pytest.approx(np.log(value), abs=1e-14)


@pytest.mark.parametrize(("k", "attempts"), [(4, [(0, 100)]), (2, [(0, 10), (20, 120)])])
@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_traffic_takes_another_path_if_there_is_one(k, attempts, dispatch):
    settings = {"datacenter": fat_tree(k, cpu=1), "scheduler": {"dispatch": dispatch}}
    run = prepared(settings, [pair("A", 0, 100, "1Mbps", cpu=1)])
    first_core, ends = run.datacenter.nodes - (k // 2) ** 2, [0, run.datacenter.servers - 1]
    pinned = rebuilt(
        run, {"server": np.array(ends, np.int32)}, downtimes=downtimes((first_core, 10, 20))
    )
    result = result_of(pinned)
    assert result.attempts.select("start", "end").rows() == attempts
    assert (first_core in result.links["path"][0]) == (k == 2)


def test_a_cable_that_fails_in_use_is_busy_no_longer():
    requests = [pair("A", 0, 100, "1Mbps", cpu=1)]
    run = prepared({"datacenter": fat_tree(2, cpu=1)}, requests)
    result = result_of(rebuilt(run, {}, downtimes=downtimes((run.datacenter.nodes, 10, 20))))
    assert result.summary["link_fragmentation"] == pytest.approx(110 / 120)


def test_a_sleeping_server_delays_a_start_and_is_taken_last():
    requests = [job("A", 0, 10, cpu=1), job("B", 65, 10, cpu=1), job("C", 66, 10, cpu=1)]
    settings = {"datacenter": fat_tree(2, cpu=1), "scheduler": {"placement": "round_robin"}}
    result = result_of(prepared(settings, requests, power_down=PowerDown(60 * SECOND, 5 * SECOND)))
    assert starts(result) == {"A": 0, "B": 65, "C": 71}
    assert column(result, "finish")["C"] == 81


def test_las_suspends_a_request_once_it_reaches_a_threshold():
    # A reaches 100 GPU-seconds at 50. It has 950 left, and pays 7 to resume.
    requests = [job("A", 0, 1000, cpu=1, gpu=2), job("B", 10, 20, cpu=1, gpu=2)]
    result = simulate(pool(cpu=8, gpu=2), requests, queue="las", thresholds=100, preemption_cost=7)
    assert result.attempts.select("request", "start", "end").rows() == [
        ("A", 0, 50),
        ("A", 70, 1027),
        ("B", 50, 70),
    ]
    assert (result.summary["preemptions"], result.summary["killed"]) == (1, 0)
