"""Keeping the live servers sorted into boxes of similar ones.

A server's key interleaves the bits of its place along TOPSIS's four axes, so servers with close
keys are alike. Each box takes a range of keys, and splits when it is full. The index is built anew
from time to time, since the axes change. Which box has a server never affects a choice.
"""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.lists import mark, sort, take
from gpuacs.engine.placement import topsis
from gpuacs.engine.placement.criteria import copy_server, ranges
from gpuacs.engine.state.resources import JOURNAL
from gpuacs.engine.state.scratch import Boxes
from gpuacs.engine.world import World

BOX = 128  # servers at most
CRITERIA = 4
STEPS = 1023  # of a key, along each axis
SERVER_BITS = 23  # a key ends with its server's number


@compiled
def has_changed(world: World, first: int, end: int) -> bool:
    """Whether any of some servers differs from what the index has."""
    seen, known, bits = world.live.seen, world.scratch.boxes.known, np.int32(0)
    for server in range(first, end):
        bits |= np.int32(
            (seen.cpu.values[server] ^ known.cpu.values[server])
            | (seen.ram.values[server] ^ known.ram.values[server])
            | (seen.pods.values[server] ^ known.pods.values[server])
            | (seen.bandwidth.values[server] ^ known.bandwidth.values[server])
            | (seen.gpu[server] ^ known.gpu[server])
        )
    return bool(bits != 0)


@compiled
def key_of(boxes: Boxes, server: int) -> int:
    known, key = boxes.known, 0
    values = (
        known.cpu.values[server],
        known.ram.values[server],
        known.pods.values[server],
        known.bandwidth.values[server],
    )
    for criterion in range(CRITERIA):
        place = (values[criterion] - boxes.origin[criterion]) * boxes.unit[criterion]
        bits = int(min(max(place, 0.0), STEPS))
        bits = (bits | bits << 24) & 0x3_0000_00FF  # these lines move bit i to 4 * i
        bits = (bits | bits << 12) & 0x3_000F_000F
        bits = (bits | bits << 6) & 0x3_0303_0303
        key = key << 1 | (bits | bits << 3) & 0x11_1111_1111
    return key << SERVER_BITS | server & (1 << SERVER_BITS) - 1


@compiled
def measure_box(boxes: Boxes, box: int) -> None:
    """Find a box's two corners, and its lowest-numbered server. An empty box takes no pod."""
    first, low, high = box * BOX, boxes.low, boxes.high
    end, gpu, server = first + boxes.size[box], np.int32(NONE), np.int32(TOP)
    cpu, ram, pods, net = ranges(boxes.members, first, end, ThreadGroup.LEADER)
    if end == first:
        cpu = ram = pods = net = TOP, -TOP
    for slot in range(first, end):
        gpu, server = max(gpu, boxes.members.gpu[slot]), min(server, boxes.server[slot])
    low.cpu.values[box], high.cpu.values[box] = cpu
    low.ram.values[box], high.ram.values[box] = ram
    low.pods.values[box], high.pods.values[box] = pods
    low.bandwidth.values[box], high.bandwidth.values[box] = net
    high.gpu[box], boxes.first_server[box] = gpu, server


@compiled
def put(boxes: Boxes, server: int, box: int) -> None:
    slot = box * BOX + boxes.size[box]
    copy_server(boxes.known, server, boxes.members, slot)
    boxes.server[slot], boxes.slot[server] = server, slot
    boxes.size[box] += 1
    mark(boxes.stale, box)


@compiled
def split(boxes: Boxes, place: int) -> None:
    """Move the upper half of the box at a place in the order of keys into a new box."""
    box, new = int(boxes.ordered[place]), boxes.count
    sort(boxes.server, boxes.key, box * BOX, box * BOX + BOX)
    for later in range(new, place + 1, -1):
        boxes.ordered[later] = boxes.ordered[later - 1]
        boxes.least_key[later] = boxes.least_key[later - 1]
    boxes.ordered[place + 1] = new
    boxes.least_key[place + 1] = boxes.key[boxes.server[box * BOX + BOX // 2]]
    boxes.size[box], boxes.size[new], boxes.count = 0, 0, new + 1
    for index in range(BOX):
        put(boxes, int(boxes.server[box * BOX + index]), box if index < BOX // 2 else new)


@compiled
def insert(world: World, server: int) -> None:
    """Put a server in the box for its key. There must be room for one more box."""
    boxes = world.scratch.boxes
    copy_server(world.live.seen, server, boxes.known, server)
    key = boxes.key[server] = key_of(boxes, server)
    place, left = 0, boxes.count
    while left > 1:
        half = left >> 1
        place += half if boxes.least_key[place + half] <= key else 0
        left -= half
    put(boxes, server, int(boxes.ordered[place]))
    if boxes.size[boxes.ordered[place]] == BOX:
        split(boxes, place)


@compiled
def update(world: World, server: int) -> None:
    """Move a server that has changed, unless the boxes have run out."""
    boxes = world.scratch.boxes
    if boxes.count < boxes.capacity and has_changed(world, server, server + 1):
        slot = int(boxes.slot[server])
        box = slot // BOX
        boxes.size[box] -= 1
        last = box * BOX + boxes.size[box]
        copy_server(boxes.members, last, boxes.members, slot)
        boxes.server[slot], boxes.slot[boxes.server[last]] = boxes.server[last], slot
        mark(boxes.stale, box)
        insert(world, server)


@compiled
def empty(world: World) -> None:
    """Take out all the servers, and fit the keys to the present axes."""
    boxes, seen, longest = world.scratch.boxes, world.live.seen, topsis.TINY
    axes = topsis.axes_of(world, seen, ranges(seen, 0, seen.count, ThreadGroup.LEADER))
    for criterion in range(CRITERIA):
        longest = max(longest, axes[criterion][2])
    for criterion in range(CRITERIA):
        low, scale, _ = axes[criterion]
        boxes.origin[criterion], boxes.unit[criterion] = low, np.float64(scale) / longest * STEPS
    boxes.count, boxes.size[0], boxes.ordered[0] = 1, 0, 0
    boxes.servers, boxes.rankings_left = 0, seen.count


@compiled
def refresh(world: World) -> None:
    """Bring the index up to date with the servers that a ranking scans."""
    boxes, live = world.scratch.boxes, world.live
    boxes.rankings_left -= 1
    if live.changes - boxes.changes > JOURNAL:
        for first in range(0, boxes.servers, BOX):
            end = min(first + BOX, boxes.servers)
            for server in range(first, end if has_changed(world, first, end) else first):
                update(world, server)
    else:
        for change in range(boxes.changes, live.changes):
            if live.journal[change & (JOURNAL - 1)] < boxes.servers:
                update(world, int(live.journal[change & (JOURNAL - 1)]))
    while True:  # boxes that are only added to are at least half full, so those cannot run out
        if boxes.rankings_left < 0 or boxes.count == boxes.capacity:
            empty(world)
        if boxes.servers == live.seen.count:
            break
        insert(world, boxes.servers)
        boxes.servers += 1
    while boxes.stale.count > 0:
        measure_box(boxes, take(boxes.stale))
    boxes.changes = live.changes
