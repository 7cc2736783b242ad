"""Integrating the gauges over time, in a bounded number of rows."""

import numpy as np

from gpuacs.engine.codes import GAUGES, Gauge
from gpuacs.engine.fill_curve import note_fill
from gpuacs.engine.language import compiled
from gpuacs.engine.state.schedule import Timeline
from gpuacs.engine.stranding import allocated_gpu, stranded_gpu
from gpuacs.engine.world import World


@compiled
def halve(timeline: Timeline) -> None:
    """Merge the rows in pairs."""
    timeline.rows >>= 1
    timeline.steps_per_row *= 2
    for row in range(timeline.rows):
        timeline.start[row] = timeline.start[2 * row]
        for gauge in range(GAUGES):
            first = 2 * row * GAUGES + gauge
            timeline.area[row * GAUGES + gauge] = (
                timeline.area[first] + timeline.area[first + GAUGES]
            )


@compiled
def open_row(timeline: Timeline, now: int) -> None:
    """Begin a new row, after halving the timeline if it is full."""
    if timeline.rows == timeline.capacity:
        halve(timeline)
    timeline.start[timeline.rows] = now
    for gauge in range(GAUGES):
        timeline.area[timeline.rows * GAUGES + gauge] = 0.0
    timeline.rows += 1
    timeline.steps_left = timeline.steps_per_row


@compiled
def integrate(world: World, until: int) -> None:
    """Account for the present state lasting from now to a later time."""
    timeline, live, cluster = world.timeline, world.live, world.cluster
    if timeline.steps_left == 0:
        open_row(timeline, world.now)
    timeline.steps_left -= 1
    area, row, span = timeline.area, (timeline.rows - 1) * GAUGES, np.float64(until - world.now)
    area[row + Gauge.QUEUED] += span * world.queue.length
    area[row + Gauge.RUNNING] += span * world.finishes.count
    area[row + Gauge.CPU] += span * (cluster.total_cpu - live.total_cpu)
    area[row + Gauge.RAM] += span * (cluster.total_ram - live.total_ram)
    bandwidth = world.flows.carried >> 1 if world.flows.is_used else live.booked_bandwidth
    area[row + Gauge.BANDWIDTH] += span * bandwidth
    area[row + Gauge.BUSY_SERVERS] += span * live.busy_servers
    area[row + Gauge.BUSY_LINKS] += span * live.busy_cables
    if cluster.total_gpu > 0:
        area[row + Gauge.GPU] += span * allocated_gpu(world)
        if world.stranding.is_used:
            area[row + Gauge.STRANDED_GPU] += span * stranded_gpu(world)
            if world.fill.levels > 0:
                note_fill(world)
    if world.outages.size_down > 0:
        area[row + Gauge.DOWN] += span * world.outages.size_down
