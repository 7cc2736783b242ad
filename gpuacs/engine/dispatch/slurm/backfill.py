"""Slurm's backfill pass. It plans the queue from nothing, on whole nodes that it names.

Each job either starts now, or is promised nodes that later jobs must leave free. The plan is then
thrown away. So a pass ends here as soon as no job that is left could start, which saves most of it.
"""

from gpuacs.engine.codes import NONE
from gpuacs.engine.dispatch.slurm import plan
from gpuacs.engine.dispatch.slurm.jobs import leaves_queue, may_keep_nodes, open_nodes
from gpuacs.engine.dispatch.slurm.selection import fitting_now, select_nodes
from gpuacs.engine.language import bit_count, compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.closures import next_reopening
from gpuacs.engine.preemption import may_preempt
from gpuacs.engine.queue.limits import is_blocked
from gpuacs.engine.requests import whole_seconds
from gpuacs.engine.world import World


@hook(Part.SLURM_BACKFILL)
def begin(world: World) -> None:
    state = world.passes
    plan.clear(world)
    if world.preemption.is_used:  # who may be preempted changes with time
        state.running.listed_for = NONE
    state.hope, state.hope_depth, state.depth = world.queue.cursor, 0, 0
    for user in range(state.settings.users):
        state.tested_of[user] = 0


@compiled
def may_start_now(world: World, request: int) -> bool:
    """Whether each component has enough nodes that are free now, and unpromised for long enough."""
    state, components, words = (
        world.passes,
        world.node_choice.components,
        world.node_choice.layout.words,
    )
    if world.requests.cpu.request_min[request] > world.live.total_cpu or is_blocked(world, request):
        return False
    end = whole_seconds(world, world.now) + world.requests.walltime[request]
    slices = min(plan.slice_at(world, end) + 1, state.plan.slices)
    for component in range(components.first[request], components.first[request + 1]):
        lacking = int(components.first_pod[component + 1] - components.first_pod[component])
        row, word = int(components.capable[component]) * words, 0
        while lacking > 0 and word < words:
            nodes = state.running.idle[word]
            nodes |= 0 if components.is_whole[component] else state.running.shared[word]
            nodes, index = nodes & components.sets[row + word], slices
            while nodes != 0 and index > 0:
                index -= 1
                nodes &= state.plan.unpromised[plan.first_word(world, index) + word]
            lacking, word = (
                lacking - bit_count(fitting_now(world, component, word, nodes)),
                word + 1,
            )
        if lacking > 0:
            return False
    return True


@compiled
def has_hope(world: World) -> bool:
    """Whether a request from the cursor on may yet start. Promises and starts only take room."""
    state, settings, queue = world.passes, world.passes.settings, world.queue
    if not settings.is_pruned or world.finishes.count == 0:
        return True
    if state.hope_depth <= state.depth:
        state.hope, state.hope_depth = queue.cursor, state.depth
    while state.hope != queue.end:
        if may_preempt(world, state.hope) or may_start_now(world, state.hope):
            return True
        state.hope, state.hope_depth = int(queue.after[state.hope]), state.hope_depth + 1
    return False


@compiled
def is_tested(world: World, request: int) -> bool:
    """Whether the pass tests this request, within its depths for the user and the partition."""
    state, settings = world.passes, world.passes.settings
    partition = settings.partition_of[request]
    if is_blocked(world, request) or state.tested_in[partition] >= settings.bf_max_job_part:
        return False
    if settings.users > 0:
        if state.tested_of[settings.user_of[request]] >= settings.bf_max_job_user:
            return False
        state.tested_of[settings.user_of[request]] += 1
    state.tested_in[partition] += 1
    return True


@compiled
def start_or_promise(world: World, request: int) -> bool:
    """Find a request's first start in the plan. Return True if that is now, or else promise it."""
    state, settings, now = world.passes, world.passes.settings, whole_seconds(world, world.now)
    partition, time = settings.partition_of[request], now
    may_wait = state.promised_in[partition] < settings.bf_job_part_count_reserve
    may_wait = may_wait and may_keep_nodes(world, request)
    while time <= now + settings.bf_window:
        open_nodes(world, request, max(time, world.now))
        later = min(
            plan.narrow_open(world, request, time), next_reopening(world, max(time, world.now))
        )
        start = max(time, select_nodes(world, request, may_wait))
        if start == now:
            return True
        if time == now and leaves_queue(world, request):
            state.hope_depth = NONE  # its victims may have left room over
            return False
        if not may_wait:
            return False
        if start <= later and start <= now + settings.bf_window:
            first = plan.rounded(world, start)
            end = plan.rounded(world, start + world.requests.walltime[request])
            if not plan.overlaps(world, first, end):
                plan.promise(world, first, end)
                state.promised_in[partition] += 1
                return False
            later = start if start > time else start + settings.bf_resolution
        elif start <= later:
            return False
        time = later
    return False


@hook(Part.SLURM_BACKFILL)
def next_request(world: World) -> int:
    """Plan along the queue, as far as the next request that can start now."""
    state, settings, queue = world.passes, world.passes.settings, world.queue
    while queue.cursor != queue.end and state.tested < settings.bf_max_job_test and not world.done:
        started = world.schedule.starts - state.starts_before
        if started >= settings.bf_max_job_start or not has_hope(world):
            break
        request = queue.cursor
        queue.cursor, state.depth = queue.after[request], state.depth + 1
        state.has_candidates = 0
        starts = is_tested(world, request) and start_or_promise(world, request)
        state.tested += state.has_candidates  # one that never has enough nodes costs nothing
        if starts:
            return request
    return NONE
