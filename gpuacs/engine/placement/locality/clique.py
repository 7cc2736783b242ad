"""Growing a set of pods that talk to each other, a pod at a time.

The clique is a run of `plan.order` from `plan.start` on. For each size that it has had, the plan
knows what it asks of servers, and its cut: the minimum bandwidth of the links that leave it.
"""

from gpuacs.engine.codes import NONE
from gpuacs.engine.grants import at_step
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World


@compiled
def pull_peers(world: World, pod: int, sign: int) -> int:
    """Add the pod's traffic to its peers' pull, and return how its joining changes the cut."""
    demand, ties, plan = world.demand, world.scratch.ties, world.scratch.plan
    change, tie = 0, int(ties.first[pod])
    while tie != NONE:
        peer, link = ties.peer[tie], ties.link[tie]
        plan.pull[peer] += sign * (demand.link_min[link] + demand.link_max[link] >> 1)
        inside = plan.start <= plan.place[peer] < plan.start + plan.size
        change += -demand.link_min[link] if inside else demand.link_min[link]
        tie = int(ties.after[tie])
    return change


@compiled
def disband(world: World) -> None:
    plan = world.scratch.plan
    for place in range(plan.start, plan.start + plan.size):
        pull_peers(world, int(plan.order[place]), -1)
    plan.size = 0


@compiled
def closest(world: World, first: int, end: int) -> int:
    """The place of the pod that has the most traffic with the clique."""
    plan, best = world.scratch.plan, first
    for place in range(first + 1, end):
        if plan.pull[plan.order[place]] > plan.pull[plan.order[best]]:
            best = place
    return best


@compiled
def enlarge(world: World, request: int, end: int) -> None:
    """Take in one more of the pods before `end` in the order."""
    demand, plan, size = world.demand, world.scratch.plan, world.scratch.plan.size
    place = plan.start + size
    is_linked = demand.first_link[request] < demand.first_link[request + 1]
    found = closest(world, place, end) if size > 0 and is_linked else place
    pod, displaced = int(plan.order[found]), int(plan.order[place])
    plan.order[found], plan.place[displaced] = displaced, found
    plan.order[place], plan.place[pod] = pod, place
    asks, cpu, ram = demand.first_pod[request] + pod, demand.cpu, demand.ram
    plan.cpu[size + 1] = plan.cpu[size] + at_step(cpu.pod_min[asks], cpu.pod_max[asks], plan.step)
    plan.ram[size + 1] = plan.ram[size] + at_step(ram.pod_min[asks], ram.pod_max[asks], plan.step)
    plan.gpu[size + 1] = plan.gpu[size] + demand.pod_gpu[asks]
    plan.cut[size + 1] = plan.cut[size] + pull_peers(world, pod, 1)
    plan.size += 1
