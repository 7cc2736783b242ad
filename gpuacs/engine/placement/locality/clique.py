"""Growing a set of pods that talk to each other, a pod at a time.

The clique is a run of `plan.order` from `plan.start` on. For each size that it has had, the plan
knows what it asks of servers, and its cut: the minimum bandwidth of the links that leave it.

The pods that may yet join follow it, up to `end`, as a binary heap whose root is the last of them.
Outside a clique no pod has any pull, so any order is such a heap.
"""

from gpuacs.engine.codes import NONE
from gpuacs.engine.grants import at_step
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import swap
from gpuacs.engine.state.scratch import LocalityPlan
from gpuacs.engine.world import World


@compiled
def is_closer(plan: LocalityPlan, place: int, other: int) -> bool:
    """Whether the pod at `place` should join the clique before the pod at `other`."""
    pod, rival = plan.order[place], plan.order[other]
    pull, rivals = plan.pull[pod], plan.pull[rival]
    return bool((pull > rivals) | ((pull == rivals) & (pull > 0) & (pod < rival)))


@compiled
def rise(plan: LocalityPlan, place: int, end: int) -> None:
    while place < end - 1:
        parent = end - ((end - place) >> 1)
        if not is_closer(plan, place, parent):
            return
        swap(plan.order, plan.place, place, parent)
        place = parent


@compiled
def sink(plan: LocalityPlan, first: int, end: int) -> None:
    """Move the root of the heap that begins at `first` down to its place."""
    place, child = end - 1, end - 2
    while child >= first:
        if child > first and is_closer(plan, child - 1, child):
            child -= 1
        if not is_closer(plan, child, place):
            return
        swap(plan.order, plan.place, place, child)
        place, child = child, 2 * child - end


@compiled
def pull_peers(world: World, pod: int, end: int) -> int:
    """Add a new member's traffic to its peers' pull, and return how it changes the cut."""
    requests, adjacency, plan = world.requests, world.scratch.adjacency, world.scratch.plan
    change, edge = 0, int(adjacency.first[pod])
    while edge != NONE:
        peer, link = adjacency.peer[edge], adjacency.link[edge]
        place = int(plan.place[peer])
        inside = plan.start <= place < plan.start + plan.size
        change += -requests.link_min[link] if inside else requests.link_min[link]
        if plan.start + plan.size <= place < end:
            plan.pull[peer] += requests.link_min[link] + requests.link_max[link] >> 1
            rise(plan, place, end)
        edge = int(adjacency.after[edge])
    return change


@compiled
def disband(world: World) -> None:
    """Empty the clique, and reset its peers' pull."""
    adjacency, plan = world.scratch.adjacency, world.scratch.plan
    for place in range(plan.start, plan.start + plan.size):
        edge = int(adjacency.first[plan.order[place]])
        while edge != NONE:
            plan.pull[adjacency.peer[edge]], edge = 0, int(adjacency.after[edge])
    plan.size = 0


@compiled
def enlarge(world: World, request: int, end: int) -> None:
    """Take in the pod that has the most traffic with the clique, or else the next in the order."""
    requests, plan, size = world.requests, world.scratch.plan, world.scratch.plan.size
    place = plan.start + size
    if plan.pull[plan.order[end - 1]] > 0:
        swap(plan.order, plan.place, place, end - 1)
        sink(plan, place + 1, end)
    pod, plan.size = int(plan.order[place]), size + 1
    asks, cpu, ram = requests.first_pod[request] + pod, requests.cpu, requests.ram
    plan.cpu[size + 1] = plan.cpu[size] + at_step(cpu.pod_min[asks], cpu.pod_max[asks], plan.step)
    plan.ram[size + 1] = plan.ram[size] + at_step(ram.pod_min[asks], ram.pod_max[asks], plan.step)
    plan.gpu[size + 1] = plan.gpu[size] + requests.pod_gpu[asks]
    plan.cut[size + 1] = plan.cut[size] + pull_peers(world, pod, end)
