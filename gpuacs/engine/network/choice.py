"""How a switch chooses among equal next hops under `ecmp` and `dmodk`, which ignore the load."""

from gpuacs.engine.codes import NEVER, Routing, Stream
from gpuacs.engine.failures import mixed
from gpuacs.engine.language import compiled
from gpuacs.engine.setup.generator import STREAM_WORDS
from gpuacs.engine.world import World


@compiled
def next_hop(world: World, link: int, switch: int, spread: int, count: int) -> int:
    """Return which of so many next hops a link takes.

    `spread` is its target, divided by the numbers of next hops that it has chosen among so far.
    """
    if world.policy.routing == Routing.DMODK:
        return spread % count
    salt = mixed(int(world.setup.streams[STREAM_WORDS * Stream.SERVER]), switch)
    return (mixed(salt, link) & NEVER) % count
