"""Growing a placed request from its minimums towards its maximums."""

from gpuacs.engine.booking import book_amounts, claim_path, spare
from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled, same
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.model import Demand, Elastic
from gpuacs.engine.world import World

STEPS = 10


@compiled
def at_step(low: int, high: int, step: int) -> int:
    """One of eleven even steps from high (step 0) down to low."""
    return (STEPS * high - step * (high - low)) // STEPS


@compiled
def pod_grant(demand: Demand, resource: Elastic, pod: int, room: int) -> tuple[int, int]:
    """The first step at which the pod's containers fit in room together, and their sum there."""
    if resource.pod_max[pod] <= room:
        return 0, resource.pod_max[pod]
    for step in range(1, STEPS):
        amount = 0
        for member in range(demand.first_member[pod], demand.first_member[pod + 1]):
            container = demand.members[member]
            low, high = resource.container_min[container], resource.container_max[container]
            amount += at_step(low, high, step)
        if amount <= room:
            return step, amount
    return STEPS, resource.pod_min[pod]


@compiled
def grow_pod(world: World, limit: Ledger, pod: int) -> None:
    demand, live, embedding = world.demand, world.live, world.embedding
    server, held_cpu, held_ram = int(embedding.server[pod]), embedding.cpu[pod], embedding.ram[pod]
    if held_cpu == demand.cpu.pod_max[pod] and held_ram == demand.ram.pod_max[pod]:
        return
    cpu_room = held_cpu + min(live.cpu[server], limit.cpu[server])
    ram_room = held_ram + min(live.ram[server], limit.ram[server])
    embedding.cpu_step[pod], cpu = pod_grant(demand, demand.cpu, pod, cpu_room)
    embedding.ram_step[pod], ram = pod_grant(demand, demand.ram, pod, ram_room)
    if cpu > held_cpu or ram > held_ram:
        embedding.cpu[pod], embedding.ram[pod] = cpu, ram
        book_amounts(world, live, server, cpu - held_cpu, ram - held_ram)
        if not same(live, limit):
            book_amounts(world, limit, server, cpu - held_cpu, ram - held_ram)


@compiled
def grow_link(world: World, limit: Ledger, link: int) -> None:
    embedding = world.embedding
    low, high = world.demand.link_min[link], world.demand.link_max[link]
    if low == high:
        return
    free = NEVER
    for hop in range(embedding.hops[link]):
        cable = embedding.path[link * world.site.max_hops + hop]
        free = min(free, spare(world.live, limit, cable))
    step = 0
    while at_step(low, high, step) - low > free:
        step += 1
    embedding.bandwidth[link] = at_step(low, high, step)
    claim_path(world, world.live, limit, link, embedding.bandwidth[link] - low)


@compiled
def grow(world: World, limit: Ledger, request: int) -> None:
    demand = world.demand
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        grow_pod(world, limit, pod)
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        grow_link(world, limit, link)
