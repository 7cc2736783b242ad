"""What a user's function sees, in cores, GB, Mbps and seconds. What it never reads is free."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import NONE, ThreadGroup
from gpuacs.engine.language import compiled, same
from gpuacs.engine.resources import JOURNAL, FreeResources
from gpuacs.engine.scratch import STALE
from gpuacs.engine.threads import is_leader, meet, share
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
def convert(world: World, resources: FreeResources, server: int) -> None:
    """Divisions, so that 15GB is exactly 15. They are slow, so a scan reads their results."""
    free = world.scratch.free
    free.cpu[server], free.ram[server] = resources.cpu[server] / CORE, resources.ram[server] / GB
    free.bandwidth[server] = resources.bandwidth[server] / MBPS


@compiled
def catch_up(world: World, resources: FreeResources, threads: ThreadGroup) -> None:
    free, is_live = world.scratch.free, same(resources, world.live)
    since = free.changes
    meet(threads)
    if not is_live or resources.changes - since > JOURNAL:
        for server in share(world.cluster.servers, threads):
            convert(world, resources, server)
    elif is_leader():
        for change in range(since, resources.changes):
            convert(world, resources, int(resources.journal[change & (JOURNAL - 1)]))
    if is_leader():
        free.changes = resources.changes if is_live else STALE


@compiled
def server_view(world: World, resources: FreeResources, server: int) -> Server:
    free, total, peers = world.scratch.free, world.hierarchy.totals, world.scratch.peers
    seen, scale, rack = resources.seen, world.cluster.scale, int(world.hierarchy.rack[server])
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
    requests, adjacency, first = (
        world.requests,
        world.scratch.adjacency,
        int(world.requests.first_pod[request]),
    )
    bandwidth, edge = 0, int(adjacency.first[pod - first])
    while edge != NONE:
        bandwidth, edge = (
            bandwidth + requests.link_min[adjacency.link[edge]],
            int(adjacency.after[edge]),
        )
    return Pod(
        number=pod - first,
        request_pods=int(requests.first_pod[request + 1]) - first,
        cpu_min=requests.cpu.pod_min[pod] / CORE,
        cpu_max=requests.cpu.pod_max[pod] / CORE,
        ram_min=requests.ram.pod_min[pod] / GB,
        ram_max=requests.ram.pod_max[pod] / GB,
        gpu=requests.pod_gpu[pod],
        bandwidth=bandwidth / MBPS,
        walltime=requests.walltime[request] / SECOND,
    )
