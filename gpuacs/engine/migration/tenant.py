"""The tenant's side of a migration: the paper's requestUserMigration."""

from gpuacs.engine.booking import book_pod
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.dispatch import plans
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import link, unlink
from gpuacs.engine.migration.interface import accepts, transfer
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import has_extras
from gpuacs.engine.slowdown.interference import add_resident
from gpuacs.engine.world import World


@compiled
def is_smaller(world: World, pod: int, other: int) -> bool:
    grant, others = world.allocations.cpu[pod], world.allocations.cpu[other]
    return (grant < others) | ((grant == others) & (pod < other))


@compiled
def next_smallest(world: World, node: int, last: int) -> int:
    """Return a node's next pod after `last`, by grant and then number, of those that can move."""
    nodes, best = world.nodes, NONE
    pod = int(nodes.residents.first[node])
    while pod != NONE:
        is_movable = nodes.demand[pod] > 0 and nodes.resumes[pod] <= world.now
        is_later = last == NONE or is_smaller(world, last, pod)
        if is_movable and is_later and (best == NONE or is_smaller(world, pod, best)):
            best = pod
        pod = int(nodes.residents.after[pod])
    return best


@compiled
def best_fit_node(world: World, node: int, pod: int) -> int:
    """Return the tenant's other node with the least CPU left that takes the pod, or NONE."""
    live, allocations, best, least = world.live, world.allocations, NONE, NEVER
    cpu, ram, gpu = allocations.cpu[pod], allocations.ram[pod], world.requests.pod_gpu[pod]
    first = node - node % world.tenants.servers
    for other in range(first, first + world.tenants.servers):
        if cpu <= live.cpu[other] < least and other != node:
            has_room = live.ram[other] >= ram and live.seen.gpu[other] >= gpu
            is_up = world.outages.servers_down == 0 or world.outages.down[other] == 0
            suits = has_room and is_up and has_extras(world, other, pod)
            if suits and accepts(world, other, int(world.nodes.demand[pod])):
                best, least = other, int(live.cpu[other])
    return best


@compiled
def needs_no_less(world: World, pod: int, other: int) -> bool:
    """Whether a pod needs at least as much as an earlier one, whose grant is no greater."""
    return (
        world.nodes.demand[pod] >= world.nodes.demand[other]
        and world.allocations.ram[pod] >= world.allocations.ram[other]
        and world.requests.pod_gpu[pod] >= world.requests.pod_gpu[other]
        and (world.extras.count == 0 or world.extras.kind_of[pod] == world.extras.kind_of[other])
    )


@compiled
def hold(world: World, pod: int, sign: int) -> None:
    """Book a pod on its node and make it a resident, or with a sign of -1 undo that."""
    book_pod(world, world.live, world.allocations, pod, sign)
    if world.interference.classes > 0:
        add_resident(world, pod, sign)


@compiled
def move(world: World, pod: int, target: int) -> None:
    """Move a pod to another node of its tenant."""
    source, request = int(world.allocations.server[pod]), int(world.progress.by_host.owner[pod])
    world.nodes.resumes[pod] = transfer(world, pod, source, target)
    plans.release(world, request, False)
    hold(world, pod, -1)
    unlink(world.nodes.residents, source, pod)
    world.allocations.server[pod] = target
    link(world.nodes.residents, target, pod)
    hold(world, pod, 1)
    plans.restore(world, request)


@hook(Part.POD_MIGRATION)
def request_migration(world: World, node: int, cpu: int) -> int:
    """Move pods off a node until this much CPU is shed, and return how much was."""
    shed, pod, stuck = 0, NONE, NONE
    while shed < cpu:
        pod = next_smallest(world, node, pod)
        if pod == NONE:
            break
        if stuck == NONE or not needs_no_less(world, pod, stuck):
            target = best_fit_node(world, node, pod)
            if target == NONE:
                stuck = pod
            else:
                move(world, pod, target)
                shed += int(world.nodes.demand[pod])
    return shed
