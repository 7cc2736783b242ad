"""The scan. Scores are compared in all their 64 bits, as integers that order as they do."""

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, TOP, Stop, ThreadGroup
from gpuacs.engine.language import compiled, double_bits, own_score, write_fields
from gpuacs.engine.placement.own import peers
from gpuacs.engine.placement.own.views import SERVER_FIELDS, catch_up, pod_view, server_view
from gpuacs.engine.placement.ranking import has_room
from gpuacs.engine.placement.survey import Range
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.threads import greatest_wide, is_leader, least, meet, share_from
from gpuacs.engine.world import World

PASSED_OVER = -0x7FF0_0000_0000_0000  # the masked_score of minus infinity
NOT_A_NUMBER = NEVER


@compiled
def as_integer(score: float) -> int:
    bits = double_bits(score)
    masked_score = -(bits & NEVER) if bits < 0 else bits
    return masked_score if score == score else NOT_A_NUMBER


@compiled
def first_with(world: World, mine: int, among: Range, threads: ThreadGroup) -> int:
    """The first server with the greatest masked_score, given the greatest of this thread's own."""
    best, masked_scores, found = (
        greatest_wide(mine, threads),
        world.scratch.free.masked_score,
        np.int32(TOP),
    )
    if best == PASSED_OVER:
        return NONE
    for server in share_from(among[0], among[1], threads):
        found = min(found, np.int32(server) if masked_scores[server] == best else np.int32(TOP))
    return int(least(found, threads))


@compiled
def score(
    world: World,
    resources: FreeResources,
    request: int,
    pod: int,
    among: Range,
    threads: ThreadGroup,
) -> int:
    """The best server that seems to have room. It nearly always has, but the caller must check."""
    asking, masked_scores, mine = (
        pod_view(world, request, pod),
        world.scratch.free.masked_score,
        PASSED_OVER,
    )
    for server in share_from(among[0], among[1], threads):
        seen = server_view(world, resources, server)
        fits = (
            (seen.free_cpu >= asking.cpu_min)
            & (seen.free_ram >= asking.ram_min)
            & (seen.free_gpu >= asking.gpu)
        )
        masked_score = as_integer(own_score(world.policy, seen, asking, fits))
        masked_score = masked_score if fits else PASSED_OVER  # no branch, so that it vectorises
        masked_scores[server], mine = masked_score, max(mine, masked_score)
    return first_with(world, mine, among, threads)


@compiled
def choose(
    world: World,
    resources: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    among: Range,
    threads: ThreadGroup,
) -> int:
    catch_up(world, resources, threads)
    if is_leader():
        peers.move_on(world, request, pod)
    meet(threads)
    best, masked_scores = (
        score(world, resources, request, pod, among, threads),
        world.scratch.free.masked_score,
    )
    if best != NONE and not has_room(world, resources, limit, best, pod):
        mine = PASSED_OVER
        for server in share_from(among[0], among[1], threads):
            masked_score = (
                masked_scores[server]
                if has_room(world, resources, limit, server, pod)
                else PASSED_OVER
            )
            masked_scores[server], mine = masked_score, max(mine, masked_score)
        best = first_with(world, mine, among, threads)
    if best != NONE and masked_scores[best] == NOT_A_NUMBER and is_leader() and not world.done:
        write_fields(world.failed_call, 0, server_view(world, resources, best))
        write_fields(world.failed_call, SERVER_FIELDS, pod_view(world, request, pod))
        world.done = Stop.PLACEMENT_FAILED
    return best
