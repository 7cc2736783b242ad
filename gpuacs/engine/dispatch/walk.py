"""The walk along the queue that every dispatch shares, and the table of dispatches."""

from gpuacs.engine.booking import covers
from gpuacs.engine.codes import NONE, Dispatch, Status
from gpuacs.engine.dispatch import reserve
from gpuacs.engine.dispatch.easy import easy, first_to_backfill, limit_for
from gpuacs.engine.dispatch.simple import greedy, immediate, strict
from gpuacs.engine.features import WITH_RESERVE
from gpuacs.engine.language import compiled
from gpuacs.engine.queue import index as queue_index
from gpuacs.engine.world import World


@compiled
def refuse(world: World, request: int, cause: int) -> None:
    """Deal with a request that cannot be placed now."""
    dispatch = world.policy.dispatch
    if dispatch == Dispatch.IMMEDIATE:
        immediate(world, request, cause)
    elif dispatch == Dispatch.GREEDY:
        greedy(world, request)
    elif dispatch == Dispatch.STRICT:
        strict(world, request)
    else:
        easy(world, request)
    is_long = world.queue.length >= world.index_settings.long_queue
    if is_long and cause == Status.NO_SERVER and world.schedule.status[request] == Status.WAITING:
        queue_index.skip_infeasible(world)


@compiled
def next_request(world: World) -> int:
    """The next request of this pass that is worth an attempt, or NONE at the pass's end."""
    if WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
        return reserve.next_newcomer(world)
    queue = world.queue
    while queue.cursor != queue.end:
        if world.backfill.active and queue.length < world.index_settings.long_queue:
            queue.cursor = first_to_backfill(world, queue.cursor)
            if queue.cursor == queue.end:
                break
        request = queue.cursor
        queue.cursor = queue.after[request]
        if covers(world, world.live, request) and covers(world, limit_for(world, request), request):
            return request
        refuse(world, request, Status.NO_SERVER)
    return NONE
