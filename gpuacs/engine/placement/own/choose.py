"""The scan of the servers with a user's function."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import compiled, own_score, write_fields
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.criteria import Range
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.placement.own import groups, peers
from gpuacs.engine.placement.own.views import (
    NOT_A_NUMBER,
    PASSED_OVER,
    as_integer,
    fail,
    pod_view,
    refresh_views,
    server_view,
)
from gpuacs.engine.requests import has_ranges, servers_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import greatest_wide, is_leader, least, meet, share_from
from gpuacs.engine.world import World


@compiled
def first_with(world: World, mine: int, among: Range, threads: ThreadGroup) -> int:
    """Return the first server with the greatest score, given this thread's own greatest."""
    best, scores = greatest_wide(mine, threads), world.scratch.views.masked_score
    found = np.int32(TOP)
    if best == PASSED_OVER:
        return NONE
    for server in share_from(among[0], among[1], threads):
        found = min(found, np.int32(server) if scores[server] == best else np.int32(TOP))
    return int(least(found, threads))


@compiled
def score(
    world: World, view: FreeResources, request: int, pod: int, among: Range, threads: ThreadGroup
) -> int:
    """Score the servers, and return the best that seems to have room. The caller must check."""
    seen_pod, scores = pod_view(world, request, pod), world.scratch.views.masked_score
    mine = PASSED_OVER
    for server in share_from(among[0], among[1], threads):
        seen = server_view(world, view, server)
        fits = (
            (seen.free_cpu >= seen_pod.cpu_min)
            & (seen.free_ram >= seen_pod.ram_min)
            & (seen.free_gpu >= seen_pod.gpu)
        )
        masked = as_integer(own_score(world.policy, seen, seen_pod, fits))
        masked = masked if fits else PASSED_OVER  # no branch, so that it vectorises
        scores[server], mine = masked, max(mine, masked)
    return first_with(world, mine, among, threads)


@hook(Part.OWN)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the feasible server that the user's function scores highest, or NONE."""
    scratch, among = world.scratch, servers_of(world, request)
    is_grouped = world.groups.count > 0 and not has_ranges(world)
    refresh_views(world, view, threads)
    if is_grouped:  # the leader reads what the other threads have converted
        meet(threads)
    if is_leader():
        peers.advance_to(world, request, pod)
        scratch.chosen = groups.best_group(world, view, limit, request, pod) if is_grouped else 0
    meet(threads)
    group = scratch.chosen
    best = NONE if group == NONE else score(world, view, request, pod, among, threads)
    scores = scratch.views.masked_score
    if best != NONE and (is_grouped or not is_feasible(world, view, limit, best, pod)):
        mine = PASSED_OVER
        for server in share_from(among[0], among[1], threads):
            is_member = not is_grouped or world.groups.of_server[server] == group
            counts = is_member & is_feasible(world, view, limit, server, pod)
            masked = scores[server] if counts else PASSED_OVER
            scores[server], mine = masked, max(mine, masked)
        best = first_with(world, mine, among, threads)
    if best != NONE and scores[best] == NOT_A_NUMBER and is_leader() and not world.done:
        write_fields(world.failed_call, 0, server_view(world, view, best))
        fail(world, request, pod)
    return best
