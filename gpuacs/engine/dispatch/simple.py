"""The dispatch policies that keep no state."""

from gpuacs.engine.codes import Status
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.world import World


@compiled
def immediate(world: World, request: int, cause: int) -> None:
    reject(world, request, cause)


@compiled
def greedy(world: World, request: int) -> None:
    """The request waits and the pass goes on, unless there is nothing to wait for."""
    if world.finishes.count == 0:
        reject(world, request, Status.UNPLACEABLE)


@compiled
def strict(world: World, request: int) -> None:
    """The request waits and so do all behind it, unless there is nothing to wait for."""
    if world.finishes.count == 0:
        reject(world, request, Status.UNPLACEABLE)
    else:
        world.queue.cursor = world.queue.end
