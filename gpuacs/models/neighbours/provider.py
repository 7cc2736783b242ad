"""The provider's side: it admits pods to hosts, and sheds overloads by the paper's Algorithm 1."""

from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.models.neighbours.hosts import carry, end_of_pause, log
from gpuacs.models.neighbours.lists import link, unlink
from gpuacs.models.neighbours.pace import pause
from gpuacs.models.neighbours.tenant import request_migration
from gpuacs.models.neighbours.world import Migration, Provider, World


@compiled
def next_smallest(provider: Provider, host: int, last_load: int, last: int) -> tuple[int, int]:
    """Nodes are of one size, so they go by load and then by number. Idle ones are passed over."""
    best, node = (NEVER, NONE), int(provider.guests.first[host])
    while node != NONE:
        key = int(provider.node_load[node]), node
        if key[0] > 0 and key > (last_load, last) and key < best:
            best = key
        node = int(provider.guests.after[node])
    return best


@compiled
def fullest_refuge(provider: Provider, cpu: int) -> int:
    """Of the hosts that a node would not overload, the one with the least room left."""
    best, least = NONE, NEVER
    for host in range(provider.hosts):
        room = int(provider.capacity[host] - provider.load[host])
        if cpu <= room < least and provider.vacancies[host] > 0:
            best, least = host, room
    return best


@compiled
def move_node(world: World, node: int, target: int) -> None:
    provider, residents = world.provider, world.clusters.residents
    source, until = int(provider.host_of[node]), end_of_pause(world, provider.node_ram)
    log(world, NONE, node, node, target, int(provider.node_load[node]), until)
    unlink(provider.guests, source, node)
    link(provider.guests, target, node)
    provider.vacancies[source] += 1
    provider.vacancies[target] -= 1
    provider.node_resumes[node] = provider.held_until[node] = until
    pod = int(residents.first[node])
    while pod != NONE:
        provider.host_of[node] = source
        carry(world, pod, node, -1)
        provider.host_of[node] = target
        carry(world, pod, node, 1)
        world.clusters.resumes[pod] = until
        pause(world.pace, pod, world.core.now, until)
        pod = int(residents.after[pod])


@compiled
def ask_tenants(world: World, host: int, excess: int) -> int:
    """Returns the excess that is left, as does the next."""
    load, node = next_smallest(world.provider, host, 0, NONE)
    while excess > 0 and node != NONE:
        excess -= request_migration(world.core, world.clusters, world, node, excess)
        load, node = next_smallest(world.provider, host, load, node)
    return excess


@compiled
def move_nodes(world: World, host: int, excess: int) -> int:
    provider, core = world.provider, world.core
    load, node = next_smallest(provider, host, 0, NONE)
    while excess > 0 and node != NONE:
        if provider.held_until[node] <= core.now and provider.starting[node] != core.candidate:
            target = fullest_refuge(provider, load)
            if target == NONE:  # nor has a larger node one
                break
            move_node(world, node, target)
            excess -= load
        load, node = next_smallest(provider, host, load, node)
    return excess


@compiled
def relieve(world: World, host: int) -> None:
    provider = world.provider
    excess = int(provider.load[host] - provider.capacity[host])
    if excess <= 0:
        return
    if provider.migration == Migration.POD:
        excess = ask_tenants(world, host, excess)
    if provider.migration != Migration.NONE:
        excess = move_nodes(world, host, excess)
    outcomes = provider.failures if excess > 0 else provider.successes
    outcomes[world.core.candidate] += 1


@compiled
def admit(world: World, request: int) -> None:
    """Its pods become residents only at the end, so none of them is moved to make room."""
    core, clusters, provider = world.core, world.clusters, world.provider
    pods = range(core.requests.first_pod[request], core.requests.first_pod[request + 1])
    core.candidate = request
    for pod in pods:
        provider.starting[core.allocations.server[pod]] = request
    for pod in pods:
        node = int(core.allocations.server[pod])
        world.meter.first_node[pod], world.meter.first_host[pod] = node, provider.host_of[node]
        clusters.demand[pod] = min(clusters.demand[pod], core.allocations.cpu[pod])
        carry(world, pod, node, 1)
        if clusters.demand[pod] > 0:
            provider.arriving = pod
            relieve(world, int(provider.host_of[node]))
    for pod in pods:
        node = int(core.allocations.server[pod])
        link(clusters.residents, node, pod)
        clusters.resumes[pod] = provider.node_resumes[node]
        pause(world.pace, pod, core.now, int(clusters.resumes[pod]))


@compiled
def release(world: World, request: int) -> None:
    core = world.core
    world.meter.finish_order[request] = core.schedule.started
    for pod in range(core.requests.first_pod[request], core.requests.first_pod[request + 1]):
        node = int(core.allocations.server[pod])
        unlink(world.clusters.residents, node, pod)
        carry(world, pod, node, -1)
