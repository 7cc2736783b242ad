"""A binary heap of running requests, earliest time first."""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled
from gpuacs.engine.world import Running


@compiled
def earliest(heap: Running) -> int:
    return heap.time[0] if heap.count > 0 else NEVER


@compiled
def rise(heap: Running, hole: int, time: int, request: int) -> None:
    """Put an entry in the hole, or as far above it as it belongs."""
    while hole > 0:
        parent = (hole - 1) >> 1
        if heap.time[parent] <= time:
            break
        heap.time[hole], heap.request[hole] = heap.time[parent], heap.request[parent]
        hole = parent
    heap.time[hole], heap.request[hole] = time, request


@compiled
def push(heap: Running, time: int, request: int) -> None:
    heap.count += 1
    rise(heap, heap.count - 1, time, request)


@compiled
def pop(heap: Running) -> int:
    """The hole sinks to a leaf with no branch to mispredict; the last entry rises from there."""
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
