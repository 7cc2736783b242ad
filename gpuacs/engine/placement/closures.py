"""Closures: periods in which some servers are kept for their owners, or for nobody.

An owner is held until its closure begins. Once that has ended, it is like any other request.
"""

from gpuacs.engine.bitmaps import contains
from gpuacs.engine.codes import NEVER, NONE, ThreadGroup
from gpuacs.engine.language import Int64s, compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.threads import share
from gpuacs.engine.world import World


@hook(Part.RULES)
def pass_ends(world: World) -> None:
    """Leave behind the closures that have ended by now."""
    state, table = world.closures, world.closures.table
    while state.passed < table.count and table.ends[state.passed] <= world.now:
        state.passed += 1
    while state.first < table.count and table.end[state.first] <= world.now:
        state.first += 1


@hook(Part.RULES)
def end_after(world: World, time: int) -> int:
    """Return the first end of a closure after a time that is not past, or NEVER."""
    table, at = world.closures.table, world.closures.passed
    while at < table.count and table.ends[at] <= time:
        at += 1
    return table.ends[at] if at < table.count else NEVER


@compiled
def next_reopening(world: World, time: int) -> int:
    return end_after(world, time) if world.closures.table.count > 0 else NEVER


@compiled
def own_closure(world: World, request: int, start: int) -> int:
    """Return the closure to which a request that starts at this time must keep, or NONE."""
    table = world.closures.table
    closure = int(table.owned_by[request]) if table.count > 0 else NONE
    return closure if closure != NONE and start < table.end[closure] else NONE


@compiled
def next_binding(world: World, request: int, start: int, closure: int) -> int:
    """Return the first closure from this one on that bears on a start at this time, or NONE."""
    table, end = world.closures.table, start + max(1, world.requests.walltime[request])
    while closure < table.count and table.start[closure] < end:
        has_begun = table.start[closure] <= start
        if table.end[closure] > start and (has_begun or table.drains[closure]):
            return closure
        closure += 1
    return NONE


@hook(Part.RULES)
def close_words(world: World, request: int, start: int, nodes: Int64s) -> None:
    """Take out of a set the servers that the request may not use if it starts at this time."""
    table, own = world.closures.table, own_closure(world, request, start)
    closure = next_binding(world, request, start, world.closures.first)
    while closure != NONE:
        flip = 0 if closure == own else -1
        for word in range(table.words):
            nodes[word] &= table.members[closure * table.words + word] ^ flip
        closure = next_binding(world, request, start, closure + 1)


@hook(Part.RULES)
def close_mask(world: World, request: int, start: int, threads: ThreadGroup) -> None:
    """Do the same to the filter's mask."""
    table, own = world.closures.table, own_closure(world, request, start)
    closure = next_binding(world, request, start, world.closures.first)
    while closure != NONE:
        for server in share(world.cluster.servers, threads):
            is_member = contains(table.members, closure * table.words, server)
            world.scratch.filter.allowed[server] &= is_member == (closure == own)
        closure = next_binding(world, request, start, closure + 1)


@hook(Part.RULES)
def let_start(world: World, request: int, start: int) -> bool:
    """Whether a request that is placed may start on its servers at this time."""
    table, own, first_pod = (
        world.closures.table,
        own_closure(world, request, start),
        world.requests.first_pod,
    )
    closure, is_free = next_binding(world, request, start, world.closures.first), True
    while closure != NONE:
        for pod in range(first_pod[request], first_pod[request + 1]):
            is_member = contains(
                table.members, closure * table.words, world.allocations.server[pod]
            )
            is_free &= is_member == (closure == own)
        closure = next_binding(world, request, start, closure + 1)
    return is_free
