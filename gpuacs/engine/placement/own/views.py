"""What a user's function sees, in cores, GB, Mbps and seconds. What it never reads is free."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import NONE, Team
from gpuacs.engine.language import compiled, same
from gpuacs.engine.ledger import JOURNAL, Ledger
from gpuacs.engine.scratch import STALE
from gpuacs.engine.team import leads, meet, share
from gpuacs.engine.world import World
from gpuacs.scale import CORE, GB, MBPS, SECOND


class Server(NamedTuple):
    number: int
    rack: int
    free_cpu: float
    free_ram: float
    free_gpu: int
    free_bandwidth: float
    total_cpu: float
    total_ram: float
    total_gpu: int
    total_bandwidth: float
    cpu_share: np.float32
    ram_share: np.float32
    gpu_share: np.float32
    pods: int
    peers: int
    rack_peers: int
    peer_bandwidth: float
    rack_peer_bandwidth: float


class Pod(NamedTuple):
    number: int
    request_pods: int
    cpu_min: float
    cpu_max: float
    ram_min: float
    ram_max: float
    gpu: int
    bandwidth: float
    walltime: float


SERVER_FIELDS, POD_FIELDS = len(Server._fields), len(Pod._fields)


@compiled
def convert(world: World, ledger: Ledger, server: int) -> None:
    """Divisions, so that 15GB is exactly 15. They are slow, so a scan reads their results."""
    free = world.scratch.free
    free.cpu[server], free.ram[server] = ledger.cpu[server] / CORE, ledger.ram[server] / GB
    free.bandwidth[server] = ledger.bandwidth[server] / MBPS


@compiled
def catch_up(world: World, ledger: Ledger, team: Team) -> None:
    free, is_live = world.scratch.free, same(ledger, world.live)
    since = free.changes
    meet(team)
    if not is_live or ledger.changes - since > JOURNAL:
        for server in share(world.site.servers, team):
            convert(world, ledger, server)
    elif leads():
        for change in range(since, ledger.changes):
            convert(world, ledger, int(ledger.journal[change & (JOURNAL - 1)]))
    if leads():
        free.changes = ledger.changes if is_live else STALE


@compiled
def server_view(world: World, ledger: Ledger, server: int) -> Server:
    free, total, peers = world.scratch.free, world.hierarchy.totals, world.scratch.peers
    seen, scale, rack = ledger.seen, world.site.scale, int(world.hierarchy.rack[server])
    return Server(
        number=server,
        rack=rack,
        free_cpu=free.cpu[server],
        free_ram=free.ram[server],
        free_gpu=int(seen.gpu[server]),
        free_bandwidth=free.bandwidth[server],
        total_cpu=total.cpu[server],
        total_ram=total.ram[server],
        total_gpu=total.gpu[server],
        total_bandwidth=total.bandwidth[server],
        cpu_share=np.float32(seen.cpu.values[server]) * np.float32(scale.per_cpu),
        ram_share=np.float32(seen.ram.values[server]) * np.float32(scale.per_ram),
        gpu_share=np.float32(seen.gpu[server]) * np.float32(scale.per_gpu),
        pods=int(seen.pods.values[server]),
        peers=peers.on_server[server],
        rack_peers=peers.in_rack[rack],
        peer_bandwidth=peers.to_server[server] / MBPS,
        rack_peer_bandwidth=peers.to_rack[rack] / MBPS,
    )


@compiled
def pod_view(world: World, request: int, pod: int) -> Pod:
    demand, ties, first = world.demand, world.scratch.ties, int(world.demand.first_pod[request])
    bandwidth, tie = 0, int(ties.first[pod - first])
    while tie != NONE:
        bandwidth, tie = bandwidth + demand.link_min[ties.link[tie]], int(ties.after[tie])
    return Pod(
        number=pod - first,
        request_pods=int(demand.first_pod[request + 1]) - first,
        cpu_min=demand.cpu.pod_min[pod] / CORE,
        cpu_max=demand.cpu.pod_max[pod] / CORE,
        ram_min=demand.ram.pod_min[pod] / GB,
        ram_max=demand.ram.pod_max[pod] / GB,
        gpu=demand.pod_gpu[pod],
        bandwidth=bandwidth / MBPS,
        walltime=demand.walltime[request] / SECOND,
    )
