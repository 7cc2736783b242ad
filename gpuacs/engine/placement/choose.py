"""Choosing a pod's server, in whichever way suits the data centre."""

from gpuacs.engine.codes import NONE, Placement, Team
from gpuacs.engine.features import WITH_INDEX, WITH_RANKINGS
from gpuacs.engine.language import compiled, plugged_in, same
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement import blocks, groups
from gpuacs.engine.placement.ranking import has_room, score, select, select_likely
from gpuacs.engine.team import meet, share_from
from gpuacs.engine.world import World


@compiled
def best_of_all(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    score(world, ledger.seen, world.site.scale, team)
    if same(ledger, limit):
        server = select_likely(world, ledger.seen, world.site.scale, pod, team)
        if server == NONE or has_room(world, ledger, limit, server, pod):
            return server
    # A server that only the limit has used ties with the unused ones, but may lack their room.
    end = max(ledger.seen.count, limit.seen.count)
    if end > ledger.seen.count:
        repeat_last_score(world, ledger.seen.count, end, team)
    return select(world, ledger, limit, pod, 0, end, team)


@compiled
def repeat_last_score(world: World, count: int, end: int, team: Team) -> None:
    meet(team)
    for server in share_from(count, end, team):
        world.scratch.score[server] = world.scratch.score[count - 1]


@compiled
def choose_server(
    world: World, ledger: Ledger, limit: Ledger, request: int, pod: int, team: Team
) -> int:
    """The pod's server, or NONE. When it returns, no thread is still reading the ledgers."""
    if world.site.servers == 1:
        server = 0 if has_room(world, ledger, limit, 0, pod) else NONE
    elif world.policy.placement >= Placement.LOCALITY:
        server = plugged_in(world, ledger, limit, request, pod, (0, world.site.servers), team)
    elif WITH_RANKINGS and world.groups.count > 0:
        server = groups.choose(world, ledger, limit, pod, team)
    elif WITH_INDEX and blocks.serve(world, ledger, limit):
        server = blocks.choose(world, pod)
    else:
        server = best_of_all(world, ledger, limit, pod, team)
    meet(team)
    return server
