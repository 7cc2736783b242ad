"""PS-P: each cable's free bandwidth is shared among the jobs that cross it, by their VMs below it.

Bandwidths round down and times round up, so no cable is overdrawn and no job ends early.
"""

import numpy as np

from gpuacs.engine.booking import first_crossing, smaller_side
from gpuacs.engine.codes import END_OF_TIME, NONE, Stop
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.slowdown import progress
from gpuacs.engine.world import World


@compiled
def scaled_up(value: int, times: int, over: int) -> int:
    """Return value × times / over, rounded up and capped at END_OF_TIME, which no input exceeds."""
    if np.float64(value) * np.float64(times) < 4e18:
        return (value * times + over - 1) // over
    whole, rest, quotient, remainder = value // over, value % over, 0, 0
    for bit in range(62, -1, -1):  # long multiplication, since the product passes 64 bits
        if quotient >= END_OF_TIME >> 1:
            return END_OF_TIME
        quotient, remainder = 2 * quotient, 2 * remainder
        if remainder >= over:
            quotient, remainder = quotient + 1, remainder - over
        if (times >> bit) & 1:
            quotient, remainder = quotient + whole, remainder + rest
            if remainder >= over:
                quotient, remainder = quotient + 1, remainder - over
    return min(quotient, END_OF_TIME - int(remainder > 0)) + int(remainder > 0)


@compiled
def time_at(world: World, job: int, bandwidth: int) -> int:
    """Return how long a whole job takes at a bandwidth.

    The time is linear in 1 / bandwidth between two options. Below the lowest, it follows the line
    through the first two.
    """
    options = world.options
    first, upper = int(options.first[job]), int(options.first[job + 1]) - 1
    if bandwidth >= options.bandwidth[upper]:
        return options.time[upper]
    if upper == first:  # with one option, all of its time is taken to be in the network
        return scaled_up(options.time[first], options.bandwidth[first], bandwidth)
    while upper > first + 1 and bandwidth < options.bandwidth[upper - 1]:
        upper -= 1
    low, high = options.bandwidth[upper - 1], options.bandwidth[upper]
    extra = scaled_up(options.time[upper - 1] - options.time[upper], high - bandwidth, high - low)
    return min(END_OF_TIME, options.time[upper] + scaled_up(extra, low, bandwidth))


@compiled
def share(world: World, job: int) -> int:
    """Return the bandwidth of each VM. It is at least a bit a second, so that every job ends."""
    allocations, first = world.allocations, first_crossing(world, job)
    least = world.options.bandwidth[world.options.first[job + 1] - 1]
    for crossing in range(first, first + allocations.crossings[job]):
        cable, below = allocations.crossed[crossing], int(allocations.below[crossing])
        weight = world.link_shares.sharers[cable] * smaller_side(world, allocations, job, crossing)
        ours = world.live.cable[cable] * below
        if np.float64(ours) < np.float64(least) * np.float64(weight) * 1.001:  # division is slow
            least = min(least, max(1, ours // weight))
    return least


@compiled
def book_volume(world: World, job: int) -> None:
    """Add what a job has sent since its share last changed to its volume."""
    shares = world.link_shares
    span = np.float64(world.now - shares.since[job])
    shares.volume[job] += np.float64(max(0, shares.bandwidth[job])) * span
    shares.since[job] = world.now


@hook(Part.LINK_SHARES)
def add_job(world: World, job: int, sign: int) -> None:
    """Count a job that has started among the sharers of its cables, or with -1 remove it."""
    shares, allocations, first = world.link_shares, world.allocations, first_crossing(world, job)
    for crossing in range(first, first + allocations.crossings[job]):
        shares.sharers[allocations.crossed[crossing]] += sign * int(allocations.below[crossing])
    if sign < 0:
        book_volume(world, job)
        return
    if shares.time[job] == 0:
        shares.running[shares.count] = job
        shares.count += 1
    shares.bandwidth[job], shares.volume[job], shares.time[job] = NONE, 0, END_OF_TIME


@hook(Part.LINK_SHARES)
def reshare(world: World) -> None:
    """Give every running job its present share, and stretch or shrink the work that it has left."""
    shares, kept = world.link_shares, 0
    for index in range(shares.count):
        job = int(shares.running[index])
        if world.progress.rate[job] == 0:
            shares.time[job] = 0
            continue
        shares.running[kept], kept, bandwidth = job, kept + 1, share(world, job)
        if bandwidth != shares.bandwidth[job]:
            time = left = time_at(world, job, bandwidth)
            progress.book(world.progress, job, world.now)
            if shares.bandwidth[job] != NONE and time < END_OF_TIME:
                left = scaled_up(world.progress.left[job], time, shares.time[job])
            if world.now + left >= END_OF_TIME:
                world.done = Stop.TOO_LATE
            book_volume(world, job)
            shares.bandwidth[job], shares.time[job] = bandwidth, time
            progress.set_work(world, job, left)
    shares.count = kept
