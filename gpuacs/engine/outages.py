"""Outside events: servers that go down and come up again."""

from gpuacs.engine.codes import NEVER, Cause
from gpuacs.engine.dispatch import plans
from gpuacs.engine.lifecycle import stop
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_on, is_over
from gpuacs.engine.world import World


@hook(Part.OUTAGES)
def next_outage(world: World) -> int:
    """Return the time of the next event. Those after the last request are not part of the run."""
    outages = world.outages
    if is_over(world) or outages.passed == outages.count:
        return NEVER
    return max(world.now, outages.time[outages.passed])


@hook(Part.OUTAGES)
def outside_events(world: World) -> None:
    """Take down and bring up the servers that are due.

    A request that loses a server stops entirely, and queues again.
    """
    outages, running, victims = world.outages, world.finishes, world.scratch.sorting.items
    while outages.passed < outages.count and outages.time[outages.passed] <= world.now:
        server, change = int(outages.server[outages.passed]), int(outages.change[outages.passed])
        outages.passed += 1
        outages.servers_down -= int(outages.down[server] > 0)
        outages.down[server] += change
        outages.servers_down += int(outages.down[server] > 0)
        if change > 0:
            count = 0
            for position in range(running.count):
                victims[count] = running.request[position]
                count += int(is_on(world, running.request[position], server))
            for index in range(count):
                stop(world, victims[index], Cause.FAILED)
            plans.vacate(world, server)
