"""Real logs, and figures that other simulators give for them."""

import statistics

import pytest

from gpuacs import simulate, simulate_many


def replay(path, dispatch):
    return simulate({"workload.trace": path, "scheduler.dispatch": dispatch}).summary


@pytest.mark.parametrize(("dispatch", "wait"), [("easy", 194_655_880), ("strict", 10_075_905_909)])
def test_kth_waits_as_long_as_under_pyss(data, dispatch, wait):
    assert replay(data / "swf/sc15-results/KTH-SP2.easy.swf.gz", dispatch)["total_delay"] == wait


@pytest.mark.parametrize(
    ("log", "slowdown"), [("KTH-SP2", 92.6877), ("CTC-SP2", 48.8370), ("SDSC-BLUE", 37.4102)]
)
def test_easy_gives_the_known_bounded_slowdowns(data, log, slowdown):
    summary = replay(data / f"swf/sc15-results/{log}.easy.swf.gz", "easy")
    assert summary["mean_bounded_slowdown"] == pytest.approx(slowdown, abs=5e-5)


def test_every_job_of_every_log_starts(data):
    logs = sorted((data / "swf").glob("*.swf*"))
    assert logs
    for log in logs:
        summary = replay(log, "easy")
        assert summary["accepted"] == summary["requests"] >= 10_000


@pytest.mark.parametrize(
    ("scenario", "tolerance", "expected"),
    [
        ({}, 0.005, {"best_fit": 1, "worst_fit": 0.958, "ahp": 0.971, "topsis": 0.951}),
        (
            {"datacenter.k": 8, "workload": {"requests": 8000, "bandwidth": ["1Mbps", "100Mbps"]}},
            0.025,
            {"best_fit": 0.29, "worst_fit": 0.25, "ahp": 0.74, "topsis": 0.92},
        ),
    ],
)
def test_acceptance_agrees_with_a_separate_prototype(scenario, tolerance, expected):
    for placement, ratio in expected.items():
        scheduler = {"placement": placement, "dispatch": "immediate", "on_no_route": "give_up"}
        results = simulate_many(
            {**scenario, "scheduler": scheduler, "seed": s} for s in range(1, 5)
        )
        mean = statistics.mean(result.summary["acceptance_ratio"] for result in results)
        assert mean == pytest.approx(ratio, abs=tolerance), placement
