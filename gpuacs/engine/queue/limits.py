"""Limits on what a user, an account or any other group of requests holds at once."""

import numpy as np

from gpuacs.engine.codes import NONE, Counted, Reclaim
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import gpu_thousandths, has_ranges, tenant_of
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
        return gpu_thousandths(world, request)
    if counted == Counted.NODES:
        return int(requests.first_pod[request + 1] - requests.first_pod[request])
    return 1


@compiled
def passed_on(world: World, at: int, amount: int) -> int:
    """Return how much of a further amount a limit's parent counts: all that is not kept."""
    beyond = world.limits.held[at] - world.limits.table.kept[at]
    return int(max(0, beyond + amount) - max(0, beyond))


@compiled
def has_room_under(world: World, request: int, limit: int, counted: int) -> bool:
    """Whether a limit, and each above it, has room for the request's amount of one thing."""
    use, table, amount = world.limits, world.limits.table, amount_of(world, request, counted)
    while limit != NONE and amount > 0:
        at, walltime = limit * COUNTED + counted, np.float64(world.requests.walltime[request])
        ahead = use.ends[at] - np.float64(use.held[at]) * world.now + amount * walltime
        if use.held[at] + amount > table.most[at] or ahead > table.most_ahead[at]:
            return False
        limit, amount = int(table.parent[limit]), passed_on(world, at, amount)
    return True


@hook(Part.RULES)
def allow(world: World, request: int) -> bool:
    """Whether the request could start now without passing any of its limits."""
    use, table, kind = world.limits, world.limits.table, world.limits.table.class_of[request]
    for entry in range(table.first[kind], table.first[kind + 1]):
        limit = int(table.listed[entry])
        if use.blocked_in[limit] == use.passes:
            return False
        for counted in range(COUNTED):
            if not has_room_under(world, request, limit, counted):
                return False
    return True


@compiled
def is_blocked(world: World, request: int) -> bool:
    return world.limits.table.count > 0 and not allow(world, request)


@hook(Part.RULES)
def block_followers(world: World, request: int) -> None:
    """Keep those behind a request that a limit has stopped waiting, where the limit says so."""
    use, table, kind = world.limits, world.limits.table, world.limits.table.class_of[request]
    for entry in range(table.first[kind], table.first[kind + 1]):
        if table.reclaim[table.listed[entry]] & Reclaim.BLOCKS:
            use.blocked_in[table.listed[entry]] = use.passes


@hook(Part.RULES)
def count_held(world: World, request: int, sign: int) -> None:
    """Count what a running request holds against its limits, or with a sign of -1 stop doing so."""
    use, table, kind = world.limits, world.limits.table, world.limits.table.class_of[request]
    end = np.float64(world.schedule.decided_at[request] + world.requests.walltime[request])
    for entry in range(table.first[kind], table.first[kind + 1]):
        for counted in range(COUNTED):
            limit, amount = int(table.listed[entry]), sign * amount_of(world, request, counted)
            while limit != NONE and amount != 0:
                at, above = (
                    limit * COUNTED + counted,
                    passed_on(world, limit * COUNTED + counted, amount),
                )
                use.held[at] += amount
                use.ends[at] = use.ends[at] + amount * end if use.held[at] else 0.0
                limit, amount = int(table.parent[limit]), above


@compiled
def count_running(world: World, request: int, sign: int) -> None:
    """Count a request that starts or stops, against its limits and in its partition's queue."""
    tenants = world.tenants
    if world.limits.table.count > 0:
        count_held(world, request, sign)
    if tenants.count > 1 and not has_ranges(world):  # under virtualization, the provider counts
        tenant, first_pod = tenant_of(world, request), world.requests.first_pod
        tenants.running[tenant] += sign
        for pod in range(first_pod[request], first_pod[request + 1]):
            tenants.free_cpu[tenant] -= sign * world.allocations.cpu[pod]
