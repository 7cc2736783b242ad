"""Small questions about a request, which every part asks."""

from gpuacs.engine.codes import Dispatch
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World


@compiled
def is_elastic(world: World, request: int) -> bool:
    options = world.options
    return options.jobs > 0 and options.first[request] < options.first[request + 1]


@compiled
def has_elastic_dispatch(world: World) -> bool:
    return world.policy.dispatch >= Dispatch.JSA


@compiled
def tenant_of(world: World, request: int) -> int:
    return 0 if world.tenants.count == 1 else request % world.tenants.count


@compiled
def servers_of(world: World, request: int) -> tuple[int, int]:
    """Return the first and the end of the servers of the request's tenant."""
    first = tenant_of(world, request) * world.tenants.servers
    return first, first + world.tenants.servers


@compiled
def is_on(world: World, request: int, server: int) -> bool:
    """Whether a running or booked request has a pod on the server."""
    found, first_pod = False, world.requests.first_pod
    for pod in range(first_pod[request], first_pod[request + 1]):
        found |= world.allocations.server[pod] == server
    return found


@compiled
def awaits_repair(world: World) -> bool:
    """Whether some server is down, and outside events are still to come."""
    outages = world.outages
    return outages.servers_down > 0 and outages.passed < outages.count


@compiled
def waits_in_vain(world: World, request: int) -> bool:
    """Whether nothing can happen that would give the request more room."""
    tenants = world.tenants
    if tenants.count == 1:
        return world.finishes.count == 0 and not awaits_repair(world)
    return tenants.running[request % tenants.count] == 0 and not awaits_repair(world)
