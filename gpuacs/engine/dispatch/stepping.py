"""Passes that the host makes. The engine stops to ask it, carries out a command, and asks again."""

from gpuacs.engine.booking import covers
from gpuacs.engine.codes import NEVER, NONE, Cause, Command, Status, Stop
from gpuacs.engine.lifecycle import reject, stop
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.preemption import evict
from gpuacs.engine.queue.limits import is_blocked
from gpuacs.engine.requests import is_over
from gpuacs.engine.world import World


@hook(Part.STEPPING)
def next_request(world: World) -> int:
    """Carry out the host's command, and return the request to attempt, if any."""
    host = world.host
    command, request, host.command = host.command, host.request, Command.ASK
    if command == Command.START:
        if covers(world, world.live, request) and not is_blocked(world, request):
            return request
    elif command == Command.PREEMPT and world.preemption.is_used:
        evict(world, request)
    elif command == Command.PREEMPT:
        stop(world, request, Cause.PREEMPTED)
    elif command == Command.REJECT:
        reject(world, request, Status.UNPLACEABLE)
    if command != Command.END_PASS and not world.done:
        world.done = Stop.ASKING
    return NONE


@hook(Part.STEPPING)
def wake_time(world: World) -> int:
    """Return the time at which the host wants its next pass, or NEVER."""
    time = world.host.wake_at
    return time if time > world.now and not is_over(world) else NEVER
