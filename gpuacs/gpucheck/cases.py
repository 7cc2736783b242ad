"""The sweeps that are timed. They are built without scenarios, which would need pydantic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from gpuacs.backends import cpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.samples import paper_recipe
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.memory import Placeholders
from gpuacs.build.problem import Problem, Scheduler
from gpuacs.build.requests import pack_requests
from gpuacs.build.setup import seeded, streams_of
from gpuacs.build.world import new_world
from gpuacs.datacenter.topologies import fat_tree, pool
from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Int64s
from gpuacs.engine.state.inputs import Requests
from gpuacs.engine.world import World
from gpuacs.scale import CORE, GB, MBPS, SECOND
from gpuacs.workload.arrays import NO_DEADLINE, Workload, unlinked
from gpuacs.workload.generator import Random, Recipe

WEIGHTS = 0.17, 0.17, 0.16, 0.5
QUEUES = "fcfs", "spf", "saf_min", "sqf_min"
PLACEMENTS = "ahp", "topsis", "best_fit", "worst_fit", "first_fit"


@lru_cache(maxsize=4)
def generated(recipe: Recipe) -> tuple[Workload, Requests]:
    return (workload := cpu.generate(recipe, 0)), pack_requests(workload)


@lru_cache(maxsize=1)
def batch_log(jobs: int) -> tuple[Workload, Requests]:
    """Make up a log of jobs of 1 to 64 cores, which keep about 100 cores busy."""
    random = Random(0)
    submit = np.sort(random.integers(Stream.SUBMIT, jobs, 0, 500 * jobs)) * SECOND
    runtime = (
        np.ceil(16_000 ** random.fractions(Stream.RUNTIME, jobs) * 1.7).astype(np.int64) * SECOND
    )
    cpu_min = 2 ** random.integers(Stream.CPU_MIN, jobs, 0, 6) * CORE
    deadline, first = np.full(jobs, NO_DEADLINE), np.arange(jobs + 1, dtype=np.int32)
    log = unlinked(first[:-1], submit, runtime, deadline, first, cpu_min, np.zeros_like(cpu_min))
    log = replace(log, walltime=random.scaled(Stream.WALLTIME, runtime, (1, 4)))
    return log, pack_requests(log)


@lru_cache(maxsize=1)
def fat_tree_of(k: int) -> PackedDatacenter:
    return PackedDatacenter(fat_tree(k, 24 * CORE, 256 * GB, 0, 1000 * MBPS))


def on_a_network(placement: str, queue: str, recipe: Recipe) -> Problem:
    scheduler = Scheduler(placement, WEIGHTS, queue, "immediate", "widest")
    return Problem(fat_tree_of(8), *generated(recipe), scheduler, recipe=recipe)


def network(configuration: int, requests: int) -> Problem:
    recipe = replace(
        paper_recipe(requests, max(1, requests // 8)),
        bandwidth=(MBPS, 100 * MBPS),
        bandwidth_is_choice=False,
    )
    turn, placement = divmod(configuration, len(PLACEMENTS))
    return on_a_network(PLACEMENTS[placement], QUEUES[turn % len(QUEUES)], recipe)


def published(configuration: int, requests: int) -> Problem:
    recipe = paper_recipe(requests, max(1, requests // 10))
    return on_a_network("ahp_published", QUEUES[configuration % len(QUEUES)], recipe)


def log_on_a_pool(configuration: int, jobs: int) -> Problem:
    step, queue = divmod(configuration, len(QUEUES))
    machine = PackedDatacenter(pool(112 * CORE + step * CORE // 16, 0, 0))
    scheduler = Scheduler("ahp", WEIGHTS, QUEUES[queue], "easy", "widest")
    return Problem(machine, *batch_log(jobs), scheduler)


@dataclass(frozen=True)
class Case:
    """A sweep. Its runs are numbered through the seeds of each configuration in turn."""

    name: str
    problem: Callable[[int, int], Problem]  # of a configuration's number, with so many requests
    requests: int
    runs: int
    seeds: int
    policies: int  # the configurations take so many policies in turn

    def scaled(self, size: float) -> "Case":
        """Return the case with this share of its requests, and of its runs."""
        requests, runs = (max(2, round(size * each)) for each in (self.requests, self.runs))
        return replace(self, requests=requests, runs=runs)

    def pack(self, runs: Sequence[int]) -> Batch:
        """Do all that the host does before these runs."""

        def series() -> Iterator[tuple[World, list[Int64s]]]:
            for configuration, numbers in groupby(runs, lambda run: run // self.seeds):
                problem = self.problem(configuration, self.requests)
                streams = streams_of(problem.recipe)
                world = new_world(problem, memory=Placeholders())
                yield world, [seeded(streams, run % self.seeds) for run in numbers]

        return Batch.pack(series())


CASES = (
    Case("network", network, requests=8000, runs=4000, seeds=20, policies=20),
    Case("batch log", log_on_a_pool, requests=28_000, runs=4000, seeds=1, policies=4),
    Case("ahp_published", published, requests=5000, runs=2000, seeds=20, policies=4),
)
