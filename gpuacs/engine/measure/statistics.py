"""Sums, ratios and percentiles for the row of totals. Every thread must call these functions."""

import math

import numpy as np

from gpuacs.engine.codes import GAUGES, Gauge, ThreadGroup
from gpuacs.engine.language import Int64s, barrier, compiled, double_bits
from gpuacs.engine.measure.row import DELAY_TAIL, LEVELS
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys, sum_terms
from gpuacs.engine.threads import HALF, is_leader, share, total
from gpuacs.engine.world import World


@compiled
def record(world: World, at: int, value: float, divisor: float) -> None:
    """Write a ratio to the row of totals, or NaN if the divisor is 0."""
    if is_leader():
        world.measures.row[at] = value / divisor if divisor > 0 else math.nan


@hook(Part.STATISTICS)
def sum_times(world: World, times: Int64s, count: int) -> float:
    """Return the sum of some times, rounded only once. It may be over 2^63."""
    high, low = 0, 0
    for at in share(count, ThreadGroup.ALL):
        high, low = high + int(times[at] >> 32), low + int(times[at] & HALF)
    high, low = total(high, ThreadGroup.ALL), total(low, ThreadGroup.ALL)
    return float(np.float64(high + (low >> 32)) * (HALF + 1) + (low & HALF))


@hook(Part.STATISTICS)
def percentile(world: World, first: int, count: int, percent: float) -> float:
    """Return a percentile of `count` sorted keys, from the `first` on, as NumPy interpolates it.

    Any one thread may call this.
    """
    keys, place = world.scratch.reductions.keys, (count - 1) * (percent / 100)
    below = int(place)
    part, low = place - below, int(keys[first + below])
    high = int(keys[first + below + 1]) if part > 0 else low
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


@hook(Part.STATISTICS)
def record_percentiles(world: World, curve: int, count: int, accepted: int) -> None:
    """Write the distribution of the keys of the accepted requests. The others' keys must be 0."""
    sort_keys(world, count)
    for percent in share(LEVELS if accepted > 0 else 0, ThreadGroup.ALL):
        value = percentile(world, count - accepted, accepted, np.float64(percent))
        world.measures.row[curve + percent] = value
    barrier()


@compiled
def record_tail(world: World, count: int, accepted: int) -> None:
    """Write the delay's further percentiles, while `record_percentiles` has left it sorted."""
    given = world.measures.given
    for level in share(given.levels if accepted > 0 else 0, ThreadGroup.ALL):
        value = percentile(world, count - accepted, accepted, given.percents[level])
        world.measures.row[DELAY_TAIL + level] = value
    barrier()


@compiled
def span_of(world: World, row: int) -> int:
    """Return how long a row of the timeline lasts."""
    timeline = world.timeline
    end = int(timeline.start[row + 1]) if row + 1 < timeline.rows else world.now
    return end - int(timeline.start[row])


@compiled
def area_of(world: World, row: int, gauge: int) -> float:
    """Return a gauge's integral over a row of the timeline."""
    of_hosts = world.provider.hosts > 0 and gauge == Gauge.BUSY_SERVERS
    return (world.meter.timeline if of_hosts else world.timeline).area[row * GAUGES + gauge]


@hook(Part.STATISTICS)
def sum_areas(world: World, gauge: int) -> float:
    """Return a gauge's integral over the whole run."""
    for row in share(world.timeline.rows, ThreadGroup.ALL):
        world.scratch.reductions.terms[row] = area_of(world, row, gauge)
    return sum_terms(world, world.timeline.rows)


@hook(Part.STATISTICS)
def record_share_percentiles(world: World, curve: int, gauge: int) -> None:
    """Write the distribution of a gauge's share of its capacity, weighted by time."""
    space, capacity = world.scratch.reductions, world.measures.capacity[gauge]
    rows = world.timeline.rows if capacity > 0 else 0
    for row in share(rows, ThreadGroup.ALL):
        space.terms[row] = min(1.0, area_of(world, row, gauge) / span_of(world, row) / capacity)
        space.keys[row], space.items[row] = double_bits(space.terms[row]), row
    sort_keys(world, rows)
    if is_leader() and rows > 0:
        whole, passed, percent = world.now - int(world.timeline.start[0]), 0, 0
        for place in range(rows):
            passed += span_of(world, space.items[place])
            while percent < LEVELS and passed / whole >= percent / 100:
                world.measures.row[curve + percent] = space.terms[space.items[place]]
                percent += 1
    barrier()
