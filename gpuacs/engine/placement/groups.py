"""Ranking in two stages: the groups, and then the members of the best one that has room."""

from gpuacs.engine.codes import NONE, Team
from gpuacs.engine.language import compiled, float_bits, same
from gpuacs.engine.ledger import JOURNAL, Ledger
from gpuacs.engine.placement.ranking import UNFIT, first_with, has_room, score, select_likely
from gpuacs.engine.placement.survey import sum_squares
from gpuacs.engine.scratch import STALE
from gpuacs.engine.team import leads, share
from gpuacs.engine.world import World


@compiled
def add_up(world: World, ledger: Ledger, group: int) -> None:
    groups, seen = world.groups, world.scratch.groups
    cpu = ram = gpu = pods = bandwidth = 0
    for member in range(groups.first_member[group], groups.first_member[group + 1]):
        server = groups.members[member]
        cpu, ram = cpu + ledger.cpu[server], ram + ledger.ram[server]
        gpu, pods = gpu + int(ledger.seen.gpu[server]), pods + int(ledger.seen.pods.values[server])
        bandwidth += ledger.bandwidth[server]
    seen.cpu.values[group] = cpu >> groups.scale.cpu_shift
    seen.ram.values[group] = ram >> groups.scale.ram_shift
    seen.bandwidth.values[group] = bandwidth >> groups.scale.bandwidth_shift
    seen.gpu[group], seen.pods.values[group] = gpu >> groups.scale.gpu_shift, pods


@compiled
def survey_groups(world: World, ledger: Ledger, team: Team) -> None:
    """Between two rankings of the live ledger, only the groups that changed are added up."""
    scratch, is_live = world.scratch, same(ledger, world.live)
    unseen = ledger.changes - scratch.group_changes
    if is_live and unseen <= min(JOURNAL, world.groups.count):
        for back in share(unseen, team):  # two threads may write one group, with the same sums
            server = ledger.journal[(ledger.changes - 1 - back) & (JOURNAL - 1)]
            add_up(world, ledger, world.groups.of_server[server])
    else:
        for group in share(world.groups.count, team):
            add_up(world, ledger, group)
    sum_squares(scratch.groups, team)
    if leads():
        scratch.group_changes = ledger.changes if is_live else STALE


@compiled
def any_room(world: World, ledger: Ledger, limit: Ledger, group: int, pod: int) -> bool:
    groups, member = world.groups, int(world.groups.first_member[group])
    while member < groups.first_member[group + 1]:
        if has_room(world, ledger, limit, groups.members[member], pod):
            return True
        member += 1
    return False


@compiled
def best_group(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    scratch, mine = world.scratch, UNFIT
    score(world, scratch.groups, world.groups.scale, team)
    likely = select_likely(world, scratch.groups, world.groups.scale, pod, team)
    if likely == NONE or any_room(world, ledger, limit, likely, pod):
        return likely
    for group in share(world.groups.count, team):
        if not any_room(world, ledger, limit, group, pod):
            scratch.merit[group] = UNFIT
        mine = max(mine, scratch.merit[group])
    return first_with(world, mine, 0, world.groups.count, team)


@compiled
def best_member(
    world: World, ledger: Ledger, limit: Ledger, group: int, pod: int, team: Team
) -> int:
    scratch, members, seen = world.scratch, world.scratch.members, ledger.seen
    first = int(world.groups.first_member[group])
    count, mine = int(world.groups.first_member[group + 1]) - first, UNFIT
    if leads():
        members.count = count
    for index in share(count, team):
        server = world.groups.members[first + index]
        members.cpu.values[index] = seen.cpu.values[server]
        members.ram.values[index] = seen.ram.values[server]
        members.pods.values[index] = seen.pods.values[server]
        members.bandwidth.values[index] = seen.bandwidth.values[server]
        members.gpu[index] = seen.gpu[server]
    sum_squares(members, team)
    score(world, members, world.site.scale, team)
    for index in share(count, team):
        fits = has_room(world, ledger, limit, world.groups.members[first + index], pod)
        scratch.merit[index] = float_bits(scratch.score[index]) if fits else UNFIT
        mine = max(mine, scratch.merit[index])
    return int(world.groups.members[first + first_with(world, mine, 0, count, team)])


@compiled
def choose(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    survey_groups(world, ledger, team)
    group = best_group(world, ledger, limit, pod, team)
    return NONE if group == NONE else best_member(world, ledger, limit, group, pod, team)
