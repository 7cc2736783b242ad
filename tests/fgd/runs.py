"""Runs of single pods on a list of nodes, built without any file."""

from typing import NamedTuple

import numpy as np

from gpuacs.backends import cpu
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.pod_list import PodList
from gpuacs.build.problem import Problem, Scheduler
from gpuacs.build.requests import pack_requests
from gpuacs.build.site import Partitions, Site
from gpuacs.build.world import new_world
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import NEVER, Status
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import Workload

BASELINES = ["gpu_best_fit", "dot_product", "gpu_packing", "gpu_clustering"]
PLACEMENTS = [*BASELINES, "fgd", "gpu_lookahead"]


class Node(NamedTuple):
    cpu: int
    ram: int
    gpus: int
    model: str = "a"


class Pod(NamedTuple):
    cpu: int
    ram: int
    gpus: int
    each: int
    models: str = ""

    def accepts(self, node):
        return not self.models or node.model in self.models.split("|")


def pod_list(pods, nodes):
    *amounts, models = map(np.array, zip(*pods, strict=True))
    texts, set_of = np.unique(models, return_inverse=True)
    sets = [[Pod(0, 0, 0, 0, text).accepts(node) for node in nodes] for text in texts]
    return PodList(*amounts, set_of.astype(np.int32), np.array(sets))


def star(nodes):
    count, amounts = len(nodes), np.array([node[:3] for node in nodes]).T.copy()
    cables = np.arange(count, dtype=np.int32), np.full(count, count, np.int32), np.full(count, 9)
    return Datacenter(*amounts, np.zeros(count, bool), count + 1, *cables)


def world_of(nodes, pods, placement, typical=None, runtimes=None, dispatch="immediate", **named):
    """A pod arrives each second. Unless `runtimes` are given, none leaves before the last comes."""
    listed, count = pod_list(pods, nodes), len(pods)
    runtime = np.array(runtimes or [count] * count) * SECOND
    firsts, is_share = np.arange(count + 1, dtype=np.int32), listed.each < 1000
    workload = Workload(
        *(np.arange(count) * SECOND, runtime, runtime, np.full(count, NEVER)),
        *(firsts, firsts, firsts * 0, firsts[:-1], listed.cpu, listed.cpu, listed.ram, listed.ram),
        *(listed.gpus * ~is_share, firsts[:0], firsts[:0], runtime[:0], runtime[:0], None),
        gpu_share=listed.each * is_share,
    )
    everywhere = np.ones((1, len(nodes)), bool), np.zeros(count, np.int32)
    site = Site(partitions=Partitions(*everywhere, listed.sets, listed.set_of))
    scheduler = Scheduler(
        placement, (1, 0, 0, 0), "fcfs", dispatch, "widest", named=(*named.items(),)
    )
    problem = Problem(
        *(PackedDatacenter(star(nodes)), workload, pack_requests(workload), scheduler),
        site=None if listed.sets.all() else site,
        typical=typical and pod_list(typical, nodes),
    )
    return new_world(problem)


def started(world):
    if not world.done:
        cpu.run([world])
    return world.schedule.status == Status.STARTED


def choices(world):
    """Each pod's server and GPUs, or None if it was rejected."""
    is_started, first, held = started(world), world.devices.first_held, world.allocations.device
    return [
        (server, held[first[pod] : first[pod + 1]].tolist() if len(first) else [])
        if is_started[pod]
        else None
        for pod, server in enumerate(world.allocations.server.tolist())
    ]
