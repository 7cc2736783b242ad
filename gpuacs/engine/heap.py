"""A binary heap of running requests, earliest time first.

`push` and `pop` serve a run whose finishes never move. Any other uses `sift` and `remove`, which
keep each request's position.
"""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled
from gpuacs.engine.state.running import Heap


@compiled
def earliest(heap: Heap) -> int:
    return heap.time[0] if heap.count > 0 else NEVER


@compiled
def rise(heap: Heap, hole: int, time: int, request: int) -> None:
    """Put an entry in the hole, or as far above it as it belongs."""
    while hole > 0:
        parent = (hole - 1) >> 1
        if heap.time[parent] <= time:
            break
        heap.time[hole], heap.request[hole] = heap.time[parent], heap.request[parent]
        hole = parent
    heap.time[hole], heap.request[hole] = time, request


@compiled
def push(heap: Heap, time: int, request: int) -> None:
    heap.count += 1
    rise(heap, heap.count - 1, time, request)


@compiled
def pop(heap: Heap) -> int:
    """Remove the earliest entry, and return its request.

    The hole sinks to a leaf with no branch to mispredict, and the last entry rises from there.
    """
    first, last = heap.request[0], heap.count - 1
    heap.count = last
    hole, child = 0, 1
    while child < last:
        child += int(heap.time[child + 1] < heap.time[child])
        if child == last:
            break
        heap.time[hole], heap.request[hole] = heap.time[child], heap.request[child]
        hole, child = child, 2 * child + 1
    rise(heap, hole, heap.time[last], heap.request[last])
    return first


@compiled
def sift(heap: Heap, hole: int, time: int, request: int) -> None:
    """Put an entry in the hole, or as far above or below it as it belongs."""
    while True:
        other = (hole - 1) >> 1
        if hole == 0 or heap.time[other] <= time:
            other = 2 * hole + 1
            if other + 1 < heap.count:
                other += int(heap.time[other + 1] < heap.time[other])
            if other >= heap.count or heap.time[other] >= time:
                break
        heap.time[hole], heap.request[hole] = heap.time[other], heap.request[other]
        heap.position[heap.request[hole]], hole = hole, other
    heap.time[hole], heap.request[hole], heap.position[request] = time, request, hole


@compiled
def remove(heap: Heap, request: int) -> None:
    heap.count -= 1
    if heap.position[request] < heap.count:
        sift(heap, heap.position[request], heap.time[heap.count], heap.request[heap.count])
