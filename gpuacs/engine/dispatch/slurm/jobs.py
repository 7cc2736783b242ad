"""What both of Slurm's passes ask of a waiting job, and do with one that does not fit."""

from gpuacs.engine.codes import Status
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.placement.closures import close_words
from gpuacs.engine.preemption import may_preempt, start_by_preempting
from gpuacs.engine.queue.multifactor import eligible_at, priority_of
from gpuacs.engine.requests import waits_in_vain
from gpuacs.engine.world import World


@compiled
def open_nodes(world: World, request: int, start: int) -> None:
    """Open the nodes of this pass that the request may use, if it starts at this time."""
    state, components, words = (
        world.passes,
        world.node_choice.components,
        world.node_choice.layout.words,
    )
    for word in range(words):
        state.open[word] = 0
    for component in range(components.first[request], components.first[request + 1]):
        row = int(components.capable[component]) * words
        for word in range(words):
            state.open[word] |= state.up[word] & components.sets[row + word]
    if world.closures.table.count > 0:
        close_words(world, request, start, state.open)


@compiled
def may_keep_nodes(world: World, request: int) -> bool:
    """Whether a request is old and urgent enough to keep nodes from others."""
    settings = world.passes.settings
    if world.now - eligible_at(world, request) < settings.bf_min_age_reserve:
        return False
    has_priority = settings.bf_min_prio_reserve > 0 and world.fair_share.is_used != 0
    return not has_priority or priority_of(world, request) >= settings.bf_min_prio_reserve


@compiled
def leaves_queue(world: World, request: int) -> bool:
    """Start a request that does not fit by preempting, or reject it if it never can fit."""
    world.node_choice.is_chosen = 0
    if may_preempt(world, request) and start_by_preempting(world, request):
        return True
    if waits_in_vain(world, request):
        reject(world, request, Status.UNPLACEABLE)
    return world.schedule.status[request] != Status.WAITING
