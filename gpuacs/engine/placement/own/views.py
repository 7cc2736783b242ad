"""What a user's function sees, in cores, GB, Mbps and seconds. Unread fields cost no time."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, Stop, ThreadGroup
from gpuacs.engine.language import compiled, double_bits, same, write_fields
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import JOURNAL, FreeResources
from gpuacs.engine.state.scratch import STALE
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
PASSED_OVER = -0x7FF0_0000_0000_0000  # minus infinity, as an integer
NOT_A_NUMBER = NEVER


@compiled
def as_integer(score: float) -> int:
    """Return an integer that orders as the score does, in all its 64 bits."""
    bits = double_bits(score)
    ordered = -(bits & NEVER) if bits < 0 else bits
    return ordered if score == score else NOT_A_NUMBER


@compiled
def convert(world: World, view: FreeResources, server: int) -> None:
    """Convert a server's free amounts to users' units.

    It divides, so that 15GB is exactly 15. That is slow, so scans read the stored results.
    """
    free = world.scratch.views
    free.cpu[server], free.ram[server] = view.cpu[server] / CORE, view.ram[server] / GB
    free.bandwidth[server] = view.bandwidth[server] / MBPS


@hook(Part.OWN_VIEWS)
def refresh_views(world: World, view: FreeResources, threads: ThreadGroup) -> None:
    """Convert the amounts of the servers that have changed, or of all if that is not known."""
    free, is_live = world.scratch.views, same(view, world.live)
    since = free.changes
    meet(threads)
    if not is_live or view.changes - since > JOURNAL:
        for server in share(world.cluster.servers, threads):
            convert(world, view, server)
    elif is_leader():
        for change in range(since, view.changes):
            convert(world, view, int(view.journal[change & (JOURNAL - 1)]))
    if is_leader():
        free.changes = view.changes if is_live else STALE


@compiled
def server_view(world: World, view: FreeResources, server: int) -> Server:
    free, total, peers = world.scratch.views, world.hierarchy.totals, world.scratch.peers
    seen, scale, rack = view.seen, world.cluster.scale, int(world.hierarchy.rack[server])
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
    requests, adjacency = world.requests, world.scratch.adjacency
    first = int(world.requests.first_pod[request])
    bandwidth, edge = 0, int(adjacency.first[pod - first])
    while edge != NONE:
        bandwidth = bandwidth + requests.link_min[adjacency.link[edge]]
        edge = int(adjacency.after[edge])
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


@compiled
def fail(world: World, request: int, pod: int) -> None:
    """Stop the run after a call that failed. The caller has written its server."""
    write_fields(world.failed_call, SERVER_FIELDS, pod_view(world, request, pod))
    world.done = Stop.PLACEMENT_FAILED
