"""The engine beside that of version 0.1, under the same rules, on every kind of case."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.cases.batch_logs import KTH
from benchmarks.cases.growth import JOBS, POOL
from benchmarks.cases.schedules import BUSY, LARGE, TIGHT
from benchmarks.measure import ResultLine, expect

ROUNDS, ENOUGH_SECONDS = 25, 3
WORKER = """
import json, sys, time, gpuacs
from gpuacs.backends import slices
slices.perf_counter = time.process_time  # a busy machine disturbs it less
for line in sys.stdin:
    summary = gpuacs.simulate(json.loads(line)).summary
    print(json.dumps([summary["engine_seconds"], summary["makespan"]]), flush=True)
"""
GOOGLE = {
    "datacenter.server": {"cpu": 64, "ram": "2560GB"},
    "workload": {"generator": "google_synthetic", "max_requests": 100_000},
    "scheduler.placement": "worst_fit",
    "virtualization": {"ratio": 5, "use": 0.85, "start": "packed"},
}
CLASHING = {"a": {"a": 0.9, "b": 0}, "b": {"a": 0.8, "b": 0.7}}
IMMEDIATE = {"scheduler.dispatch": "immediate"}
OF_REQUESTS = {
    **{
        name: IMMEDIATE | {"scheduler.placement": name}
        for name in ("ahp", "topsis", "best_fit", "locality", "round_robin", "random")
    },
    "ahp_published": TIGHT | {"scheduler.placement": "ahp_published"},
    "2,000 servers, topsis": LARGE | {"scheduler.placement": "topsis"},
    "2,000 servers, groups": LARGE | {"scheduler.groups": "mcl"},
    "BCube": {"datacenter": {"topology": "bcube", "n": 16}, "workload.requests": 10_000},
    **{f"k = 4, {d}": BUSY | {"scheduler.dispatch": d} for d in ("greedy", "strict", "easy")},
    "k = 6, reserve": TIGHT | {"scheduler.dispatch": "reserve"},
    **{f"a pool, {d}": POOL | JOBS | {"scheduler.dispatch": d} for d in ("greedy", "easy")},
    **{
        f"interference, {p}": {"interference": {}, "scheduler.placement": p}
        for p in ("ahp", "affinity")
    },
    "interference with clashes": {"interference.matrix": CLASHING},
    **{f"migration: {m}": GOOGLE | {"virtualization.migration": m} for m in ("none", "vm", "pod")},
}
OF_ELASTIC_JOBS = {
    dispatch: {
        "workload": {"generator": "elastic", "requests": 2500},
        "scheduler.dispatch": dispatch,
    }
    for dispatch in ("jsa", "oktopus_edf", "oktopus", "psp")
}


def ask(worker: subprocess.Popen, scenario: dict[str, object]) -> tuple[float, float]:
    print(json.dumps(scenario), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def start_worker(checkout: Path) -> subprocess.Popen:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=checkout, text=True, **pipes)


def beside(cases: dict[str, dict[str, object]], most: float) -> Iterator[ResultLine]:
    """Time both versions in turns on one core, and give the median ratio for each case."""
    if not (checkout := os.environ.get("GPUACS_RELEASED")):
        yield ResultLine("Beside 0.1", "skipped: GPUACS_RELEASED must name a checkout of it")
        return
    with ExitStack() as stack:
        new, old = (
            stack.enter_context(start_worker(Path(each)))
            for each in (Path(__file__).parents[2], checkout)
        )
        for name, scenario in cases.items():
            rule = {} if name in OF_ELASTIC_JOBS else {"scheduler.on_no_route": "give_up"}
            rivals = partial(ask, new, scenario | rule), partial(ask, old, scenario)
            (_, makespan), (seconds, reference) = (rival() for rival in rivals)
            expect(f"The makespan of {name}", makespan, reference)
            rounds = range(max(3, min(ROUNDS, int(ENOUGH_SECONDS / seconds))))
            turns = [[rival()[0] for rival in rivals] for _ in rounds]
            ratio = statistics.median(ours / theirs for ours, theirs in turns)
            measured = f"{statistics.median(ours for ours, _ in turns):.3g} s: {ratio:.2f}×"
            yield ResultLine(f"Beside 0.1: {name}", measured, f"{most}×", ratio <= most)


def side_by_side() -> Iterator[ResultLine]:
    cases = OF_REQUESTS | OF_ELASTIC_JOBS
    if data := os.environ.get("GPUACS_TEST_DATA"):
        log = {"workload.trace": str(Path(data, KTH).absolute())}
        cases |= {f"KTH, {d}": log | {"scheduler.dispatch": d} for d in ("easy", "reserve")}
    return beside(cases, 1.1)


def published() -> Iterator[ResultLine]:
    return beside(
        {"default scenario, ahp_published": {"scheduler.placement": "ahp_published"}}, 0.25
    )
