"""Tests that a waiting request, or any of a set of them, must pass to be placed in what is free.

A set is summarised by its least sizes. Those can come from different requests, and a long queue
keeps just the requests that are small in one way and large in another. So for the scarcest resource
there is also a table: how much the roomiest server must have free for some request to fit, by
classes of what the next server has free and of the time left before EASY's reservation. Two rows
before it have the least of the requests' largest and smallest pods, by their class of cut.
"""

import numpy as np

from gpuacs.engine.codes import NEVER, TOP
from gpuacs.engine.language import compiled, inlined
from gpuacs.engine.queue.sizes import (
    CLASSES,
    CUT_CLASS,
    LARGEST,
    LASTING,
    MOST,
    NEXT_MOST,
    NOW,
    SECOND,
    SECOND_CLASS,
    SMALLEST,
    TIME,
    TIME_CLASS,
    TOTAL,
    at,
)
from gpuacs.engine.world import World

LARGEST_BY_CUT = 8  # where each row of a summary begins, after its least sizes
SMALLEST_BY_CUT = LARGEST_BY_CUT + CLASSES
TABLE = SMALLEST_BY_CUT + CLASSES


@inlined
@compiled
def request_fits(world: World, rank: int, room: int) -> bool:
    """Whether the request with a rank passes the tests in the given room.

    Its two largest pods need two servers with room, or one with room for both. Unless one server
    takes it whole, it needs two whose cables can carry its cut.
    """
    index, scarce = world.queue_index, world.index_settings.scarce
    sizes, free = index.sizes, index.free
    largest, second = int(sizes[at(rank, LARGEST + scarce)]), int(sizes[at(rank, SECOND)])
    roomiest = free[room + LARGEST + scarce]
    if largest + second * (second > free[room + SECOND]) > roomiest:
        return False
    if index.tests_cuts and sizes[at(rank, TOTAL + scarce)] > roomiest:
        cut, smallest = room + sizes[at(rank, CUT_CLASS)], sizes[at(rank, SMALLEST)]
        if (largest > free[cut + MOST]) | (smallest > free[cut + NEXT_MOST]):
            return False
    fits = sizes[at(rank, TIME)] <= free[room + TIME]
    for size in range(SECOND):
        fits &= sizes[at(rank, size)] <= free[room + size]
    return bool(fits)


@inlined
@compiled
def request_may_fit(world: World, rank: int) -> bool:
    """Whether a request may fit, before EASY's reservation or beside it."""
    return request_fits(world, rank, NOW) or (
        world.backfill.shadow_time != NEVER and request_fits(world, rank, LASTING)
    )


@compiled
def summary_size(world: World) -> int:
    return TABLE + world.index_settings.rows * world.index_settings.columns


@compiled
def some_fit(world: World, word: int, room: int) -> bool:
    """Whether some request under a word of the queue may fit in the given room."""
    index, scarce, first = (
        world.queue_index,
        world.index_settings.scarce,
        word * summary_size(world),
    )
    least, free = index.summaries, index.free
    cell = (
        TABLE + free[room + TIME_CLASS] * world.index_settings.columns + free[room + SECOND_CLASS]
    )
    roomiest = free[room + LARGEST + scarce]
    if least[first + cell] > roomiest:
        return False
    fits = not index.tests_cuts or least[first + TOTAL + scarce] <= roomiest
    for cut in range(0 if fits else CLASSES):
        fits |= (least[first + LARGEST_BY_CUT + cut] <= free[room + MOST + cut]) & (
            least[first + SMALLEST_BY_CUT + cut] <= free[room + NEXT_MOST + cut]
        )
    for size in range(SECOND):
        fits &= least[first + size] <= free[room + size]
    return bool(fits)


@compiled
def set_may_fit(world: World, word: int) -> bool:
    """Whether some request of a set may fit, before EASY's reservation or beside it."""
    return some_fit(world, word, NOW) or (
        world.backfill.shadow_time != NEVER and some_fit(world, word, LASTING)
    )


@compiled
def clear(world: World, word: int) -> None:
    for cell in range(word * summary_size(world), (word + 1) * summary_size(world)):
        world.queue_index.summaries[cell] = TOP


@compiled
def lower(world: World, cell: int, value: np.int32) -> None:
    world.queue_index.summaries[cell] = min(world.queue_index.summaries[cell], value)


@compiled
def add_request(world: World, word: int, rank: int) -> None:
    """Add a request to a summary, in the first cells where it counts. Call `spread` afterwards."""
    sizes, first = world.queue_index.sizes, word * summary_size(world)
    for size in range(SECOND):
        lower(world, first + size, sizes[at(rank, size)])
    apart, cut = sizes[at(rank, LARGEST + world.index_settings.scarce)], sizes[at(rank, CUT_CLASS)]
    lower(world, first + LARGEST_BY_CUT + cut, apart)
    lower(world, first + SMALLEST_BY_CUT + cut, sizes[at(rank, SMALLEST)])
    together, parting = np.int32(apart + sizes[at(rank, SECOND)]), sizes[at(rank, SECOND_CLASS)]
    row = first + TABLE + sizes[at(rank, TIME_CLASS)] * world.index_settings.columns
    lower(world, row, together)
    lower(world, row + parting, apart)


@compiled
def spread(world: World, word: int) -> None:
    """Let each cell of a summary's table include the cells for less room or less time."""
    first, columns = word * summary_size(world), world.index_settings.columns
    for row in range(world.index_settings.rows):
        least = np.int32(TOP)
        for cell in range(first + TABLE + row * columns, first + TABLE + (row + 1) * columns):
            least = min(least, world.queue_index.summaries[cell])
            world.queue_index.summaries[cell] = least
    for cell in range(first + TABLE + columns, first + summary_size(world)):
        lower(world, cell, world.queue_index.summaries[cell - columns])


@compiled
def add_set(world: World, word: int, other: int) -> None:
    """Merge another word's summary into this one's."""
    size = summary_size(world)
    for cell in range(size):
        lower(world, word * size + cell, world.queue_index.summaries[other * size + cell])
