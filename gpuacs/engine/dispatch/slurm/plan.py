"""The plan of a backfill pass: which whole nodes it has promised, and for when."""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import compiled
from gpuacs.engine.requests import whole_seconds
from gpuacs.engine.world import World


@compiled
def rounded(world: World, time: int) -> int:
    """Round a time down to the plan's resolution, on the wall clock."""
    return time - (time + world.policy.epoch) % world.passes.settings.bf_resolution


@compiled
def first_word(world: World, index: int) -> int:
    """Return where a slice's unpromised nodes begin."""
    return int(world.passes.plan.row[index]) * world.node_choice.layout.words


@compiled
def clear(world: World) -> None:
    """Begin a plan that promises nothing."""
    state, plan, now = world.passes, world.passes.plan, whole_seconds(world, world.now)
    plan.begin[0], plan.slices = rounded(world, now), 1
    plan.begin[1] = rounded(world, now + state.settings.bf_window)
    for word in range(world.node_choice.layout.words):
        plan.unpromised[first_word(world, 0) + word] = state.up[word]


@compiled
def slice_at(world: World, time: int) -> int:
    """Return the first slice that ends after a time, or their number if none does."""
    plan, low, high = world.passes.plan, 0, world.passes.plan.slices
    while low < high:
        middle = (low + high) >> 1
        if plan.begin[middle + 1] > time:
            high = middle
        else:
            low = middle + 1
    return low


@compiled
def narrow_open(world: World, request: int, start: int) -> int:
    """Keep open only the nodes that are unpromised for the request's length, both ends included.

    Returns the next time that is worth a try, or NEVER. That is the first end of a slice after
    which one of the request's nodes is free that was not. Slurm looks one slice past the length.
    """
    state, plan, words = world.passes, world.passes.plan, world.node_choice.layout.words
    end, later = start + world.requests.walltime[request], NEVER
    for word in range(words):
        state.left[word] = state.open[word]
    for index in range(slice_at(world, start), plan.slices):
        this = first_word(world, index)
        if later == NEVER and index + 1 < plan.slices:
            after, gained = first_word(world, index + 1), 0
            for word in range(words):
                kept = state.open[word] & plan.unpromised[this + word]
                gained |= state.left[word] & plan.unpromised[after + word] & ~kept
            later = plan.begin[index + 1] if gained != 0 else NEVER
        if plan.begin[index] > end:
            break
        for word in range(words):
            state.open[word] &= plan.unpromised[this + word]
    return later


@compiled
def overlaps(world: World, start: int, end: int) -> bool:
    """Whether one of the taken nodes is promised at some time from start to end."""
    state, plan, index, clash = world.passes, world.passes.plan, slice_at(world, start), 0
    while index < plan.slices and plan.begin[index] < end and clash == 0:
        this, index = first_word(world, index), index + 1
        for word in range(world.node_choice.layout.words):
            clash |= state.taken[word] & ~plan.unpromised[this + word]
    return clash != 0


@compiled
def split_at(world: World, time: int) -> int:
    """Make a slice begin at a time, unless that is past the window. Return that slice."""
    plan, index = world.passes.plan, slice_at(world, time)
    if index == plan.slices or plan.begin[index] == time:
        return index
    spare = plan.row[plan.slices]
    for later in range(plan.slices, index, -1):
        plan.begin[later + 1], plan.row[later] = plan.begin[later], plan.row[later - 1]
    plan.begin[index + 1], plan.row[index + 1], plan.slices = time, spare, plan.slices + 1
    source, target = first_word(world, index), first_word(world, index + 1)
    for word in range(world.node_choice.layout.words):
        plan.unpromised[target + word] = plan.unpromised[source + word]
    return index + 1


@compiled
def join_if_equal(world: World, index: int) -> None:
    """Join a slice to the one before it, if they have the same nodes."""
    plan, differing = world.passes.plan, 0
    if not 0 < index < plan.slices:
        return
    before, this = first_word(world, index - 1), first_word(world, index)
    for word in range(world.node_choice.layout.words):
        differing |= plan.unpromised[before + word] ^ plan.unpromised[this + word]
    if differing == 0:
        spare, plan.slices = plan.row[index], plan.slices - 1
        for later in range(index, plan.slices + 1):
            plan.begin[later], plan.row[later] = plan.begin[later + 1], plan.row[later + 1]
        plan.row[plan.slices] = spare


@compiled
def promise(world: World, start: int, end: int) -> None:
    """Promise the taken nodes from start to end, which are rounded."""
    state, plan = world.passes, world.passes.plan
    first = split_at(world, start)
    last = split_at(world, max(end, start + state.settings.bf_resolution))
    for index in range(first, last):
        this = first_word(world, index)
        for word in range(world.node_choice.layout.words):
            plan.unpromised[this + word] &= ~state.taken[word]
    join_if_equal(world, last)
    join_if_equal(world, first)
