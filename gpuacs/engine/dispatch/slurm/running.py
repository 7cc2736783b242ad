"""What Slurm knows of its running jobs: which nodes they leave free, and when they will end."""

from gpuacs.engine.bitmaps import WORD_BITS, bit_of, put
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import whole_seconds
from gpuacs.engine.world import World


@compiled
def note_nodes(world: World, request: int) -> None:
    """Bring the sets of idle and shared nodes up to date, for the nodes of one request."""
    running, live, first_pod = world.passes.running, world.live, world.requests.first_pod
    for pod in range(first_pod[request], first_pod[request + 1]):
        node = int(world.allocations.server[pod])
        is_idle = live.seen.pods.values[node] == 0
        put(running.idle, node, is_idle)
        put(running.shared, node, not is_idle and live.cpu[node] > 0)
    running.is_listed = 0


@hook(Part.SLURM)
def add_started(world: World, request: int) -> None:
    running, place = world.passes.running, world.passes.running.count
    end = whole_seconds(world, world.now) + world.requests.walltime[request]
    while place > 0 and running.end[place - 1] > end:
        running.end[place], running.request[place] = (
            running.end[place - 1],
            running.request[place - 1],
        )
        place -= 1
    running.end[place], running.request[place] = end, request
    running.count += 1
    note_nodes(world, request)


@hook(Part.SLURM)
def remove_stopped(world: World, request: int) -> None:
    running, place = world.passes.running, 0
    while running.request[place] != request:
        place += 1
    running.count -= 1
    for later in range(place, running.count):
        running.end[later], running.request[later] = (
            running.end[later + 1],
            running.request[later + 1],
        )
    note_nodes(world, request)


@compiled
def list_pod(world: World, pod: int, entry: int, may_join: bool) -> int:
    """List the release of a pod's node, in the last entry if it can. Return the next entry."""
    running, live, allocations = world.passes.running, world.live, world.allocations
    node = int(allocations.server[pod])
    word, left, before = node >> WORD_BITS, int(running.pods_left[node]), NONE
    if left == 0:
        left = int(live.seen.pods.values[node])
    else:
        before = int(running.last_entry[node])
    running.pods_left[node] = left - 1
    if left == 1:
        if may_join and running.word[entry - 1] == word and running.cpu[entry - 1] == NEVER:
            running.bits[entry - 1] |= bit_of(node)
            return entry
        running.cpu[entry] = running.ram[entry] = running.gpu[entry] = NEVER
    else:
        cpu, ram, gpu = live.cpu[node], live.ram[node], int(live.seen.gpu[node])
        if before != NONE:
            cpu, ram, gpu = running.cpu[before], running.ram[before], running.gpu[before]
        running.cpu[entry], running.ram[entry] = (
            cpu + allocations.cpu[pod],
            ram + allocations.ram[pod],
        )
        running.gpu[entry], running.last_entry[node] = gpu + world.requests.pod_gpu[pod], entry
    running.word[entry], running.bits[entry] = word, bit_of(node)
    return entry + 1


@compiled
def list_releases(world: World) -> None:
    """List what each running job will release, if they all end at their limits."""
    running, first_pod, entry = world.passes.running, world.requests.first_pod, 0
    for place in range(running.count):
        request, running.first_entry[place] = running.request[place], entry
        for pod in range(first_pod[request], first_pod[request + 1]):
            entry = list_pod(world, pod, entry, pod > first_pod[request])
    running.first_entry[running.count], running.is_listed = entry, 1
