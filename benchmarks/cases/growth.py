"""How time and memory grow with the work."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.measure import ResultLine, at_most, engine_seconds, expect, in_turns, speedup, timed
from gpuacs import simulate
from pipeline.study.model import read_study

POOL = {"datacenter": {"topology": "pool", "server": {"cpu": 100}}}
JOBS = {"workload": {"containers": 1, "cpu": [1, 64]}}
OVERLOADS = {  # at 120,000 requests, each has over 100,000 waiting
    "k = 12": {"workload.arrival_window": 100},
    "k = 4": {"datacenter.k": 4},
    "pool": POOL | JOBS,
}


def scalability() -> Iterator[ResultLine]:
    """Time every cell of the scalability study, and a single huge request."""
    cells = {each.name: each.scenario for each in read_study("scalability", []).configurations}
    seconds = {name: engine_seconds(scenario) for name, scenario in cells.items()}
    slowest = max(seconds, key=seconds.__getitem__)
    yield at_most(f"Scalability grid, the slowest of {len(cells)} cells", seconds[slowest], " s", 2)
    yield ResultLine("  which is", slowest)
    one_request = {"requests": 1, "containers": 2**18, "pods": 2**18, "links": "none"}
    for placement in ("topsis", "ahp"):
        scenario = {"datacenter.k": 46, "workload": one_request, "scheduler.placement": placement}
        yield at_most(f"  one request of 262,144 pods, {placement}", engine_seconds(scenario), " s")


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


def forest() -> Iterator[ResultLine]:
    """Time step lists against augmented trees, which shows why `reserve` keeps lists.

    `reserve` asks for about 100 peaks for each change that it enters, and so does this.
    """
    from benchmarks.peers.forest import with_lists, with_trees

    random = np.random.default_rng(1)
    for steps in (16, 64, 256, 1024):
        times = np.array(
            [random.choice(10**6, steps, replace=False) for _ in range(2**13 // steps)]
        )
        starts = random.integers(0, 10**5, 100 * steps)
        windows = np.stack([starts, starts + random.integers(1, 10**6, len(starts))], axis=1)
        work = times, random.integers(-9, 10, times.shape), windows
        expect("The sum of the lists' peaks", with_lists(*work), with_trees(*work))
        lists, trees = in_turns(
            5, *(partial(timed, partial(f, *work)) for f in (with_lists, with_trees))
        )
        yield speedup(f"Step lists against augmented trees, {steps} steps", lists, trees)
