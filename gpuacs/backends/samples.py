"""Ready-made runs of every policy, for comparing back ends where no scenario can be read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import cycle, product
from typing import Any

import numpy as np

from gpuacs.backends.cpu import generate
from gpuacs.backends.sample_features import problems_with_features
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.conditions import Downtimes
from gpuacs.build.leases import LeaseSettings, lease
from gpuacs.build.logs import empty_log
from gpuacs.build.memory import Slab
from gpuacs.build.plugin import Plugin
from gpuacs.build.problem import Problem, Scheduler
from gpuacs.build.queue_order import QUEUE_ORDERS
from gpuacs.build.requests import pack_requests
from gpuacs.build.virtualization import pack_nodes
from gpuacs.build.world import new_world, parts_of
from gpuacs.datacenter.topologies import fat_tree, pool, tree
from gpuacs.engine.codes import Dispatch, Migration, Placement, Routing
from gpuacs.engine.parts import ALL, COMMON, CORES_ONLY, OUTSIDE_THE_LOOP, Part
from gpuacs.engine.state.schedule import AllocationLog, AttemptLog, DetailLog
from gpuacs.engine.world import World
from gpuacs.scale import GB, MBPS, SECOND
from gpuacs.workload import elastic
from gpuacs.workload.arrays import Workload
from gpuacs.workload.generator import Recipe, with_classes
from gpuacs.workload.matrix import Matrix

RANKINGS = [placement for placement in Placement if placement < Placement.LOCALITY]
OTHERS = [Placement.LOCALITY, Placement.ROUND_ROBIN, Placement.RANDOM]
ORDINARY = [dispatch for dispatch in Dispatch if dispatch < Dispatch.SLURM]
ELASTIC = [dispatch for dispatch in Dispatch if dispatch.is_elastic]
MOST_ATTEMPTS = 5
WATTS = 100.0, 300.0, 10.0
SPEEDS = Matrix.of({"a": {"a": 0.5, "b": 0.8}, "b": {"a": 0.3, "b": 0.9}})
CLASHES = Matrix.of({"a": {"a": 0.5, "b": 0.0}, "b": {"a": 0.3, "b": 0.9}})


def crowded(requests: int, arrival_window: int) -> Recipe:
    """Return a recipe of large requests, limited by CPU, GPUs, bandwidth and deadlines alike."""
    return Recipe(
        requests=requests,
        arrival_window=arrival_window,
        walltime=(0, 30),
        containers=3,
        pods=2,
        links="all",
        cpu=(500, 4000),
        ram=(GB, 8 * GB),
        gpu=(0, 1),
        bandwidth=(10 * MBPS, 600 * MBPS),
        bandwidth_is_choice=False,
        deadline_factor=(1, 4),
        runtime_factor=(0.5, 1.2),
    )


def sample_problems(k: int, count: int, seed: int, plugin: Plugin | None) -> Iterator[Problem]:
    """Yield every placement (or the plugin) under every dispatch, then runs of each other part."""
    queues, routings = cycle(name for name in QUEUE_ORDERS if name != "own"), cycle(Routing)

    def problems(
        packed: PackedDatacenter,
        workload: Workload,
        policies: Iterable[tuple[Dispatch, Placement]],
        overrun: str = "continue",
        **more: Any,
    ) -> Iterator[Problem]:
        requests = pack_requests(workload)
        for dispatch, placement in policies:
            name = "own" if plugin else placement.name
            names = next(queues), dispatch.name, next(routings).name
            scheduler = Scheduler(name, (2, 2, 1, 5), *names, plugin, overrun=overrun)
            yield Problem(packed, workload, requests, scheduler, seed, **more)

    def in_turn(*placements: Placement) -> Iterable[tuple[Dispatch, Placement]]:
        return zip(ORDINARY, cycle(placements))

    network = fat_tree(k, 8000, 24 * GB, 3, 1000 * MBPS)
    network = replace(network, watts=np.tile(WATTS, (network.servers, 1)))
    servers, packed = network.servers, PackedDatacenter(network)
    recipe = crowded(count, max(1, 8 * count // servers))
    workload, racks = generate(recipe, seed), np.arange(servers, dtype=np.int32) // network.radix
    every = [Placement.OWN] if plugin else RANKINGS + OTHERS
    yield from problems(packed, workload, product(ORDINARY, every), recipe=recipe)
    single = PackedDatacenter(pool(8000 * servers, 24 * GB * servers, 2 * servers))
    yield from problems(single, workload, in_turn(Placement.AHP))
    thin_uplinks = network.cable_capacity // np.where(network.cable_source < servers, 1, 4)
    graph = PackedDatacenter(replace(network, radix=0, cable_capacity=thin_uplinks))
    yield from problems(graph, workload, in_turn(Placement.LOCALITY, *RANKINGS))
    yield from problems(PackedDatacenter(network, racks), workload, in_turn(*RANKINGS[::-1]))

    down = np.arange(4) * 3 * SECOND
    downtimes = Downtimes(np.arange(4, dtype=np.int32) % servers, down, down + 7 * SECOND)
    yield from problems(packed, workload, in_turn(*RANKINGS[:2]), downtimes=downtimes)
    classed = with_classes(workload, SPEEDS.classes, seed)
    yield from problems(packed, classed, in_turn(Placement.TOPSIS), "kill", matrix=SPEEDS)
    yield from problems(packed, classed, in_turn(Placement.AFFINITY, *OTHERS), matrix=CLASHES)

    if plugin and plugin.order:
        for dispatch in (Dispatch.GREEDY, Dispatch.EASY):
            scheduler = Scheduler("own", (2, 2, 1, 5), "own", dispatch.name, "widest", plugin)
            yield Problem(packed, workload, pack_requests(workload), scheduler, seed)
    if not plugin:
        yield from problems_with_features(packed, workload, seed)

    small = replace(recipe, links="none", cpu=(500, 2000), gpu=(0, 0))
    alone = with_classes(generate(small, seed), SPEEDS.classes, seed)
    settings = LeaseSettings(
        2, 3000, 1 + servers // 4, 4000, 16 * GB, 0, True, Migration.POD, SECOND, None
    )
    hosts = replace(fat_tree(k, 4000, 64 * GB, 0, MBPS), watts=network.watts)
    leases = lease(hosts, alone, settings)
    for matrix in (None, CLASHES):
        policies = in_turn(Placement.AHP, *OTHERS)
        yield from problems(pack_nodes(leases), alone, policies, leases=leases, matrix=matrix)

    drawn = elastic.ElasticRecipe(
        recipe.arrival_window, (5, 30), (100 * MBPS, 400 * MBPS), (1, 9), 4
    )
    jobs = elastic.generate(elastic.draw_job_sizes(count, 8, (0, 1), seed), drawn, seed)
    slots = PackedDatacenter(tree((k, 2, 2), 4000, 0, 0, (1000 * MBPS,) * 3))
    policies = product(ORDINARY + ELASTIC, [Placement.LOCALITY, Placement.AHP])
    yield from problems(slots, jobs, policies)


def roomy_world(problem: Problem) -> World:
    """Build a world whose logs have room for every request to be interrupted several times.

    A run that is packed into a batch cannot lengthen its logs.
    """
    world = new_world(problem)
    if world.restarts.is_used:
        logs, times = world.logs, MOST_ATTEMPTS
        logs.attempts = empty_log(AttemptLog, times * logs.attempts.capacity, Slab())
        logs.details = empty_log(DetailLog, times * logs.details.capacity, Slab())
        logs.allocations = empty_log(AllocationLog, times * logs.allocations.capacity, Slab())
    return world


def sample_worlds(
    k: int = 4,
    requests: int = 60,
    seed: int = 1,
    parts: Part = COMMON,
    plugin: Plugin | None = None,
) -> list[World]:
    """Return the sample runs that need no more than these parts."""
    allowed = (
        parts | CORES_ONLY | OUTSIDE_THE_LOOP | (Part.OWN | Part.OWN_VIEWS if plugin else parts)
    )
    problems = sample_problems(k, requests, seed, plugin)
    return [roomy_world(problem) for problem in problems if parts_of(problem) in allowed]


def paper_recipe(requests: int, arrival_window: int) -> Recipe:
    """Return the recipe of the default scenario's requests."""
    return Recipe(
        requests=requests,
        arrival_window=arrival_window,
        walltime=(1, 200),
        containers=4,
        pods=2,
        links="all",
        cpu=(100, 1000),
        ram=(GB // 40, GB),
        gpu=(0, 0),
        bandwidth=(0, 160_000, 710_000, 2_950_000, 4_080_000, 5_090_000),
        bandwidth_is_choice=True,
        deadline_factor=None,
        runtime_factor=None,
    )


def paper_world(k: int, requests: int, arrival_window: int, placement: str, seed: int = 1) -> World:
    """Build a run with the default scenario's requests and servers, under `immediate` dispatch."""
    recipe = paper_recipe(requests, arrival_window)
    datacenter, workload = fat_tree(k, 24_000, 256 * GB, 0, 1000 * MBPS), generate(recipe, seed)
    scheduler = Scheduler(placement, (0.17, 0.17, 0.16, 0.5), "fcfs", "immediate", "widest")
    packed = PackedDatacenter(datacenter)
    problem = Problem(packed, workload, pack_requests(workload), scheduler, seed, recipe=recipe)
    return new_world(problem)


BATCHES: dict[str, Callable[[], list[World]]] = {
    "policies": lambda: sample_worlds(k=8, requests=500) + sample_worlds(parts=ALL),
    "default": lambda: [paper_world(12, 35_000, 1000, "ahp", seed) for seed in range(1, 9)],
    "large": lambda: [paper_world(46, 507_000, 300, "topsis")],  # it reaches 90% of the CPU
    "published": lambda: [paper_world(20, 6000, 500, "ahp_published")],
}
