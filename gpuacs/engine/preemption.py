"""Preemption: stopping running requests, so that a more urgent one can start.

Candidates are taken away one by one, least important first, until the request fits. That is done
once more, beginning with those that were most in its way, which often spares some. Of the ones then
taken, only those on its servers are stopped. Except under Slurm, each of those is first put back,
most important first, and spared if the request still fits.
"""

from gpuacs.engine.booking import book_request, covers
from gpuacs.engine.codes import NEVER, NONE, Cause, Dispatch, Preempted
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import start, stop
from gpuacs.engine.lists import sort
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.attempt import keep_turn, place_alone
from gpuacs.engine.queue.service import demotions
from gpuacs.engine.requests import has_traffic, tenant_of
from gpuacs.engine.world import World


@compiled
def level_of(world: World, request: int) -> int:
    """Return how urgent a waiting or running request is."""
    if world.service.count > 0:
        return world.service.count - demotions(world, request)
    return int(world.preemption.level[request])


@hook(Part.PREEMPTION)
def evict(world: World, request: int) -> None:
    is_cancelled = world.preemption.mode[request] == Preempted.CANCEL
    stop(world, request, Cause.CANCELLED if is_cancelled else Cause.PREEMPTED)


@compiled
def may_preempt(world: World, request: int) -> bool:
    """Whether the run has any request that this one may stop."""
    rules = world.preemption
    return rules.is_used != 0 and rules.has_victims[level_of(world, request)] != 0


@hook(Part.PREEMPTION)
def next_exposure(world: World) -> int:
    """Return when a running request next stops being exempt, or NEVER."""
    time = NEVER
    for position in range(world.finishes.count):
        request = world.finishes.request[position]
        exposed = world.schedule.decided_at[request] + world.preemption.exempt[request]
        time = min(time, exposed if exposed > world.now else NEVER)
    return time


@compiled
def list_candidates(world: World, request: int) -> int:
    """List the running requests that this one may stop, least important first, and count them."""
    rules, running, sorting = world.preemption, world.finishes, world.scratch.sorting
    own, count, first_pod = level_of(world, request), 0, world.requests.first_pod
    for position in range(running.count):
        other = int(running.request[position])
        level = level_of(world, other)
        is_lower = (
            rules.may_preempt[own * rules.levels + level] != 0 if rules.levels else level < own
        )
        is_exposed = world.schedule.decided_at[other] + rules.exempt[other] <= world.now
        is_near = tenant_of(world, other) == tenant_of(world, request)
        if is_lower and is_exposed and is_near and rules.mode[other] != Preempted.NONE:
            within = int(first_pod[other + 1] - first_pod[other])
            if rules.youngest_first:
                within = world.schedule.starts - int(world.schedule.order[other])
            sorting.items[count], sorting.keys[other] = other, (level << 32) + within
            count += 1
    sort(sorting.items, sorting.keys, 0, count)
    return count


@compiled
def book_candidates(world: World, count: int, sign: int) -> None:
    for index in range(count):
        book_request(world, world.live, world.allocations, world.scratch.sorting.items[index], sign)


@compiled
def fewest_needed(world: World, request: int, least: int, count: int) -> int:
    """Return how many candidates must go, in their order, for the request to fit; or NONE.

    It leaves the request's servers in the allocations, and everything booked as it was.
    """
    taken, is_placed = 0, False
    while taken < count and not is_placed and not world.done:
        book_request(world, world.live, world.allocations, world.scratch.sorting.items[taken], -1)
        taken += 1
        if taken >= least and covers(world, world.live, request):
            is_placed = has_place(world, request)
    book_candidates(world, taken, 1)
    return taken if is_placed else NONE


@compiled
def find_overlaps(world: World, request: int, count: int) -> None:
    """Set the keys of so many candidates to minus their pods on the request's servers."""
    first_pod, server, sorting = (
        world.requests.first_pod,
        world.allocations.server,
        world.scratch.sorting,
    )
    for pod in range(first_pod[request], first_pod[request + 1]):
        sorting.is_wanted[server[pod]] = 1
    for index in range(count):
        other = sorting.items[index]
        sorting.keys[other] = 0
        for pod in range(first_pod[other], first_pod[other + 1]):
            sorting.keys[other] -= sorting.is_wanted[server[pod]]
    for pod in range(first_pod[request], first_pod[request + 1]):
        sorting.is_wanted[server[pod]] = 0


@compiled
def has_place(world: World, request: int) -> bool:
    """Whether the request can be placed now. If so, its servers are left in the allocations."""
    is_placed = place_alone(world, world.live, request)
    if is_placed:
        book_request(world, world.live, world.allocations, request, -1)
    return is_placed


@compiled
def spare_needless(world: World, request: int, count: int) -> bool:
    """Replace by NONE each victim that the request can do without, from the last to the first.

    Returns whether the request has servers.
    """
    items, live, allocations = world.scratch.sorting.items, world.live, world.allocations
    book_candidates(world, count, -1)
    if not has_place(world, request):  # a placement may need room that it does not use
        book_candidates(world, count, 1)
        return False
    for index in range(count - 1, 0, -1):
        book_request(world, live, allocations, items[index], 1)
        if has_place(world, request):
            items[index] = NONE
        else:
            book_request(world, live, allocations, items[index], -1)
    has_place(world, request)
    for index in range(count):
        if items[index] != NONE:
            book_request(world, live, allocations, items[index], 1)
    return True


@hook(Part.PREEMPTION)
def start_by_preempting(world: World, request: int) -> bool:
    """Start a request that does not fit, if stopping others makes room. Return whether it did."""
    sorting = world.scratch.sorting
    count = list_candidates(world, request)
    if fewest_needed(world, request, count, count) == NONE:
        return False
    count = fewest_needed(world, request, 1, count)
    if count > 1:
        find_overlaps(world, request, count)
        for index in range(count):  # equal overlaps keep their order
            other = sorting.items[index]
            sorting.keys[other] = (sorting.keys[other] << 32) + index
        sorting.keys[sorting.items[count - 1]] = -NEVER
        sort(sorting.items, sorting.keys, 0, count)
        count = fewest_needed(world, request, 1, count)
    if count == NONE:  # the host has interrupted the run
        return False
    find_overlaps(world, request, count)
    victims = 0
    for index in range(count):  # with links, any of them may have held its bandwidth
        other = sorting.items[victims] = sorting.items[index]
        victims += int(has_traffic(world, request) or sorting.keys[other] < 0)
    may_spare = victims > 1 and world.policy.dispatch != Dispatch.SLURM
    if may_spare and not spare_needless(world, request, victims):
        return False
    for index in range(victims):
        if sorting.items[index] != NONE:
            evict(world, sorting.items[index])
    book_request(world, world.live, world.allocations, request, 1)
    keep_turn(world, request)
    start(world, world.live, request)
    return True
