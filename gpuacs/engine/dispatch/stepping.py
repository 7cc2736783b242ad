"""Passes that the host makes. The engine stops to ask it, carries out a command, and asks again."""

from gpuacs.engine.codes import NEVER, NONE, Cause, Command, Status, Stop
from gpuacs.engine.lifecycle import reject, stop
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_over
from gpuacs.engine.world import World

COMMAND, REQUEST, WAKE_AT = range(3)  # the words of `host.message`


@hook(Part.STEPPING)
def next_request(world: World) -> int:
    """Carry out the host's command, and return the request to attempt, if any."""
    message = world.host.message
    command, request, message[COMMAND] = message[COMMAND], message[REQUEST], Command.ASK
    if command == Command.START:
        return request
    if command == Command.PREEMPT:
        stop(world, request, Cause.PREEMPTED)
    elif command == Command.REJECT:
        reject(world, request, Status.UNPLACEABLE)
    if command != Command.END_PASS and not world.done:
        world.done = Stop.ASKING
    return NONE


@hook(Part.STEPPING)
def wake_time(world: World) -> int:
    """Return the time at which the host wants its next pass, or NEVER."""
    time = world.host.message[WAKE_AT]
    return time if time > world.now and not is_over(world) else NEVER
