import numpy as np
import polars as pl
import pytest

from gpuacs import simulate

# The first 64-bit outputs of PCG64 for SeedSequence(1) with the spawn keys (0,) and (1,).
SUBMIT_BITS = (12894911395248688958, 3215922745726220339, 11900336460650645987)
WALLTIME_BITS = (8776306313781188346, 11078900580537398888, 4521042850785140574)


def generated(**workload):
    return simulate({"datacenter.k": 4, "workload": {"requests": 400, **workload}})


def test_a_seed_gives_the_same_workload_under_every_numpy():
    requests = generated(requests=3).requests
    assert requests["submit"].to_list() == sorted(1 + (bits * 1000 >> 64) for bits in SUBMIT_BITS)
    assert requests["walltime"].to_list() == [1 + (bits * 200 >> 64) for bits in WALLTIME_BITS]


def test_deadlines_and_runtimes_change_nothing_else():
    plain, timed = generated(), generated(deadline_factor=[1, 1.1], runtime_factor=[0.7, 1])
    assert plain.requests["submit", "walltime"].equals(timed.requests["submit", "walltime"])
    assert plain.containers["cpu_min", "ram_max_gb"].equals(
        timed.containers["cpu_min", "ram_max_gb"]
    )
    slack = timed.requests.select((pl.col("deadline") - pl.col("submit")) / pl.col("walltime"))
    assert 1 <= slack.min().item() < 1.01 < 1.09 < slack.max().item() <= 1.1


def test_a_minimum_is_uniform_and_a_maximum_uniform_above_it():
    containers = generated(requests=5000, arrival_window=10**6, cpu=[1, 5]).containers
    low, high = containers["cpu_min"].to_numpy(), containers["cpu_max"].to_numpy()
    assert np.all((low >= 1) & (low <= high) & (high <= 5))
    assert (low.mean(), high.mean()) == pytest.approx((3, 4), abs=0.03)


@pytest.mark.parametrize(
    ("links", "pairs"),
    [("all", "01 02 03 12 13 23"), ("ring", "01 12 23 30"), ("star", "01 02 03"), ("none", "")],
)
def test_containers_are_dealt_to_pods_and_linked(links, pairs):
    result = generated(requests=1, pods=3, links=links)
    assert result.containers["pod"].to_list() == ["p0", "p1", "p2", "p0"]
    assert [a[1] + b[1] for a, b in result.links["source", "target"].rows()] == pairs.split()
