"""What happens to a request: it arrives, then starts and finishes or is rejected."""

from gpuacs.engine import heap
from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import Dispatch, Status
from gpuacs.engine.dispatch import reservations, shadow
from gpuacs.engine.features import WITH_RESERVE
from gpuacs.engine.grants import grow
from gpuacs.engine.language import compiled, prefetch
from gpuacs.engine.queue import waiting
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.world import World


@compiled
def reject(world: World, request: int, reason: int) -> None:
    schedule = world.schedule
    if schedule.status[request] == Status.WAITING:
        waiting.leave(world, request)
    if request == world.backfill.holder:
        shadow.drop_reservation(world)
    schedule.status[request], schedule.decided_at[request] = reason, world.now
    schedule.rejected += 1


@compiled
def arrive(world: World, request: int) -> None:
    status = world.policy.on_arrival[request]
    if status == Status.WAITING:
        world.schedule.status[request] = status
        waiting.join(world, request)
    else:
        reject(world, request, status)


@compiled
def start(world: World, limit: FreeResources, request: int) -> None:
    """Grow and commit a request that is booked at its minimums."""
    schedule = world.schedule
    grow(world, limit, request)
    waiting.leave(world, request)
    schedule.status[request], schedule.decided_at[request] = Status.STARTED, world.now
    schedule.order[request] = schedule.started
    schedule.started += 1
    heap.push(world.finishes, world.now + world.requests.duration[request], request)
    if world.policy.dispatch == Dispatch.EASY:
        if not world.backfill.active:  # the holder has started, or a newcomer has overtaken it
            shadow.drop_reservation(world)
        shadow.add_running(world, request)


@compiled
def prefetch_finish(world: World, request: int) -> None:
    """A request that started thousands of requests ago has left the caches."""
    allocations, pod = world.allocations, world.requests.first_pod[request]
    link, hops = int(world.requests.first_link[request]), world.cluster.max_hops
    prefetch(allocations.server, pod)
    prefetch(allocations.cpu, pod)
    prefetch(allocations.ram, pod)
    prefetch(world.requests.pod_gpu, pod)
    prefetch(allocations.hops, link)
    prefetch(allocations.bandwidth, link)
    prefetch(allocations.path, link * hops)
    prefetch(allocations.path, (link + 2) * hops)
    prefetch(allocations.path, (link + 5) * hops)


@compiled
def finish(world: World, request: int) -> None:
    book_request(world, world.live, world.allocations, request, -1)
    if world.policy.dispatch == Dispatch.EASY:
        shadow.remove_running(world, request)
    elif WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
        reservations.release_rest(world, request)
