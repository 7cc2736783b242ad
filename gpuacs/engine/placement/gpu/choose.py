"""Choosing a pod's server and GPU: the highest score wins, and the first server among equals.

A score depends only on the server's summary and the pod's shape. So each common shape keeps a row
of scores, and a choice scores only the servers that have changed since the last pod of that shape.
"""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, WHOLE_GPU, Placement, ThreadGroup
from gpuacs.engine.devices import devices_of, each_of
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import is_allowed
from gpuacs.engine.placement.gpu import baselines, fgd, lookahead
from gpuacs.engine.placement.gpu.summaries import list_stale, refresh
from gpuacs.engine.requests import servers_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import from_leader, greatest, is_leader, least, meet, share, share_from
from gpuacs.engine.world import World

UNFIT = np.int32(-1)
BIAS = 2**30  # added to every score, so that none is as low as UNFIT
MOST_LARGE_COST = np.float32(2**28)


@inlined
@compiled
def score_option(world: World, server: int, pod: int, device: int, left: int) -> int:
    """Score a pod on a server, where its share leaves so much of one `device`, or else NONE."""
    servers, requests = world.gpu_scores.servers, world.requests
    cpu = int(servers.cpu[server] - requests.cpu.pod_min[pod])
    opens = device != NONE and left + each_of(world, pod) == WHOLE_GPU
    whole = int(servers.untouched[server] - requests.pod_gpu[pod]) - int(opens)
    if world.policy.placement == Placement.FGD:
        return BIAS + fgd.score(world, server, cpu, whole, device, left)
    if world.policy.placement == Placement.GPU_LOOKAHEAD:
        ram = int(servers.ram[server] - requests.ram.pod_min[pod])
        return BIAS + lookahead.score(world, server, cpu, ram, whole, device, left)
    return BIAS + baselines.score(world, server, pod)


@compiled
def best_option(world: World, server: int, pod: int) -> tuple[int, int]:
    """Return a server's score, or UNFIT, and for a share the first GPU that gives that score."""
    servers, requests, each = world.gpu_scores.servers, world.requests, each_of(world, pod)
    best, chosen, tried = int(UNFIT), NONE, NONE
    if (
        (servers.cpu[server] < requests.cpu.pod_min[pod])
        | (servers.ram[server] < requests.ram.pod_min[pod])
        | (servers.untouched[server] < requests.pod_gpu[pod])
        | (servers.gpu[server] < devices_of(world, pod) * each)
    ):
        return best, chosen
    if each == WHOLE_GPU:
        return score_option(world, server, pod, NONE, 0), chosen
    for device in range(world.devices.count):
        free = int(servers.device[server * world.devices.count + device])
        if free >= each and free != tried:
            score, tried = score_option(world, server, pod, device, free - each), free
            if score > best:
                best, chosen = score, device
    return best, chosen


@compiled
def large_loss(world: World, server: int, pod: int, device: int) -> int:
    """Return the credit for large pods that a pod would take on a server."""
    servers, requests = world.gpu_scores.servers, world.requests
    if servers.large_credit[server] == 0:
        return 0
    cpu = int(servers.cpu[server] - requests.cpu.pod_min[pod])
    ram = int(servers.ram[server] - requests.ram.pod_min[pod])
    opens = device != NONE and servers.device[server * world.devices.count + device] == WHOLE_GPU
    whole = int(servers.untouched[server] - requests.pod_gpu[pod]) - int(opens)
    credit = lookahead.large_room(world, server, cpu, ram, whole)[1]
    return int(servers.large_credit[server]) - credit


@compiled
def select(world: World, row: int, first: int, end: int, threads: ThreadGroup) -> int:
    """Return the first of some servers that the filter allows and has the best score in a row."""
    cache, masked, mine = world.gpu_scores.cache, world.scratch.masked_score, UNFIT
    for server in share_from(first, end, threads):
        score = cache.score[row + server]
        masked[server] = score if is_allowed(world, server) else UNFIT
    if world.gpu_scores.lookahead.large_shapes > 0:
        price = lookahead.large_price(world)
        for server in share_from(first, end, threads):
            cost = min(price * np.float32(cache.large_loss[row + server]), MOST_LARGE_COST)
            masked[server] = max(np.int32(masked[server] - np.int32(cost)), UNFIT)
    for server in share_from(first, end, threads):
        mine = max(mine, masked[server])
    best, found = greatest(mine, threads), np.int32(TOP)
    if best == UNFIT:
        return NONE
    for server in share_from(first, end, threads):
        found = min(found, np.int32(server) if masked[server] == best else np.int32(TOP))
    return int(least(found, threads))


@hook(Part.GPU_SCORES)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the pod's server, or NONE. FGD and `gpu_lookahead` also name the GPU for a share."""
    cache, shape, stale = world.gpu_scores.cache, int(world.gpu_scores.rules.row[pod]), 0
    row, placement = shape * world.cluster.servers, world.policy.placement
    meet(threads)
    if is_leader():
        refresh(world, view, limit)
        stale = list_stale(world, shape)
    for at in share(from_leader(stale, threads), threads):
        server = int(cache.stale[at])
        score, device = best_option(world, server, pod)
        cache.score[row + server] = score
        if world.gpu_scores.lookahead.large_shapes > 0:
            loss = large_loss(world, server, pod, device) if score != UNFIT else 0
            cache.large_loss[row + server] = loss
    meet(threads)
    first, end = servers_of(world, request)
    server = select(world, row, first, end, threads)
    names_gpu = placement == Placement.FGD or placement == Placement.GPU_LOOKAHEAD
    if is_leader() and names_gpu:
        world.scratch.filter.device = best_option(world, server, pod)[1] if server != NONE else NONE
    return server
