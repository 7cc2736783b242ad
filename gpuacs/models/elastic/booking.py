"""Taking and giving back the slots and bandwidth of a placed job."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.models.elastic.placement import first_part, size
from gpuacs.models.elastic.world import World


@compiled
def crossing(world: World, job: int, part: int) -> int:
    """The VMs on the smaller side of a part's link."""
    below = int(world.clusters.below[part])
    return min(below, size(world, job) - below)


@compiled
def can_reserve(world: World, job: int, bandwidth: int) -> bool:
    """Whether a job's links have this much more for each VM."""
    clusters, first = world.clusters, first_part(world, job)
    for part in range(first, first + clusters.parts[job]):
        if crossing(world, job, part) * bandwidth > world.usage.free_bandwidth[clusters.link[part]]:
            return False
    return True


@compiled
def reserve(world: World, job: int, bandwidth: int) -> None:
    """Reserve this much more for each VM. A negative amount is given back."""
    clusters, usage, first = world.clusters, world.usage, first_part(world, job)
    for part in range(first, first + clusters.parts[job]):
        link, amount = clusters.link[part], crossing(world, job, part) * bandwidth
        before, capacity = usage.free_bandwidth[link], world.tree.capacity[link]
        usage.free_bandwidth[link] = before - amount
        usage.reserved += amount
        usage.busy_links += int(before == capacity) - int(before - amount == capacity)


@compiled
def occupy(world: World, job: int, sign: int) -> None:
    """Take a job's slots if the sign is 1, and free them if it is −1."""
    tree, clusters, usage, first = world.tree, world.clusters, world.usage, first_part(world, job)
    for vm in range(world.jobs.first_vm[job], world.jobs.first_vm[job + 1]):
        node = int(world.allocations.server[vm])
        before, slots = usage.free_slots[node], tree.server_slots[node]
        usage.busy_servers += int(before == slots) - int(before - sign == slots)
        while node != NONE:
            usage.free_slots[node] -= sign
            node = int(tree.parent[node])
    for part in range(first, first + clusters.parts[job]):
        usage.sharers[clusters.link[part]] += sign * int(clusters.below[part])
