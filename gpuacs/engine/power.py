"""Adding a server's power over a period to its accounts of energy, carbon and cost."""

import numpy as np

from gpuacs.engine.language import compiled
from gpuacs.engine.state.energy import ACCOUNTS, WATTS, Watts
from gpuacs.engine.world import World


@compiled
def is_kept(world: World, account: int) -> bool:
    first = world.energy.model.first
    return bool(first[account] < first[account + 1])


@compiled
def step_at(world: World, account: int, time: int) -> int:
    """Return the step of an account's series that holds at a time, or else the nearest."""
    model = world.energy.model
    low, high = int(model.first[account]), int(model.first[account + 1]) - 2
    while low < high:
        middle = (low + high + 1) >> 1
        if model.time[middle] <= time:
            low = middle
        else:
            high = middle - 1
    return low


@compiled
def draw(world: World, server: int, start: int, end: int, watts: float) -> None:
    """Add a constant power over a period to a server's accounts."""
    model = world.energy.model
    for account in range(ACCOUNTS if end > start and watts != 0 else 0):
        if is_kept(world, account):
            first, last = step_at(world, account, start), step_at(world, account, end)
            area = model.value[first] * np.float64(end - start)
            if last > first:
                area = model.value[first] * np.float64(model.time[first + 1] - start)
                area += model.area[last] - model.area[first + 1]
                area += model.value[last] * np.float64(end - model.time[last])
            world.energy.drawn[server * ACCOUNTS + account] += watts * area


@compiled
def draw_host(world: World, host: int, until: int) -> None:
    """Add a host's power since its meter was last read. It follows the CPU that is used."""
    meter, watts, row = world.meter, world.energy.model.watts, host * WATTS
    base = watts[row + Watts.ON] if meter.busy[host] else watts[row + Watts.OFF]
    since = max(int(meter.since[host]), int(world.requests.submit[0]))
    draw(world, host, since, until, base + watts[row + Watts.CPU] * meter.used[host])
