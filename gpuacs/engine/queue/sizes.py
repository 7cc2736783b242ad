"""The sizes that the queue's index compares: those of each waiting request, and of the room.

Amounts are shifted into 32 bits, as for scores. Both sides are rounded down, so a request that fits
never looks too large. The scarcest resource has more sizes than the others.
"""

import numpy as np

from gpuacs.engine.codes import NEVER, TOP, Resource
from gpuacs.engine.language import Int64s, compiled
from gpuacs.engine.queue.waiting import WORD_BITS, WORD_MASK
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

RESOURCES = 3
CLASSES = 16  # of cuts
TIME_SHIFT = 20  # to about a second
TOTAL, LARGEST = 0, RESOURCES  # these two begin a size for each resource
SECOND, TIME, SECOND_CLASS, TIME_CLASS, SMALLEST, CUT_CLASS, OWNER = range(6, 13)
SIZES = OWNER + 1  # of a request
# The room has a request's first sizes. Then, for each class of cut, it has the most and the second
# most that are free on the servers whose own cables could carry such a cut.
MOST, NEXT_MOST = SMALLEST, SMALLEST + CLASSES
NOW, LASTING = 0, NEXT_MOST + CLASSES  # the room there is now; and that beside EASY's reservation


@compiled
def class_of(bounds: Int64s, classes: int, value: int) -> int:
    """Return the first class whose upper bound is at least the value."""
    below = 0
    while classes > 1:  # a power of two
        classes >>= 1
        below += classes if bounds[below + classes - 1] < value else 0
    return below


@compiled
def shifted(world: World, resource: int, amount: int) -> np.int32:
    scale = world.cluster.scale
    shift = scale.cpu_shift if resource == Resource.CPU else scale.ram_shift
    return np.int32(min(amount >> (scale.gpu_shift if resource == Resource.GPU else shift), TOP))


@compiled
def at(rank: int, size: int) -> int:
    """Return where a rank's size is kept. The ranks of a word of the queue lie side by side."""
    return (((rank >> WORD_BITS) * SIZES + size) << WORD_BITS) + (rank & WORD_MASK)


@compiled
def least_cut(world: World, request: int) -> int:
    """Return some traffic that at least leaves each of a request's servers, if it has several.

    However the pods are divided, the first that is apart from pod 0 is apart from all before it.
    """
    requests, traffic = world.requests, world.queue_index.traffic
    first = int(requests.first_pod[request])
    pods, least = int(requests.first_pod[request + 1]) - first, NEVER
    for pod in range(pods):
        traffic[pod] = 0
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        source, target = int(requests.link_source[link]), int(requests.link_target[link])
        traffic[max(source, target) - first] += requests.link_min[link] * (source != target)
    for pod in range(1, pods):
        least = min(least, traffic[pod])
    return 0 if is_elastic(world, request) else least


@compiled
def note_sizes(world: World, rank: int) -> None:
    """Work out the sizes of the request that has a rank."""
    requests, settings, sizes = world.requests, world.index_settings, world.queue_index.sizes
    request = int(world.queue.by_rank[rank])
    for resource in range(RESOURCES):
        amounts = requests.cpu.pod_min if resource == Resource.CPU else requests.ram.pod_min
        amounts = requests.pod_gpu if resource == Resource.GPU else amounts
        total, largest, second, smallest = 0, 0, 0, NEVER
        for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
            second, smallest = max(second, min(largest, amounts[pod])), min(smallest, amounts[pod])
            total, largest = total + amounts[pod], max(largest, amounts[pod])
        sizes[at(rank, TOTAL + resource)] = shifted(world, resource, total)
        sizes[at(rank, LARGEST + resource)] = shifted(world, resource, largest)
        if resource == settings.scarce:
            sizes[at(rank, SECOND)] = shifted(world, resource, second)
            sizes[at(rank, SMALLEST)] = shifted(world, resource, smallest)
            sizes[at(rank, SECOND_CLASS)] = class_of(
                settings.second_bounds, settings.columns, second
            )
    walltime = requests.walltime[request]
    sizes[at(rank, TIME)] = min(walltime >> TIME_SHIFT, TOP)
    sizes[at(rank, TIME_CLASS)] = class_of(settings.time_bounds, settings.rows, walltime)
    sizes[at(rank, CUT_CLASS)] = class_of(settings.cut_bounds, CLASSES, least_cut(world, request))
    sizes[at(rank, OWNER)] = request + 1


@compiled
def update_sizes(world: World, rank: int) -> None:
    """Make sure that a rank has the sizes of its request, which a changing order can replace."""
    if world.queue_index.sizes[at(rank, OWNER)] != world.queue.by_rank[rank] + 1:
        note_sizes(world, rank)


@compiled
def surveyed_servers(world: World, limit: FreeResources) -> int:
    """Return one more than a ranking scans, since the two roomiest servers may both be unused."""
    return min(max(world.live.seen.count, limit.seen.count) + 1, world.cluster.servers)


@compiled
def scarce_on(world: World, limit: FreeResources, server: int) -> int:
    live, scarce = world.live, world.index_settings.scarce
    if scarce == Resource.GPU:
        return int(min(live.seen.gpu[server], limit.seen.gpu[server]))
    if scarce == Resource.RAM:
        return min(live.ram[server], limit.ram[server])
    return min(live.cpu[server], limit.cpu[server])


@compiled
def survey(world: World, limit: FreeResources, room: int) -> None:
    """Find the sizes of what is free both now and in `limit`, as the given room."""
    live, free, settings = world.live, world.queue_index.free, world.index_settings
    cpu = ram = gpu = largest = second = 0
    for server in range(surveyed_servers(world, limit)):
        cpu = max(cpu, min(live.cpu[server], limit.cpu[server]))
        ram = max(ram, min(live.ram[server], limit.ram[server]))
        gpu = max(gpu, int(min(live.seen.gpu[server], limit.seen.gpu[server])))
        amount = scarce_on(world, limit, server)
        largest, second = max(largest, amount), max(second, min(largest, amount))
    free[room + LARGEST + Resource.CPU] = shifted(world, Resource.CPU, cpu)
    free[room + LARGEST + Resource.RAM] = shifted(world, Resource.RAM, ram)
    free[room + LARGEST + Resource.GPU] = shifted(world, Resource.GPU, gpu)
    cpu, ram = min(live.total_cpu, limit.total_cpu), min(live.total_ram, limit.total_ram)
    gpu = min(live.total_gpu, limit.total_gpu)
    free[room + TOTAL + Resource.CPU] = shifted(world, Resource.CPU, max(cpu, 0))
    free[room + TOTAL + Resource.RAM] = shifted(world, Resource.RAM, max(ram, 0))
    free[room + TOTAL + Resource.GPU] = shifted(world, Resource.GPU, max(gpu, 0))
    free[room + SECOND] = shifted(world, settings.scarce, second)
    free[room + SECOND_CLASS] = class_of(settings.second_bounds, settings.columns, second)
    time_left = NEVER if room == LASTING else world.backfill.shadow_time - world.now
    free[room + TIME] = min(time_left >> TIME_SHIFT, TOP)
    free[room + TIME_CLASS] = class_of(settings.time_bounds, settings.rows, time_left)
