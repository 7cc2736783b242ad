"""An elastic job's bandwidth: a cable with m of its N VMs below it carries min(m, N − m) × B."""

from gpuacs.engine.booking import book_crossings, first_crossing, smaller_side, spare
from gpuacs.engine.codes import NONE, Dispatch
from gpuacs.engine.language import compiled, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World


@compiled
def reservation_of(world: World, job: int) -> int:
    """Return what a job reserves for each VM, at its present option."""
    shares = world.policy.dispatch == Dispatch.PSP
    return 0 if shares else world.options.bandwidth[world.schedule.option[job]]


@hook(Part.VIRTUAL_CLUSTERS)
def can_reserve(
    world: World, view: FreeResources, limit: FreeResources, job: int, bandwidth: int
) -> bool:
    """Whether the cables that a job crosses have this much more for each VM."""
    allocations, first = world.allocations, first_crossing(world, job)
    for crossing in range(first, first + allocations.crossings[job]):
        free = spare(view, limit, allocations.crossed[crossing])
        if smaller_side(world, allocations, job, crossing) * bandwidth > free:
            return False
    return True


@compiled
def find_crossings(world: World, job: int) -> None:
    """List the cables between the servers that a job's VMs have."""
    allocations, below, parent = world.allocations, world.scratch.subtrees.below, world.tree.parent
    first_vm, end_vm = world.requests.first_pod[job], world.requests.first_pod[job + 1]
    for vm in range(first_vm, end_vm):
        node = allocations.server[vm]
        while node != NONE:
            below[node] += 1
            node = parent[node]
    first = end = first_crossing(world, job)
    for vm in range(first_vm, end_vm):
        node = allocations.server[vm]
        while node != NONE and below[node] > 0:
            if below[node] < end_vm - first_vm:
                allocations.crossed[end], allocations.below[end] = node, below[node]
                end += 1
            below[node] = 0
            node = parent[node]
    allocations.crossings[job] = end - first


@compiled
def claim_crossings(world: World, view: FreeResources, limit: FreeResources, job: int) -> None:
    """Book a job's bandwidth on the cables between its VMs, in both the view and the limit."""
    bandwidth = world.allocations.vm_bandwidth[job] = reservation_of(world, job)
    book_crossings(world, view, world.allocations, job, bandwidth)
    if not same(view, limit):
        book_crossings(world, limit, world.allocations, job, bandwidth)
