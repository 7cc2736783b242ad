"""Fragmentation gradient descent, by Weng et al. (USENIX ATC 2023).

A server's fragmentation is its free GPU, less the part that the typical pods can use on average.
The score is a sigmoid of how far a pod makes that fall, rounded down to a whole number.
"""

from gpuacs.engine.codes import NONE, WHOLE_GPU
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.world import World

SCORES = 99  # above 0
NEARLY_NOTHING = 1e-6  # a fall whose sign rounding may decide


@inlined
@compiled
def row_of(world: World, server: int, cpu: int) -> int:
    """Return where the weights begin of the typical pods that accept the server and fit its CPU."""
    tables, reached = world.gpu_scores.fgd, 0
    for step in range(tables.steps):
        reached += int(tables.cpu_steps[step] <= cpu)
    return (
        int(world.gpu_scores.rules.model[server]) * (tables.steps + 1) + reached
    ) * tables.columns


@inlined
@compiled
def usable_share(world: World, row: int, free: int) -> float:
    tables = world.gpu_scores.fgd
    return float(tables.weight[row + tables.column_of_share[free]] * free)


@inlined
@compiled
def usable_whole(world: World, row: int, untouched: int) -> float:
    tables = world.gpu_scores.fgd
    column = tables.column_of_whole[min(untouched, tables.most_whole)]
    return float(tables.weight[row + column] * (untouched * WHOLE_GPU))


@inlined
@compiled
def usable_shares(world: World, row: int, server: int) -> float:
    """Return what the typical pods can use of the server's partly used GPUs."""
    servers, usable = world.gpu_scores.servers, 0.0
    if servers.gpu[server] > int(servers.untouched[server]) * WHOLE_GPU:
        for at in range(server * world.devices.count, (server + 1) * world.devices.count):
            usable += usable_share(world, row, int(servers.device[at]))
    return usable


@compiled
def summarise(world: World, server: int) -> None:
    servers = world.gpu_scores.servers
    row = row_of(world, server, int(servers.cpu[server]))
    whole = usable_whole(world, row, int(servers.untouched[server]))
    servers.worth[server] = whole + usable_shares(world, row, server)


@compiled
def as_published(world: World, server: int, cpu: int, whole: int, device: int, left: int) -> float:
    """Return a server's fragmentation, summed in the same order as by the authors' program.

    It has so much CPU and so many whole GPUs, and `left` on one `device`.
    """
    typical, servers, devices = world.typical, world.gpu_scores.servers, world.devices.count
    lacks_both = has_cpu = lacks_cpu = no_gpu = no_gpu_or_cpu = other_model = 0.0
    for kind in range(typical.count):
        free, scraps, fitting = whole * WHOLE_GPU, 0, whole
        for each in range(devices):
            part = left if each == device else servers.device[server * devices + each] % WHOLE_GPU
            free += part
            scraps += part if part < typical.each[kind] else 0
            fitting += int(part >= typical.each[kind])
        weight, fits_cpu = typical.weight[kind], typical.cpu[kind] <= cpu
        fits_gpus = fitting >= typical.gpus[kind]
        if typical.gpus[kind] == 0:
            no_gpu += weight * free if fits_cpu else 0.0
            no_gpu_or_cpu += 0.0 if fits_cpu else weight * free
        elif not typical.accepts[kind * world.cluster.servers + server]:
            other_model += weight * free
        elif fits_cpu:
            has_cpu += weight * (scraps if fits_gpus else free)
        elif fits_gpus:
            lacks_cpu += weight * free
        else:
            lacks_both += weight * free
    return lacks_both + has_cpu + lacks_cpu + no_gpu + no_gpu_or_cpu + other_model


@inlined
@compiled
def score(world: World, server: int, cpu: int, whole: int, device: int, left: int) -> int:
    """Score leaving a server so much CPU and so many whole GPUs, and `left` on one `device`."""
    tables, servers = world.gpu_scores.fgd, world.gpu_scores.servers
    row, untouched = row_of(world, server, cpu), int(servers.untouched[server])
    usable = usable_whole(world, row, whole) + usable_shares(world, row, server)
    taken = (untouched - whole) * WHOLE_GPU
    if device != NONE:
        before = int(servers.device[server * world.devices.count + device])
        usable += usable_share(world, row, left) - usable_share(world, row, before)
        taken += before % WHOLE_GPU - left
    fall = tables.total_weight * taken + (usable - servers.worth[server])
    if abs(fall) < NEARLY_NOTHING:
        now = int(servers.cpu[server])
        if taken > 0 or row != row_of(world, server, now):
            fall = as_published(world, server, now, untouched, NONE, 0)
            fall -= as_published(world, server, cpu, whole, device, left)
    reached = 0
    for step in range(SCORES):
        reached += int(tables.thresholds[step] <= fall)
    return reached
