"""The order in which a retry takes a request's pods, which are numbered within their request."""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.scratch import Retry
from gpuacs.engine.world import World

TINY = 1e-12  # the size of a pod that needs nothing


@compiled
def size_of(world: World, pod: int) -> float:
    """The sum of a pod's shares of the data centre."""
    requests, cluster, pod = world.requests, world.cluster, world.scratch.retry.first_pod + pod
    cpu = np.float64(requests.cpu.pod_min[pod]) / max(cluster.total_cpu, 1)
    ram = np.float64(requests.ram.pod_min[pod]) / max(cluster.total_ram, 1)
    return TINY + cpu + ram + np.float64(requests.pod_gpu[pod]) / max(cluster.total_gpu, 1)


@compiled
def sort_largest_first(retry: Retry) -> None:
    """Sort `retry.unlinked` by size and then by number, with Shell's method."""
    pods, size, gap = retry.unlinked, retry.size, retry.pods
    while gap > 1:
        gap = (gap + 1) // 3
        for end in range(gap, retry.pods):
            pod, at = pods[end], end
            while at >= gap:
                other = pods[at - gap]
                if (size[other] > size[pod]) | ((size[other] == size[pod]) & (other < pod)):
                    break
                pods[at], at = other, at - gap
            pods[at] = pod


@compiled
def move_to(retry: Retry, pod: int, position: int) -> None:
    """Swap a pod with the one at a position."""
    other, before = retry.order[position], retry.position[pod]
    retry.order[position], retry.position[pod] = pod, position
    retry.order[before], retry.position[other] = other, before


@compiled
def order_pods(world: World, by_size: bool) -> None:
    """From `retry.head` on, take the pod that has the most traffic with those before it.

    With `by_size`, take the one with the most traffic for its size; if none has any, the largest.
    PodAdjacency go to the lowest number. Pods with some traffic are kept next in line, to search only them.
    """
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    for pod in range(retry.pods):
        retry.order[pod], retry.position[pod], retry.unlinked[pod] = pod, pod, pod
        retry.traffic[pod], retry.size[pod] = 0, size_of(world, pod) if by_size else 1.0
    if by_size:
        sort_largest_first(retry)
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
        move_to(retry, best, position)
        end, edge = max(end, position + 1), int(adjacency.first[best])
        while edge != NONE:
            peer = int(adjacency.peer[edge])
            retry.traffic[peer] += world.requests.link_min[adjacency.link[edge]]
            if retry.position[peer] >= end and retry.traffic[peer] > 0:
                move_to(retry, peer, end)
                end += 1
            edge = int(adjacency.after[edge])
