"""The scan. Scores are compared in all their 64 bits, as integers that order as they do."""

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, TOP, Stop, Team
from gpuacs.engine.language import compiled, double_bits, own_score, write_fields
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement.own import peers
from gpuacs.engine.placement.own.views import SERVER_FIELDS, catch_up, pod_view, server_view
from gpuacs.engine.placement.ranking import has_room
from gpuacs.engine.placement.survey import Range
from gpuacs.engine.team import greatest_wide, leads, least, meet, share_from
from gpuacs.engine.world import World

PASSED_OVER = -0x7FF0_0000_0000_0000  # the merit of minus infinity
NOT_A_NUMBER = NEVER


@compiled
def merit_of(score: float) -> int:
    bits = double_bits(score)
    merit = -(bits & NEVER) if bits < 0 else bits
    return merit if score == score else NOT_A_NUMBER


@compiled
def first_with(world: World, mine: int, among: Range, team: Team) -> int:
    """The first server with the greatest merit, given the greatest of this thread's own."""
    best, merits, found = greatest_wide(mine, team), world.scratch.free.merit, np.int32(TOP)
    if best == PASSED_OVER:
        return NONE
    for server in share_from(among[0], among[1], team):
        found = min(found, np.int32(server) if merits[server] == best else np.int32(TOP))
    return int(least(found, team))


@compiled
def score(world: World, ledger: Ledger, request: int, pod: int, among: Range, team: Team) -> int:
    """The best server that seems to have room. It nearly always has, but the caller must check."""
    asking, merits, mine = pod_view(world, request, pod), world.scratch.free.merit, PASSED_OVER
    for server in share_from(among[0], among[1], team):
        seen = server_view(world, ledger, server)
        fits = (
            (seen.free_cpu >= asking.cpu_min)
            & (seen.free_ram >= asking.ram_min)
            & (seen.free_gpu >= asking.gpu)
        )
        merit = merit_of(own_score(world.policy, seen, asking, fits))
        merit = merit if fits else PASSED_OVER  # no branch, so that it vectorises
        merits[server], mine = merit, max(mine, merit)
    return first_with(world, mine, among, team)


@compiled
def choose(
    world: World, ledger: Ledger, limit: Ledger, request: int, pod: int, among: Range, team: Team
) -> int:
    catch_up(world, ledger, team)
    if leads():
        peers.move_on(world, request, pod)
    meet(team)
    best, merits = score(world, ledger, request, pod, among, team), world.scratch.free.merit
    if best != NONE and not has_room(world, ledger, limit, best, pod):
        mine = PASSED_OVER
        for server in share_from(among[0], among[1], team):
            merit = merits[server] if has_room(world, ledger, limit, server, pod) else PASSED_OVER
            merits[server], mine = merit, max(mine, merit)
        best = first_with(world, mine, among, team)
    if best != NONE and merits[best] == NOT_A_NUMBER and leads() and not world.done:
        write_fields(world.failed_call, 0, server_view(world, ledger, best))
        write_fields(world.failed_call, SERVER_FIELDS, pod_view(world, request, pod))
        world.done = Stop.PLACEMENT_FAILED
    return best
