"""PS-P: each link is shared among the jobs that cross it, by their VMs below it.

Bandwidths round down and times round up, so no link is overdrawn and no job ends early.
"""

import numpy as np

from gpuacs.engine.language import compiled
from gpuacs.models.elastic.booking import crossing
from gpuacs.models.elastic.placement import first_part
from gpuacs.models.elastic.world import END_OF_TIME, World


@compiled
def scaled_up(value: int, times: int, over: int) -> int:
    """value × times / over, rounded up, or END_OF_TIME if that is less. None is above that."""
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
    """Linear in 1 / bandwidth between two options, and below the lowest along the first two."""
    jobs = world.jobs
    first, upper = int(jobs.first_option[job]), int(jobs.first_option[job + 1]) - 1
    if bandwidth >= jobs.bandwidth[upper]:
        return jobs.time[upper]
    if upper == first:  # with one option, all of its time is taken to be in the network
        return scaled_up(jobs.time[first], jobs.bandwidth[first], bandwidth)
    while upper > first + 1 and bandwidth < jobs.bandwidth[upper - 1]:
        upper -= 1
    low, high = jobs.bandwidth[upper - 1], jobs.bandwidth[upper]
    extra = scaled_up(jobs.time[upper - 1] - jobs.time[upper], high - bandwidth, high - low)
    return min(END_OF_TIME, jobs.time[upper] + scaled_up(extra, low, bandwidth))


@compiled
def share(world: World, job: int) -> int:
    """The bandwidth of each VM. It is never 0 on a link with a bit a second for each slot."""
    clusters, first = world.clusters, first_part(world, job)
    least = world.jobs.bandwidth[world.jobs.first_option[job + 1] - 1]
    for part in range(first, first + clusters.parts[job]):
        link = clusters.link[part]
        weight = world.usage.sharers[link] * crossing(world, job, part)
        least = min(least, world.tree.capacity[link] * int(clusters.below[part]) // weight)
    return least


@compiled
def book_volume(world: World, job: int) -> None:
    pace = world.pace
    pace.volume[job] += np.float64(pace.bandwidth[job]) * np.float64(world.now - pace.since[job])
    pace.since[job] = world.now


@compiled
def reshare(world: World) -> None:
    """Give every running job its present share, and stretch or shrink the time that it has left."""
    pace = world.pace
    for place in range(world.running.count):
        job = int(world.running.job[place])
        bandwidth = share(world, job)
        if place >= world.settled or bandwidth != pace.bandwidth[job]:
            time = left = time_at(world, job, bandwidth)
            if place < world.settled and time < END_OF_TIME:
                left = scaled_up(pace.finish[job] - world.now, time, pace.time[job])
            book_volume(world, job)
            pace.bandwidth[job], pace.time[job] = bandwidth, time
            pace.finish[job] = world.now + left
