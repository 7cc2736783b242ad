"""What a user's function sees, in cores, GB, Mbps and seconds. Unread fields cost no time."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, WHOLE_GPU, Stop, ThreadGroup
from gpuacs.engine.devices import place_of
from gpuacs.engine.language import (
    ROW_LENGTH,
    Row,
    compiled,
    double_bits,
    inlined,
    row_at,
    same,
    write_fields,
)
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
    next_end: float
    gpus: Row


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
    gpu_part: float
    now: float
    submit: float
    user: int
    priority: int


SERVER_FIELDS, POD_FIELDS = len(Server._fields) - 1 + ROW_LENGTH, len(Pod._fields)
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


@compiled
def convert_gpus(world: World, view: FreeResources, server: int) -> None:
    """Note the free part of each GPU. Unless pods share them, the first ones are those free."""
    for device in range(ROW_LENGTH):
        part = 1.0 if world.devices.count == 0 and device < view.seen.gpu[server] else 0.0
        if device < world.devices.count:
            part = view.extra[place_of(world, server, device)] / WHOLE_GPU
        world.scratch.views.gpus[server * ROW_LENGTH + device] = part


@compiled
def find_ends(world: World) -> None:
    """Note when a running request on each server first reaches its walltime."""
    free, requests, running = world.scratch.views, world.requests, world.finishes
    events = world.schedule.starts + world.logs.attempts.count + world.logs.migrations.count
    if events == free.events:
        return
    free.events = events
    for server in range(world.cluster.servers):
        free.next_end[server] = np.inf
    for position in range(running.count):
        request = running.request[position]
        end = (world.schedule.decided_at[request] + requests.walltime[request]) / SECOND
        for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
            server = world.allocations.server[pod]
            free.next_end[server] = min(free.next_end[server], end)


@hook(Part.OWN_VIEWS)
def refresh_views(world: World, view: FreeResources, threads: ThreadGroup) -> None:
    """Convert the amounts of the servers that have changed, or of all if that is not known."""
    free, is_live = world.scratch.views, same(view, world.live)
    since = free.changes
    meet(threads)
    if not is_live or view.changes - since > JOURNAL:
        for server in share(world.cluster.servers, threads):
            convert(world, view, server)
        for server in share(world.cluster.servers if free.gpus_stride else 0, threads):
            convert_gpus(world, view, server)
    elif is_leader():
        for change in range(since, view.changes):
            server = int(view.journal[change & (JOURNAL - 1)])
            convert(world, view, server)
            if free.gpus_stride:
                convert_gpus(world, view, server)
    if is_leader():
        free.changes = view.changes if is_live else STALE
        if free.has_ends:
            find_ends(world)


@inlined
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
        next_end=free.next_end[server],
        gpus=row_at(free.gpus, server * free.gpus_stride),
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
        gpu_part=world.devices.share[pod] / WHOLE_GPU if world.devices.count > 0 else 0.0,
        now=world.now / SECOND,
        submit=requests.submit[request] / SECOND,
        user=int(world.labels.user[request]),
        priority=world.labels.priority[request],
    )


@compiled
def fail(world: World, request: int, pod: int) -> None:
    """Stop the run after a call that failed. The caller has written its server."""
    write_fields(world.failed_call, SERVER_FIELDS, pod_view(world, request, pod))
    world.done = Stop.PLACEMENT_FAILED
