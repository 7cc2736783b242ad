"""Keeping apart the classes that cannot share a server."""

from gpuacs.engine.codes import NEVER, NONE, Held
from gpuacs.engine.language import compiled
from gpuacs.engine.queue.fit_bounds import RESOURCES
from gpuacs.models.neighbours.interference import cost
from gpuacs.models.neighbours.world import CLASH, Crowd, World


@compiled
def is_picky(crowd: Crowd, container: int) -> bool:
    return crowd.class_of[container] != NONE and crowd.picky[crowd.class_of[container]] != 0


@compiled
def clashes(crowd: Crowd, container: int, server: int) -> bool:
    other = int(crowd.residents.first[server])
    while other != NONE and cost(crowd, container, other) != CLASH:
        other = int(crowd.residents.after[other])
    return other != NONE


@compiled
def bar_clashes(world: World, pod: int) -> bool:
    """Fill in `barred` for a pod. Returns False, having done nothing, if it clashes with none."""
    core, crowd, requests, picky = world.core, world.crowd, world.core.requests, False
    for member in range(requests.first_member[pod], requests.first_member[pod + 1]):
        container = int(requests.members[member])
        if not is_picky(crowd, container):
            continue
        for server in range(core.cluster.servers):
            if not picky or crowd.barred.cpu[server] == NEVER:
                is_full = core.live.cpu[server] < requests.cpu.pod_min[pod]
                is_barred = is_full or clashes(crowd, container, server)
                crowd.barred.cpu[server] = -1 if is_barred else NEVER
        picky = True
    return picky


@compiled
def room_for(world: World, container: int) -> int:
    """Bring its class's room up to date, and return where that is."""
    core, crowd, live = world.core, world.crowd, world.core.live
    kind, events = int(crowd.class_of[container]), 2 * core.schedule.started - core.finishes.count
    at = kind * RESOURCES
    if crowd.surveyed[kind] != events:
        cpu = ram = gpu = -1
        for server in range(core.cluster.servers):
            own_cpu, own_ram, own_gpu = live.cpu[server], live.ram[server], live.seen.gpu[server]
            has_more = (own_cpu > cpu) | (own_ram > ram) | (own_gpu > gpu)
            if has_more and not clashes(crowd, container, server):
                cpu, ram, gpu = max(cpu, own_cpu), max(ram, own_ram), max(gpu, int(own_gpu))
        crowd.room[at + Held.CPU], crowd.room[at + Held.RAM] = cpu, ram
        crowd.room[at + Held.GPU], crowd.surveyed[kind] = gpu, events
    return at


@compiled
def is_shut_out(world: World, request: int) -> bool:
    """Whether some pod clashes wherever it fits. A long queue keeps just such requests."""
    crowd, requests = world.crowd, world.core.requests
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        for member in range(requests.first_member[pod], requests.first_member[pod + 1]):
            if is_picky(crowd, int(requests.members[member])):
                at = room_for(world, int(requests.members[member]))
                if (
                    requests.cpu.pod_min[pod] > crowd.room[at + Held.CPU]
                    or requests.ram.pod_min[pod] > crowd.room[at + Held.RAM]
                    or requests.pod_gpu[pod] > crowd.room[at + Held.GPU]
                ):
                    return True
    return False
