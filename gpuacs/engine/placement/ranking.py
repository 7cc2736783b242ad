"""The stages that every placement shares (score, filter, select), and the table of placements."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, Placement, Team
from gpuacs.engine.features import WITH_RANKINGS
from gpuacs.engine.language import compiled, float_bits
from gpuacs.engine.ledger import Candidates, Ledger
from gpuacs.engine.model import Scale
from gpuacs.engine.placement import ahp, ahp_published, fit, topsis
from gpuacs.engine.team import greatest, least, share, share_from
from gpuacs.engine.world import World

UNFIT = np.int32(-1)  # a merit is a score's bits, which order as scores do, or else this


@compiled
def score(world: World, seen: Candidates, scale: Scale, team: Team) -> None:
    placement = world.policy.placement
    if placement == Placement.AHP:
        ahp.score(world, seen, team)
    elif placement == Placement.TOPSIS:
        topsis.score(world, seen, team)
    elif WITH_RANKINGS and placement == Placement.AHP_PUBLISHED:
        ahp_published.score(world, seen, team)
    else:
        sign = fit.WORST if placement == Placement.WORST_FIT else fit.BEST
        sign = fit.FIRST if placement == Placement.FIRST_FIT else sign
        fit.score(world, seen, scale, sign, seen.count, team)


@compiled
def has_room(world: World, ledger: Ledger, limit: Ledger, server: int, pod: int) -> bool:
    demand = world.demand
    return (
        (min(ledger.cpu[server], limit.cpu[server]) >= demand.cpu.pod_min[pod])
        & (min(ledger.ram[server], limit.ram[server]) >= demand.ram.pod_min[pod])
        & (min(ledger.seen.gpu[server], limit.seen.gpu[server]) >= demand.pod_gpu[pod])
    )


@compiled
def first_with(world: World, mine: np.int32, first: int, end: int, team: Team) -> int:
    """The first candidate with the greatest merit, given the greatest of this thread's own."""
    best = greatest(mine, team)
    if best == UNFIT:
        return NONE
    found = np.int32(TOP)
    for index in share_from(first, end, team):
        found = min(found, np.int32(index) if world.scratch.merit[index] == best else np.int32(TOP))
    return int(least(found, team))


@compiled
def select_likely(world: World, seen: Candidates, scale: Scale, pod: int, team: Team) -> int:
    """The best candidate whose shifted amounts leave it possible that the pod fits, or NONE.

    This filter is all in 32 bits. The candidate nearly always has room, but the caller must check.
    """
    demand, scratch, mine = world.demand, world.scratch, UNFIT
    cpu = np.int32(demand.cpu.pod_min[pod] >> scale.cpu_shift)
    ram = np.int32(demand.ram.pod_min[pod] >> scale.ram_shift)
    gpu = np.int32(demand.pod_gpu[pod] >> scale.gpu_shift)
    for index in share(seen.count, team):
        fits = (
            (seen.cpu.values[index] >= cpu)
            & (seen.ram.values[index] >= ram)
            & (seen.gpu[index] >= gpu)
        )
        bits = float_bits(scratch.score[index])
        merit = bits if fits else UNFIT
        scratch.merit[index] = merit
        mine = max(mine, merit)
    return first_with(world, mine, 0, seen.count, team)


@compiled
def select(
    world: World, ledger: Ledger, limit: Ledger, pod: int, first: int, end: int, team: Team
) -> int:
    """The best of some servers with room for the pod, or NONE."""
    scratch, mine = world.scratch, UNFIT
    for server in share_from(first, end, team):
        bits = float_bits(scratch.score[server])
        merit = bits if has_room(world, ledger, limit, server, pod) else UNFIT
        scratch.merit[server] = merit
        mine = max(mine, merit)
    return first_with(world, mine, first, end, team)
