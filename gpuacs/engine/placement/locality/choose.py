"""Planning a request when its first pod is asked for, and answering from that plan."""

from gpuacs.engine.codes import NONE, ThreadGroup
from gpuacs.engine.grants import STEPS, at_step
from gpuacs.engine.language import compiled, float_bits
from gpuacs.engine.network.paths import book_links_alone, undo_links
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import fit
from gpuacs.engine.placement.adjacency import fill_adjacency
from gpuacs.engine.placement.filter import is_allowed, is_feasible
from gpuacs.engine.placement.locality.subtrees import divide
from gpuacs.engine.placement.ranking import UNFIT, first_with
from gpuacs.engine.requests import servers_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet, share_from
from gpuacs.engine.world import World

SCARCE = 3  # CPU is scarce when less than one part in so many is free
Asked = tuple[int, int, int]  # CPU, memory and GPUs


@compiled
def asked(world: World, first: int, end: int, step: int) -> Asked:
    """Return the total demand of some pods, at a step from their maximums to their minimums."""
    requests, cpu, ram, gpu = world.requests, 0, 0, 0
    for pod in range(first, end):
        cpu += at_step(requests.cpu.pod_min[pod], requests.cpu.pod_max[pod], step)
        ram += at_step(requests.ram.pod_min[pod], requests.ram.pod_max[pod], step)
        gpu += requests.pod_gpu[pod]
    return cpu, ram, gpu


@compiled
def fullest_with(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    room: Asked,
    threads: ThreadGroup,
) -> int:
    """Return the fullest allowed server that has this much room, or NONE."""
    scratch, mine, (cpu, ram, gpu) = world.scratch, UNFIT, room
    first, end = servers_of(world, request)
    end = min(end, max(view.seen.count, limit.seen.count, scratch.filter.count))
    fit.score(world, view.seen, world.cluster.scale, fit.BEST, end, threads)
    for server in share_from(first, end, threads):
        fits = (
            (min(view.cpu[server], limit.cpu[server]) >= cpu)
            & (min(view.ram[server], limit.ram[server]) >= ram)
            & (min(view.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
            & is_allowed(world, server)
        )
        bits = float_bits(scratch.score[server])
        masked = bits if fits else UNFIT
        scratch.masked_score[server] = masked
        mine = max(mine, masked)
    return first_with(world, mine, first, end, threads)


@compiled
def spread(world: World, view: FreeResources, limit: FreeResources, request: int) -> bool:
    """Plan a request over several servers, and return whether that worked.

    The plan checks only the total bandwidth of each cut, so the links are then routed as a trial.
    On shared cables, it first looks for a plan that overloads none.
    """
    plan, requests = world.scratch.plan, world.requests
    first = int(world.requests.first_pod[request])
    pods = int(requests.first_pod[request + 1]) - first
    fill_adjacency(world, request)
    ways = 1 + world.hierarchy.has_detours
    for attempt in range(ways * (2 if view.credit else 1)):
        plan.overbooks, plan.detours = attempt // ways, attempt % ways
        if divide(world, (view, limit), request, pods):
            for pod in range(pods):
                world.allocations.server[first + pod] = plan.server[pod]
            if book_links_alone(world, view, limit, request):
                undo_links(world, view, limit, request, requests.first_link[request + 1])
                return True
    return False


@compiled
def plan_request(
    world: World, view: FreeResources, limit: FreeResources, request: int, threads: ThreadGroup
) -> None:
    """Plan a request with room for its maximums, or else halfway, or else its minimums.

    Where CPU is scarce it plans only for the minimums, since a larger grant would turn others away.
    """
    plan, first = world.scratch.plan, int(world.requests.first_pod[request])
    pods, last_cpu, last_ram = int(world.requests.first_pod[request + 1]) - first, NONE, NONE
    is_scarce = world.live.total_cpu < world.cluster.total_cpu // SCARCE
    for step in range(STEPS * int(is_scarce), STEPS + 1, STEPS // 2):
        cpu, ram, gpu = asked(world, first, first + pods, step)
        if cpu == last_cpu and ram == last_ram:
            continue
        last_cpu, last_ram = cpu, ram
        server = fullest_with(world, view, limit, request, (cpu, ram, gpu), threads)
        meet(threads)
        if is_leader():
            plan.step, plan.found = step, int(server != NONE)
            for pod in range(pods):
                plan.server[pod] = server
            if server == NONE and pods > 1 and world.hierarchy.count > 0:
                plan.found = int(spread(world, view, limit, request))
        meet(threads)
        if plan.found:
            return


@hook(Part.LOCALITY)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the pod's server in the request's plan.

    A pod goes by best fit if there is no plan, in a retry, or if its server is filtered out.
    """
    plan, index = world.scratch.plan, pod - int(world.requests.first_pod[request])
    follows_plan = not world.scratch.retry.active
    if follows_plan and index == 0:
        plan_request(world, view, limit, request, threads)
    if (
        follows_plan
        and plan.found
        and is_feasible(world, view, limit, int(plan.server[index]), pod)
    ):
        return int(plan.server[index])
    return fullest_with(world, view, limit, request, asked(world, pod, pod + 1, STEPS), threads)
