"""The four placements against which Weng et al. (USENIX ATC 2023) compare FGD.

Each score is rounded down to a whole number. That makes many ties, and the published results depend
on them.
"""

import numpy as np

from gpuacs.engine.codes import WHOLE_GPU, Placement
from gpuacs.engine.devices import devices_of, each_of
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World


@compiled
def by_amounts(world: World, server: int, pod: int) -> int:
    """Score by what the pod would leave, or by the dot product of what is free and asked."""
    rules, servers = world.gpu_scores.rules, world.gpu_scores.servers
    most_cpu, most_gpu = np.float64(rules.most_cpu), np.float64(rules.most_gpu)
    free_cpu, cpu = servers.cpu[server], world.requests.cpu.pod_min[pod]
    free_gpu, gpu = servers.gpu[server], devices_of(world, pod) * each_of(world, pod)
    if world.policy.placement == Placement.GPU_BEST_FIT:
        cost = (free_cpu - cpu) / most_cpu + (free_gpu - gpu) / most_gpu
    else:
        cost = (free_cpu / most_cpu) * (cpu / most_cpu) + (free_gpu / most_gpu) * (gpu / most_gpu)
    return int(100 * (1 - cost * 0.5))


@compiled
def packing(world: World, server: int, pod: int) -> int:
    """Prefer a GPU that is in use, then a server whose GPUs are in use, then the smallest."""
    servers, gpus = world.gpu_scores.servers, int(world.gpu_scores.rules.gpus[server])
    if servers.untouched[server] == gpus:
        return 33 - gpus
    least, each = WHOLE_GPU, each_of(world, pod)
    for at in range(server * world.devices.count, (server + 1) * world.devices.count):
        least = min(least, int(servers.device[at])) if servers.device[at] >= each else least
    return 100 - least // 100 if least < WHOLE_GPU else 50 - devices_of(world, pod)


@compiled
def clustering(world: World, server: int, pod: int) -> int:
    """Prefer servers whose pods are of this pod's class, and then those with the least GPU free."""
    rules, servers = world.gpu_scores.rules, world.gpu_scores.servers
    own, present = 1 << int(rules.class_of[pod]), int(servers.classes[server])
    base = 75 if present == own else 50 if present & own else 25 if present == 0 else 0
    return base + 25 * (rules.most_gpu - int(servers.gpu[server])) // rules.most_gpu


@compiled
def score(world: World, server: int, pod: int) -> int:
    """Score a server that has room for the pod."""
    placement = world.policy.placement
    if placement == Placement.GPU_BEST_FIT or placement == Placement.DOT_PRODUCT:
        return by_amounts(world, server, pod)
    if devices_of(world, pod) == 0:
        return 0
    if placement == Placement.GPU_PACKING:
        return packing(world, server, pod)
    return clustering(world, server, pod)
