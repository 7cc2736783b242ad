"""The scores that follow from requests: NodeResourcesFit and BalancedAllocation.

A quotient of whole numbers is taken in doubles, which vectorises. Rounded down, it is exact on
nodes of up to 80 TiB.
"""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, WHOLE_GPU, ThreadGroup
from gpuacs.engine.devices import devices_of, each_of, place_of
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import share_from
from gpuacs.engine.world import World

ASSUMED_CPU, ASSUMED_RAM = 100, 200 * 2**20  # of a container that requests none


@inlined
@compiled
def percent(left: float, allocatable: float, is_most: int) -> np.int32:
    """Return the whole percent of a resource that would be allocated, or else be left."""
    free = max(left, 0.0)
    return np.int32((allocatable - free if is_most else free) * 100.0 / max(allocatable, 1.0))


@compiled
def find_left(
    world: World, view: FreeResources, pod: int, first: int, end: int, threads: ThreadGroup
) -> None:
    """Put the CPU that the pod would leave in `raw`, and the memory in `other`."""
    state, terms, servers = world.kubernetes, world.kubernetes.terms, world.cluster.servers
    cpu, ram = world.requests.cpu.pod_min[pod], world.requests.ram.pod_min[pod]
    for server in share_from(first, end, threads):
        state.raw[server] = view.cpu[server] - cpu
        state.other[server] = view.ram[server] - ram
    if state.has_terms and terms.unstated_row != NONE:
        row, own = terms.unstated_row * servers, 2 * int(terms.template_of[pod])
        no_cpu, no_ram = TOP + int(terms.unstated[own]), TOP + int(terms.unstated[own + 1])
        for server in share_from(first, end, threads):
            state.raw[server] -= (no_cpu - view.extra[row + server]) * ASSUMED_CPU
            state.other[server] -= (no_ram - view.extra[row + servers + server]) * ASSUMED_RAM


@compiled
def add_gpus(
    world: World, view: FreeResources, pod: int, first: int, end: int, threads: ThreadGroup
) -> None:
    """Add the weighted percent of the GPUs to the scores. Shares count as they are."""
    state, profile = world.kubernetes, world.kubernetes.profile
    whole = WHOLE_GPU * int(world.devices.count == 0)
    asked = devices_of(world, pod) * each_of(world, pod)
    for server in share_from(first, end, threads):
        state.raw[server] = int(view.seen.gpu[server]) * whole - asked
    for device in range(world.devices.count):
        row = place_of(world, 0, device)
        for server in share_from(first, end, threads):
            state.raw[server] += view.extra[row + server]
    for server in share_from(first, end, threads):
        gpus = np.float64(profile.allocatable_gpu[server] * WHOLE_GPU)
        state.scores[server] += profile.gpu * percent(
            state.raw[server], gpus, profile.most_allocated
        )


@compiled
def score_fit(
    world: World, view: FreeResources, pod: int, first: int, end: int, threads: ThreadGroup
) -> None:
    """Begin the scores with the weighted mean of the resources' percents.

    A resource that the server lacks is left out, and so are GPUs if the pod asks for none.
    """
    state, profile = world.kubernetes, world.kubernetes.profile
    of_cpu, of_ram, is_most = profile.cpu, profile.memory, profile.most_allocated
    of_gpu, weight = profile.gpu * int(devices_of(world, pod) > 0), profile.resources_fit
    find_left(world, view, pod, first, end, threads)
    for server in share_from(first, end, threads):
        cpu = percent(state.raw[server], profile.allocatable_cpu[server], is_most)
        ram = percent(state.other[server], profile.allocatable_ram[server], is_most)
        state.scores[server] = of_cpu * cpu + of_ram * ram
    if of_gpu > 0:
        add_gpus(world, view, pod, first, end, threads)
    for server in share_from(first, end, threads):
        weights = of_gpu + (of_cpu if profile.allocatable_cpu[server] > 0 else 0)
        weights += of_ram if profile.allocatable_ram[server] > 0 else 0
        mean = np.float32(state.scores[server]) / np.float32(max(np.int32(weights), np.int32(1)))
        state.scores[server] = weight * np.int32(mean)


@inlined
@compiled
def balance(free_cpu: float, cpu: float, free_ram: float, ram: float) -> np.int32:
    """Return 100 less the standard deviation of the percents of CPU and memory that are used."""
    gap = abs((cpu - free_cpu) / max(cpu, 1.0) - (ram - free_ram) / max(ram, 1.0))
    return np.int32((1.0 - (min(gap, 1.0) if (cpu > 0) & (ram > 0) else 0.0) / 2.0) * 100.0)


@compiled
def add_balance(
    world: World, view: FreeResources, pod: int, first: int, end: int, threads: ThreadGroup
) -> None:
    """Add 75, and half of what the pod would do for the balance of CPU and memory."""
    state, profile = world.kubernetes, world.kubernetes.profile
    cpu, ram = np.float64(world.requests.cpu.pod_min[pod]), world.requests.ram.pod_min[pod]
    weight = profile.balanced_allocation
    for server in share_from(first, end if cpu + ram > 0 else first, threads):
        all_cpu, all_ram = profile.allocatable_cpu[server], profile.allocatable_ram[server]
        free_cpu, free_ram = np.float64(view.cpu[server]), np.float64(view.ram[server])
        before = balance(free_cpu, all_cpu, free_ram, all_ram)
        after = balance(free_cpu - cpu, all_cpu, free_ram - ram, all_ram)
        state.scores[server] += weight * (50 + ((50 + after - before) >> 1))
