"""TOPSIS on a copy of only the servers with the most free CPU, where that criterion leads.

In a full data centre, free CPU differs far more among servers than the other criteria do. A score
never falls when a criterion rises, even after rounding. So no server below the shortlist beats one
that is just below it and best in all else. If a listed server beats that one, the list is enough.
"""

import numpy as np

from gpuacs.engine.booking import fits
from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import (
    Int32s,
    bit_count,
    bits_at_least,
    compiled,
    float_bits,
    lowest_bit,
)
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import ranking, topsis
from gpuacs.engine.placement.criteria import Ranges, copy_server, ranges
from gpuacs.engine.placement.ranking import UNFIT
from gpuacs.engine.state.resources import Candidates, FreeResources
from gpuacs.engine.world import World

FEWEST_SERVERS = 256
LANES = 8  # a scan that is a multiple of this has no slow remainder
WORD = 64
AT_ONCE = 4  # servers that are listed with no branch between them
DEPTH = np.float32(0.5)  # of the list along the CPU's axis, in lengths of the other axes together


@compiled
def score_likely(
    world: World, seen: Candidates, axes: topsis.Axes, pod: int, first: int, end: int, out: Int32s
) -> np.int32:
    """Write the masked scores of some candidates, by the shifted amounts. Return the greatest."""
    requests, scale, top = world.requests, world.cluster.scale, UNFIT
    cpu = np.int32(requests.cpu.pod_min[pod] >> scale.cpu_shift)
    ram = np.int32(requests.ram.pod_min[pod] >> scale.ram_shift)
    gpu = np.int32(requests.pod_gpu[pod] >> scale.gpu_shift)
    for index in range(first, first + ((end - first + LANES - 1) & -LANES)):
        has_room = (
            (index < end)
            & (seen.cpu.values[index] >= cpu)
            & (seen.ram.values[index] >= ram)
            & (seen.gpu[index] >= gpu)
        )
        bits = float_bits(topsis.score_of(seen, axes, index))
        masked = bits if has_room else UNFIT
        out[index - first] = masked
        top = max(top, masked)
    return top


@compiled
def lowest_with(scores: Int32s, top: np.int32, servers: Int32s, first: int, end: int) -> int:
    """Return the lowest of some servers that have this score."""
    found = np.int32(TOP)
    for index in range(first, end):
        server = servers[index]
        found = min(found, server if scores[index - first] == top else np.int32(TOP))
    return int(found)


@compiled
def checked(world: World, view: FreeResources, pod: int, server: int) -> int:
    """Return a server that was chosen by the shifted amounts, unless they hid a shortfall."""
    if server == NONE or fits(world, view, view, server, pod):
        return server
    return ranking.choose(world, view, view, pod, ThreadGroup.LEADER)


@compiled
def fill(world: World, seen: Candidates, least: np.int32) -> int:
    """List the servers with at least this much CPU. Return how many, or NONE for too many."""
    listed, count = world.scratch.shortlist, 0
    for first in range(0, seen.count, WORD):
        start = min(first, seen.count - WORD)  # the last word overlaps the one before
        bits = bits_at_least(seen.cpu.values, start, least) & -1 << (first - start)
        end = count + bit_count(bits)
        if end > listed.capacity:
            return NONE
        while True:  # writing a few too many is quicker than a branch for each
            for index in range(count, count + AT_ONCE):
                listed.server[index], bits = start + lowest_bit(bits), bits & (bits - 1)
            count += AT_ONCE
            if count >= end:
                break
        count = end
    for index in range(count):
        copy_server(seen, int(listed.server[index]), listed.members, index)
    return count


@compiled
def score_below(axes: topsis.Axes, extremes: Ranges, least: int) -> np.int32:
    """Return a masked score that no server with less CPU than this passes."""
    ram, pods, net = np.int32(extremes[1][1]), np.int32(extremes[2][1]), np.int32(extremes[3][1])
    return float_bits(topsis.score_at(axes, np.int32(least - 1), ram, pods, net))


@hook(Part.SHORTLIST)
def choose(world: World, view: FreeResources, pod: int) -> int:
    """Return the feasible server with the best TOPSIS score, or NONE."""
    seen, listed, scores = view.seen, world.scratch.shortlist, world.scratch.masked_score
    extremes = ranges(seen, 0, seen.count, ThreadGroup.LEADER)
    axes, (low, high) = topsis.axes_of(world, seen, extremes), extremes[0]
    need = max(low, world.requests.cpu.pod_min[pod] >> world.cluster.scale.cpu_shift)
    others = axes[1][2] + axes[2][2] + axes[3][2]
    depth = int(min(others * DEPTH / (axes[0][1] + topsis.TINY), np.float32(high - low)))
    least = max(high - depth, need)
    count = fill(world, seen, np.int32(least)) if least > low else NONE
    if count != NONE:
        top = score_likely(world, listed.members, axes, pod, 0, count, scores)
        if least == need or score_below(axes, extremes, least) < top:
            best = NONE if top == UNFIT else lowest_with(scores, top, listed.server, 0, count)
            return checked(world, view, pod, best)
    topsis.score_along(world, seen, axes, ThreadGroup.LEADER)
    return ranking.select_best(world, view, view, pod, ThreadGroup.LEADER)
