"""All that a tenant may ask of its provider. It names nodes and pods, and never a host."""

from gpuacs.engine.language import compiled
from gpuacs.models.neighbours.hosts import carry, end_of_pause, log
from gpuacs.models.neighbours.pace import pause
from gpuacs.models.neighbours.world import World

Lease = World  # a tenant only hands it back


@compiled
def accepts(lease: Lease, node: int, cpu: int) -> bool:
    """Whether a move of this much demand to the node would be allowed."""
    host = lease.provider.host_of[node]
    return lease.provider.load[host] + cpu <= lease.provider.capacity[host]


@compiled
def transfer(lease: Lease, pod: int, source: int, target: int) -> int:
    """Carry out an allowed move. Returns when the pod resumes."""
    provider, cpu = lease.provider, int(lease.clusters.demand[pod])
    until = end_of_pause(lease, int(lease.core.allocations.ram[pod]))
    log(lease, pod, source, target, int(provider.host_of[target]), cpu, until)
    carry(lease, pod, source, -1)
    carry(lease, pod, target, 1)
    until = max(until, int(provider.node_resumes[target]))
    provider.held_until[target] = max(provider.held_until[target], until)
    pause(lease.pace, pod, lease.core.now, until)
    return until
