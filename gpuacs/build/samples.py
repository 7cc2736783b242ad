"""Ready-made runs of every policy, for comparing back ends where no scenario can be read."""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, product

import numpy as np

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.features import features_for
from gpuacs.build.model import Scheduler, pack_demand, pack_policy
from gpuacs.build.plugin import Plugin
from gpuacs.build.queue_order import QUEUE_ORDERS
from gpuacs.build.state import new_world
from gpuacs.datacenter.topologies import fat_tree, pool
from gpuacs.engine.codes import Dispatch, Placement, Routing
from gpuacs.engine.features import CORE, Feature
from gpuacs.engine.world import World
from gpuacs.scale import GB, MBPS
from gpuacs.workload.generator import Recipe, generate

RANKINGS = [placement for placement in Placement if placement < Placement.LOCALITY]


def crowded(requests: int, arrival_window: int) -> Recipe:
    """Large requests, so that CPU, GPUs, bandwidth and deadlines all bind."""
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


def sample_worlds(
    k: int = 4,
    requests: int = 60,
    seed: int = 1,
    features: Feature = CORE,
    plugin: Plugin | None = None,
) -> list[World]:
    """Every ranking, or else the plugin, under every dispatch on each kind of data centre.

    Those that need more than the features are left out.
    """
    tree = fat_tree(k, 8000, 24 * GB, 3, 1000 * MBPS)
    single = pool(8000 * tree.servers, 24 * GB * tree.servers, 2 * tree.servers)
    racks = np.arange(tree.servers, dtype=np.int32) // np.int32(tree.radix)
    workload = generate(crowded(requests, max(1, 8 * requests // tree.servers)), seed)
    packed_requests, queues, routings = pack_demand(workload), cycle(QUEUE_ORDERS), cycle(Routing)
    others = PackedDatacenter(replace(tree, radix=0)), PackedDatacenter(tree, racks)
    cases = [
        *product([PackedDatacenter(tree)], Dispatch, RANKINGS),
        *product([PackedDatacenter(single)], Dispatch, [Placement.AHP]),
        *(
            (*case, placement)
            for case, placement in zip(product(others, Dispatch), cycle(RANKINGS))
        ),
    ]
    if plugin:
        own = Placement.OWN if plugin.code else Placement.LOCALITY
        cases = list(product([PackedDatacenter(tree), others[0]], Dispatch, [own]))
    worlds = []
    for packed, dispatch, placement in cases:
        needed = features_for(packed.datacenter, packed.grouped, placement, dispatch)
        if needed & ~Feature.INDEX in features:
            names = next(queues), dispatch.name, next(routings).name
            scheduler = Scheduler(placement.name, (2, 2, 1, 5), *names, plugin)
            policy = pack_policy(packed.datacenter, workload, packed_requests, scheduler)
            worlds.append(new_world(packed, packed_requests, policy))
    return worlds


def paper_world(k: int, requests: int, arrival_window: int, placement: str, seed: int = 1) -> World:
    """The default scenario's kind of request and server, under `immediate` dispatch."""
    recipe = Recipe(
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
    datacenter, workload = fat_tree(k, 24_000, 256 * GB, 0, 1000 * MBPS), generate(recipe, seed)
    scheduler = Scheduler(placement, (0.17, 0.17, 0.16, 0.5), "fcfs", "immediate", "widest")
    packed_requests = pack_demand(workload)
    policy = pack_policy(datacenter, workload, packed_requests, scheduler)
    return new_world(PackedDatacenter(datacenter), packed_requests, policy)


BATCHES: dict[str, Callable[[], list[World]]] = {
    "policies": lambda: sample_worlds(k=8, requests=500) + sample_worlds(features=~CORE),
    "default": lambda: [paper_world(12, 35_000, 1000, "ahp", seed) for seed in range(1, 9)],
    "large": lambda: [paper_world(46, 507_000, 300, "topsis")],  # it reaches 90% of the CPU
    "published": lambda: [paper_world(20, 6000, 500, "ahp_published")],
}
