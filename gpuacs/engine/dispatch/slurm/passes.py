"""The beginning and end of Slurm's passes, and its main pass, which never backfills."""

from gpuacs.engine.bitmaps import count_common, put
from gpuacs.engine.codes import NEVER, NONE, SlurmPass
from gpuacs.engine.dispatch.slurm import backfill, timers
from gpuacs.engine.dispatch.slurm.jobs import leaves_queue, may_keep_nodes, open_nodes
from gpuacs.engine.dispatch.slurm.selection import select_nodes
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.closures import close_words, own_closure
from gpuacs.engine.queue.limits import is_blocked
from gpuacs.engine.world import World


@hook(Part.SLURM)
def begin_pass(world: World) -> None:
    """Begin the pass that is due now, if one is."""
    state, queue = world.passes, world.queue
    state.kind, queue.cursor = timers.take_due(world), queue.end
    if state.kind == SlurmPass.NONE or queue.length == 0:
        return
    queue.cursor, state.starts_before = queue.after[queue.end], world.schedule.starts
    state.tested = state.closed = 0
    for word in range(world.node_choice.layout.words):
        state.up[word] = -1
    for server in range(world.cluster.servers if world.outages.servers_down > 0 else 0):
        put(state.up, server, world.outages.down[server] == 0)
    for partition in range(state.settings.partitions):
        state.is_closed[partition] = state.tested_in[partition] = state.promised_in[partition] = 0
    if state.kind == SlurmPass.BACKFILL:
        backfill.begin(world)


@hook(Part.SLURM)
def end_pass(world: World) -> int:
    return timers.next_due(world)


@compiled
def only_closures_hinder(world: World, request: int) -> bool:
    """Whether a closure is the request's own, or leaves it too few nodes however many are idle."""
    components, words, nodes = (
        world.node_choice.components,
        world.node_choice.layout.words,
        world.passes.left,
    )
    for word in range(words):
        nodes[word] = -1
    close_words(world, request, world.now, nodes)
    is_short = own_closure(world, request, world.now) != NONE
    for each in range(components.first[request], components.first[request + 1]):
        count = count_common(
            nodes, components.sets, int(components.capable[each]) * words, 0, words
        )
        is_short |= count < components.first_pod[each + 1] - components.first_pod[each]
    return is_short


@compiled
def close_partition(world: World, request: int) -> None:
    """Keep a blocked request's partition, and all its nodes, from the rest of a main pass."""
    state, words = world.passes, world.node_choice.layout.words
    partition = int(state.settings.partition_of[request])
    if state.is_closed[partition] or not may_keep_nodes(world, request):
        return
    if world.closures.table.count > 0 and only_closures_hinder(world, request):
        return
    state.is_closed[partition], state.closed = 1, state.closed + 1
    for word in range(words):
        state.up[word] &= ~state.settings.members[partition * words + word]


@hook(Part.SLURM)
def pass_over(world: World, request: int) -> None:
    """Deal with a request that could not be placed or routed."""
    if not leaves_queue(world, request) and world.passes.kind != SlurmPass.BACKFILL:
        close_partition(world, request)
    world.passes.hope_depth = NONE


@compiled
def next_in_order(world: World) -> int:
    """Return the next request of a main pass that has nodes, or NONE.

    As in Slurm, it tests one more job than its depth.
    """
    state, settings, queue = world.passes, world.passes.settings, world.queue
    depth = settings.default_queue_depth if state.kind == SlurmPass.MAIN else NEVER
    while (
        queue.cursor != queue.end and state.tested <= depth and state.closed < settings.partitions
    ):
        if (
            world.schedule.starts - state.starts_before >= settings.sched_max_job_start
            or world.done
        ):
            break
        request, partition = queue.cursor, settings.partition_of[queue.cursor]
        queue.cursor = queue.after[request]
        state.tested_in[partition] += 1
        if state.tested_in[partition] > settings.partition_job_depth:
            continue
        state.tested += 1
        if state.is_closed[partition]:
            continue
        if is_blocked(world, request):
            if settings.assoc_limit_stop:
                close_partition(world, request)
            continue
        open_nodes(world, request, world.now)
        if select_nodes(world, request, False) != NEVER:
            return request
        pass_over(world, request)
    return NONE


@hook(Part.SLURM)
def next_request(world: World) -> int:
    """Return the next request of this pass that can start now. Its nodes are chosen."""
    if world.queue.cursor == world.queue.end:
        return NONE
    is_backfill = world.passes.kind == SlurmPass.BACKFILL
    request = backfill.next_request(world) if is_backfill else next_in_order(world)
    world.node_choice.is_chosen = 1
    return request
