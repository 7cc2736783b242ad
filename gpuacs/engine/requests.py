"""Small questions about a request, which every part asks."""

from gpuacs.engine.codes import NONE, WHOLE_GPU, Dispatch
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World
from gpuacs.scale import SECOND


@compiled
def is_elastic(world: World, request: int) -> bool:
    options = world.options
    return options.jobs > 0 and options.first[request] < options.first[request + 1]


@compiled
def has_traffic(world: World, request: int) -> bool:
    first_link = world.requests.first_link
    return first_link[request] < first_link[request + 1] or is_elastic(world, request)


@compiled
def has_elastic_dispatch(world: World) -> bool:
    return world.policy.dispatch >= Dispatch.JSA


@compiled
def tenant_of(world: World, request: int) -> int:
    return 0 if world.tenants.count == 1 else int(world.tenants.of_request[request])


@compiled
def free_cpu(world: World, request: int) -> int:
    """Return the free CPU on the servers of the request's tenant."""
    tenants = world.tenants
    return (
        world.live.total_cpu if tenants.count == 1 else tenants.free_cpu[tenant_of(world, request)]
    )


@compiled
def only_server(world: World, request: int) -> int:
    """Return the one server that a request's queue has, as a partition's own pool; or NONE."""
    tenants = world.tenants
    return int(tenants.only_server[tenant_of(world, request)]) if tenants.count > 1 else NONE


@compiled
def has_ranges(world: World) -> bool:
    """Whether each tenant has its own range of the servers, as under virtualization."""
    return world.tenants.servers < world.cluster.servers


@compiled
def servers_of(world: World, request: int) -> tuple[int, int]:
    """Return the first and the end of the servers that a placement must scan for the request."""
    first = tenant_of(world, request) * world.tenants.servers if has_ranges(world) else 0
    return first, first + world.tenants.servers


@compiled
def pinned_server(world: World, pod: int) -> int:
    """Return the server that a pod must have, or NONE."""
    return int(world.requests.pinned[pod]) if world.requests.has_pins else NONE


@compiled
def gpu_thousandths(world: World, request: int) -> int:
    if world.devices.count > 0:
        return int(world.devices.request_gpu[request])
    return int(world.requests.request_gpu[request] * WHOLE_GPU)


@compiled
def size_of(world: World, request: int) -> int:
    """Return a request's thousandths of GPUs if the run is about GPUs, or else of cores."""
    if world.restarts.by_gpu:
        return gpu_thousandths(world, request)
    return int(world.requests.cpu.request_min[request])


@compiled
def is_on(world: World, request: int, server: int) -> bool:
    """Whether a running or booked request has a pod on the server."""
    found, first_pod = False, world.requests.first_pod
    for pod in range(first_pod[request], first_pod[request + 1]):
        found |= world.allocations.server[pod] == server
    return found


@compiled
def awaits_repair(world: World) -> bool:
    """Whether something is down and outside events are still to come, or a closure is to end."""
    outages, closures = world.outages, world.closures
    has_more = outages.listed_passed < outages.table.listed or outages.table.drawn > 0
    is_down = outages.servers_down + outages.cables_down > 0 and has_more
    return is_down or closures.passed < closures.table.count


@compiled
def is_over(world: World) -> bool:
    """Whether every request has arrived, and none is held, waits or runs."""
    active = world.queue.length + world.finishes.count + world.holds.due.count
    return active == 0 and world.arrived == world.requests.count


@compiled
def whole_seconds(world: World, time: int) -> int:
    """Round a time down to a second of the wall clock, which is all that Slurm sees of it."""
    return time - (time + world.policy.epoch) % SECOND


@compiled
def waits_in_vain(world: World, request: int) -> bool:
    """Whether nothing can happen that would give the request more room."""
    tenants = world.tenants
    if tenants.count == 1:
        return world.finishes.count == 0 and not awaits_repair(world)
    return tenants.running[tenant_of(world, request)] == 0 and not awaits_repair(world)
