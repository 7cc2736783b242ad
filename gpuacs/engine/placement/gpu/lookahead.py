"""`gpu_lookahead`: a pod goes where it takes the least from what later pods could still use.

A server is worth the GPU that the expected pods could fill on it, within its CPU and memory. Scarce
models are worth more, and so is room for pods of several GPUs, the more so as it runs out.
"""

import numpy as np

from gpuacs.engine.codes import NONE, WHOLE_GPU
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World

FINER = 16  # a score counts such parts of a thousandth of a GPU
MOST_COST = 2.0**28
NEAR = 0.5  # the credit for a large pod that all but fits, where one that fits has 1
NOTHING = 1e-9  # stands for a request of 0, which any server has room for


@compiled
def shortfall(world: World, server: int, cpu: int, ram: int, fillable: float) -> float:
    """Return the mean GPU that one shape of pod after another leaves, for lack of CPU or memory."""
    tables, total = world.gpu_scores.lookahead, 0.0
    row = int(world.gpu_scores.rules.model[server]) * tables.shapes
    for shape in range(tables.shapes if fillable > 0 else 0):
        fed = min((cpu + 1) * tables.gpu_per_cpu[shape], (ram + 1) * tables.gpu_per_ram[shape])
        total += tables.weight[row + shape] * max(0.0, fillable - fed)
    return total


@compiled
def large_room(world: World, server: int, cpu: int, ram: int, whole: int) -> tuple[int, int]:
    """Return the mean GPU that the pods of several GPUs could take, and the credit for that.

    The credit is more where one more pod nearly fits, so that such a server is left to empty.
    """
    tables, rules, room, near = world.gpu_scores.lookahead, world.gpu_scores.rules, 0.0, 0.0
    row = int(rules.model[server]) * tables.large_shapes
    for shape in range(tables.large_shapes if whole > 0 else 0):
        gpus = tables.large_gpus[shape]
        if gpus <= rules.gpus[server]:
            pods = min((cpu + 1) / (tables.large_cpu[shape] + NOTHING), whole / gpus)
            pods = min((ram + 1) / (tables.large_ram[shape] + NOTHING), pods)
            weight, fitting = tables.large_weight[row + shape] * (gpus * WHOLE_GPU), int(pods)
            part = pods - fitting if (fitting + 1) * gpus <= rules.gpus[server] else 0.0
            room, near = room + weight * fitting, near + weight * (part * part)
    return int(min(room + 0.5, MOST_COST)), int(min(room + near * NEAR + 0.5, MOST_COST))


@compiled
def summarise(world: World, server: int) -> None:
    tables, servers = world.gpu_scores.lookahead, world.gpu_scores.servers
    cpu, ram = int(servers.cpu[server]), int(servers.ram[server])
    whole = int(servers.untouched[server])
    fillable = float(whole * WHOLE_GPU)
    for at in range(server * world.devices.count, (server + 1) * world.devices.count):
        fillable += tables.fillable[servers.device[at] % WHOLE_GPU]
    room, credit = large_room(world, server, cpu, ram, whole)
    servers.large_credit[server] = credit
    servers.total_large_room += room - int(servers.large_room[server])
    servers.fillable[server], servers.large_room[server] = fillable, room
    servers.worth[server] = shortfall(world, server, cpu, ram, fillable)


@compiled
def score(world: World, server: int, cpu: int, ram: int, whole: int, device: int, left: int) -> int:
    """Score leaving a server with so much, and `left` on one `device`, but for large pods' room."""
    tables, servers = world.gpu_scores.lookahead, world.gpu_scores.servers
    taken = float((int(servers.untouched[server]) - whole) * WHOLE_GPU)
    if device != NONE:
        before = int(servers.device[server * world.devices.count + device])
        taken += tables.fillable[before % WHOLE_GPU] - tables.fillable[left]
    stranded = shortfall(world, server, cpu, ram, servers.fillable[server] - taken)
    premium = tables.premium[world.gpu_scores.rules.model[server]]
    cost = taken * (1 + premium) + (stranded - servers.worth[server])
    return -int(max(-MOST_COST, min(cost * FINER + 0.5, MOST_COST)))


@compiled
def large_price(world: World) -> np.float32:
    """Return what a thousandth of large pods' credit costs now, in the units of a score."""
    servers = world.gpu_scores.servers
    scarcity = (servers.total_untouched + 1) * WHOLE_GPU / (servers.total_large_room + WHOLE_GPU)
    return np.float32(world.gpu_scores.lookahead.large_price * scarcity * scarcity * FINER)
