"""One request of many containers on a large data centre, as in the study `scalability`."""

from collections.abc import Iterator

from benchmarks.measure import ResultLine, at_most, expect
from gpuacs import simulate
from pipeline.study.model import read_study

CONTAINERS = 262_144
SIZES = (4, 16, 46)  # the fat-trees' k
PAPERS_LIMIT = 900  # seconds


def one_request() -> Iterator[ResultLine]:
    """Time the study's largest request under each placement, on three of its data centres."""
    for each in read_study("scalability", []).configurations:
        settings = each.scenario.settings()
        k, placement = settings["datacenter"]["k"], settings["scheduler"]["placement"]
        if settings["workload"]["containers"] == CONTAINERS and k in SIZES:
            result = simulate(each.scenario)
            what = f"One request of {CONTAINERS:,} pods, k = {k}, {placement}"
            expect(f"{what}: servers in use", result.containers["server"].n_unique(), k**3 // 4)
            yield at_most(what, result.summary["engine_seconds"], " s", PAPERS_LIMIT)
