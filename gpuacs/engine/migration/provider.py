"""The provider's side: it admits pods to hosts, and sheds overloads by the paper's Algorithm 1."""

from gpuacs.engine.codes import NEVER, NONE, Migration
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import link, unlink
from gpuacs.engine.migration.accounting import carry, end_of_pause, log
from gpuacs.engine.migration.tenant import request_migration
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.slowdown.progress import pause
from gpuacs.engine.state.running import Provider
from gpuacs.engine.world import World


@compiled
def next_smallest(provider: Provider, host: int, last_load: int, last: int) -> int:
    """Return a host's next node after `last`, by load and then by number. It skips idle ones."""
    best, least, node = NONE, NEVER, int(provider.guests.first[host])
    while node != NONE:
        load = provider.node_load[node]
        is_later = (load > last_load) | ((load == last_load) & (node > last))
        if load > 0 and is_later and (load < least or (load == least and node < best)):
            best, least = node, load
        node = int(provider.guests.after[node])
    return best


@compiled
def best_fit_host(provider: Provider, cpu: int) -> int:
    """Return the host with the least room left that a node would not overload, or NONE."""
    best, least = NONE, NEVER
    for host in range(provider.hosts):
        room = int(provider.capacity[host] - provider.load[host])
        if cpu <= room < least and provider.vacancies[host] > 0:
            best, least = host, room
    return best


@compiled
def has_paused_pod(world: World, node: int) -> bool:
    nodes, pod = world.nodes, int(world.nodes.residents.first[node])
    while pod != NONE and nodes.resumes[pod] <= world.now:
        pod = int(nodes.residents.after[pod])
    return pod != NONE


@compiled
def move_node(world: World, node: int, target: int) -> None:
    """Move a node to another host, and pause its pods."""
    provider, residents = world.provider, world.nodes.residents
    source, until = int(provider.host_of[node]), end_of_pause(world, provider.node_ram)
    log(world, NONE, node, node, target, int(provider.node_load[node]), until)
    unlink(provider.guests, source, node)
    link(provider.guests, target, node)
    provider.vacancies[source] += 1
    provider.vacancies[target] -= 1
    provider.node_resumes[node] = until
    pod = int(residents.first[node])
    while pod != NONE:
        provider.host_of[node] = source
        carry(world, pod, node, -1)
        provider.host_of[node] = target
        carry(world, pod, node, 1)
        world.nodes.resumes[pod] = until
        pause(world, world.progress.by_host.owner[pod], until)
        pod = int(residents.after[pod])


@compiled
def ask_tenants(world: World, host: int, excess: int) -> int:
    """Ask the tenants to move pods off a host, and return the excess that is left."""
    node = next_smallest(world.provider, host, 0, NONE)
    while excess > 0 and node != NONE:
        load = world.provider.node_load[node]
        excess -= request_migration(world, node, excess)
        node = next_smallest(world.provider, host, load, node)
    return excess


@hook(Part.MIGRATION)
def shed(world: World, host: int, excess: int) -> int:
    """Move pods, if tenants may be asked, and then nodes. Return the excess that is left."""
    provider = world.provider
    if provider.migration == Migration.POD:
        excess = ask_tenants(world, host, excess)
    node = next_smallest(provider, host, 0, NONE)
    while excess > 0 and node != NONE:
        load = provider.node_load[node]
        is_starting = provider.starting[node] == world.schedule.starts
        if not is_starting and not has_paused_pod(world, node):
            target = best_fit_host(provider, load)
            if target == NONE:  # nor has a larger node one
                break
            move_node(world, node, target)
            excess -= load
        node = next_smallest(provider, host, load, node)
    return excess


@compiled
def count_running(world: World, request: int, sign: int) -> None:
    """Update a tenant's running requests and free CPU, for a start or (with -1) a stop."""
    tenants, tenant = world.tenants, request % world.tenants.count
    tenants.running[tenant] += sign
    for pod in range(world.requests.first_pod[request], world.requests.first_pod[request + 1]):
        tenants.free_cpu[tenant] -= sign * world.allocations.cpu[pod]


@hook(Part.HOSTS)
def admit(world: World, request: int) -> None:
    """Put a starting request's pods on their hosts, and shed any overload that they cause.

    They become residents only at the end, so that none of them is moved to make room.
    """
    nodes, provider, meter = world.nodes, world.provider, world.meter
    servers = world.allocations.server
    first, end = world.requests.first_pod[request], world.requests.first_pod[request + 1]
    count_running(world, request, 1)
    for pod in range(first, end):
        provider.starting[servers[pod]] = world.schedule.starts
    for pod in range(first, end):
        node = int(servers[pod])
        host = int(provider.host_of[node])
        meter.first_node[pod], meter.first_host[pod] = node, host
        nodes.demand[pod] = min(nodes.usage[pod], world.allocations.cpu[pod])
        carry(world, pod, node, 1)
        excess, provider.arriving = provider.load[host] - provider.capacity[host], pod
        if nodes.demand[pod] > 0 and excess > 0:
            if provider.migration != Migration.NONE:
                excess = shed(world, host, excess)
            outcomes = meter.failures if excess > 0 else meter.successes
            outcomes[request] += 1
    for pod in range(first, end):
        link(nodes.residents, servers[pod], pod)
        nodes.resumes[pod] = provider.node_resumes[servers[pod]]
        if nodes.resumes[pod] > world.now:
            pause(world, request, nodes.resumes[pod])


@hook(Part.HOSTS)
def release(world: World, request: int) -> None:
    """Take a stopping request's pods off their nodes and hosts."""
    count_running(world, request, -1)
    world.meter.finish_order[request] = world.schedule.starts
    for pod in range(world.requests.first_pod[request], world.requests.first_pod[request + 1]):
        node = int(world.allocations.server[pod])
        unlink(world.nodes.residents, node, pod)
        carry(world, pod, node, -1)
