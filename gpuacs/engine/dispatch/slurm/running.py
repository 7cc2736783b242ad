"""What Slurm knows of its running jobs: which nodes they leave free, and when they will end."""

from gpuacs.engine.bitmaps import put
from gpuacs.engine.codes import NONE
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
    running.listed_for = NONE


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
