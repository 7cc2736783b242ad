"""Queue orders that change. The waiting requests trade ranks among themselves before each pass."""

import numpy as np

from gpuacs.engine.codes import Dispatch, Priority, Summary
from gpuacs.engine.language import compiled, double_bits
from gpuacs.engine.lists import sort
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.queue import own
from gpuacs.engine.queue.multifactor import priority_of
from gpuacs.engine.queue.service import demotions
from gpuacs.engine.queue.waiting import WORD_BITS
from gpuacs.engine.requests import is_elastic, tenant_of
from gpuacs.engine.world import World
from gpuacs.scale import CORE


@compiled
def key_of(world: World, request: int) -> int:
    """Return a key that falls as the request's priority rises, so that the least goes first."""
    requests, options = world.requests, world.options
    if world.policy.priority == Priority.MULTIFACTOR:
        return -(int(world.fair_share.terms.precedence[request]) << 32) - priority_of(
            world, request
        )
    if world.policy.priority == Priority.OWN:
        return own.key_of(world, request)
    if world.policy.priority == Priority.LAS:
        return demotions(world, request)
    reward = requests.reward[request] if options.jobs > 0 else 1.0
    if world.policy.priority == Priority.REWARD_PER_TIME_LEFT:
        cost = np.float64(requests.deadline[request] - world.now)
    else:
        time = requests.walltime[request]
        if is_elastic(world, request):
            time = options.time[world.schedule.option[request]]
        cost = np.float64(requests.cpu.request_min[request]) / CORE * np.float64(time)
    return -double_bits(reward / max(cost, 1.0))


@hook(Part.PRIORITIES)
def reprioritise(world: World) -> None:
    """Sort each tenant's waiting requests by their present priority."""
    if world.policy.priority == Priority.MULTIFACTOR:
        changes = world.fair_share.ticks + world.arrived + world.holds.released
        changes += world.outages.passed
        if changes == world.fair_share.sorted_at and world.policy.dispatch != Dispatch.HOST:
            return
        world.fair_share.sorted_at = changes
    queue, items = world.queue, world.scratch.sorting.items
    keys, ranks = world.scratch.sorting.keys, world.scratch.sorting.ranks
    request, first = int(queue.after[queue.end]), 0
    for index in range(queue.length):
        items[index], ranks[index] = request, queue.rank[request]
        keys[request], request = key_of(world, request), int(queue.after[request])
        if request == queue.end or tenant_of(world, request) != tenant_of(world, items[index]):
            sort(items, keys, first, index + 1)
            first = index + 1
    ahead = queue.end
    for index in range(queue.length):
        request, rank = int(items[index]), int(ranks[index])
        queue.after[ahead], queue.before[request], ahead = request, ahead, request
        if queue.rank[request] != rank:
            queue.rank[request], queue.by_rank[rank] = rank, request
            for level in range(queue.levels):
                rank >>= WORD_BITS
                queue.summary[queue.level_start[level] + rank] = Summary.STALE
    queue.after[ahead], queue.before[queue.end] = queue.end, ahead
