"""What a host that makes the passes calls. Each call does all that it can, since calls are slow."""

from gpuacs.engine.codes import NONE, Command, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.loop import advance
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import pinned_server, servers_of
from gpuacs.engine.world import World

COMMAND_BITS = 3
STEPS = 4  # more than any command takes


@compiled
def give(world: World, command: int, request: int) -> None:
    """Leave a command for the loop, which has stopped to ask for one."""
    world.host.command, world.host.request, world.done = command, request, Stop.NOT_YET


@compiled
def swap_pins(world: World, request: int) -> None:
    """Pin a request's pods to `host.servers`, or on a second call put their own pins back."""
    host, pinned, first = world.host, world.requests.pinned, int(world.requests.first_pod[request])
    for pod in range(first, world.requests.first_pod[request + 1]):
        pinned[pod], host.servers[pod - first] = host.servers[pod - first], pinned[pod]
    host.is_pinning = 1 - host.is_pinning


@compiled
def may_take(world: World, request: int, pod: int, server: int) -> bool:
    """Whether a server is one of the request's tenant's, and the pod is fixed to no other."""
    first, end = servers_of(world, request)
    fixed = pinned_server(world, pod)
    return (first <= server) & (server < end) & ((fixed == NONE) | (fixed == server))


@compiled
def give_servers(world: World, request: int) -> None:
    """Leave the command to start a request on `host.servers`, unless it may not take them."""
    first, may_take_all = int(world.requests.first_pod[request]), True
    for pod in range(first, world.requests.first_pod[request + 1]):
        may_take_all &= may_take(world, request, pod, int(world.host.servers[pod - first]))
    if may_take_all:
        swap_pins(world, request)
        give(world, Command.START, request)


@hook(Part.STEPPING)
def resume(world: World, _: int) -> None:
    """Run until the loop stops. If a log is full, the host makes it longer and calls this again."""
    while not world.done:
        advance(world, STEPS)
    if world.host.is_pinning and world.done != Stop.LOG_FULL:
        swap_pins(world, world.host.request)


@hook(Part.STEPPING)
def obey(world: World, word: int) -> None:
    """Carry out a command. The word has the command in its low bits, and its request above."""
    command, request = word & ((1 << COMMAND_BITS) - 1), word >> COMMAND_BITS
    if command == Command.START_ON:
        give_servers(world, request)
    else:
        give(world, command, request)
    resume(world, 0)


@hook(Part.STEPPING)
def list_waiting(world: World, _: int) -> None:
    """Write the waiting requests to `host.waiting`, in queue order."""
    queue, request = world.queue, world.queue.end
    for place in range(queue.length):
        world.host.waiting[place] = request = int(queue.after[request])
