"""An overloaded host's CPU is shared max-min fairly per virtual core."""

import numpy as np

from gpuacs.engine.codes import GAUGES, NONE, Gauge
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import take
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.power import draw_host
from gpuacs.engine.slowdown.progress import BITS, FULL, set_rate, set_speed
from gpuacs.engine.timeline import open_row
from gpuacs.engine.world import World


@compiled
def split_at_level(world: World, host: int, room: int, weight: int) -> tuple[int, int]:
    """Return the CPU that satisfied pods leave on a host, and the cores of the other pods.

    A pod is satisfied if it demands at most room / weight for each core that it is granted.
    """
    provider, residents = world.provider, world.nodes.residents
    left, cores, node = int(provider.capacity[host]), 0, int(provider.guests.first[host])
    while node != NONE:
        pod = int(residents.first[node])
        while pod != NONE:
            demand, grant = int(world.nodes.demand[pod]), int(world.allocations.cpu[pod])
            if demand * weight <= room * grant:
                left -= demand
            else:
                cores += grant
            pod = int(residents.after[pod])
        node = int(provider.guests.after[node])
    return left, cores


@compiled
def fair_share(world: World, host: int) -> tuple[int, int]:
    """Return the share of a virtual core on an overloaded host, as a fraction.

    It starts from 0, and rises until no more pods are satisfied.
    """
    room, weight = split_at_level(world, host, 0, 1)
    while True:
        left, cores = split_at_level(world, host, room, weight)
        if cores == weight:
            return room, weight
        room, weight = left, cores


@compiled
def share_out(world: World, host: int, room: int, weight: int) -> None:
    """Set the speed of each pod on a host, given the share of a virtual core."""
    provider, residents = world.provider, world.nodes.residents
    progress, any_unused = world.progress, world.meter.unused[host] > 0
    level, node = (room << BITS) // weight, int(provider.guests.first[host])
    while node != NONE:
        pod = int(residents.first[node])
        while pod != NONE:
            demand, speed = int(world.nodes.demand[pod]), FULL
            grant = int(world.allocations.cpu[pod]) if any_unused else demand
            if demand * weight > room * grant:
                speed = max(1, level if demand == grant else level * grant // demand)
            if progress.undivided:  # the pod is its request, so its speed is the rate
                progress.by_host.speed[pod] = speed
                set_rate(world, pod, speed)
            else:
                set_speed(progress, progress.by_host, pod, speed)
            pod = int(residents.after[pod])
        node = int(provider.guests.after[node])


@compiled
def read_meter(world: World, host: int) -> None:
    """Integrate a host's use until now, and record its new load."""
    meter, provider, span = world.meter, world.provider, world.now - world.meter.since[host]
    meter.work[host] += np.float64(span) * meter.used[host]
    if world.energy.is_used:
        draw_host(world, host, world.now)
    used, busy = min(provider.load[host], provider.capacity[host]), int(meter.pods[host] > 0)
    meter.all_used += int(used - meter.used[host])
    meter.all_busy += busy - int(meter.busy[host])
    meter.used[host], meter.busy[host], meter.since[host] = used, busy, world.now


@hook(Part.HOSTS)
def update_speeds(world: World) -> None:
    """Recompute the speeds of the pods on each host that has changed."""
    meter, provider = world.meter, world.provider
    while meter.stale.count > 0:
        host = take(meter.stale)
        read_meter(world, host)
        room, weight, speed = 1, 1, FULL
        if provider.load[host] > provider.capacity[host]:
            room, weight = int(provider.capacity[host]), int(provider.load[host])
            speed = max(1, (room << BITS) // weight)
            if meter.unused[host] > 0:
                (room, weight), speed = fair_share(world, host), 0
        if speed == 0 or speed != meter.speed[host]:  # newcomers have taken the old one already
            share_out(world, host, room, weight)
        meter.speed[host] = speed


@hook(Part.HOSTS)
def integrate(world: World, until: int) -> None:
    """Add the hosts' use until a later time to their timeline, in step with the main one."""
    meter, timeline, now = world.meter, world.meter.timeline, world.now
    if timeline.steps_left == 0:
        open_row(timeline, now)
    timeline.steps_left -= 1
    row, span = (timeline.rows - 1) * GAUGES, np.float64(until - now)
    timeline.area[row + Gauge.CPU] += span * meter.all_used
    timeline.area[row + Gauge.BUSY_SERVERS] += span * meter.all_busy
    meter.steady_work[0] += np.float64(max(0, min(until, meter.steady_end) - now)) * meter.all_used
