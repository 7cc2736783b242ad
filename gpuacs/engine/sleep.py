"""Servers that power down. One that is given a pod wakes, and the request starts once it has."""

from gpuacs.engine.booking import fits
from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import share, total
from gpuacs.engine.world import World


@compiled
def is_asleep(world: World, server: int) -> bool:
    """Whether an empty server has powered down. Each counts as used until the first arrival."""
    sleep = world.sleep
    return world.now >= max(sleep.asleep_at[server], world.requests.submit[0] + max(sleep.after, 1))


@hook(Part.RESTARTS)
def prefer_awake(world: World, limit: FreeResources, pod: int, threads: ThreadGroup) -> None:
    """Take the sleeping servers out of the mask, if another has room for the pod."""
    allowed, live, awake = world.scratch.filter.allowed, world.live, 0
    for server in share(world.cluster.servers, threads):
        is_awake = live.seen.pods.values[server] > 0 or not is_asleep(world, server)
        awake += int(is_awake and allowed[server] != 0 and fits(world, live, limit, server, pod))
    for server in share(world.cluster.servers if total(awake, threads) > 0 else 0, threads):
        allowed[server] &= live.seen.pods.values[server] > 0 or not is_asleep(world, server)


@hook(Part.RESTARTS)
def occupy(world: World, request: int, sign: int) -> None:
    """Wake the servers of a request that starts, or let those of one that stops fall asleep."""
    sleep, first_pod, awake_at = world.sleep, world.requests.first_pod, world.now
    for pod in range(first_pod[request], first_pod[request + 1]):
        server = int(world.allocations.server[pod])
        if sleep.pods[server] == 0 and is_asleep(world, server):
            sleep.awake_at[server] = world.now + sleep.wake
        sleep.pods[server] += sign
        awake_at = max(awake_at, sleep.awake_at[server])
        sleep.asleep_at[server] = max(world.now, sleep.awake_at[server]) + max(sleep.after, 1)
    if sign > 0:
        sleep.delay[request] = awake_at - world.now
