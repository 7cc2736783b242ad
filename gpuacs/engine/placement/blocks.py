"""TOPSIS on many servers, scanning only the blocks of them that may hold the best.

From one ranking to the next few servers change, and the others' scores move only as the axes do.
`drift` adds up a bound on that movement. A block whose best score when last scanned, plus the drift
since, is below the best found is skipped. So the choice is exactly that of a full scan.
"""

import math

import numpy as np

from gpuacs.engine.codes import NEVER, NONE, ThreadGroup
from gpuacs.engine.language import compiled, float_bits, float_of, same, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import topsis
from gpuacs.engine.placement.criteria import Range, ranges
from gpuacs.engine.placement.ranking import select
from gpuacs.engine.state.resources import JOURNAL, FreeResources
from gpuacs.engine.state.scratch import Blocks
from gpuacs.engine.world import World

BLOCK = 128
FEWEST_SERVERS = 1536  # below this, a full scan is as quick
CRITERIA = 4
ONE = 2**30  # scores from 0 to 1 in fixed point, whose maximum vectorises
ROUNDING = ONE >> 16  # far more than float32 can lose in a score
UNKNOWN = NEVER >> 1


@compiled
def can_be_used(world: World, view: FreeResources, limit: FreeResources) -> bool:
    """Whether this ranking can go by blocks: on a CPU, over many live servers, with no filter."""
    is_wide = world.scratch.blocks.count > 0 and view.seen.count >= FEWEST_SERVERS
    is_plain = same(view, world.live) and same(view, limit) and not world.scratch.filter.active
    return is_wide and is_plain and thread_count() == 1


@compiled
def summarise(world: World, block: int) -> None:
    """Recompute a block's range of each criterion, and forget its bound."""
    blocks, first = world.scratch.blocks, block * BLOCK
    extremes = ranges(
        world.live.seen, first, min(first + BLOCK, world.cluster.servers), ThreadGroup.LEADER
    )
    for criterion in range(CRITERIA):
        low, high = extremes[criterion]
        blocks.extremes[criterion * blocks.count + block] = low
        blocks.extremes[(CRITERIA + criterion) * blocks.count + block] = high
    blocks.bound[block] = UNKNOWN


@compiled
def refresh_summaries(world: World) -> None:
    """Summarise again each block in which a server has changed."""
    blocks, live = world.scratch.blocks, world.live
    if live.changes - blocks.changes > JOURNAL:
        for block in range(blocks.count):
            summarise(world, block)
    else:
        for change in range(blocks.changes, live.changes):
            block = int(live.journal[change & (JOURNAL - 1)]) // BLOCK
            if blocks.bound[block] != UNKNOWN:  # a ranking leaves no bound unknown
                summarise(world, block)
    blocks.changes = live.changes


@compiled
def overall(blocks: Blocks, criterion: int) -> Range:
    """Return a criterion's range over all the blocks."""
    lows, highs = criterion * blocks.count, (CRITERIA + criterion) * blocks.count
    low, high = blocks.extremes[lows], blocks.extremes[highs]
    for block in range(blocks.count):
        low = min(low, blocks.extremes[lows + block])
        high = max(high, blocks.extremes[highs + block])
    return int(low), int(high)


@compiled
def add_drift(blocks: Blocks, axes: topsis.Axes) -> None:
    """Add to the drift a bound on how far the new axes can move an unchanged server's score.

    If D+ and D- each move by at most e, the score moves by at most e / (D+ + D-). That sum is at
    least the distance from the worst point to the ideal one.
    """
    moved, diagonal = np.float64(0), np.float64(0)
    for criterion in range(CRITERIA):
        low, scale, span = axes[criterion]
        at = 3 * criterion
        old_low, old_scale, old_span = blocks.axes[at], blocks.axes[at + 1], blocks.axes[at + 2]
        # An unchanged value lies in both ranges, and its place on the axis is linear in it.
        at_worst = (np.float64(low) - old_low) * old_scale
        stretch = np.float64(span) * (old_scale / scale - 1) if scale > 0 else np.float64(0)
        widening = np.float64(span) - old_span
        most = max(
            max(abs(at_worst), abs(at_worst + stretch)),
            max(abs(at_worst + widening), abs(at_worst + stretch + widening)),
        )
        moved, diagonal = moved + most * most, diagonal + np.float64(span) * np.float64(span)
        blocks.axes[at], blocks.axes[at + 1], blocks.axes[at + 2] = low, scale, span
    sound = diagonal > 1e-20 and moved < diagonal  # nearer than this, TINY disturbs the scores
    blocks.drift += int(math.sqrt(moved / diagonal) * ONE) + 1 if sound else ONE
    if diagonal <= 1e-20:
        blocks.axes[2] = math.inf  # nor is the next step bounded


@compiled
def closeness(masked: np.int32) -> int:
    """Return D- / (D+ + D-) in fixed point, given the bits of (D-/D+)²."""
    ratio = math.sqrt(np.float64(float_of(masked)))
    return int(ratio / (1 + ratio) * ONE)


@compiled
def beats(world: World, masked: np.int32, server: int, best: int) -> bool:
    if best == NONE:
        return True
    return masked > world.scratch.masked_score[best] or (
        masked == world.scratch.masked_score[best] and server < best
    )


@compiled
def scan(world: World, pod: int, axes: topsis.Axes, block: int, best: int) -> int:
    """Score a block, and return the better of `best` and its best server with room.

    The block's new bound covers all its servers, whether they have room or not.
    """
    scratch, live, first = world.scratch, world.live, block * BLOCK
    end, top = min(first + BLOCK, world.cluster.servers), np.int32(0)
    topsis.score_some(world, live.seen, axes, first, end, ThreadGroup.LEADER)
    for server in range(first, end):
        top = max(top, float_bits(scratch.score[server]))
    scratch.blocks.bound[block] = closeness(top) - scratch.blocks.drift
    if not beats(world, top, first, best):
        return best
    server = select(world, live, live, pod, first, end, ThreadGroup.LEADER)
    return (
        server
        if server != NONE and beats(world, scratch.masked_score[server], server, best)
        else best
    )


@compiled
def most_promising(blocks: Blocks) -> int:
    """Return the block with the highest known bound. The unknown ones are scanned anyway."""
    top = -NEVER
    for block in range(blocks.count):
        top = max(top, blocks.bound[block] if blocks.bound[block] != UNKNOWN else -NEVER)
    first = blocks.count - 1
    for block in range(blocks.count):
        first = min(first, block if blocks.bound[block] == top else NEVER)
    return first


@hook(Part.BLOCKS)
def choose(world: World, pod: int) -> int:
    """Return the feasible server with the best TOPSIS score, or NONE."""
    blocks, masked = world.scratch.blocks, world.scratch.masked_score
    refresh_summaries(world)
    extremes = overall(blocks, 0), overall(blocks, 1), overall(blocks, 2), overall(blocks, 3)
    axes = topsis.axes_of(world, world.live.seen, extremes)
    add_drift(blocks, axes)
    promising = most_promising(blocks)
    best, enough = NONE, -NEVER
    for turn in range(-1, blocks.count):
        block = promising if turn < 0 else turn
        if blocks.bound[block] >= enough and turn != promising:
            before, best = best, scan(world, pod, axes, block, best)
            if best != before:
                enough = closeness(masked[best]) - ROUNDING - blocks.drift
    return best
