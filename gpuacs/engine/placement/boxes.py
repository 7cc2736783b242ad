"""TOPSIS on many servers, scoring only the boxes of them that may hold the best.

A score never falls when a criterion rises, even after rounding. So no server beats the upper corner
of its box, and a box whose corner does not beat the best so far is skipped. The choice is exactly
that of a full scan.
"""

import numpy as np

from gpuacs.engine.codes import NONE, TOP
from gpuacs.engine.language import bits_at_least, compiled, lowest_bit, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement import topsis
from gpuacs.engine.placement.box_index import BOX, refresh
from gpuacs.engine.placement.criteria import Range
from gpuacs.engine.placement.ranking import UNFIT
from gpuacs.engine.placement.shortlist import WORD, checked, lowest_with, score_likely
from gpuacs.engine.state.resources import Criterion, FreeResources
from gpuacs.engine.state.scratch import Boxes
from gpuacs.engine.world import World

FEWEST_SERVERS = 1536  # below this, a full scan is as quick


@compiled
def can_be_used(world: World, view: FreeResources) -> bool:
    is_wide = world.scratch.boxes.capacity > 0 and view.seen.count >= FEWEST_SERVERS
    return is_wide and same(view, world.live)


@compiled
def overall(lows: Criterion, highs: Criterion, count: int) -> Range:
    """Return a criterion's range over all the boxes."""
    low, high = np.int32(TOP), np.int32(-TOP)
    for box in range(count):
        low, high = min(low, lows.values[box]), max(high, highs.values[box])
    return int(low), int(high)


@compiled
def may_beat(boxes: Boxes, box: int, top: np.int32, best: int) -> bool:
    bound = boxes.bound[box]
    return bool(bound >= top and (bound > top or boxes.first_server[box] < best))


@compiled
def visit(
    world: World, axes: topsis.Axes, pod: int, box: int, best: int, top: np.int32
) -> tuple[int, np.int32]:
    """Score a box. Return the better of `best` and its own best server, with the masked score."""
    boxes, scores = world.scratch.boxes, world.scratch.masked_score
    first, end = box * BOX, box * BOX + int(boxes.size[box])
    own = score_likely(world, boxes.members, axes, pod, first, end, scores)
    if own < top or own == UNFIT:
        return best, top
    server = lowest_with(scores, own, boxes.server, first, end)
    return server if own > top else min(best, server), own


@hook(Part.BOXES)
def choose(world: World, pod: int) -> int:
    """Return the feasible server with the best TOPSIS score, or NONE."""
    boxes, live = world.scratch.boxes, world.live
    refresh(world)
    low, high, count = boxes.low, boxes.high, boxes.count
    extremes = (
        overall(low.cpu, high.cpu, count),
        overall(low.ram, high.ram, count),
        overall(low.pods, high.pods, count),
        overall(low.bandwidth, high.bandwidth, count),
    )
    axes = topsis.axes_of(world, live.seen, extremes)
    highest = score_likely(world, high, axes, pod, 0, count, boxes.bound)
    if highest == UNFIT:
        return NONE
    promising = boxes.slot[lowest_with(boxes.bound, highest, boxes.first_server, 0, count)] // BOX
    best, top = visit(world, axes, pod, promising, NONE, UNFIT)
    for first in range(0, count, WORD):
        bits = bits_at_least(boxes.bound, first, max(top, np.int32(0)))
        while bits != 0:
            box, bits = first + lowest_bit(bits), bits & (bits - 1)
            if box < count and box != promising and may_beat(boxes, box, top, best):
                best, top = visit(world, axes, pod, box, best, top)
    return checked(world, live, pod, best)
