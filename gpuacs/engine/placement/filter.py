"""The filter stage: which servers a pod may use.

A pod keeps to its tenant's servers, and needs CPU, memory and GPUs there. Each placement tests that
in its own scan. All else is a mask, which a retry may have begun: servers that are down or closed,
those that lack another resource (such as the pod's partition) or hold a class that clashes, and, if
pods must be spread, those that have one of the request's pods.
"""

from gpuacs.engine.bitmaps import contains
from gpuacs.engine.booking import fits
from gpuacs.engine.codes import NONE, Dispatch, Placement, Resource, ThreadGroup
from gpuacs.engine.devices import devices_of, filter_devices, has_devices
from gpuacs.engine.language import compiled, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.closures import close_mask
from gpuacs.engine.placement.kubernetes.domains import filter_domains
from gpuacs.engine.requests import pinned_server, tenant_of
from gpuacs.engine.sleep import prefer_awake
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet, share
from gpuacs.engine.world import World

NAMED = 3  # resources: CPU, memory and GPUs


@compiled
def is_allowed(world: World, server: int) -> bool:
    """Whether the mask allows a server. An inactive mask allows all."""
    return world.scratch.filter.allowed[server] >= world.scratch.filter.active


@compiled
def is_feasible(
    world: World, view: FreeResources, limit: FreeResources, server: int, pod: int
) -> bool:
    return fits(world, view, limit, server, pod) & is_allowed(world, server)


@compiled
def planned_start(world: World, view: FreeResources, request: int) -> int:
    """Return the time at which the request would start, if it is placed on this view."""
    if same(view, world.live):
        return world.now
    if world.policy.dispatch == Dispatch.RESERVE:
        return world.reservations.trying
    return int(world.backfill.horizon[tenant_of(world, request)])


@compiled
def keep_apart(world: World, request: int, pod: int) -> None:
    """Take the servers of the request's pods that are placed already out of the mask."""
    retry, first = world.scratch.retry, int(world.requests.first_pod[request])
    for place in range(retry.placed if retry.active else pod - first):
        other = first + (int(retry.order[place]) if retry.active else place)
        world.scratch.filter.allowed[world.allocations.server[other]] = 0


@compiled
def tests_devices(world: World, pod: int) -> bool:
    """Whether the mask must test the pod's GPUs. A placement that chooses one does so itself."""
    if world.devices.count == 0 or devices_of(world, pod) == 0:
        return False
    is_scored = world.cluster.servers > 1 and pinned_server(world, pod) == NONE
    is_scored = is_scored and world.tenants.count == 1
    is_scored = is_scored and not (world.scratch.retry.active or world.sleep.is_used)
    return not (is_scored and Placement.FGD <= world.policy.placement < Placement.OWN)


@hook(Part.FILTER)
def filter_servers(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> None:
    """Make the pod's mask. Each thread writes only its own share of the servers."""
    extras, allowed, servers = world.extras, world.scratch.filter.allowed, world.cluster.servers
    kind, is_retry = int(extras.kind_of[pod]) if extras.count > 0 else 0, world.scratch.retry.active
    has_rules = world.policy.spreads != 0 or world.closures.table.count > 0
    has_gpus = tests_devices(world, pod)
    has_rules |= has_gpus or world.sleep.is_used != 0 or world.kubernetes.has_constraints != 0
    is_needed = kind > 0 or world.outages.servers_down > 0 or has_rules
    if is_needed and not is_retry:
        cpu = world.requests.cpu.pod_min[pod] if kind > 0 else 0
        for server in share(servers, threads):
            allowed[server] = min(view.cpu[server], limit.cpu[server]) >= cpu
    if world.policy.dispatch == Dispatch.SLURM:
        for server in share(servers, threads):
            allowed[server] &= contains(world.passes.open, 0, server)
    elif world.closures.table.count > 0:
        close_mask(world, request, planned_start(world, view, request), threads)
    if world.outages.servers_down > 0:
        for server in share(servers, threads):
            allowed[server] &= world.outages.down[server] == 0
    if kind > 0:
        for entry in range(extras.first[kind], extras.first[kind + 1]):
            row, needs = int(extras.resource[entry]) * servers, extras.needs[entry]
            for server in share(servers if needs > 0 else 0, threads):
                allowed[server] &= min(view.extra[row + server], limit.extra[row + server]) >= needs
    if has_gpus:
        filter_devices(world, view, limit, pod, threads)
    if world.kubernetes.has_constraints:
        filter_domains(world, view, limit, pod, threads)
    if is_needed and pinned_server(world, pod) != NONE:
        for server in share(servers, threads):
            allowed[server] &= server == world.requests.pinned[pod]
    elif world.sleep.is_used and same(view, world.live) and not (is_retry or world.policy.spreads):
        prefer_awake(world, limit, pod, threads)
    if world.policy.spreads:
        meet(threads)
    if is_leader():
        if world.policy.spreads:
            keep_apart(world, request, pod)
        world.scratch.filter.active = int(is_needed or is_retry != 0)
    meet(threads)


@compiled
def has_extras(world: World, server: int, pod: int) -> bool:
    """Whether the server has the pod's further resources now, and no class that clashes with it."""
    extras, has_all = world.extras, True
    if extras.count > 0:
        kind = extras.kind_of[pod]
        for entry in range(extras.first[kind], extras.first[kind + 1]):
            row = int(extras.resource[entry]) * world.cluster.servers
            has_all &= world.live.extra[row + server] >= extras.needs[entry]
    return has_all


@compiled
def has_room(world: World, server: int, pod: int) -> bool:
    """Whether the server has the pod's further resources and its part of a GPU now."""
    if not has_extras(world, server, pod):
        return False
    return world.devices.count == 0 or has_devices(world, server, pod)


@compiled
def survey(world: World, pod: int, at: int) -> None:
    """Note the most of each named resource on a server that suits this kind of pod."""
    live, room, cpu, ram, gpu = world.live, world.scratch.filter.room, -1, -1, -1
    for server in range(world.cluster.servers):
        own_cpu, own_ram, own_gpu = live.cpu[server], live.ram[server], int(live.seen.gpu[server])
        has_more = (own_cpu > cpu) | (own_ram > ram) | (own_gpu > gpu)
        if has_more and has_extras(world, server, pod):
            cpu, ram, gpu = max(cpu, own_cpu), max(ram, own_ram), max(gpu, own_gpu)
    room[at + Resource.CPU], room[at + Resource.RAM], room[at + Resource.GPU] = cpu, ram, gpu


@hook(Part.FILTER)
def has_no_server(world: World, request: int) -> bool:
    """Whether some pod is filtered out wherever it fits. Such requests pile up in a long queue."""
    requests, room = world.requests, world.scratch.filter.room
    surveyed = world.scratch.filter.surveyed
    events = 1 + world.schedule.starts + world.logs.attempts.count
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        kind = int(world.extras.kind_of[pod])
        if surveyed[kind] != events:
            survey(world, pod, kind * NAMED)
            surveyed[kind] = events
        if (
            requests.cpu.pod_min[pod] > room[kind * NAMED + Resource.CPU]
            or requests.ram.pod_min[pod] > room[kind * NAMED + Resource.RAM]
            or requests.pod_gpu[pod] > room[kind * NAMED + Resource.GPU]
        ):
            return True
    return False
