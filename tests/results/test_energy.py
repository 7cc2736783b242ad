"""Energy, carbon and cost, by hand and against a count of every second."""

from random import Random

import numpy as np
import polars as pl
import pytest

from gpuacs import InputError
from gpuacs.build.conditions import PowerDown
from gpuacs.build.step_series import StepSeries
from gpuacs.scale import SECOND
from tests.backends.scenarios import CLOUD
from tests.cases import column, fat_tree, job, pool, simulate
from tests.engine.problems import downtimes, prepared, result_of
from tests.pipeline.store.folders import sweep

KWH = 3.6e6  # joules
POWER = {"idle": 100, "peak": 300}


def series(seconds, values):
    return StepSeries("energy.carbon: c.csv", np.array(seconds) * SECOND, np.array(values, float))


def test_requests_pay_for_their_grants_and_share_the_idle_power_by_their_cores():
    # The server draws 100 W, and 50 W more for each core that is granted.
    jobs = [job("A", 0, 20, cpu=1), job("B", 10, 20, cpu=3), job("C", 40, 10, cpu=4)]
    signals = {"carbon": series([-5, 15, 50], [2000, 1000]), "price": series([0, 40, 99], [1, -2])}
    result = result_of(prepared({"datacenter": pool(cpu=4, power=POWER)}, jobs, **signals))
    expected = {  # A, B, C, and the empty server from 30 to 40
        "energy_kwh": [1500 + 750, 2250 + 2500, 3000, 1000],
        "carbon_kg": [3000 + 375 * 3, 1125 * 3 + 2500, 3000, 1000],
        "energy_cost": [2250, 4750, -6000, 1000],
    }
    for name, joules in expected.items():
        assert (result.requests[name] * KWH).to_list() == pytest.approx(joules[:3])
        assert result.summary[name] * KWH == pytest.approx(sum(joules))
    assert result.energy_series.filter(series="price").drop("series").rows() == [
        (0, 40, 1),
        (40, 50, -2),
    ]


@pytest.mark.parametrize("covered", [[0, 19], [1, 20]])
def test_a_series_that_does_not_cover_the_run_is_an_error(covered):
    settings = {"datacenter": pool(cpu=1, power=POWER)}
    run = prepared(settings, [job("A", 0, 20, cpu=1)], carbon=series(covered, [5]))
    with pytest.raises(InputError, match=r"energy\.carbon: c\.csv: does not cover the run"):
        result_of(run)


def test_a_server_draws_idle_power_until_it_sleeps_and_while_it_wakes_and_none_while_down():
    # It is on until 15, asleep until 100 but down from 50 to 60, and then on for 3 + 10 s.
    jobs = [job("A", 0, 10, cpu=1), job("B", 100, 10, cpu=1)]
    changes = {"power_down": PowerDown(5 * SECOND, 3 * SECOND), "downtimes": downtimes((0, 50, 60))}
    for empty, asleep in (({}, 0), ({"empty": 7}, 7)):
        datacenter = pool(cpu=1, power=POWER | empty)
        result = result_of(prepared({"datacenter": datacenter}, jobs, **changes))
        assert column(result, "finish") == {"A": 10, "B": 113}
        assert result.summary["energy_kwh"] * KWH == pytest.approx(2800 + 200 * 20 + 75 * asleep)
        assert result.servers["asleep"].to_list() == [75]
    assert result.outages.rows() == [("server", 0, None, 50, 60)]
    assert result.attempts.select("booked", "start", "kept").rows() == [(0, 0, 10), (100, 103, 10)]


