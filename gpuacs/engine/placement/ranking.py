"""The stages that every placement shares (score, filter, select), and the table of placements."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, Placement, ThreadGroup
from gpuacs.engine.features import WITH_RANKINGS
from gpuacs.engine.language import compiled, float_bits
from gpuacs.engine.model import Scale
from gpuacs.engine.placement import ahp, ahp_published, fit, topsis
from gpuacs.engine.resources import Candidates, FreeResources
from gpuacs.engine.threads import greatest, least, share, share_from
from gpuacs.engine.world import World

UNFIT = np.int32(-1)  # a masked_score is a score's bits, which order as scores do, or else this


@compiled
def score(world: World, seen: Candidates, scale: Scale, threads: ThreadGroup) -> None:
    placement = world.policy.placement
    if placement == Placement.AHP:
        ahp.score(world, seen, threads)
    elif placement == Placement.TOPSIS:
        topsis.score(world, seen, threads)
    elif WITH_RANKINGS and placement == Placement.AHP_PUBLISHED:
        ahp_published.score(world, seen, threads)
    else:
        sign = fit.WORST if placement == Placement.WORST_FIT else fit.BEST
        sign = fit.FIRST if placement == Placement.FIRST_FIT else sign
        fit.score(world, seen, scale, sign, seen.count, threads)


@compiled
def has_room(
    world: World, resources: FreeResources, limit: FreeResources, server: int, pod: int
) -> bool:
    requests = world.requests
    return (
        (min(resources.cpu[server], limit.cpu[server]) >= requests.cpu.pod_min[pod])
        & (min(resources.ram[server], limit.ram[server]) >= requests.ram.pod_min[pod])
        & (min(resources.seen.gpu[server], limit.seen.gpu[server]) >= requests.pod_gpu[pod])
    )


@compiled
def first_with(world: World, mine: np.int32, first: int, end: int, threads: ThreadGroup) -> int:
    """The first candidate with the greatest masked_score, given the greatest of this thread's own."""
    best = greatest(mine, threads)
    if best == UNFIT:
        return NONE
    found = np.int32(TOP)
    for index in share_from(first, end, threads):
        found = min(
            found, np.int32(index) if world.scratch.masked_score[index] == best else np.int32(TOP)
        )
    return int(least(found, threads))


@compiled
def select_likely(
    world: World, seen: Candidates, scale: Scale, pod: int, threads: ThreadGroup
) -> int:
    """The best candidate whose shifted amounts leave it possible that the pod fits, or NONE.

    This filter is all in 32 bits. The candidate nearly always has room, but the caller must check.
    """
    requests, scratch, mine = world.requests, world.scratch, UNFIT
    cpu = np.int32(requests.cpu.pod_min[pod] >> scale.cpu_shift)
    ram = np.int32(requests.ram.pod_min[pod] >> scale.ram_shift)
    gpu = np.int32(requests.pod_gpu[pod] >> scale.gpu_shift)
    for index in share(seen.count, threads):
        fits = (
            (seen.cpu.values[index] >= cpu)
            & (seen.ram.values[index] >= ram)
            & (seen.gpu[index] >= gpu)
        )
        bits = float_bits(scratch.score[index])
        masked_score = bits if fits else UNFIT
        scratch.masked_score[index] = masked_score
        mine = max(mine, masked_score)
    return first_with(world, mine, 0, seen.count, threads)


@compiled
def select(
    world: World,
    resources: FreeResources,
    limit: FreeResources,
    pod: int,
    first: int,
    end: int,
    threads: ThreadGroup,
) -> int:
    """The best of some servers with room for the pod, or NONE."""
    scratch, mine = world.scratch, UNFIT
    for server in share_from(first, end, threads):
        bits = float_bits(scratch.score[server])
        masked_score = bits if has_room(world, resources, limit, server, pod) else UNFIT
        scratch.masked_score[server] = masked_score
        mine = max(mine, masked_score)
    return first_with(world, mine, first, end, threads)
