"""Limits on what a user, an account or any other group of requests holds at once."""

import numpy as np

from gpuacs.engine.codes import Counted
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import has_ranges, tenant_of
from gpuacs.engine.world import World

COUNTED = len(Counted)


@compiled
def amount_of(world: World, request: int, counted: int) -> int:
    """Return how much a request counts for. Its minimums count, whatever it is granted."""
    requests = world.requests
    if counted == Counted.CPU:
        return int(requests.cpu.request_min[request])
    if counted == Counted.RAM:
        return int(requests.ram.request_min[request])
    if counted == Counted.GPU:
        return int(requests.request_gpu[request])
    if counted == Counted.NODES:
        return int(requests.first_pod[request + 1] - requests.first_pod[request])
    return 1


@hook(Part.RULES)
def allow(world: World, request: int) -> bool:
    """Whether the request could start now without passing any of its limits."""
    use, table = world.limits, world.limits.table
    kind, walltime = table.class_of[request], np.float64(world.requests.walltime[request])
    for entry in range(table.first[kind], table.first[kind + 1]):
        for counted in range(COUNTED):
            at = int(table.listed[entry]) * COUNTED + counted
            amount = amount_of(world, request, counted)
            ahead = use.ends[at] - np.float64(use.held[at]) * world.now + amount * walltime
            if use.held[at] + amount > table.most[at] or ahead > table.most_ahead[at]:
                return False
    return True


@compiled
def is_blocked(world: World, request: int) -> bool:
    return world.limits.table.count > 0 and not allow(world, request)


@hook(Part.RULES)
def count_running(world: World, request: int, sign: int) -> None:
    """Count a request that starts or stops, against its limits and in its partition's queue."""
    use, table, tenants = world.limits, world.limits.table, world.tenants
    if table.count > 0:
        kind = table.class_of[request]
        end = np.float64(world.schedule.decided_at[request] + world.requests.walltime[request])
        for entry in range(table.first[kind], table.first[kind + 1]):
            for counted in range(COUNTED):
                at = int(table.listed[entry]) * COUNTED + counted
                amount = sign * amount_of(world, request, counted)
                use.held[at] += amount
                use.ends[at] = use.ends[at] + amount * end if use.held[at] else 0.0
    if tenants.count > 1 and not has_ranges(world):  # under virtualization, the provider counts
        tenant, first_pod = tenant_of(world, request), world.requests.first_pod
        tenants.running[tenant] += sign
        for pod in range(first_pod[request], first_pod[request + 1]):
            tenants.free_cpu[tenant] -= sign * world.allocations.cpu[pod]
