"""Finding the next request of a long queue that may fit, without walking it.

Each word of the queue's tree of marks has a summary of the requests under it, made anew when a
search leaves a word that has changed. A request, or a whole word, is passed over only if it could
not be placed, so the schedule is that of the plain walk.
"""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled, lowest_bit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue import fit_bounds
from gpuacs.engine.queue.waiting import WORD_BITS, WORD_MASK
from gpuacs.engine.world import World


@compiled
def summarise(world: World, level: int, position: int) -> None:
    """Rebuild the summary of one word of the tree, unless one of its children is out of date."""
    queue = world.queue
    word = int(queue.level_start[level]) + position
    fit_bounds.clear(world, word)
    marks = queue.marks[word]
    while marks != 0:
        child = (position << WORD_BITS) + lowest_bit(marks)
        marks &= marks - 1
        if level == 0:
            fit_bounds.add_request(world, word, world.queue.by_rank[child])
        elif queue.summarised[queue.level_start[level - 1] + child]:
            fit_bounds.add_set(world, word, int(queue.level_start[level - 1]) + child)
        else:
            return
    if level == 0:
        fit_bounds.spread(world, word)
    queue.summarised[word] = 1


@compiled
def worth_entering(world: World, level: int, child: int) -> bool:
    """Whether a request, or a word of the level below, may hold something that fits."""
    if level == 0:
        return fit_bounds.request_may_fit(world, world.queue.by_rank[child])
    word = int(world.queue.level_start[level - 1]) + child
    return not world.queue.summarised[word] or fit_bounds.set_may_fit(world, word)


@compiled
def first_feasible(world: World, request: int) -> int:
    """Return the first waiting request from this one on that may fit, or the queue's end."""
    queue, level, position = world.queue, 0, int(world.queue.rank[request])
    word, marks = position >> WORD_BITS, -1 << (position & WORD_MASK)
    while level < queue.levels:
        marks &= queue.marks[queue.level_start[level] + word]
        if marks == 0:
            if not queue.summarised[queue.level_start[level] + word]:
                summarise(world, level, word)
            level, word, marks = level + 1, word >> WORD_BITS, -2 << (word & WORD_MASK)
            continue
        child = (word << WORD_BITS) + lowest_bit(marks)
        if not worth_entering(world, level, child):
            marks &= marks - 1
        elif level == 0:
            return int(world.queue.by_rank[child])
        else:
            level, word, marks = level - 1, child, -1
    return queue.end


@hook(Part.QUEUE_INDEX)
def skip_infeasible(world: World) -> None:
    """Move the cursor to the next request that may fit, after one has failed.

    Within a pass only a start changes what is free, so that is surveyed once for each start.
    """
    index, queue = world.queue_index, world.queue
    if index.surveyed != world.schedule.starts:
        index.surveyed = world.schedule.starts
        fit_bounds.survey(world, world.live, fit_bounds.NOW)
        if world.backfill.shadow_time != NEVER:
            fit_bounds.survey(world, world.backfill.shadow, fit_bounds.LASTING)
    found, bound = first_feasible(world, queue.cursor), queue.next_tenant
    is_beyond = bound != queue.end and (found == queue.end or queue.rank[found] > queue.rank[bound])
    queue.cursor = bound if is_beyond else found
