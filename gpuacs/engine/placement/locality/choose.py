"""Planning a request when its first pod is asked for, and answering from that plan."""

from gpuacs.engine.attempt import book_links, undo_links
from gpuacs.engine.codes import NONE, ThreadGroup
from gpuacs.engine.grants import STEPS, at_step
from gpuacs.engine.language import compiled, float_bits
from gpuacs.engine.placement import fit
from gpuacs.engine.placement.adjacency import list_adjacent
from gpuacs.engine.placement.locality.subtrees import divide
from gpuacs.engine.placement.ranking import UNFIT, first_with, has_room
from gpuacs.engine.placement.survey import Range
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet, share
from gpuacs.engine.world import World

Asked = tuple[int, int, int]  # CPU, memory and GPUs


@compiled
def asked(world: World, first: int, end: int, step: int) -> Asked:
    requests, cpu, ram, gpu = world.requests, 0, 0, 0
    for pod in range(first, end):
        cpu += at_step(requests.cpu.pod_min[pod], requests.cpu.pod_max[pod], step)
        ram += at_step(requests.ram.pod_min[pod], requests.ram.pod_max[pod], step)
        gpu += requests.pod_gpu[pod]
    return cpu, ram, gpu


@compiled
def fullest_with(
    world: World, resources: FreeResources, limit: FreeResources, room: Asked, threads: ThreadGroup
) -> int:
    """Best fit, among the servers with this much room."""
    scratch, mine, (cpu, ram, gpu) = world.scratch, UNFIT, room
    count = max(resources.seen.count, limit.seen.count)
    fit.score(world, resources.seen, world.cluster.scale, fit.BEST, count, threads)
    for server in share(count, threads):
        fits = (
            (min(resources.cpu[server], limit.cpu[server]) >= cpu)
            & (min(resources.ram[server], limit.ram[server]) >= ram)
            & (min(resources.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
        )
        bits = float_bits(scratch.score[server])
        masked_score = bits if fits else UNFIT
        scratch.masked_score[server] = masked_score
        mine = max(mine, masked_score)
    return first_with(world, mine, 0, count, threads)


@compiled
def spread(world: World, resources: FreeResources, limit: FreeResources, request: int) -> bool:
    """Plan on several servers. A cut is only a sum, so the links are then routed on trial."""
    plan, requests, first = (
        world.scratch.plan,
        world.requests,
        int(world.requests.first_pod[request]),
    )
    pods = int(requests.first_pod[request + 1]) - first
    list_adjacent(world, request)
    for detours in range(1 + world.hierarchy.has_detours):
        plan.detours = detours
        if divide(world, (resources, limit), request, pods):
            for pod in range(pods):
                world.allocations.server[first + pod] = plan.server[pod]
            if book_links(world, resources, limit, request):
                undo_links(world, resources, limit, request, requests.first_link[request + 1])
                return True
    return False


@compiled
def plan_request(
    world: World, resources: FreeResources, limit: FreeResources, request: int, threads: ThreadGroup
) -> None:
    """With room for its maximums if that can be, else for halfway, else for its minimums."""
    plan, first = world.scratch.plan, int(world.requests.first_pod[request])
    pods, last_cpu, last_ram = int(world.requests.first_pod[request + 1]) - first, NONE, NONE
    for step in range(0, STEPS + 1, STEPS // 2):
        cpu, ram, gpu = asked(world, first, first + pods, step)
        if cpu == last_cpu and ram == last_ram:
            continue
        last_cpu, last_ram = cpu, ram
        server = fullest_with(world, resources, limit, (cpu, ram, gpu), threads)
        meet(threads)
        if is_leader():
            plan.step, plan.found = step, int(server != NONE)
            for pod in range(pods):
                plan.server[pod] = server
            if server == NONE and pods > 1:
                plan.found = int(spread(world, resources, limit, request))
        meet(threads)
        if plan.found:
            return


@compiled
def choose(
    world: World,
    resources: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    _: Range,
    threads: ThreadGroup,
) -> int:
    """Without a plan, in a retry, or where a neighbour bars its server, a pod goes by best fit."""
    plan, index = world.scratch.plan, pod - int(world.requests.first_pod[request])
    follows_plan = not world.scratch.retry.active
    if follows_plan and index == 0:
        plan_request(world, resources, limit, request, threads)
    if (
        follows_plan
        and plan.found
        and has_room(world, resources, limit, int(plan.server[index]), pod)
    ):
        return int(plan.server[index])
    return fullest_with(world, resources, limit, asked(world, pod, pod + 1, STEPS), threads)
