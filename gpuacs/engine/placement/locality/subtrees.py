"""How much of a clique each subtree can take, and dividing a request among subtrees by that."""

from gpuacs.engine.booking import spare
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import is_allowed
from gpuacs.engine.placement.locality import clique
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

FreeAndLimit = tuple[FreeResources, FreeResources]
HEIGHT_BITS = 56  # a holder's height counts before its room
ENOUGH = 1024  # subtrees, after which the first child that takes all ends a search


@compiled
def pods_on(world: World, both: FreeAndLimit, request: int, server: int, end: int) -> int:
    """Return the size of the largest clique, of the pods before `end`, that fits on a server."""
    plan, (view, limit) = world.scratch.plan, both
    cpu = min(view.cpu[server], limit.cpu[server])
    ram = min(view.ram[server], limit.ram[server])
    gpu = min(view.seen.gpu[server], limit.seen.gpu[server])
    low, high = 0, plan.size
    while (plan.cpu[high] <= cpu) & (plan.ram[high] <= ram) & (plan.gpu[high] <= gpu):
        if high == end - plan.start:
            return high
        clique.enlarge(world, request, end)
        low, high = high, high + 1
    while low + 1 < high:
        size = (low + high) >> 1
        if (plan.cpu[size] <= cpu) & (plan.ram[size] <= ram) & (plan.gpu[size] <= gpu):
            low = size
        else:
            high = size
    return low


@compiled
def uplink(world: World, both: FreeAndLimit, subtree: int) -> int:
    """Return the free bandwidth out of a subtree, or NEVER if it has no uplink, as in BCube."""
    tree, (view, limit), server = world.hierarchy, both, world.hierarchy.server[subtree]
    credit = view.credit * world.scratch.plan.overbooks
    if world.scratch.plan.detours and server != NONE:
        return max(0, min(view.bandwidth[server], limit.bandwidth[server]) + credit)
    first, end, free = tree.first_uplink[subtree], tree.first_uplink[subtree + 1], 0
    for index in range(first, end):
        left = spare(view, limit, tree.uplinks[index])
        free += left - view.credit if left >= 0 else 0  # or else it is down
    return max(0, free + credit) if first < end else NEVER


@compiled
def carried(world: World, request: int, most: int, free: int, end: int) -> int:
    """Return the size of the largest clique, up to `most`, whose cut fits in `free`.

    A smaller clique's cut may not fit.
    """
    plan, size = world.scratch.plan, min(most, end - world.scratch.plan.start)
    while plan.size < size:
        clique.enlarge(world, request, end)
    while plan.cut[size] > free:
        size -= 1
    return size


@compiled
def best_child(
    world: World, both: FreeAndLimit, request: int, parent: int, end: int
) -> tuple[int, int]:
    """Return the unused child that takes the most of the pods before `end`, and how many.

    If several take them all, it is the one with the lowest and then the fullest subtree that does,
    which leaves whole subtrees for large requests. Other ties go to the freest uplink.
    """
    tree, plan, wanted = world.hierarchy, world.scratch.plan, end - world.scratch.plan.start
    best, most, least = NONE, 0, NEVER
    for subtree in range(tree.first[parent], parent):
        server, above, room = tree.server[subtree], tree.parent[subtree], plan.room[subtree]
        holder, plan.room[subtree], plan.holder[subtree] = plan.holder[subtree], 0, NEVER
        if server != NONE and not plan.taken[server] and is_allowed(world, server):
            room = pods_on(world, both, request, server, end)
        if room == 0 or plan.used[subtree]:
            continue
        free = uplink(world, both, subtree)
        takes, cost = carried(world, request, room, free, end), -free
        plan.room[above] += takes
        if takes == wanted:
            left = room if server == NONE else int(both[0].seen.cpu.values[server])
            cost = min(holder, (int(tree.height[subtree]) << HEIGHT_BITS) + left)
            plan.holder[above] = min(plan.holder[above], cost)
        if above == parent and (takes > most or (takes == most > 0 and cost < least)):
            best, most, least = subtree, takes, cost
        if above == parent and most == wanted and subtree - tree.first[parent] > ENOUGH:
            break
    if plan.start == 0 and plan.room[parent] < wanted:  # not even all together have room
        best, most = NONE, 0
    plan.room[parent], plan.holder[parent] = 0, NEVER
    if 0 < plan.size == most < wanted:  # the next clique is to begin beside this one
        clique.enlarge(world, request, end)
    clique.disband(world)
    return best, most


@hook(Part.LOCALITY_SUBTREES)
def divide(world: World, both: FreeAndLimit, request: int, pods: int) -> bool:
    """Give each pod a server in `plan.server`, from the root down, or return False."""
    tree, plan, root = world.hierarchy, world.scratch.plan, world.hierarchy.count - 1
    for subtree in range(tree.count):
        plan.used[subtree], plan.room[subtree], plan.holder[subtree] = 0, 0, NEVER
    for server in range(world.cluster.servers):
        plan.taken[server] = 0
    for pod in range(pods):
        plan.order[pod] = plan.place[pod] = pod
    while tree.first[root - 1] == tree.first[root] and tree.server[root - 1] == NONE:
        root -= 1  # to its only child
    subtree, plan.start, plan.end[root] = root, 0, pods
    while plan.start < pods:
        child, takes = NONE, 0
        if plan.start < plan.end[subtree]:
            child, takes = best_child(world, both, request, subtree, int(plan.end[subtree]))
        if (child == NONE and subtree == root) or world.done:
            return False
        if child == NONE:
            subtree = int(tree.parent[subtree])
            continue
        plan.used[child], plan.end[child] = 1, plan.start + takes
        if tree.server[child] == NONE:
            subtree = child
        else:
            for place in range(plan.start, plan.start + takes):
                plan.server[plan.order[place]] = tree.server[child]
            plan.taken[tree.server[child]], plan.start = 1, plan.start + takes
    return True
