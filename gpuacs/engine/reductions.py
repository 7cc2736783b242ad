"""Sorting and summing with all the threads of a run, so that their number changes no result.

Every thread must call these functions. Each begins and ends at a barrier.
"""

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import barrier, compiled, thread_count
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.scratch import Reductions
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS
MOST_CHUNKS = 32  # a sort cuts its items into a chunk for each thread, up to this many


@hook(Part.REDUCTIONS)
def sort_keys(world: World, count: int) -> None:
    """Sort the first `count` keys in `scratch.reductions`, and their items with them.

    This is a stable radix sort. It takes the keys as unsigned, and skips the bits that all share.
    """
    space, chunks = world.scratch.reductions, min(thread_count(), MOST_CHUNKS)
    keys, items, size = space.keys, space.items, (count + chunks - 1) // chunks
    barrier()
    for chunk in share(chunks, ThreadGroup.ALL):
        bits = 0
        for at in range(chunk * size, min(count, chunk * size + size)):
            bits |= int(keys[at] ^ keys[0])
        space.differing[chunk] = bits
    barrier()
    differing, shift, source = 0, 0, 0
    for chunk in range(chunks):
        differing |= int(space.differing[chunk])
    while shift < 64:
        if (differing >> shift) & 1:
            sort_by_digit(space, count, chunks, shift, source)
            source, shift = count - source, shift + DIGIT_BITS
        else:
            shift += 1
    for at in share(source, ThreadGroup.ALL):
        keys[at], items[at] = keys[count + at], items[count + at]
    barrier()


@compiled
def accumulate_places(space: Reductions, chunks: int, first: int) -> None:
    """Replace each count in `places` by `first` plus all before it. A thread takes a stretch."""
    places, sums = space.places, space.differing
    for stretch in share(chunks - 1, ThreadGroup.ALL):
        items = 0
        for at in range(stretch * DIGITS, stretch * DIGITS + DIGITS):
            items += int(places[at])
        sums[stretch] = items
    barrier()
    for stretch in share(chunks, ThreadGroup.ALL):
        place = first
        for earlier in range(stretch):
            place += int(sums[earlier])
        for at in range(stretch * DIGITS, stretch * DIGITS + DIGITS):
            places[at], place = place, place + int(places[at])
    barrier()


@compiled
def sort_by_digit(space: Reductions, count: int, chunks: int, shift: int, source: int) -> None:
    """Move the keys and items from one half of their arrays to the other, in order of a digit."""
    keys, items, places = space.keys, space.items, space.places
    size, end = (count + chunks - 1) // chunks, source + count
    for chunk in share(chunks, ThreadGroup.ALL):
        for digit in range(DIGITS):
            places[digit * chunks + chunk] = 0
        for at in range(source + chunk * size, min(end, source + chunk * size + size)):
            places[((keys[at] >> shift) & (DIGITS - 1)) * chunks + chunk] += 1
    barrier()
    accumulate_places(space, chunks, count - source)
    for chunk in share(chunks, ThreadGroup.ALL):
        for at in range(source + chunk * size, min(end, source + chunk * size + size)):
            bucket = ((keys[at] >> shift) & (DIGITS - 1)) * chunks + chunk
            place = int(places[bucket])
            keys[place], items[place], places[bucket] = keys[at], items[at], place + 1
    barrier()


@hook(Part.REDUCTIONS)
def sum_terms(world: World, count: int) -> float:
    """Return the sum of the first `count` terms in `scratch.reductions`, which it overwrites.

    It adds the upper half of the terms to the lower until one is left, so the order is fixed.
    """
    terms, left = world.scratch.reductions.terms, count
    barrier()
    while left > 1:
        half = (left + 1) >> 1
        for at in share(left - half, ThreadGroup.ALL):
            terms[at] += terms[half + at]
        barrier()
        left = half
    found = float(terms[0]) if count > 0 else 0.0
    barrier()
    return found
