"""Setting a run up: all the work on its requests that comes before the first event.

The host only lays the run's memory out. So the runs of one configuration can share a layout, and
differ in nothing but their seeds.
"""

from gpuacs.engine.codes import NEVER, Order, Placement, Status, Stream, ThreadGroup
from gpuacs.engine.language import barrier, compiled, double_bits
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys
from gpuacs.engine.requests import has_elastic_dispatch, is_elastic
from gpuacs.engine.setup.generator import draw, generate
from gpuacs.engine.setup.sizes import sort_by_size
from gpuacs.engine.threads import greatest_wide, is_leader, share, total
from gpuacs.engine.world import World


@hook(Part.SETUP)
def set_up(world: World, _: int) -> None:
    """Copy the run's initial state, draw its workload, vet its requests and order its queue."""
    scratch, requests = world.scratch, world.requests
    for word in share(scratch.image_words, ThreadGroup.ALL):
        scratch.memory[word] = scratch.image[word]
    barrier()
    if world.generator.containers > 0:
        generate(world, 0)
    if world.policy.placement == Placement.RANDOM:
        draw(world, Stream.SERVER, world.arrivals.draw, requests.first_pod[requests.count])
    vet_requests(world)
    rank_requests(world)
    if is_leader():
        world.now, world.is_set_up = int(requests.submit[0]) if requests.count > 0 else 0, 1


@compiled
def is_too_large(world: World, request: int) -> bool:
    """Return whether a request exceeds the total capacity, or has a pod that fits no server."""
    setup, requests = world.setup, world.requests
    cpu, ram, sizes = requests.cpu, requests.ram, setup.largest
    too_large = (
        cpu.request_min[request] > (setup.slots if is_elastic(world, request) else setup.cpu)
        or ram.request_min[request] > setup.ram
        or requests.request_gpu[request] > setup.gpu
    )
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        fits = False
        for kind in range(setup.kinds):
            fits |= (
                (cpu.pod_min[pod] <= sizes[3 * kind])
                & (ram.pod_min[pod] <= sizes[3 * kind + 1])
                & (requests.pod_gpu[pod] <= sizes[3 * kind + 2])
            )
        too_large |= not fits
    return too_large


@compiled
def vet_requests(world: World) -> None:
    """Find each request's status on arrival, and list those that may expire while they wait."""
    arrivals, requests, space = world.arrivals, world.requests, world.scratch.reductions
    deadlines, least_cpu = 0, NEVER
    for request in share(requests.count, ThreadGroup.ALL):
        has_deadline = requests.deadline[request] != NEVER and not (
            has_elastic_dispatch(world) and is_elastic(world, request)  # it watches those itself
        )
        expires = has_deadline and requests.latest_start[request] >= requests.submit[request]
        if arrivals.status[request] >= Status.LIMIT:  # the site's rules have refused it
            pass
        elif is_too_large(world, request):
            arrivals.status[request] = Status.TOO_LARGE
        elif has_deadline and not expires:
            arrivals.status[request] = Status.DEADLINE
        elif arrivals.status[request] == Status.EXPECTED:
            arrivals.status[request] = Status.WAITING
        space.keys[request] = requests.latest_start[request] if expires else NEVER
        space.items[request] = request
        deadlines += int(expires)
        least_cpu = min(least_cpu, int(requests.cpu.request_min[request]))
    deadlines = total(deadlines, ThreadGroup.ALL)
    least_cpu = -greatest_wide(-least_cpu, ThreadGroup.ALL)
    sort_keys(world, requests.count)
    for place in share(deadlines, ThreadGroup.ALL):
        arrivals.expiring[place] = space.items[place]
    if is_leader():
        arrivals.deadlines, world.tenants.least_cpu = deadlines, least_cpu


@compiled
def key_of(world: World, request: int) -> int:
    """Return a request's key in the queue order, or 0 if that order does not sort by a column."""
    requests, order = world.requests, world.setup.order
    if order == Order.WALLTIME:
        return int(requests.walltime[request])
    if order == Order.DEADLINE:
        return int(requests.deadline[request])
    if order == Order.REWARD and world.options.jobs > 0:
        return NEVER - double_bits(requests.reward[request])
    return 0


@compiled
def rank_requests(world: World) -> None:
    """Give each request its place in the queue order. Sorts are stable, so arrival breaks ties."""
    queue, space, count = world.queue, world.scratch.reductions, world.requests.count
    for place in share(count, ThreadGroup.ALL):
        space.items[place] = queue.by_rank[place] if world.setup.order == Order.GIVEN else place
        space.keys[place] = key_of(world, place)
    if world.setup.order == Order.SIZE:
        sort_by_size(world)
    else:
        sort_keys(world, count)
    if world.tenants.count > 1:
        for place in share(count, ThreadGroup.ALL):
            space.keys[place] = world.tenants.of_request[space.items[place]]
        sort_keys(world, count)
    for place in share(count, ThreadGroup.ALL):
        queue.by_rank[place], queue.rank[space.items[place]] = space.items[place], place
    if is_leader():
        queue.after[count] = queue.before[count] = count
