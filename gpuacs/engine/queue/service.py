"""`las`: the request that has had the least service goes first, as in Tiresias (NSDI 2019).

Service is size × the time run. Only the number of thresholds that it has reached counts, so two
requests do not take turns at every instant.
"""

from gpuacs.engine.codes import NEVER, Status
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import size_of
from gpuacs.engine.world import World


@compiled
def time_to(world: World, request: int, threshold: int) -> int:
    """Return how much longer a waiting or running request must run to reach a threshold."""
    size, served = size_of(world, request), int(world.restarts.served[request])
    if world.schedule.status[request] == Status.STARTED:
        served += world.now - world.schedule.decided_at[request]
    return (world.service.thresholds[threshold] + size - 1) // size - served if size else NEVER


@hook(Part.PRIORITIES)
def demotions(world: World, request: int) -> int:
    """Return how many thresholds a request has reached."""
    reached = 0
    while reached < world.service.count and time_to(world, request, reached) <= 0:
        reached += 1
    return reached


@hook(Part.PRIORITIES)
def next_demotion(world: World) -> int:
    """Return when a running request next reaches a threshold, or NEVER."""
    least = NEVER
    for position in range(world.finishes.count):
        request = int(world.finishes.request[position])
        reached = demotions(world, request)
        least = min(
            least, time_to(world, request, reached) if reached < world.service.count else NEVER
        )
    return NEVER if least == NEVER else world.now + least
