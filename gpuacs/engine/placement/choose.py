"""The stages that every placement shares, and the table of placements."""

import numpy as np

from gpuacs.engine.codes import NONE, Placement, Team
from gpuacs.engine.language import compiled, float_bits, same
from gpuacs.engine.placement import ahp, fit, topsis
from gpuacs.engine.team import greatest, least, meet, share
from gpuacs.engine.world import Ledger, World

TOP = 2**31 - 1


@compiled
def has_room(ledger: Ledger, server: int, cpu: int, ram: int, gpu: int) -> bool:
    return (ledger.cpu[server] >= cpu) & (ledger.ram[server] >= ram) & (ledger.gpu[server] >= gpu)


@compiled
def filter_servers(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    """Mark the servers with room for the pod's minimum, and return the first of them or NONE."""
    demand, room, servers = world.demand, world.scratch.room, world.site.servers
    cpu, ram, gpu = demand.cpu.pod_min[pod], demand.ram.pod_min[pod], demand.pod_gpu[pod]
    for server in share(servers, team):
        room[server] = has_room(ledger, server, cpu, ram, gpu)
    if not same(ledger, limit):
        for server in share(servers, team):
            room[server] = (room[server] != 0) & has_room(limit, server, cpu, ram, gpu)
    first = np.int32(TOP)
    for server in share(servers, team):
        first = min(first, np.int32(server) if room[server] else np.int32(TOP))
    found = least(world.scratch, int(first), team)
    return NONE if found == TOP else found


@compiled
def score_servers(world: World, ledger: Ledger, team: Team) -> None:
    placement = world.policy.placement
    if placement == Placement.AHP:
        ahp.score(world, ledger, team)
    elif placement == Placement.TOPSIS:
        topsis.score(world, ledger, team)
    else:
        fit.score(world, ledger, 1.0 if placement == Placement.WORST_FIT else -1.0, team)


@compiled
def merit(world: World, server: int) -> np.int32:
    """An integer that orders servers as their scores do, and is least for those without room."""
    bits = float_bits(world.scratch.score[server])
    ordered = bits if bits >= 0 else np.int32(-(bits & TOP))
    return ordered if world.scratch.room[server] else np.int32(-TOP)


@compiled
def select_server(world: World, team: Team) -> int:
    """The first of the best-scoring servers with room."""
    mine = np.int32(-TOP)
    for server in share(world.site.servers, team):
        mine = max(mine, merit(world, server))
    best = np.int32(greatest(world.scratch, int(mine), team))
    first = np.int32(TOP)
    for server in share(world.site.servers, team):
        first = min(first, np.int32(server) if merit(world, server) == best else np.int32(TOP))
    return least(world.scratch, int(first), team)


@compiled
def rank_servers(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    first = filter_servers(world, ledger, limit, pod, team)
    if first == NONE or world.policy.placement == Placement.FIRST_FIT:
        return first
    score_servers(world, ledger, team)
    return select_server(world, team)


@compiled
def choose_server(world: World, ledger: Ledger, limit: Ledger, pod: int, team: Team) -> int:
    """The pod's server, or NONE. When it returns, no thread is still reading the ledgers."""
    if world.site.servers > 1:
        return rank_servers(world, ledger, limit, pod, team)
    demand = world.demand
    cpu, ram, gpu = demand.cpu.pod_min[pod], demand.ram.pod_min[pod], demand.pod_gpu[pod]
    fits = has_room(ledger, 0, cpu, ram, gpu) & has_room(limit, 0, cpu, ram, gpu)
    meet(team)
    return 0 if fits else NONE
