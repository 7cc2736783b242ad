"""Step functions of time. Before its first step a profile is 0, and so it is after its last."""

from gpuacs.engine.codes import NEVER, Stop
from gpuacs.engine.language import Int64s, compiled
from gpuacs.engine.state.queue import ResourceProfiles
from gpuacs.engine.world import World

LEAST_ROOM = 8


@compiled
def end_of(profiles: ResourceProfiles, profile: int) -> int:
    return int(profiles.first[profile]) + int(profiles.steps[profile])


@compiled
def step_after(profiles: ResourceProfiles, profile: int, time: int) -> int:
    """Return the first step later than a time, or the profile's end."""
    step, left = int(profiles.first[profile]), int(profiles.steps[profile])
    while left > 0:
        half = (left + 1) >> 1
        step += half if profiles.time[step + half - 1] <= time else 0
        left -= half
    return step


@compiled
def booked_before(profiles: ResourceProfiles, profile: int, step: int) -> int:
    return profiles.booked[step - 1] if step > profiles.first[profile] else 0


@compiled
def peak(profiles: ResourceProfiles, profile: int, start: int, end: int) -> int:
    """Return the most that is booked at any time from start to end."""
    step, last = step_after(profiles, profile, start), end_of(profiles, profile)
    most, end = booked_before(profiles, profile, step), min(end, profiles.last_rise[profile] + 1)
    while step < last and profiles.time[step] < end:
        most = max(most, profiles.booked[step])
        step += 1
    return most


@compiled
def earliest(
    profiles: ResourceProfiles, profile: int, start: int, length: int, most: int, until: int
) -> int:
    """Return the first start of a window that has at most `most` booked, or else `until`.

    What is booked from `until` on does not count.
    """
    step, last = step_after(profiles, profile, start), end_of(profiles, profile)
    blocked = booked_before(profiles, profile, step) > most
    while step < last and profiles.time[step] < (until if blocked else min(until, start + length)):
        if blocked:
            start = profiles.time[step]
        blocked = profiles.booked[step] > most
        step += 1
    return until if blocked else start


@compiled
def next_step(profiles: ResourceProfiles, profile: int, time: int) -> int:
    step = step_after(profiles, profile, time)
    return profiles.time[step] if step < end_of(profiles, profile) else NEVER


@compiled
def copy_down(profiles: ResourceProfiles, source: int, target: int, count: int) -> None:
    for offset in range(count):
        profiles.time[target + offset] = profiles.time[source + offset]
        profiles.booked[target + offset] = profiles.booked[source + offset]


@compiled
def make_room(world: World, profile: int) -> bool:
    """Forget the past, and move the profile if it then has no room for two more steps."""
    profiles = world.reservations.profiles
    first = int(profiles.first[profile])
    present = max(first, step_after(profiles, profile, world.now) - 1)
    steps = end_of(profiles, profile) - present
    if steps + 2 > profiles.room[profile]:
        room = max(LEAST_ROOM, 2 * int(profiles.room[profile]))
        if profiles.arena_used + room > profiles.arena_size:
            world.done = Stop.ARENA_FULL
            return False
        first = profiles.arena_used
        profiles.arena_used += room
        profiles.first[profile], profiles.room[profile] = first, room
    if present != first:
        copy_down(profiles, present, first, steps)
    profiles.steps[profile] = steps
    return True


@compiled
def shift_up(values: Int64s, first: int, end: int) -> None:
    for index in range(end, first, -1):
        values[index] = values[index - 1]


@compiled
def shift_down(values: Int64s, first: int, end: int) -> None:
    for index in range(first, end - 1):
        values[index] = values[index + 1]


@compiled
def insert(profiles: ResourceProfiles, profile: int, step: int, time: int, end: int) -> None:
    """Make a step that changes nothing yet, by shifting those before `end` up."""
    shift_up(profiles.time, step, end)
    shift_up(profiles.booked, step, end)
    profiles.time[step], profiles.booked[step] = time, booked_before(profiles, profile, step)


@compiled
def join(profiles: ResourceProfiles, profile: int, step: int) -> None:
    """Remove a step that changes nothing."""
    if profiles.booked[step] == booked_before(profiles, profile, step):
        shift_down(profiles.time, step, end_of(profiles, profile))
        shift_down(profiles.booked, step, end_of(profiles, profile))
        profiles.steps[profile] -= 1


@compiled
def add(world: World, profile: int, start: int, end: int, amount: int) -> None:
    """Add an amount to a profile from start to end."""
    profiles = world.reservations.profiles
    if not make_room(world, profile):
        return
    first = last = step_after(profiles, profile, start - 1)
    while last < end_of(profiles, profile) and profiles.time[last] < end:
        last += 1
    if last == end_of(profiles, profile) or profiles.time[last] != end:
        insert(profiles, profile, last, end, end_of(profiles, profile))
        profiles.steps[profile] += 1
    is_spare = profiles.booked[last] == booked_before(profiles, profile, last) + amount
    is_new = profiles.time[first] != start
    if is_new:  # when a booking slides, the step at its old time makes room for that at its new one
        insert(profiles, profile, first, start, last if is_spare else end_of(profiles, profile))
        profiles.steps[profile] += int(not is_spare)
    for step in range(first, last + int(is_new)):
        profiles.booked[step] += amount
    if not is_new:
        join(profiles, profile, last)
        join(profiles, profile, first)
    profiles.last_rise[profile] = max(profiles.last_rise[profile], start)
