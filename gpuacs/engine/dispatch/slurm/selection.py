"""Slurm's node selector: when a job can start on the open nodes, and on which.

It supposes that running jobs end at their limits. It takes them away in batches that grow, so the
start that it predicts can be later than the true earliest.
"""

from gpuacs.engine.bitmaps import WORD_BITS, bit_of, put
from gpuacs.engine.booking import fits
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.dispatch.slurm.releases import list_releases
from gpuacs.engine.language import bit_count, compiled, lowest_bit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import has_room
from gpuacs.engine.placement.nodes import pick
from gpuacs.engine.requests import whole_seconds
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

FIRST_BATCH = 30 * SECOND
KILL_WAIT = 30 * SECOND  # a job that is past its limit is expected to end so long after it


@compiled
def fitting_now(world: World, component: int, word: int, among: int) -> int:
    """Return those nodes of one word that have room for a pod of the component now."""
    running, components = world.passes.running, world.node_choice.components
    pod, found = int(components.first_pod[component]), among & running.idle[word]
    shared = 0 if components.is_whole[component] else among & running.shared[word]
    while shared != 0:
        node = (word << WORD_BITS) + lowest_bit(shared)
        shared ^= bit_of(node)
        if fits(world, world.live, world.live, node, pod) and has_room(world, node, pod):
            found |= bit_of(node)
            world.node_choice.free_cpu[node] = world.live.cpu[node]
    return int(found)


@compiled
def release_job(world: World, place: int, component: int) -> int:
    """Take a running job away. Return how many nodes that makes usable, or NONE if it has none."""
    running, left, usable = world.passes.running, world.passes.left, world.node_choice.usable
    requests, choice, components = world.requests, world.node_choice, world.node_choice.components
    pod, touched, gained = components.first_pod[component], 0, 0
    cpu = NEVER if components.is_whole[component] else requests.cpu.pod_min[pod]
    for entry in range(running.first_entry[place], running.first_entry[place + 1]):
        word = running.word[entry]
        bits = running.bits[entry] & left[word]
        has_room = (
            (running.cpu[entry] >= cpu)
            & (running.ram[entry] >= requests.ram.pod_min[pod])
            & (running.gpu[entry] >= requests.pod_gpu[pod])
        )
        new = bits & ~usable[word] if has_room else 0
        usable[word] |= new
        if running.cpu[entry] == NEVER:
            choice.in_use[word] &= ~bits
        elif has_room and bits != 0:  # the entry is one node
            choice.in_use[word] |= bits
            choice.free_cpu[(word << WORD_BITS) + lowest_bit(bits)] = running.cpu[entry]
        touched, gained = touched | bits, gained + bit_count(new)
    return gained if touched != 0 else NONE


@compiled
def room_later(world: World, component: int, count: int, at: int, end: int) -> int:
    """Choose nodes after the first batch of ends that makes room. Return its time, or NEVER.

    If preemption alone makes room, the time is NONE.
    """
    running, step = world.passes.running, world.passes.settings.bf_window_linear
    edge, batch, last = NONE, FIRST_BATCH, NEVER
    for place in range(running.victims):
        count += max(release_job(world, place, component), 0)
    if running.victims > 0 and count >= end - at and pick(world, at, end):
        return NONE
    for place in range(running.victims, running.count):
        gained = release_job(world, place, component)
        if gained == NONE:
            continue
        count, last = count + gained, running.listed_end[place]
        if edge == NONE:
            edge = last + FIRST_BATCH - (last + world.policy.epoch) % FIRST_BATCH
        if place + 1 < running.count and running.listed_end[place + 1] > edge + batch:
            if count >= end - at and pick(world, at, end):
                return last
            beyond = running.listed_end[place + 1] - edge - batch
            batch += (beyond + step - 1) // step * step if step else batch
            while running.listed_end[place + 1] > edge + batch:
                batch *= 2
    return last if count >= end - at and pick(world, at, end) else NEVER


@hook(Part.SLURM)
def select_nodes(world: World, request: int, may_wait: bool) -> int:
    """Choose a request's nodes among the open ones. Return when they have room, or NEVER."""
    state, choice, components = world.passes, world.node_choice, world.node_choice.components
    first, words = int(world.requests.first_pod[request]), choice.layout.words
    now = time = whole_seconds(world, world.now)
    for word in range(words):
        state.taken[word] = 0
    for component in range(components.first[request], components.first[request + 1]):
        at, end = (
            components.first_pod[component] - first,
            components.first_pod[component + 1] - first,
        )
        row, count = int(components.capable[component]) * words, 0
        for word in range(words):
            state.left[word] = state.open[word] & components.sets[row + word] & ~state.taken[word]
            count += bit_count(state.left[word])
        if count < end - at:
            return NEVER
        count, state.has_candidates = 0, 1
        choice.has_gpus = int(world.requests.pod_gpu[first + at] > 0)
        for word in range(words):
            choice.usable[word] = fitting_now(world, component, word, state.left[word])
            choice.in_use[word] = choice.usable[word] & ~state.running.idle[word]
            count += bit_count(choice.usable[word])
        if count < end - at or not pick(world, at, end):
            if not may_wait:
                return NEVER
            list_releases(world, request)
            later = room_later(world, component, count, at, end)
            if later == NEVER:
                return NEVER
            if later <= now:
                later = now + 1 if later == NONE else max(later + KILL_WAIT, now + SECOND)
            time = max(time, later)
        for place in range(at, end):
            put(state.taken, choice.chosen[place], True)
    return time
