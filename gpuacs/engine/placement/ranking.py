"""What every ranking shares: scoring all candidates, and selecting the best that is feasible."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, Placement, ThreadGroup
from gpuacs.engine.language import compiled, float_bits, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import ahp, ahp_published, fit, topsis
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.state.inputs import Scale
from gpuacs.engine.state.resources import Candidates, FreeResources
from gpuacs.engine.threads import greatest, least, meet, share, share_from
from gpuacs.engine.world import World

UNFIT = np.int32(-1)  # a masked score is a score's bits, which order as scores do, or else this


@hook(Part.RANKING)
def score(world: World, seen: Candidates, scale: Scale, pod: int, threads: ThreadGroup) -> None:
    """Fill `scratch.score` by the run's placement, at least for the candidates that fit the pod."""
    placement = world.policy.placement
    if placement == Placement.AHP:
        ahp.score(world, seen, threads)
    elif placement == Placement.TOPSIS:
        topsis.score(world, seen, threads)
    elif placement == Placement.AHP_PUBLISHED:
        least_cpu = world.requests.cpu.pod_min[pod] >> scale.cpu_shift
        ahp_published.score(world, seen, least_cpu, threads)
    else:
        sign = fit.WORST if placement == Placement.WORST_FIT else fit.BEST
        sign = fit.FIRST if placement == Placement.FIRST_FIT else sign
        fit.score(world, seen, scale, sign, seen.count, threads)


@hook(Part.RANKING)
def first_with(world: World, mine: np.int32, first: int, end: int, threads: ThreadGroup) -> int:
    """Return the first candidate with the greatest masked score, given this thread's greatest."""
    best = greatest(mine, threads)
    if best == UNFIT:
        return NONE
    found = np.int32(TOP)
    for index in share_from(first, end, threads):
        found = min(
            found, np.int32(index) if world.scratch.masked_score[index] == best else np.int32(TOP)
        )
    return int(least(found, threads))


@hook(Part.RANKING)
def select_likely(
    world: World, seen: Candidates, scale: Scale, pod: int, threads: ThreadGroup
) -> int:
    """Return the best candidate on which the pod may fit by the shifted amounts, or NONE.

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
        masked = bits if fits else UNFIT
        scratch.masked_score[index] = masked
        mine = max(mine, masked)
    return first_with(world, mine, 0, seen.count, threads)


@compiled
def select(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    pod: int,
    first: int,
    end: int,
    threads: ThreadGroup,
) -> int:
    """Return the best of some servers that is feasible for the pod, or NONE."""
    scratch, mine = world.scratch, UNFIT
    for server in share_from(first, end, threads):
        bits = float_bits(scratch.score[server])
        masked = bits if is_feasible(world, view, limit, server, pod) else UNFIT
        scratch.masked_score[server] = masked
        mine = max(mine, masked)
    return first_with(world, mine, first, end, threads)


@hook(Part.RANKING)
def select_best(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> int:
    """Return the feasible server with the best of the scores, or NONE."""
    scanned, mask = view.seen.count, world.scratch.filter
    if same(view, limit) and not mask.active:
        server = select_likely(world, view.seen, world.cluster.scale, pod, threads)
        if server == NONE or is_feasible(world, view, limit, server, pod):
            return server
    # Unused servers tie with the last that was scored, but the limit or a retry may rule it out.
    end = max(scanned, limit.seen.count, mask.count)
    if end > scanned:
        meet(threads)
        for server in share_from(scanned, end, threads):
            world.scratch.score[server] = world.scratch.score[scanned - 1]
    return select(world, view, limit, pod, 0, end, threads)


@hook(Part.RANKING)
def choose(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> int:
    """Rank all the servers, and return the best that is feasible, or NONE."""
    score(world, view.seen, world.cluster.scale, pod, threads)
    return select_best(world, view, limit, pod, threads)
