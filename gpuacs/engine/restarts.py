"""What an attempt is made of: a restart, and then work with checkpoints between its pieces.

All three are in microseconds at full speed, so whatever slows a request slows them alike.
"""

from gpuacs.engine.codes import END_OF_TIME, Cause, Preempted
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.world import World

MOST_FRUITLESS = 1000  # failures in a row, after which a request is taken never to finish


@compiled
def interval_of(world: World, request: int) -> int:
    restarts = world.restarts
    return int(restarts.interval[request]) if restarts.has_intervals else 0


@compiled
def checkpoints_left(world: World, request: int) -> int:
    """Return how many checkpoints the rest of a request's work has. None follows its end."""
    interval = interval_of(world, request)
    rest = world.requests.runtime[request] - world.restarts.saved[request]
    return int((rest - 1) // interval) if interval > 0 and rest > 0 else 0


@hook(Part.RESTARTS)
def plan_attempt(world: World, request: int) -> int:
    """Return the length of the attempt that starts now. Its walltime bounds it."""
    restarts, requests = world.restarts, world.requests
    checkpoints = min(checkpoints_left(world, request), END_OF_TIME // max(restarts.cost, 1))
    length = restarts.owed[request] + requests.runtime[request] - restarts.saved[request]
    length += checkpoints * restarts.cost
    restarts.length[request] = min(length, requests.walltime[request] + restarts.overtime)
    return int(restarts.length[request])


@hook(Part.RESTARTS)
def end_attempt(world: World, request: int, cause: int) -> None:
    """Log how an attempt was spent, and keep the work that it has saved."""
    restarts, log, row = world.restarts, world.logs.details, world.logs.details.count
    length = restarts.length[request] - world.progress.left[request]
    if is_elastic(world, request):  # its work has no fixed length, and is never saved
        length = world.now - world.logs.attempts.start[row]
    restarting, interval = min(length, restarts.owed[request]), interval_of(world, request)
    planned = checkpoints_left(world, request)
    done = min(planned, (length - restarting) // max(interval + restarts.cost, 1))
    rest = length - restarting - done * (interval + restarts.cost)
    worked = done * interval + (min(rest, interval) if done < planned else rest)
    is_suspended = cause == Cause.PREEMPTED and world.preemption.is_used != 0
    is_suspended = is_suspended and world.preemption.mode[request] == Preempted.SUSPEND
    kept = worked if cause <= Cause.OVERRUN or is_suspended else done * interval
    log.order[row], log.booked[row] = (
        world.schedule.order[request],
        world.schedule.decided_at[request],
    )
    log.length[row], log.restarting[row], log.kept[row] = length, restarting, kept
    log.checkpointing[row], log.count = length - restarting - worked, row + 1
    restarts.saved[request] += kept
    restarts.served[request] += world.now - world.schedule.decided_at[request]
    restarts.owed[request] = restarts.resume if is_suspended else restarts.restart
    restarts.fruitless[request] = (
        0 if kept else restarts.fruitless[request] + (cause == Cause.FAILED)
    )


@compiled
def is_hopeless(world: World, request: int) -> bool:
    return bool(world.restarts.fruitless[request] >= MOST_FRUITLESS)


@compiled
def is_cut_short(world: World, request: int) -> bool:
    """Whether a request that has reached the end of its last attempt had work left."""
    requests = world.requests
    if world.restarts.is_used and not is_elastic(world, request):
        return bool(world.restarts.saved[request] < requests.runtime[request])
    return bool(requests.runtime[request] > requests.duration[request])
