"""EASY backfilling: the blocked head gets a reservation, which later requests must leave intact."""

from gpuacs.engine.attempt import place_pods, route_or_retry
from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import NONE, Status, ThreadGroup
from gpuacs.engine.dispatch import shadow
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject, start
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.world import Allocations, World


@compiled
def limit_for(world: World, request: int) -> FreeResources:
    """The resources that the request must fit besides the live one."""
    backfill = world.backfill
    outlasts = world.now + world.requests.walltime[request] > backfill.shadow_time
    return backfill.shadow if outlasts & (backfill.active != 0) else world.live


@compiled
def first_to_backfill(world: World, request: int) -> int:
    """The first request from this one on with CPU enough in all: EASY's hottest loop."""
    requests, queue, backfill = world.requests, world.queue, world.backfill
    free, time_left = world.live.total_cpu, backfill.shadow_time - world.now
    lasting = min(free, backfill.shadow.total_cpu)
    while request != queue.end:
        if requests.cpu.request_min[request] <= (
            free if requests.walltime[request] <= time_left else lasting
        ):
            break
        request = queue.after[request]
    return request


@compiled
def still_blocked(world: World) -> bool:
    """Whether, with nothing finished since the last pass, all that failed in it must fail again.

    That is so on a pool, where less room never helps, while the head and its reservation stand.
    """
    backfill, head = world.backfill, world.queue.after[world.queue.end]
    standing = (head == backfill.holder) & (world.now < backfill.shadow_time)
    return (world.cluster.servers == 1) & (backfill.active != 0) & standing


@compiled
def copy_request(world: World, source: Allocations, target: Allocations, request: int) -> None:
    requests, max_hops = world.requests, world.cluster.max_hops
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        target.server[pod] = source.server[pod]
        target.cpu[pod], target.ram[pod] = source.cpu[pod], source.ram[pod]
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        target.bandwidth[link], target.hops[link] = source.bandwidth[link], source.hops[link]
        for hop in range(link * max_hops, link * max_hops + int(source.hops[link])):
            target.path[hop] = source.path[hop]


@compiled
def reserve(world: World, head: int) -> None:
    """Reserve at the first planned end where the head fits, if that beats what it holds.

    Placement is not monotone in what is free, so the ends are tried one by one.
    """
    backfill, future = world.backfill, world.backfill.shadow
    end = shadow.first_ample_end(world, head)
    if end >= backfill.shadow_time:
        return
    if backfill.holder != NONE:
        book_request(world, future, backfill.reserved, head, -1)
    while end < backfill.shadow_time:
        shadow.move_horizon(world, end)
        placed = place_pods(world, future, future, head, ThreadGroup.LEADER)
        if route_or_retry(world, future, future, head, placed):
            copy_request(world, world.allocations, backfill.reserved, head)
            backfill.holder, backfill.shadow_time = head, end
            return
        end = shadow.end_after_horizon(world)
    if backfill.holder != NONE:
        shadow.move_horizon(world, backfill.shadow_time)
        book_request(world, future, backfill.reserved, head, 1)


@compiled
def easy(world: World, request: int) -> None:
    backfill = world.backfill
    if backfill.active:
        return
    if request != backfill.holder:
        shadow.drop_reservation(world)
    if backfill.shadow_time <= world.now:
        copy_request(world, backfill.reserved, world.allocations, request)
        book_request(world, world.live, world.allocations, request, 1)
        start(world, world.live, request)
        return
    reserve(world, request)
    if backfill.holder == NONE:
        reject(world, request, Status.UNPLACEABLE)
    else:
        backfill.active = 1
