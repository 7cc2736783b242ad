"""A user's function scores each group as if it were one server with its members' amounts."""

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled, own_score, row_at, write_fields
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.groups import any_room
from gpuacs.engine.placement.own.views import (
    NOT_A_NUMBER,
    PASSED_OVER,
    Server,
    as_integer,
    fail,
    pod_view,
)
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World
from gpuacs.scale import CORE, GB, MBPS


@compiled
def group_view(world: World, view: FreeResources, group: int) -> Server:
    """Return a group as the user's function sees it: one server with its members' totals."""
    groups, peers, total = world.groups, world.scratch.peers, world.hierarchy.group_totals
    cpu = ram = gpu = bandwidth = pods = placed = traffic = 0
    views, next_end = world.scratch.views, np.inf
    for member in range(groups.first_member[group], groups.first_member[group + 1]):
        server = groups.members[member]
        cpu, ram = cpu + view.cpu[server], ram + view.ram[server]
        gpu += int(view.seen.gpu[server])
        bandwidth = bandwidth + view.bandwidth[server]
        pods = pods + int(view.seen.pods.values[server])
        placed, traffic = placed + peers.on_server[server], traffic + peers.to_server[server]
        next_end = min(next_end, views.next_end[server])
    first, scale = int(groups.members[groups.first_member[group]]), groups.scale
    return Server(
        number=first,
        rack=int(world.hierarchy.rack[first]),
        free_cpu=cpu / CORE,
        free_ram=ram / GB,
        free_gpu=gpu,
        free_bandwidth=bandwidth / MBPS,
        total_cpu=total.cpu[group],
        total_ram=total.ram[group],
        total_gpu=total.gpu[group],
        total_bandwidth=total.bandwidth[group],
        cpu_share=np.float32(cpu >> scale.cpu_shift) * np.float32(scale.per_cpu),
        ram_share=np.float32(ram >> scale.ram_shift) * np.float32(scale.per_ram),
        gpu_share=np.float32(gpu >> scale.gpu_shift) * np.float32(scale.per_gpu),
        pods=pods,
        peers=placed,
        rack_peers=placed,
        peer_bandwidth=traffic / MBPS,
        rack_peer_bandwidth=traffic / MBPS,
        next_end=next_end,
        gpus=row_at(views.gpus, first * views.gpus_stride),
    )


@hook(Part.OWN_GROUPS)
def best_group(
    world: World, view: FreeResources, limit: FreeResources, request: int, pod: int
) -> int:
    """Return the best group that has a feasible server, or NONE."""
    seen_pod, best, highest = pod_view(world, request, pod), NONE, PASSED_OVER
    for group in range(world.groups.count):
        if any_room(world, view, limit, group, pod):
            score = as_integer(
                own_score(world.policy, group_view(world, view, group), seen_pod, True)
            )
            if score > highest:
                best, highest = group, score
    if highest == NOT_A_NUMBER and not world.done:
        write_fields(world.failed_call, 0, group_view(world, view, best))
        fail(world, request, pod)
    return best
