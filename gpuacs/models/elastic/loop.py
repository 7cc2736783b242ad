"""The model's entry point. At each instant: all finishes, then all arrivals, then one pass."""

import numpy as np

from gpuacs.engine.codes import GAUGES, NEVER, Gauge, Status, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.timeline import open_row
from gpuacs.models.elastic import dispatch, sharing
from gpuacs.models.elastic.booking import occupy, reserve
from gpuacs.models.elastic.placement import size
from gpuacs.models.elastic.world import END_OF_TIME, SLOT, Mode, World


@compiled
def record(world: World, until: int) -> None:
    """Account for the present state lasting from now to a later time."""
    timeline, usage, schedule = world.timeline, world.usage, world.schedule
    if timeline.steps_left == 0:
        open_row(timeline, world.now)
    timeline.steps_left -= 1
    area, row, span = timeline.area, (timeline.rows - 1) * GAUGES, np.float64(until - world.now)
    area[row + Gauge.QUEUED] += span * (world.arrived - schedule.started - schedule.rejected)
    area[row + Gauge.RUNNING] += span * world.running.count
    area[row + Gauge.CPU] += span * (SLOT * (world.tree.slots - dispatch.free_slots(world)))
    area[row + Gauge.BANDWIDTH] += span * usage.reserved
    area[row + Gauge.BUSY_SERVERS] += span * usage.busy_servers
    area[row + Gauge.BUSY_LINKS] += span * usage.busy_links


@compiled
def close_pass(world: World) -> int:
    """Returns the next finish, or NEVER."""
    if world.policy.mode == Mode.SHARED:
        sharing.reshare(world)
    if world.running.count == 0:  # they have failed on an empty tree, and will only need more
        for position in range(world.waiting.count):
            dispatch.reject(world, int(world.waiting.job[position]), Status.UNPLACEABLE)
        world.waiting.count = 0
    earliest = NEVER
    for position in range(world.running.count):
        finish = world.pace.finish[world.running.job[position]]
        earliest = min(earliest, finish)
        if finish >= END_OF_TIME:
            world.done = Stop.BOOKED_TOO_FAR
    return earliest


@compiled
def finish_due(world: World) -> bool:
    """Whether any job ends now."""
    running, kept = world.running, 0
    for position in range(running.count):
        job = int(running.job[position])
        if world.pace.finish[job] > world.now:
            running.job[kept] = job
            kept += 1
        else:
            occupy(world, job, -1)
            reserve(world, job, -dispatch.reservation(world, job))
            sharing.book_volume(world, job)
    any_ended, running.count = kept < running.count, kept
    return any_ended


@compiled
def admit_due(world: World) -> None:
    while world.arrived < world.jobs.count and world.jobs.submit[world.arrived] <= world.now:
        if size(world, world.arrived) > world.tree.slots:
            dispatch.reject(world, world.arrived, Status.TOO_LARGE)
        else:
            world.schedule.status[world.arrived] = Status.WAITING
            dispatch.append(world.waiting, world.arrived)
        world.arrived += 1


@compiled
def next_instant(world: World) -> None:
    instant = close_pass(world)
    if world.arrived < world.jobs.count:
        instant = min(instant, world.jobs.submit[world.arrived])
    if instant == NEVER:
        world.done = Stop.FINISHED
    if world.done:
        return
    if instant > world.now:
        record(world, instant)
    world.now = instant
    first_untried = 0 if finish_due(world) else world.arrived  # else the old ones still cannot fit
    admit_due(world)
    dispatch.open_pass(world, first_untried)


@compiled
def advance(world: World, steps: int) -> None:
    """Take up to this many steps. Each tries a job, speeds one up, or moves to the next instant."""
    for _ in range(steps):
        if world.done:
            return
        if world.candidates.count > 0:
            dispatch.try_next(world)
        elif world.policy.mode != Mode.ELASTIC or not dispatch.speed_up_longest(world):
            next_instant(world)
