"""Choosing a pod's node as kube-scheduler 1.36 does: sample the feasible nodes, and score them.

A score that is the same on all nodes is left out. Of equal nodes, the first is chosen.
"""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, Status, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import is_feasible
from gpuacs.engine.placement.kubernetes.preferences import add_preferences
from gpuacs.engine.placement.kubernetes.resources import add_balance, score_fit
from gpuacs.engine.requests import servers_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import from_leader, greatest, is_leader, least, share, share_from, total
from gpuacs.engine.world import World


@compiled
def search_start(world: World, request: int, pod: int) -> int:
    """Return where the last search ended. Those for a request that did not start are forgotten."""
    state, last = world.kubernetes, world.kubernetes.last_request
    if last != NONE and world.schedule.status[last] == Status.STARTED:
        state.cursor = state.last_end
    goes_on = last == request and pod != world.requests.first_pod[request]
    state.last_request, state.last_end = request, state.last_end if goes_on else state.cursor
    return state.last_end


@compiled
def search_end(world: World, start: int) -> int:
    """Return the first feasible server that the sample has no room for. There must be one."""
    state, server, left = world.kubernetes, start, world.kubernetes.profile.sample
    while left >= state.sampled[server]:
        left -= int(state.sampled[server])
        server = server + 1 if server + 1 < world.cluster.servers else 0
    state.last_end = server
    return server


@compiled
def best_of(world: World, first: int, end: int, threads: ThreadGroup) -> int:
    """Return the first sampled server with the greatest score."""
    state, best, found = world.kubernetes, np.int32(-TOP), np.int32(TOP)
    for server in share_from(first, end, threads):
        score = state.scores[server] if state.sampled[server] else np.int32(-TOP)
        state.scores[server], best = score, max(best, score)
    best = greatest(best, threads)
    for server in share_from(first, end, threads):
        found = min(found, np.int32(server) if state.scores[server] == best else np.int32(TOP))
    return int(least(found, threads))


@hook(Part.KUBERNETES)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the best of the sampled servers, or NONE if no server is feasible."""
    state, feasible = world.kubernetes, 0
    first, end = servers_of(world, request)
    for server in share(world.cluster.servers, threads):
        passes = is_feasible(world, view, limit, server, pod) & (server >= first) & (server < end)
        state.sampled[server], state.scores[server] = passes, 0
        feasible += int(passes)
    feasible = total(feasible, threads)
    start = from_leader(search_start(world, request, pod) if is_leader() else 0, threads)
    if feasible == 0:
        return NONE
    if feasible > state.profile.sample:
        stop = from_leader(search_end(world, start) if is_leader() else 0, threads)
        for server in share_from(first, end, threads):
            state.sampled[server] &= ((server >= start) != (server >= stop)) == (start < stop)
        if start < stop:
            first, end = start, stop
    score_fit(world, view, pod, first, end, threads)
    if state.profile.balanced_allocation > 0:
        add_balance(world, view, pod, first, end, threads)
    if state.has_terms:
        add_preferences(world, view, pod, threads)
    return best_of(world, first, end, threads)
