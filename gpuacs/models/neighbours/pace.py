"""Work and speed. Work is microseconds of undisturbed running, and a speed is in 2⁻²⁰ths.

A request has parts (containers or pods) and runs at the speed of the slowest. Its work is booked
only when that speed changes or it is paused: work done rounds down, and a finish rounds up.
"""

from dataclasses import dataclass

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import Int32s, Int64s, compiled
from gpuacs.engine.world import Running
from gpuacs.models.neighbours.lists import Marks, mark, take

BITS = 20
FULL = 1 << BITS
END_OF_TIME = 2**62


@dataclass
class Pace:
    undivided: int  # whether every request has just one part, which then has its number
    first_part: Int32s
    owner: Int32s  # of each part
    part_speed: Int32s
    speed: Int32s  # of each request; 0 unless it is running
    left: Int64s  # its work at `since`
    since: Int64s  # later than now while it is paused
    finish: Int64s  # once it has finished
    bound: Int64s  # its time in the heap, which follows its finish at once only to an earlier time
    finishes: Running
    place: Int32s  # of each running request, in the heap
    stale: Marks  # the requests of which a part has changed speed


@compiled
def work_in(time: int, speed: int) -> int:
    """In two halves, since the whole product would pass 2^63 after 100 days."""
    return (time >> BITS) * speed + ((time & (FULL - 1)) * speed >> BITS)


@compiled
def end_of(since: int, work: int, speed: int) -> int:
    if speed == FULL:
        return since + min(work, END_OF_TIME - since)
    if work < END_OF_TIME >> BITS:
        return since + min(((work << BITS) + speed - 1) // speed, END_OF_TIME - since)
    whole, rest = work // speed, work % speed
    if whole >= END_OF_TIME >> BITS:
        return END_OF_TIME
    return since + min((whole << BITS) + ((rest << BITS) + speed - 1) // speed, END_OF_TIME - since)


@compiled
def sift(pace: Pace, hole: int, time: int, request: int) -> None:
    """Put an entry in the hole, or as far above or below it as it belongs."""
    heap = pace.finishes
    while True:
        other = (hole - 1) >> 1
        if hole == 0 or heap.time[other] <= time:
            other = 2 * hole + 1
            if other + 1 < heap.count:
                other += int(heap.time[other + 1] < heap.time[other])
            if other >= heap.count or heap.time[other] >= time:
                break
        heap.time[hole], heap.request[hole] = heap.time[other], heap.request[other]
        pace.place[heap.request[hole]], hole = hole, other
    heap.time[hole], heap.request[hole], pace.place[request] = time, request, hole
    pace.bound[request] = time


@compiled
def due(pace: Pace, request: int) -> int:
    return end_of(int(pace.since[request]), int(pace.left[request]), int(pace.speed[request]))


@compiled
def plan(pace: Pace, request: int) -> None:
    """Needed only if its finish may have come sooner."""
    finish = due(pace, request)
    if finish < pace.bound[request]:
        sift(pace, int(pace.place[request]), finish, request)


@compiled
def earliest(pace: Pace) -> int:
    heap = pace.finishes
    while heap.count > 0:
        finish = due(pace, int(heap.request[0]))
        if finish <= heap.time[0]:
            return finish
        sift(pace, 0, finish, int(heap.request[0]))
    return NEVER


@compiled
def book(pace: Pace, request: int, now: int) -> None:
    if now > pace.since[request]:
        pace.left[request] -= work_in(int(now - pace.since[request]), int(pace.speed[request]))
        pace.since[request] = now


@compiled
def begin(pace: Pace, request: int, work: int, now: int) -> None:
    pace.speed[request], pace.left[request], pace.since[request] = FULL, work, now
    pace.place[request], pace.bound[request] = pace.finishes.count, NEVER
    pace.finishes.count += 1
    plan(pace, request)


@compiled
def pop(pace: Pace) -> int:
    heap = pace.finishes
    first = int(heap.request[0])
    heap.count, pace.speed[first], pace.finish[first] = heap.count - 1, 0, heap.time[0]
    sift(pace, 0, int(heap.time[heap.count]), int(heap.request[heap.count]))
    return first


@compiled
def pause(pace: Pace, part: int, now: int, until: int) -> None:
    request = int(pace.owner[part])
    if until > max(now, pace.since[request]):
        book(pace, request, now)
        pace.since[request] = until


@compiled
def set_speed(pace: Pace, part: int, speed: int) -> None:
    """It takes effect in `settle`."""
    if pace.part_speed[part] != speed:
        pace.part_speed[part] = speed
        mark(pace.stale, int(pace.owner[part]))


@compiled
def run_at(pace: Pace, request: int, speed: int, now: int) -> None:
    before = pace.speed[request]
    if before != 0 and speed != before:
        book(pace, request, now)
        pace.speed[request] = speed
        if speed > before:
            plan(pace, request)


@compiled
def settle_part(pace: Pace, part: int, speed: int, now: int) -> None:
    """As `set_speed`, for the speed that a part keeps past this instant."""
    if pace.undivided:
        pace.part_speed[part] = speed
        run_at(pace, part, speed, now)
    else:
        set_speed(pace, part, speed)


@compiled
def settle(pace: Pace, now: int) -> None:
    while pace.stale.count > 0:
        request, speed = take(pace.stale), FULL
        for part in range(pace.first_part[request], pace.first_part[request + 1]):
            speed = min(speed, int(pace.part_speed[part]))
        run_at(pace, request, speed, now)
