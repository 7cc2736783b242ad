"""Growing a placed request from its minimums towards its maximums."""

import numpy as np

from gpuacs.engine.booking import book_amounts, claim_path, spare
from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled, same
from gpuacs.engine.state.inputs import DemandRange, Requests
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

STEPS = 10


@compiled
def at_step(low: int, high: int, step: int) -> int:
    """Return one of eleven even steps from high (step 0) down to low."""
    return (STEPS * high - step * (high - low)) // STEPS


@compiled
def pod_grant(requests: Requests, resource: DemandRange, pod: int, room: int) -> tuple[int, int]:
    """Return the first step at which a pod's containers fit in `room`, and their sum there."""
    if resource.pod_max[pod] <= room:
        return 0, resource.pod_max[pod]
    # Rounding takes less than 1 from each container, so no step before this one fits.
    members = requests.first_member[pod + 1] - requests.first_member[pod]
    excess = np.float64(resource.pod_max[pod] - room - members)
    earliest = int(STEPS * excess / np.float64(resource.pod_max[pod] - resource.pod_min[pod]))
    for step in range(max(1, earliest), STEPS):
        amount = 0
        for member in range(requests.first_member[pod], requests.first_member[pod + 1]):
            container = requests.members[member]
            low, high = resource.container_min[container], resource.container_max[container]
            amount += at_step(low, high, step)
        if amount <= room:
            return step, amount
    return STEPS, resource.pod_min[pod]


@compiled
def grow_pod(world: World, limit: FreeResources, pod: int) -> None:
    """Raise a pod's CPU and memory as far as its server allows."""
    requests, live, allocations = world.requests, world.live, world.allocations
    server, held_cpu = int(allocations.server[pod]), allocations.cpu[pod]
    held_ram = allocations.ram[pod]
    if held_cpu == requests.cpu.pod_max[pod] and held_ram == requests.ram.pod_max[pod]:
        return
    cpu_room = held_cpu + min(live.cpu[server], limit.cpu[server])
    ram_room = held_ram + min(live.ram[server], limit.ram[server])
    allocations.cpu_step[pod], cpu = pod_grant(requests, requests.cpu, pod, cpu_room)
    allocations.ram_step[pod], ram = pod_grant(requests, requests.ram, pod, ram_room)
    if cpu > held_cpu or ram > held_ram:
        allocations.cpu[pod], allocations.ram[pod] = cpu, ram
        book_amounts(world, live, server, cpu - held_cpu, ram - held_ram)
        if not same(live, limit):
            book_amounts(world, limit, server, cpu - held_cpu, ram - held_ram)


@compiled
def grow_link(world: World, limit: FreeResources, link: int) -> None:
    """Raise a link's bandwidth as far as its path allows."""
    allocations = world.allocations
    low, high = world.requests.link_min[link], world.requests.link_max[link]
    if low == high:
        return
    free = NEVER
    for hop in range(allocations.hops[link]):
        cable = allocations.path[link * world.cluster.max_hops + hop]
        free = min(free, spare(world.live, limit, cable))
    step = 0
    while at_step(low, high, step) - low > free:
        step += 1
    allocations.bandwidth[link] = at_step(low, high, step)
    claim_path(world, world.live, limit, link, allocations.bandwidth[link] - low)


@compiled
def grow(world: World, limit: FreeResources, request: int) -> None:
    requests = world.requests
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        grow_pod(world, limit, pod)
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        grow_link(world, limit, link)
