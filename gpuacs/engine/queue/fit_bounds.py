"""Tests that a waiting request, or any of a set of them, must pass to be placed in what is free.

A set is summarised by its least demands. Those can come from different requests, and a long queue
keeps just the requests that are small in one way and large in another. So for the scarcest resource
there is also a table: how much the roomiest server must have free for some request to fit, by
classes of what the next server has free and of the time left before EASY's reservation.
"""

import numpy as np

from gpuacs.engine.codes import NEVER, TOP, Resource
from gpuacs.engine.language import Int64s, compiled, inlined
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

RESOURCES = 3
CLASSES = 16
TOTAL, LARGEST = 0, RESOURCES  # a summary has these for each resource, of requests or of room
SUMMARY = 2 * RESOURCES
SECOND, SECOND_CLASS, TIME_CLASS = range(SUMMARY, SUMMARY + 3)  # room has these as well
NOW, LASTING = 0, SUMMARY + 3  # the room there is now; and that beside the reservation


@compiled
def class_of(bounds: Int64s, value: int) -> int:
    """Return the first class whose upper bound is at least the value."""
    below = 0
    for index in range(CLASSES - 1):
        below += int(bounds[index] < value)
    return below


@inlined
@compiled
def pod_sizes(world: World, request: int, resource: int) -> tuple[int, int, int]:
    """Return the sum, the largest and the second largest of a request's pods' minimums."""
    requests = world.requests
    amounts = requests.cpu.pod_min if resource == Resource.CPU else requests.ram.pod_min
    amounts = requests.pod_gpu if resource == Resource.GPU else amounts
    total = largest = second = 0
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        second = max(second, min(largest, amounts[pod]))
        total, largest = total + amounts[pod], max(largest, amounts[pod])
    return total, largest, second


@compiled
def survey(world: World, limit: FreeResources, room: int) -> None:
    """Summarise what is free both now and in `limit`, into the index's entry for `room`."""
    live, free, scarce = world.live, world.queue_index.free, world.index_settings.scarce
    cpu = ram = gpu = largest = second = 0
    # One more than a ranking scans, since the two roomiest servers may both be unused.
    for server in range(min(max(live.seen.count, limit.seen.count) + 1, world.cluster.servers)):
        own_cpu = min(live.cpu[server], limit.cpu[server])
        own_ram = min(live.ram[server], limit.ram[server])
        own_gpu = int(min(live.seen.gpu[server], limit.seen.gpu[server]))
        cpu, ram, gpu = max(cpu, own_cpu), max(ram, own_ram), max(gpu, own_gpu)
        amount = (
            own_cpu if scarce == Resource.CPU else own_ram if scarce == Resource.RAM else own_gpu
        )
        largest, second = max(largest, amount), max(second, min(largest, amount))
    free[room + LARGEST + Resource.CPU], free[room + LARGEST + Resource.RAM] = cpu, ram
    free[room + LARGEST + Resource.GPU], free[room + SECOND] = gpu, second
    free[room + TOTAL + Resource.CPU] = min(live.total_cpu, limit.total_cpu)
    free[room + TOTAL + Resource.RAM] = min(live.total_ram, limit.total_ram)
    free[room + TOTAL + Resource.GPU] = min(live.total_gpu, limit.total_gpu)
    free[room + SECOND_CLASS] = class_of(world.index_settings.second_bounds, second)
    time_left = NEVER if room == LASTING else world.backfill.shadow_time - world.now
    time_class = class_of(world.index_settings.time_bounds, time_left)
    free[room + TIME_CLASS] = min(time_class, world.index_settings.time_classes - 1)


@compiled
def request_may_fit(world: World, request: int) -> bool:
    """Whether a request passes the tests.

    Its two largest pods need two servers with room, or one with room for both.
    """
    free, outlasts = world.queue_index.free, world.now + world.requests.walltime[request]
    room = LASTING if outlasts > world.backfill.shadow_time else NOW
    for resource in range(RESOURCES):
        total, largest, second = pod_sizes(world, request, resource)
        together = resource == world.index_settings.scarce and second > free[room + SECOND]
        largest += second if together else 0
        if (total > free[room + TOTAL + resource]) | (largest > free[room + LARGEST + resource]):
            return False
    return True


@compiled
def table_size(world: World) -> int:
    return world.index_settings.time_classes * CLASSES


@compiled
def some_fit(world: World, summary: int, room: int) -> bool:
    """Whether some request of a summarised set may fit in the given room."""
    queue_index, free = world.queue_index, world.queue_index.free
    index_settings = world.index_settings
    cell = free[room + TIME_CLASS] * CLASSES + free[room + SECOND_CLASS]
    roomiest = free[room + LARGEST + index_settings.scarce] >> index_settings.shift
    fits = queue_index.tables[summary * table_size(world) + cell] <= roomiest
    for index in range(SUMMARY):
        fits &= queue_index.least[summary * SUMMARY + index] <= free[room + index]
    return fits


@compiled
def set_may_fit(world: World, summary: int) -> bool:
    """Whether some request of a set may fit, before EASY's reservation or beside it."""
    return some_fit(world, summary, NOW) or (
        world.backfill.shadow_time != NEVER and some_fit(world, summary, LASTING)
    )


@compiled
def clear(world: World, summary: int) -> None:
    for index in range(summary * SUMMARY, (summary + 1) * SUMMARY):
        world.queue_index.least[index] = NEVER
    for cell in range(summary * table_size(world), (summary + 1) * table_size(world)):
        world.queue_index.tables[cell] = TOP


@compiled
def add_request(world: World, summary: int, request: int) -> None:
    """Add a request to a summary, in the row of its own walltime. Call `spread` afterwards."""
    index_settings, least = world.index_settings, world.queue_index.least
    tables = world.queue_index.tables
    row = min(
        class_of(index_settings.time_bounds, world.requests.walltime[request]),
        index_settings.time_classes - 1,
    )
    first = summary * table_size(world) + row * CLASSES
    for resource in range(RESOURCES):
        total, largest, second = pod_sizes(world, request, resource)
        at = summary * SUMMARY + resource
        least[at + TOTAL] = min(least[at + TOTAL], total)
        least[at + LARGEST] = min(least[at + LARGEST], largest)
        if resource == index_settings.scarce:
            apart = np.int32(largest >> index_settings.shift)
            together = np.int32(largest + second >> index_settings.shift)
            parting = class_of(index_settings.second_bounds, second)
            for column in range(CLASSES):
                tables[first + column] = min(
                    tables[first + column], together if column < parting else apart
                )


@compiled
def spread(world: World, summary: int) -> None:
    """Let each row of a summary's table include the requests of the rows of shorter times."""
    tables, first = world.queue_index.tables, summary * table_size(world)
    for cell in range(first + CLASSES, first + table_size(world)):
        tables[cell] = min(tables[cell], tables[cell - CLASSES])


@compiled
def add_set(world: World, summary: int, other: int) -> None:
    """Merge another summary into this one."""
    least, tables, size = world.queue_index.least, world.queue_index.tables, table_size(world)
    for index in range(SUMMARY):
        least[summary * SUMMARY + index] = min(
            least[summary * SUMMARY + index], least[other * SUMMARY + index]
        )
    for cell in range(size):
        tables[summary * size + cell] = min(
            tables[summary * size + cell], tables[other * size + cell]
        )
