"""Stopping requests so that another fits under its quota, as Kueue's classic preemption does.

A request's quota is the first of its limits. Quotas with a common ancestor lend to each other.
"""

from gpuacs.engine.codes import NONE, Reclaim
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import sort
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.preemption import evict, level_of
from gpuacs.engine.queue.limits import COUNTED, allow, amount_of, count_held
from gpuacs.engine.world import World


@compiled
def quota_of(world: World, request: int) -> int:
    table, kind = world.limits.table, world.limits.table.class_of[request]
    return (
        int(table.listed[table.first[kind]]) if table.first[kind] < table.first[kind + 1] else NONE
    )


@compiled
def root_of(world: World, limit: int) -> int:
    while limit != NONE and world.limits.table.parent[limit] != NONE:
        limit = int(world.limits.table.parent[limit])
    return limit


@compiled
def borrows(world: World, quota: int, request: int, more: int) -> bool:
    """Whether a quota is over its nominal amount of something that the request uses.

    With `more` at 1, the request is first added to it.
    """
    is_over = False
    for counted in range(COUNTED):
        at, amount = quota * COUNTED + counted, amount_of(world, request, counted)
        held = world.limits.held[at] + more * amount
        is_over |= amount > 0 and held > world.limits.table.nominal[at]
    return is_over


@compiled
def list_candidates(world: World, request: int, quota: int) -> int:
    """List those that it may stop: other quotas' first, then the least urgent and the newest."""
    rights, sorting, count = world.limits.table.reclaim[quota], world.scratch.sorting, 0
    is_within = not borrows(world, quota, request, 1)
    for position in range(world.finishes.count):
        other = int(world.finishes.request[position])
        theirs, level = quota_of(world, other), level_of(world, other)
        is_lower = level < level_of(world, request)
        may_stop = theirs == quota and is_lower and rights & Reclaim.OWN_LOWER != 0
        if theirs != quota and is_within and root_of(world, theirs) == root_of(world, quota):
            needed = Reclaim.BORROWED_ANY | (Reclaim.BORROWED_LOWER if is_lower else 0)
            may_stop = rights & needed != 0
        age = world.schedule.starts - int(world.schedule.order[other])
        sorting.items[count], sorting.keys[other] = (
            other,
            (int(theirs == quota) << 62) + (level << 31) + age,
        )
        count += int(may_stop)
    sort(sorting.items, sorting.keys, 0, count)
    return count


@hook(Part.PREEMPTION)
def reclaim_quota(world: World, request: int) -> bool:
    """Stop as few requests as let this one pass its limits. Return whether that was possible."""
    quota, items, taken = quota_of(world, request), world.scratch.sorting.items, 0
    if quota == NONE or world.limits.table.reclaim[quota] & ~Reclaim.BLOCKS == 0:
        return False
    for index in range(list_candidates(world, request, quota)):
        other, theirs = int(items[index]), quota_of(world, items[index])
        if not allow(world, request) and (theirs == quota or borrows(world, theirs, request, 0)):
            count_held(world, other, -1)
            items[taken], taken = other, taken + 1
    is_enough = allow(world, request)
    for index in range(taken - 1, -1, -1):
        count_held(world, items[index], 1)
        if is_enough and not allow(world, request):
            evict(world, items[index])
    return is_enough
