"""Ranking in two stages: the groups, and then the members of the best one that has room."""

from gpuacs.engine.codes import NONE, Placement, ThreadGroup
from gpuacs.engine.language import compiled, float_bits, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.criteria import copy_server, sum_squares
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.placement.ranking import UNFIT, first_with, score, select_likely
from gpuacs.engine.requests import has_ranges, tenant_of
from gpuacs.engine.state.resources import JOURNAL, FreeResources
from gpuacs.engine.state.scratch import STALE
from gpuacs.engine.threads import is_leader, meet, share
from gpuacs.engine.world import World


@compiled
def add_up(world: World, view: FreeResources, group: int) -> None:
    """Sum the free resources of a group's members."""
    groups, seen = world.groups, world.scratch.groups
    cpu = ram = gpu = pods = bandwidth = 0
    for member in range(groups.first_member[group], groups.first_member[group + 1]):
        server = groups.members[member]
        cpu, ram = cpu + view.cpu[server], ram + view.ram[server]
        gpu, pods = gpu + int(view.seen.gpu[server]), pods + int(view.seen.pods.values[server])
        bandwidth += view.bandwidth[server]
    seen.cpu.values[group] = cpu >> groups.scale.cpu_shift
    seen.ram.values[group] = ram >> groups.scale.ram_shift
    seen.bandwidth.values[group] = bandwidth >> groups.scale.bandwidth_shift
    seen.gpu[group], seen.pods.values[group] = gpu >> groups.scale.gpu_shift, pods


@compiled
def changed_group(world: World, view: FreeResources, back: int) -> int:
    """Return the group of the server that changed so many changes before the last."""
    return world.groups.of_server[view.journal[(view.changes - 1 - back) & (JOURNAL - 1)]]


@compiled
def survey_groups(world: World, view: FreeResources, threads: ThreadGroup) -> None:
    """Update the groups' sums. For the live view, only the groups that changed are summed."""
    scratch, is_live = world.scratch, same(view, world.live)
    unseen = view.changes - scratch.group_changes
    if is_live and unseen <= min(JOURNAL, world.groups.count):
        for back in share(unseen, threads):
            group, is_last = changed_group(world, view, back), True
            for later in range(back if thread_count() > 1 else 0):  # one thread writes each group
                is_last &= changed_group(world, view, later) != group
            if is_last:
                add_up(world, view, group)
    else:
        for group in share(world.groups.count, threads):
            add_up(world, view, group)
    sum_squares(scratch.groups, threads)
    if is_leader():
        scratch.group_changes = view.changes if is_live else STALE


@compiled
def any_room(world: World, view: FreeResources, limit: FreeResources, group: int, pod: int) -> bool:
    """Whether some member of a group is feasible for the pod."""
    groups, member = world.groups, int(world.groups.first_member[group])
    while member < groups.first_member[group + 1]:
        if is_feasible(world, view, limit, groups.members[member], pod):
            return True
        member += 1
    return False


@compiled
def best_group(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> int:
    """Return the best-scoring group that has a feasible member, or NONE."""
    scratch, mine = world.scratch, UNFIT
    score(world, scratch.groups, world.groups.scale, pod, threads)
    likely = select_likely(world, scratch.groups, world.groups.scale, pod, threads)
    if likely == NONE or any_room(world, view, limit, likely, pod):
        return likely
    for group in share(world.groups.count, threads):
        if not any_room(world, view, limit, group, pod):
            scratch.masked_score[group] = UNFIT
        mine = max(mine, scratch.masked_score[group])
    return first_with(world, mine, 0, world.groups.count, threads)


@compiled
def best_member(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    group: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Rank a group's members among themselves, and return the best that is feasible."""
    scratch, members, seen = world.scratch, world.scratch.members, view.seen
    first = int(world.groups.first_member[group])
    count, mine = int(world.groups.first_member[group + 1]) - first, UNFIT
    if is_leader():
        members.count = count
    for index in share(count, threads):
        copy_server(seen, int(world.groups.members[first + index]), members, index)
    if world.policy.placement == Placement.TOPSIS:  # no other ranking reads them
        sum_squares(members, threads)
    meet(threads)
    score(world, members, world.cluster.scale, pod, threads)
    for index in share(count, threads):
        fits = is_feasible(world, view, limit, world.groups.members[first + index], pod)
        scratch.masked_score[index] = float_bits(scratch.score[index]) if fits else UNFIT
        mine = max(mine, scratch.masked_score[index])
    return int(world.groups.members[first + first_with(world, mine, 0, count, threads)])


@hook(Part.GROUPS)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the best server of the best group, or NONE.

    If there are several tenants, each one's nodes are a group, and only that group is ranked.
    """
    if has_ranges(world):
        group = tenant_of(world, request)
        group = group if any_room(world, view, limit, group, pod) else NONE
    else:
        survey_groups(world, view, threads)
        group = best_group(world, view, limit, pod, threads)
    return NONE if group == NONE else best_member(world, view, limit, group, pod, threads)
