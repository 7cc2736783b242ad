"""Where a pool's long profile has room, so that moving a booking need not scan it.

A hole is a period in which so much stays free. For each class of size, the index lists in order the
holes that are longer than all before them. The list may show holes that have been filled since, but
it misses none. It therefore gives a time before which no search can succeed.
"""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.dispatch import profiles
from gpuacs.engine.dispatch.profiles import booked_before, end_of, step_after
from gpuacs.engine.language import compiled
from gpuacs.engine.queue.sizes import class_of
from gpuacs.engine.state.queue import Holes
from gpuacs.engine.world import World

CLASSES = 32
LISTED = 16  # holes of a class, at most


@compiled
def list_holes(world: World, size: int) -> None:
    """List a class's holes anew. The last that is listed stands for all the later ones."""
    holes, steps = world.reservations.holes, world.reservations.profiles
    most, at, start, longest = holes.most[size], size * LISTED, world.now, 0
    first = step_after(steps, holes.profile, start)
    blocked = booked_before(steps, holes.profile, first) > most
    for step in range(first, end_of(steps, holes.profile)):
        start = steps.time[step] if blocked else start
        if steps.time[step] - start > longest and steps.booked[step] > most:
            if at == (size + 1) * LISTED - 1:
                break
            longest = steps.time[step] - start
            holes.start[at], holes.length[at], at = start, longest, at + 1
        blocked = steps.booked[step] > most
    holes.start[at], holes.length[at] = start, NEVER
    holes.count[size], holes.is_kept = at + 1 - size * LISTED, 1


@compiled
def add_hole(holes: Holes, size: int, start: int, length: int) -> None:
    """List a hole, unless one as early is as long. A list that is full is dropped."""
    at, count = size * LISTED, int(holes.count[size])
    while holes.start[at] <= start:  # the last has no end, so this stops there
        if holes.length[at] >= length:
            return
        at += 1
    if holes.length[at] > length:
        if count == LISTED:
            holes.count[size] = 0
            return
        profiles.shift_up(holes.start, at, size * LISTED + count)
        profiles.shift_up(holes.length, at, size * LISTED + count)
        holes.count[size] += 1
    holes.start[at], holes.length[at] = start, length


@compiled
def note_release(world: World, start: int, end: int) -> None:
    """List the holes that may have opened, now that less is booked from start to end."""
    holes, steps = world.reservations.holes, world.reservations.profiles
    first, last = int(steps.first[holes.profile]), end_of(steps, holes.profile)
    if steps.steps[holes.profile] < holes.long_profile:
        holes.is_kept = 0
        for size in range(holes.classes):
            holes.count[size] = 0
        return
    left = right = step_after(steps, holes.profile, start)
    least = booked_before(steps, holes.profile, left)
    while right < last and steps.time[right] < end:
        least, right = min(least, steps.booked[right]), right + 1
    for size in range(holes.classes):  # from the largest down, so the hole only widens
        most = holes.most[size]
        if least <= most and holes.count[size] > 0:
            while left > first and booked_before(steps, holes.profile, left - 1) <= most:
                left -= 1
            while right < last and steps.booked[right] <= most:
                right += 1
            opens = max(world.now, steps.time[left - 1]) if left > first else world.now
            add_hole(holes, size, opens, steps.time[right] - opens if right < last else NEVER)


@compiled
def first_hole(world: World, most: int, length: int, until: int) -> int:
    """Return a time before which no hole this long begins that has at most `most` booked."""
    holes = world.reservations.holes
    size = class_of(holes.most, CLASSES, most)
    while True:
        is_fresh, at = holes.count[size] == 0, size * LISTED
        if is_fresh:
            list_holes(world, size)
        while holes.length[at] < length:
            at += 1
        start, steps = max(world.now, holes.start[at]), world.reservations.profiles
        if is_fresh or start >= until:
            return start
        if profiles.earliest(steps, holes.profile, start, length, holes.most[size], until) == start:
            return start
        holes.count[size] = 0


@compiled
def earliest(world: World, start: int, length: int, most: int, until: int) -> int:
    """Do as `profiles.earliest` does: take a whole hole, or else the room that reaches `until`."""
    profile, steps = world.reservations.holes.profile, world.reservations.profiles
    step, opens = step_after(steps, profile, until - 1), until
    while opens > start and booked_before(steps, profile, step) <= most:
        step -= 1
        opens = steps.time[step] if step >= steps.first[profile] else start
    hole = max(start, first_hole(world, most, length, opens))
    if hole >= opens:
        return max(start, opens)
    return profiles.earliest(steps, profile, hole, length, most, until)
