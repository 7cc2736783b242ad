"""Planning a request when its first pod is asked for, and answering from that plan."""

from gpuacs.engine.attempt import book_links, undo_links
from gpuacs.engine.codes import NONE, Team
from gpuacs.engine.grants import STEPS, at_step
from gpuacs.engine.language import compiled, float_bits
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.placement import fit
from gpuacs.engine.placement.locality.subtrees import divide
from gpuacs.engine.placement.ranking import UNFIT, first_with, has_room
from gpuacs.engine.placement.survey import Range
from gpuacs.engine.placement.ties import list_ties
from gpuacs.engine.team import leads, meet, share
from gpuacs.engine.world import World

Asked = tuple[int, int, int]  # CPU, memory and GPUs


@compiled
def asked(world: World, first: int, end: int, step: int) -> Asked:
    demand, cpu, ram, gpu = world.demand, 0, 0, 0
    for pod in range(first, end):
        cpu += at_step(demand.cpu.pod_min[pod], demand.cpu.pod_max[pod], step)
        ram += at_step(demand.ram.pod_min[pod], demand.ram.pod_max[pod], step)
        gpu += demand.pod_gpu[pod]
    return cpu, ram, gpu


@compiled
def fullest_with(world: World, ledger: Ledger, limit: Ledger, room: Asked, team: Team) -> int:
    """Best fit, among the servers with this much room."""
    scratch, mine, (cpu, ram, gpu) = world.scratch, UNFIT, room
    count = max(ledger.seen.count, limit.seen.count)
    fit.score(world, ledger.seen, world.site.scale, fit.BEST, count, team)
    for server in share(count, team):
        fits = (
            (min(ledger.cpu[server], limit.cpu[server]) >= cpu)
            & (min(ledger.ram[server], limit.ram[server]) >= ram)
            & (min(ledger.seen.gpu[server], limit.seen.gpu[server]) >= gpu)
        )
        bits = float_bits(scratch.score[server])
        merit = bits if fits else UNFIT
        scratch.merit[server] = merit
        mine = max(mine, merit)
    return first_with(world, mine, 0, count, team)


@compiled
def spread(world: World, ledger: Ledger, limit: Ledger, request: int) -> bool:
    """Plan on several servers. A cut is only a sum, so the links are then routed on trial."""
    plan, demand, first = world.scratch.plan, world.demand, int(world.demand.first_pod[request])
    pods = int(demand.first_pod[request + 1]) - first
    list_ties(world, request)
    for detours in range(1 + world.hierarchy.has_detours):
        plan.detours = detours
        if divide(world, (ledger, limit), request, pods):
            for pod in range(pods):
                world.embedding.server[first + pod] = plan.server[pod]
            if book_links(world, ledger, limit, request):
                undo_links(world, ledger, limit, request, demand.first_link[request + 1])
                return True
    return False


@compiled
def plan_request(world: World, ledger: Ledger, limit: Ledger, request: int, team: Team) -> None:
    """With room for its maximums if that can be, else for halfway, else for its minimums."""
    plan, first = world.scratch.plan, int(world.demand.first_pod[request])
    pods, last_cpu, last_ram = int(world.demand.first_pod[request + 1]) - first, NONE, NONE
    for step in range(0, STEPS + 1, STEPS // 2):
        cpu, ram, gpu = asked(world, first, first + pods, step)
        if cpu == last_cpu and ram == last_ram:
            continue
        last_cpu, last_ram = cpu, ram
        server = fullest_with(world, ledger, limit, (cpu, ram, gpu), team)
        meet(team)
        if leads():
            plan.step, plan.found = step, int(server != NONE)
            for pod in range(pods):
                plan.server[pod] = server
            if server == NONE and pods > 1:
                plan.found = int(spread(world, ledger, limit, request))
        meet(team)
        if plan.found:
            return


@compiled
def choose(
    world: World, ledger: Ledger, limit: Ledger, request: int, pod: int, _: Range, team: Team
) -> int:
    """Without a plan, in a retry, or where a neighbour bars its server, a pod goes by best fit."""
    plan, index = world.scratch.plan, pod - int(world.demand.first_pod[request])
    follows_plan = not world.scratch.retry.active
    if follows_plan and index == 0:
        plan_request(world, ledger, limit, request, team)
    if follows_plan and plan.found and has_room(world, ledger, limit, int(plan.server[index]), pod):
        return int(plan.server[index])
    return fullest_with(world, ledger, limit, asked(world, pod, pod + 1, STEPS), team)
