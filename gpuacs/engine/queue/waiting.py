"""The queue. Every request has a rank, so joining and leaving take a few steps each."""

from gpuacs.engine.codes import Summary
from gpuacs.engine.language import compiled, inlined, lowest_bit
from gpuacs.engine.world import World

WORD_BITS = 5  # 32 marks a word
WORD_MASK = 31


@compiled
def follower(world: World, rank: int) -> int:
    """Return the waiting request with the least rank above this one. There must be one."""
    queue = world.queue
    level, position = 0, rank
    while True:
        word = queue.marks[queue.level_start[level] + (position >> WORD_BITS)]
        later = word >> (position & WORD_MASK) >> 1
        if later != 0:
            break
        level, position = level + 1, position >> WORD_BITS
    position += 1 + lowest_bit(later)
    while level > 0:
        level -= 1
        word = queue.marks[queue.level_start[level] + position]
        position = (position << WORD_BITS) + lowest_bit(word)
    return queue.by_rank[position]


@inlined
@compiled
def join(world: World, request: int) -> None:
    """Insert a request in the queue, at its rank."""
    queue, rank = world.queue, int(world.queue.rank[request])
    behind = queue.end
    if queue.length > 0 and queue.rank[queue.before[queue.end]] > rank:
        behind = follower(world, rank)
    ahead = queue.before[behind]
    queue.before[request], queue.after[request] = ahead, behind
    queue.after[ahead] = queue.before[behind] = request
    queue.length += 1
    for level in range(queue.levels):
        word = queue.level_start[level] + (rank >> WORD_BITS)
        queue.marks[word] |= 1 << (rank & WORD_MASK)
        queue.summary[word] = Summary.STALE
        rank >>= WORD_BITS


@inlined
@compiled
def leave(world: World, request: int) -> None:
    queue, rank = world.queue, int(world.queue.rank[request])
    ahead, behind = queue.before[request], queue.after[request]
    queue.after[ahead], queue.before[behind] = behind, ahead
    queue.length -= 1
    emptied = 1
    for level in range(queue.levels):
        word = queue.level_start[level] + (rank >> WORD_BITS)
        queue.marks[word] ^= emptied << (rank & WORD_MASK)
        emptied = int(queue.marks[word] == 0)
        queue.summary[word] &= Summary.LOOSE
        rank >>= WORD_BITS
