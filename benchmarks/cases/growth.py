"""How time and memory grow with the work."""

import os
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.cases.batch_logs import KTH
from benchmarks.measure import ResultLine, at_most, engine_seconds, in_turns
from gpuacs import simulate

POOL = {"datacenter": {"topology": "pool", "server": {"cpu": 100}}}
JOBS = {"workload": {"containers": 1, "cpu": [1, 64]}}
OVERLOADS = {  # at 120,000 requests, each has over 100,000 waiting
    "k = 12": {"workload.arrival_window": 100},
    "k = 4": {"datacenter.k": 4},
    "pool": POOL | JOBS,
}


def peak_bytes(scenario: dict[str, object]) -> int:
    tracemalloc.start()
    try:
        simulate(scenario)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def tenfold(what: str, small: dict[str, object], large: dict[str, object]) -> Iterator[ResultLine]:
    quick, slow = in_turns(5, partial(engine_seconds, small), partial(engine_seconds, large))
    yield at_most(f"{what}: time ({slow:.2f} s)", slow / quick, "×", 15)
    yield at_most("  memory", peak_bytes(large) / peak_bytes(small), "×", 11)


def ten_times() -> Iterator[ResultLine]:
    """Compare time and memory at ten times the requests, at the same load and in overload."""
    longer = {"workload": {"requests": 350_000, "arrival_window": 10_000}}
    yield from tenfold("Ten times the requests, at the same load", {}, longer)
    for name, overload in OVERLOADS.items():
        for dispatch in ("greedy", "easy"):
            small, large = (
                overload | {"scheduler.dispatch": dispatch, "workload.requests": requests}
                for requests in (12_000, 120_000)
            )
            waiting = simulate(large).timeline["queued"].max()
            yield from tenfold(f"{waiting:,.0f} waiting, {name}, {dispatch}", small, large)


def doublings(what: str, scenarios: dict[int, dict[str, object]]) -> Iterator[ResultLine]:
    """Compare the times of scenarios, by their numbers of requests. Each has twice the last's."""
    times = in_turns(3, *(partial(engine_seconds, each) for each in scenarios.values()))
    for (few, quick), (many, slow) in pairwise(zip(scenarios, times, strict=True)):
        yield at_most(f"{what}, {few:,} to {many:,} ({slow:.2f} s)", slow / quick, "×", 3)


def bandwidth() -> Iterator[ResultLine]:
    """Double the requests of the default scenario, with links so wide that they wait for them."""
    wide = {"workload.bandwidth": ["100Mbps", "300Mbps"]}
    for rule, counts in (("retry", (17_500, 35_000, 70_000)), ("give_up", (4000, 8000))):
        under = wide | {"scheduler.on_no_route": rule}
        scenarios = {count: under | {"workload.requests": count} for count in counts}
        yield from doublings(f"Waiting for bandwidth, {rule}", scenarios)


def bookings() -> Iterator[ResultLine]:
    """Double the jobs under `reserve`, on the KTH log at twice its load."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine("reserve on KTH", f"skipped: GPUACS_TEST_DATA must have {KTH}")
        return
    log = {"trace": Path(folder, KTH), "load_factor": 2}
    scenarios = {
        count: {"workload": log | {"first": count}, "scheduler.dispatch": "reserve"}
        for count in (7120, 14_240, 28_480)
    }
    yield from doublings("reserve on KTH at twice the load", scenarios)
