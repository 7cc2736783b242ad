"""Whole simulations against pymcdm's rankings alone."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np
import polars as pl

from benchmarks.measure import ResultLine, at_most, engine_seconds, expect, in_turns, speedup, timed
from benchmarks.peers import pymcdm_topsis
from gpuacs import Scenario, simulate
from gpuacs.simulation.simulate import run_scenarios

ROUNDS = 10


def immediate(placement: object) -> dict[str, object]:
    return {"scheduler": {"placement": placement, "dispatch": "immediate"}}


def worst_choice() -> float:
    """Return how far the engine's choices fall below pymcdm's best, as 432 servers fill up."""
    workload = {"requests": 2000, "arrival_window": 10, "walltime": 99, "containers": 1}
    pods = simulate({**immediate("topsis"), "workload": workload}).containers
    criteria, worst = np.tile([24.0, 256e9, 0, 1000], (432, 1)), 0.0
    for index, (server, least, cpu, ram) in enumerate(
        pods["server", "cpu_min", "cpu", "ram_gb"].rows()
    ):
        if index:  # pymcdm cannot rank on a column of zeros
            seen = criteria.copy()
            seen[:, 1] //= 2**18  # scores see 256GB in 20 bits
            scores = pymcdm_topsis.scores(seen)
            worst = max(worst, scores[criteria[:, 0] >= least - 1e-6].max() - scores[server])
        criteria[server] += -cpu, -round(ram * 1e9), 1, 0
    return worst


def default() -> Iterator[ResultLine]:
    """Time the default scenario against the time that pymcdm takes for as many rankings."""
    expect(
        "Whether every choice is within 1e-5 of pymcdm's best", bool(worst_choice() < 1e-5), True
    )
    topsis, ahp, whole, peer = in_turns(
        ROUNDS,
        lambda: engine_seconds(immediate("topsis")),
        lambda: engine_seconds(immediate("ahp")),
        lambda: timed(lambda: simulate(immediate("topsis"))),
        lambda: ROUNDS * pymcdm_topsis.seconds_to_rank(432, 70_000 // ROUNDS),
    )
    yield speedup("Default scenario, topsis, against pymcdm", topsis, peer, 250)
    yield speedup("  the same with generating and metrics", whole, peer, 100)
    yield at_most("  ahp's time over topsis's", ahp / topsis, "×", 1.5)


def large() -> Iterator[ResultLine]:
    """Time 100,000 large requests on 24,334 servers, against pymcdm's time for as many rankings."""
    workload = {"requests": 100_000, "arrival_window": 400, "cpu": [1, 8]}
    scenario = immediate("topsis") | {"datacenter.k": 46, "workload": workload}
    ours, peer = in_turns(
        5,
        lambda: engine_seconds(scenario),
        lambda: 1000 * pymcdm_topsis.seconds_to_rank(24_334, 200),
    )
    yield speedup("k = 46, 100,000 large requests, topsis, against pymcdm", ours, peer, 1000)
    ahp = engine_seconds(scenario | immediate("ahp"))
    yield at_most("  ahp's time over topsis's", ahp / ours, "×")


def loaded() -> Iterator[ResultLine]:
    """Time a ranking of 24,334 servers under load, against pymcdm's.

    The servers fill during the first half of the arrivals (200 s, the longest walltime), so the
    loaded figure is taken from the second half.
    """
    servers, requests = 24_334, 676_000
    workload = {"requests": requests, "arrival_window": 400}
    scenario = Scenario(datacenter={"k": 46}, workload=workload, **immediate("topsis"))
    before, marks = pymcdm_topsis.seconds_to_rank(servers, 300), []
    (result,) = run_scenarios(
        [scenario], "cpu", lambda now: marks.append((now.decided, perf_counter()))
    )
    peer = (before + pymcdm_topsis.seconds_to_rank(servers, 300)) / 600
    first, *_, last = (mark for mark in marks if requests // 2 <= mark[0] < requests)
    loaded = (last[1] - first[1]) / (2 * (last[0] - first[0]))
    load = result.timeline.filter(pl.col("time").is_between(200, 400))["cpu_footprint"].mean()
    yield speedup(f"k = 46 at {load:.0%} CPU load, a ranking against pymcdm's", loaded, peer, 500)
    overall = result.summary["engine_seconds"] / (2 * requests)
    yield speedup("  the same over the whole run, from empty", overall, peer)
