"""Finding the next request of a long queue that may fit, without walking it.

Each word of the queue's tree of marks has a summary of the requests under it. A request that leaves
makes the summary loose, and one that joins makes it stale. Either is made anew once searches have
gone through the word in vain. A request, or a whole word, is passed over only if it could not be
placed, so the schedule is that of the plain walk.
"""

from gpuacs.engine.codes import NEVER, NONE, Status, Summary
from gpuacs.engine.language import compiled, lowest_bit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue import fit_bounds, sizes
from gpuacs.engine.queue.cuts import survey_cuts
from gpuacs.engine.queue.waiting import WORD_BITS, WORD_MASK
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

PATIENCE, PATIENCE_AT_A_LEAF = 8, 2  # about so many searches cost as much as a new summary


@compiled
def summarise(world: World, level: int, position: int) -> None:
    """Rebuild the summary of one word of the tree, unless one of its children is stale."""
    queue = world.queue
    word = int(queue.level_start[level]) + position
    fit_bounds.clear(world, word)
    marks, queue.summary[word] = queue.marks[word], Summary.STALE
    while marks != 0:
        child = (position << WORD_BITS) + lowest_bit(marks)
        marks &= marks - 1
        if level == 0:
            sizes.update_sizes(world, child)
            fit_bounds.add_request(world, word, child)
        elif queue.summary[queue.level_start[level - 1] + child] != Summary.STALE:
            fit_bounds.add_set(world, word, int(queue.level_start[level - 1]) + child)
        else:
            return
    if level == 0:
        fit_bounds.spread(world, word)
    queue.summary[word] = Summary.TIGHT
    if level + 1 < queue.levels:
        queue.summary[queue.level_start[level + 1] + (position >> WORD_BITS)] &= Summary.LOOSE


@compiled
def leave_in_vain(world: World, level: int, position: int) -> None:
    """Count a search that found nothing in a word, and summarise it once that is the cheaper."""
    word, misses = int(world.queue.level_start[level]) + position, world.queue_index.misses
    if world.queue.summary[word] != Summary.TIGHT:
        misses[word] += 1
        if misses[word] >= (PATIENCE if level > 0 else PATIENCE_AT_A_LEAF):
            misses[word] = 0
            summarise(world, level, position)


@compiled
def first_in_word(world: World, word: int, marks: int) -> int:
    """Return the first of a word's marked ranks whose request may fit, or NONE."""
    is_stale = world.queue.summary[word] == Summary.STALE
    while marks != 0:
        rank = (word << WORD_BITS) + lowest_bit(marks)
        if is_stale:
            sizes.update_sizes(world, rank)
        if fit_bounds.request_may_fit(world, rank):
            return rank
        marks &= marks - 1
    return NONE


@compiled
def first_worth_entering(world: World, level: int, word: int, marks: int) -> int:
    """Return the first of the marked words under this one that may hold something that fits."""
    queue, first = world.queue, int(world.queue.level_start[level - 1])
    while marks != 0:
        child = (word << WORD_BITS) + lowest_bit(marks)
        is_stale = queue.summary[first + child] == Summary.STALE
        if is_stale or fit_bounds.set_may_fit(world, first + child):
            return child
        marks &= marks - 1
    return NONE


@compiled
def first_feasible(world: World, request: int) -> int:
    """Return the first waiting request from this one on that may fit, or the queue's end."""
    queue, level, position = world.queue, 0, int(world.queue.rank[request])
    word, marks = position >> WORD_BITS, -1 << (position & WORD_MASK)
    while level < queue.levels:
        marks &= queue.marks[queue.level_start[level] + word]
        if level == 0:
            child = first_in_word(world, word, marks)
        else:
            child = first_worth_entering(world, level, word, marks)
        if child == NONE:
            leave_in_vain(world, level, word)
            level, word, marks = level + 1, word >> WORD_BITS, -2 << (word & WORD_MASK)
        elif level == 0:
            return int(queue.by_rank[child])
        else:
            level, word, marks = level - 1, child, -1
    return queue.end


@compiled
def survey(world: World, limit: FreeResources, room: int) -> None:
    sizes.survey(world, limit, room)
    if world.queue_index.tests_cuts:
        survey_cuts(world, limit, room)


@hook(Part.QUEUE_INDEX)
def skip_infeasible(world: World, cause: int) -> None:
    """Move the cursor to the next request that may fit, after one has failed for this cause.

    Within a pass only a start changes what is free, so that is surveyed once for each start.
    Bandwidth is left out until a request of the pass has failed for want of it.
    """
    index, queue = world.queue_index, world.queue
    if cause == Status.NO_BANDWIDTH and not index.tests_cuts:
        index.tests_cuts, index.surveyed = 1, NONE
    if index.surveyed != world.schedule.starts:
        index.surveyed = world.schedule.starts
        survey(world, world.live, sizes.NOW)
        if world.backfill.shadow_time != NEVER:
            survey(world, world.backfill.shadow, sizes.LASTING)
    found, bound = first_feasible(world, queue.cursor), queue.next_tenant
    is_beyond = bound != queue.end and (found == queue.end or queue.rank[found] > queue.rank[bound])
    queue.cursor = bound if is_beyond else found
