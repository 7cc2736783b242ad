"""Ready-made runs of every policy, for comparing back ends where no scenario can be read."""

from itertools import cycle, product

from gpuacs.datacenter.topologies import fat_tree, pool
from gpuacs.engine.codes import Dispatch, Placement, Routing
from gpuacs.engine.world import World
from gpuacs.packing.model import Scheduler
from gpuacs.packing.queue_order import QUEUE_ORDERS
from gpuacs.packing.state import new_world
from gpuacs.workload.generator import Recipe, generate

GB, MBPS = 10**9, 10**6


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


def sample_worlds(k: int = 4, requests: int = 60, seed: int = 1) -> list[World]:
    """Every placement under every dispatch on a fat-tree, and every dispatch on a pool."""
    tree = fat_tree(k, 8000, 24 * GB, 3, 1000 * MBPS)
    single = pool(8000 * tree.servers, 24 * GB * tree.servers, 2 * tree.servers)
    workload = generate(crowded(requests, max(1, 8 * requests // tree.servers)), seed)
    queues, routings = cycle(QUEUE_ORDERS), cycle(Routing)
    cases = [*product([tree], Dispatch, Placement), *product([single], Dispatch, [Placement.AHP])]
    return [
        new_world(
            datacenter,
            workload,
            Scheduler(
                placement.name, (2, 2, 1, 5), next(queues), dispatch.name, next(routings).name
            ),
        )
        for datacenter, dispatch, placement in cases
    ]
