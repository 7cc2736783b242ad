"""The tenant's side of a migration: the paper's requestUserMigration."""

from gpuacs.engine.booking import book_pod
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World as Core
from gpuacs.models.neighbours.interface import Lease, accepts, transfer
from gpuacs.models.neighbours.lists import link, unlink
from gpuacs.models.neighbours.world import Clusters


@compiled
def next_smallest(core: Core, clusters: Clusters, node: int, last: int) -> int:
    """Of the node's pods that use CPU and are not paused, by grant and then by number."""
    grant, best = core.allocations.cpu, NONE
    pod = int(clusters.residents.first[node])
    while pod != NONE:
        is_later = last == NONE or (int(grant[pod]), pod) > (int(grant[last]), last)
        is_movable = clusters.demand[pod] > 0 and clusters.resumes[pod] <= core.now
        is_least = best == NONE or (int(grant[pod]), pod) < (int(grant[best]), best)
        if is_later and is_movable and is_least:
            best = pod
        pod = int(clusters.residents.after[pod])
    return best


@compiled
def fullest_refuge(core: Core, clusters: Clusters, lease: Lease, node: int, pod: int) -> int:
    """Of the tenant's other nodes that take the pod, the one with the least CPU left."""
    live, first, best, least = core.live, node - node % clusters.nodes, NONE, NEVER
    cpu, ram, gpu = core.allocations.cpu[pod], core.allocations.ram[pod], core.requests.pod_gpu[pod]
    for other in range(first, first + clusters.nodes):
        if cpu <= live.cpu[other] < least and other != node:
            fits = live.ram[other] >= ram and live.seen.gpu[other] >= gpu
            if fits and accepts(lease, other, int(clusters.demand[pod])):
                best, least = other, int(live.cpu[other])
    return best


@compiled
def needs_no_less(core: Core, clusters: Clusters, pod: int, other: int) -> bool:
    """Than a pod that came before it, and so has no greater grant."""
    return (
        clusters.demand[pod] >= clusters.demand[other]
        and core.allocations.ram[pod] >= core.allocations.ram[other]
        and core.requests.pod_gpu[pod] >= core.requests.pod_gpu[other]
    )


@compiled
def move(core: Core, clusters: Clusters, lease: Lease, pod: int, target: int) -> None:
    source = int(core.allocations.server[pod])
    clusters.resumes[pod] = transfer(lease, pod, source, target)
    book_pod(core, core.live, core.allocations, pod, -1)
    unlink(clusters.residents, source, pod)
    core.allocations.server[pod] = target
    book_pod(core, core.live, core.allocations, pod, 1)
    link(clusters.residents, target, pod)


@compiled
def request_migration(core: Core, clusters: Clusters, lease: Lease, node: int, cpu: int) -> int:
    """Move pods off a node until this much CPU is shed, and return how much was."""
    shed, pod, stuck = 0, NONE, NONE
    while shed < cpu:
        pod = next_smallest(core, clusters, node, pod)
        if pod == NONE:
            break
        if stuck == NONE or not needs_no_less(core, clusters, pod, stuck):
            target = fullest_refuge(core, clusters, lease, node, pod)
            if target == NONE:
                stuck = pod
            else:
                move(core, clusters, lease, pod, target)
                shed += int(clusters.demand[pod])
    return shed
