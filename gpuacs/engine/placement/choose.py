"""The table of placements. Each gives a pod's server, or NONE if no server is feasible."""

from gpuacs.engine.codes import NONE, Placement, ThreadGroup
from gpuacs.engine.language import compiled, inlined, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import affinity, boxes, groups, nodes, ranking, shortlist, unranked
from gpuacs.engine.placement.filter import filter_servers, is_feasible
from gpuacs.engine.placement.gpu import choose as gpu
from gpuacs.engine.placement.kubernetes import choose as kubernetes
from gpuacs.engine.placement.locality import choose as locality
from gpuacs.engine.placement.own import choose as own
from gpuacs.engine.requests import only_server, pinned_server
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import meet
from gpuacs.engine.world import World


@compiled
def has_shortcuts(world: World, view: FreeResources, limit: FreeResources) -> bool:
    """Whether this is TOPSIS on one view of many servers, with no filter. On a GPU it never is."""
    is_wide = world.scratch.shortlist.capacity > 0 and view.seen.count >= shortlist.FEWEST_SERVERS
    return is_wide and same(view, limit) and not world.scratch.filter.active and thread_count() == 1


@compiled
def run_placement(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Filter the servers and score them. When it returns, no thread still reads the views."""
    placement = world.policy.placement
    if placement == Placement.SLURM and not world.host.is_pinning:  # it filters pods together
        return nodes.choose(world, view, limit, request, pod, threads)
    if world.policy.filters:
        filter_servers(world, view, limit, request, pod, threads)
    server = 0 if world.cluster.servers == 1 else pinned_server(world, pod)
    server = only_server(world, request) if server == NONE else server
    if server != NONE:
        server = server if is_feasible(world, view, limit, server, pod) else NONE
    elif placement < Placement.LOCALITY:
        if world.groups.count > 0:
            server = groups.choose(world, view, limit, request, pod, threads)
        elif not has_shortcuts(world, view, limit):
            server = ranking.choose(world, view, limit, pod, threads)
        elif boxes.can_be_used(world, view):
            server = boxes.choose(world, pod)
        else:
            server = shortlist.choose(world, view, pod)
    elif placement == Placement.LOCALITY:
        server = locality.choose(world, view, limit, request, pod, threads)
    elif placement == Placement.OWN:
        server = own.choose(world, view, limit, request, pod, threads)
    elif placement == Placement.AFFINITY:
        server = affinity.choose(world, view, limit, request, pod, threads)
    elif placement >= Placement.FGD:
        server = gpu.choose(world, view, limit, request, pod, threads)
    elif placement >= Placement.LEAST_ALLOCATED:
        server = kubernetes.choose(world, view, limit, request, pod, threads)
    else:
        server = unranked.choose(world, view, limit, request, pod)
    meet(threads)
    return server


@hook(Part.CORE)
def choose_alone(
    world: World, view: FreeResources, limit: FreeResources, request: int, pod: int
) -> int:
    return run_placement(world, view, limit, request, pod, ThreadGroup.LEADER)


@hook(Part.CORE)
def choose_together(
    world: World, view: FreeResources, limit: FreeResources, request: int, pod: int
) -> int:
    return run_placement(world, view, limit, request, pod, ThreadGroup.ALL)


@inlined
@compiled
def choose_server(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return a pod's server, or NONE.

    It goes through two hooks, so that all callers share two copies of the placements in a kernel.
    """
    if thread_count() > 1 and threads == ThreadGroup.ALL:
        return choose_together(world, view, limit, request, pod)
    return choose_alone(world, view, limit, request, pod)
