"""When Slurm makes its passes. Its controller looks once a second for one that is due.

A submission or an end only asks for a main pass. A full pass and a backfill pass each come at an
interval, and are left out here while nothing has changed since the last.
"""

from gpuacs.engine.codes import NEVER, SlurmPass
from gpuacs.engine.language import compiled
from gpuacs.engine.requests import is_over, whole_seconds
from gpuacs.engine.world import World
from gpuacs.scale import SECOND


@compiled
def observe(world: World) -> int:
    """Ask for a main pass if requests have joined or room has come free. Return the version."""
    timers, joins = world.passes.timers, world.arrived + world.holds.released
    stops = world.logs.attempts.count + world.outages.passed + world.closures.passed
    if joins != timers.joins:
        timers.asked_at = min(timers.asked_at, world.now)
    if stops != timers.stops:  # the controller hears of an end a moment after it
        timers.asked_at = min(timers.asked_at, world.now + 1)
    timers.joins, timers.stops = joins, stops
    return 2 * (joins + stops) + world.fair_share.updates - world.queue.length


@compiled
def next_poll(world: World, time: int) -> int:
    return whole_seconds(world, max(time, world.now) + SECOND - 1)


@compiled
def last_interval(world: World) -> int:
    """Return the last time, up to now, at which a full pass was due."""
    first = whole_seconds(world, world.requests.submit[0])
    return world.now - (world.now - first) % world.passes.settings.sched_interval


@compiled
def waits_for_time(world: World) -> bool:
    """Whether a waiting job may become able to start though nothing else changes."""
    return world.passes.settings.is_timed != 0 and min(world.queue.length, world.finishes.count) > 0


@compiled
def full_due(world: World, version: int) -> int:
    timers, interval = world.passes.timers, world.passes.settings.sched_interval
    has_work = timers.asked_at != NEVER or (
        version != timers.full_version and world.queue.length > 0
    )
    if interval == NEVER or not (has_work or waits_for_time(world)):
        return NEVER
    last = last_interval(world)
    return last if last == world.now and timers.last_full < last else last + interval


@compiled
def main_due(world: World) -> int:
    timers, settings = world.passes.timers, world.passes.settings
    if timers.asked_at == NEVER or settings.sched_interval == NEVER:
        return NEVER
    last = max(timers.last_main, last_interval(world))
    return next_poll(world, max(timers.asked_at, last + max(settings.batch_sched_delay, 1)))


@compiled
def backfill_due(world: World, version: int) -> int:
    timers, interval = world.passes.timers, world.passes.settings.bf_interval
    if interval == NEVER or (version == timers.backfill_version and not waits_for_time(world)):
        return NEVER
    return next_poll(world, timers.last_backfill + interval)


@compiled
def take_due(world: World) -> int:
    """Return the kind of pass that is due now, and restart its timer."""
    timers, settings, version = world.passes.timers, world.passes.settings, observe(world)
    if settings.is_recorded and settings.recorded_time[timers.replayed] != NEVER:
        if settings.recorded_time[timers.replayed] > world.now:
            return SlurmPass.NONE
        timers.replayed += 1
        return int(settings.recorded_kind[timers.replayed - 1])
    if full_due(world, version) == world.now:
        timers.last_full, timers.full_version, timers.asked_at = world.now, version, NEVER
        return SlurmPass.FULL
    if main_due(world) == world.now:
        timers.last_main, timers.asked_at = world.now, NEVER
        return SlurmPass.MAIN
    if backfill_due(world, version) == world.now:
        timers.last_backfill, timers.backfill_version = world.now, version
        return SlurmPass.BACKFILL
    return SlurmPass.NONE


@compiled
def next_due(world: World) -> int:
    """Return the time of the next pass, or NEVER. The timers take over where a recording ends."""
    timers, settings, version = world.passes.timers, world.passes.settings, observe(world)
    if is_over(world):
        return NEVER
    if settings.is_recorded and settings.recorded_time[timers.replayed] != NEVER:
        return max(world.now, settings.recorded_time[timers.replayed])
    return min(full_due(world, version), main_due(world), backfill_due(world, version))