def watts_by_second(result, after, wake):
    """Steps each server through every second of the makespan, from the tables alone."""
    ends = result.attempts.filter(pl.col("cause").is_in(["completed", "killed"]))
    held = pl.concat(
        [
            ends.join(result.containers, "request"),
            result.attempts.join(result.allocations, ["request", "attempt"]),
        ],
        how="diagonal",
    ).select("server", "booked", "start", "end", "cpu")
    watts = np.zeros(int(result.summary["makespan"]))
    for server in range(len(result.servers)):
        own, sleeps_at, awake_at = held.filter(server=server).drop("server").rows(), after, 0
        outages = result.outages.filter(node=server).fill_null(np.inf)["down", "up"].rows()
        for now in range(len(watts)):
            if now >= sleeps_at and any(booked == now for booked, *_ in own):
                awake_at = now + wake
            if any(booked <= now < end for booked, _, end, _ in own):
                sleeps_at = max(now + 1, awake_at) + after
            if not any(down <= now < up for down, up in outages):
                cores = sum(cpu for _, start, end, cpu in own if start <= now < end)
                watts[now] += 100 + 50 * cores if now < sleeps_at else 10
    return watts


@pytest.mark.parametrize("seed", range(4))
def test_sleep_and_failures_agree_with_a_count_of_every_second(seed):
    draw = Random(seed).randint
    jobs = [job(f"r{n}", n and draw(0, 200), draw(1, 15), cpu=draw(1, 4)) for n in range(25)]
    failures = [(draw(0, 1), (down := draw(1, 200)), down + draw(1, 9)) for _ in range(15)]
    prices = [draw(-5, 9) for _ in range(100)]
    run = prepared(
        {"datacenter": fat_tree(2, cpu=4, power=POWER | {"empty": 10})},
        jobs,
        power_down=PowerDown(3 * SECOND, 6 * SECOND),
        downtimes=downtimes(*failures),
        price=series(range(0, 707, 7), prices),
    )
    summary, watts = (result := result_of(run)).summary, watts_by_second(result, 3, 6)
    assert summary["interruptions"] > 0
    assert summary["energy_kwh"] * KWH == pytest.approx(watts.sum())
    assert summary["energy_cost"] * KWH == pytest.approx(watts @ np.repeat(prices, 7)[: len(watts)])


def test_hosts_are_metered_through_time():
    signals = {"carbon": StepSeries.constant("", 500), "price": series([0, 300, 10**6], [1, 0])}
    result = result_of(prepared(CLOUD, **signals))
    energy, rest = result.summary["energy_kwh"], series([0, 300, 10**6], [0, 1])
    assert result.summary["carbon_kg"] == pytest.approx(energy / 2)
    assert result.requests["energy_kwh"].sum() == pytest.approx(energy)
    later = result_of(prepared(CLOUD, price=rest)).summary["energy_cost"]
    assert 0 < later == pytest.approx(energy - result.summary["energy_cost"])


def test_a_share_of_a_gpu_draws_its_share_and_idle_gpus_draw_too():
    power = POWER | {"gpu_idle": 50, "gpu_peak": 450}
    jobs = [job("A", 0, 10, cpu=1, gpu=0.25), job("B", 20, 10, cpu=1, gpu=2)]
    joules = 30 * (100 + 2 * 50) + 20 * 50 + 10 * (0.25 + 2) * 400
    result = simulate(pool(cpu=4, gpu=2, power=power), jobs)
    assert result.summary["energy_kwh"] * KWH == pytest.approx(joules)


def test_in_a_sweep_only_the_run_that_outlasts_its_series_fails(file, tmp_path):
    hours = "time,carbon\n2022-01-01T00:00:00Z,100\n2022-01-01T01:00:00Z,300\n"
    base = {"datacenter": pool(cpu=1, power={"idle": 150, "peak": 150})}
    base["workload.trace"] = file("submit,runtime,cpu\n0,7200,1\n0,7200,1\n", "jobs.csv")
    base["energy"] = {"carbon": file(hours, "carbon.csv"), "start": "2022-01-01T00:00:00Z"}
    _, runs = sweep({"base": base, "grid": {"datacenter.server.cpu": [1, 2]}}, tmp_path / "sweep")
    assert runs["status"].to_list() == ["failed", "ok"]
    assert "does not cover the run" in runs["error"][0]
    assert runs["carbon_kg"][1] == pytest.approx(0.15 * (0.1 + 0.3))
