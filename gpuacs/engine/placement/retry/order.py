"""The order in which a retry takes a request's pods, which are numbered within their request."""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled, double_bits
from gpuacs.engine.lists import sort, swap
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.world import World

TINY = 1e-12  # the size of a pod that needs nothing


@compiled
def size_of(world: World, pod: int) -> float:
    """Return the sum of a pod's shares of the data centre's resources."""
    requests, cluster, pod = world.requests, world.cluster, world.scratch.retry.first_pod + pod
    cpu = np.float64(requests.cpu.pod_min[pod]) / max(cluster.total_cpu, 1)
    ram = np.float64(requests.ram.pod_min[pod]) / max(cluster.total_ram, 1)
    return TINY + cpu + ram + np.float64(requests.pod_gpu[pod]) / max(cluster.total_gpu, 1)


@hook(Part.RETRY_FILTER)
def order_pods(world: World, by_size: bool) -> None:
    """Order the pods from `retry.head` on: next is the one with most traffic with those before.

    With `by_size`, take the one with the most traffic for its size; if none has any, the largest.
    Ties go to the lowest number. Pods with some traffic are kept next in line, to search only them.
    """
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    for pod in range(retry.pods):
        retry.order[pod], retry.position[pod], retry.unlinked[pod] = pod, pod, pod
        retry.traffic[pod], retry.size[pod] = 0, size_of(world, pod) if by_size else 1.0
    if by_size:
        for pod in range(retry.pods):
            retry.traffic[pod] = -double_bits(retry.size[pod])
        sort(retry.unlinked, retry.traffic, 0, retry.pods)
        for pod in range(retry.pods):
            retry.traffic[pod] = 0
    passed, end, best = 0, 0, retry.head
    for position in range(retry.pods):
        if world.done:
            return
        most = np.float64(0)
        for other in range(position, end):
            pod = int(retry.order[other])
            pull = np.float64(retry.traffic[pod]) / retry.size[pod]
            if (pull > most) | ((pull == most) & (pod < best)):
                best, most = pod, pull
        while retry.position[best] < position:
            best, passed = int(retry.unlinked[passed]), passed + 1
        swap(retry.order, retry.position, retry.position[best], position)
        end, edge = max(end, position + 1), int(adjacency.first[best])
        while edge != NONE:
            peer = int(adjacency.peer[edge])
            retry.traffic[peer] += world.requests.link_min[adjacency.link[edge]]
            if retry.position[peer] >= end and retry.traffic[peer] > 0:
                swap(retry.order, retry.position, retry.position[peer], end)
                end += 1
            edge = int(adjacency.after[edge])
