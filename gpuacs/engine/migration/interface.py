"""All that a tenant may ask of its provider. It names nodes and pods, and never a host."""

from gpuacs.engine.language import compiled
from gpuacs.engine.migration.accounting import carry, end_of_pause, log
from gpuacs.engine.slowdown.progress import pause
from gpuacs.engine.world import World


@compiled
def accepts(world: World, node: int, cpu: int) -> bool:
    """Whether a move of this much demand to the node would be allowed."""
    host = world.provider.host_of[node]
    return world.provider.load[host] + cpu <= world.provider.capacity[host]


@compiled
def transfer(world: World, pod: int, source: int, target: int) -> int:
    """Carry out an allowed move, and return when the pod resumes."""
    provider, cpu = world.provider, int(world.nodes.demand[pod])
    until = end_of_pause(world, int(world.allocations.ram[pod]))
    log(world, pod, source, target, int(provider.host_of[target]), cpu, until)
    carry(world, pod, source, -1)
    carry(world, pod, target, 1)
    until = max(until, int(provider.node_resumes[target]))
    pause(world, world.progress.by_host.owner[pod], until)
    return until
