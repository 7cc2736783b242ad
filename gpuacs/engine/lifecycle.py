"""What happens to a request: it arrives, then starts and finishes or is rejected."""

from gpuacs.engine import agenda, heap, shadow, waiting
from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import Dispatch, Fate
from gpuacs.engine.features import WITH_RESERVE
from gpuacs.engine.grants import grow
from gpuacs.engine.language import compiled, prefetch
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.world import World


@compiled
def reject(world: World, request: int, reason: int) -> None:
    schedule = world.schedule
    if schedule.fate[request] == Fate.WAITING:
        waiting.leave(world, request)
    if request == world.backfill.holder:
        shadow.drop_reservation(world)
    schedule.fate[request], schedule.decided_at[request] = reason, world.now
    schedule.rejected += 1


@compiled
def arrive(world: World, request: int) -> None:
    fate = world.policy.on_arrival[request]
    if fate == Fate.WAITING:
        world.schedule.fate[request] = fate
        waiting.join(world, request)
    else:
        reject(world, request, fate)


@compiled
def start(world: World, limit: Ledger, request: int) -> None:
    """Grow and commit a request that is booked at its minimums."""
    schedule = world.schedule
    grow(world, limit, request)
    waiting.leave(world, request)
    schedule.fate[request], schedule.decided_at[request] = Fate.STARTED, world.now
    schedule.order[request] = schedule.started
    schedule.started += 1
    heap.push(world.finishes, world.now + world.demand.duration[request], request)
    if world.policy.dispatch == Dispatch.EASY:
        if not world.backfill.active:  # the holder has started, or a newcomer has overtaken it
            shadow.drop_reservation(world)
        shadow.add_running(world, request)


@compiled
def foresee_finish(world: World, request: int) -> None:
    """A request that started thousands of requests ago has left the caches."""
    embedding, pod = world.embedding, world.demand.first_pod[request]
    link, hops = int(world.demand.first_link[request]), world.site.max_hops
    prefetch(embedding.server, pod)
    prefetch(embedding.cpu, pod)
    prefetch(embedding.ram, pod)
    prefetch(world.demand.pod_gpu, pod)
    prefetch(embedding.hops, link)
    prefetch(embedding.bandwidth, link)
    prefetch(embedding.path, link * hops)
    prefetch(embedding.path, (link + 2) * hops)
    prefetch(embedding.path, (link + 5) * hops)


@compiled
def finish(world: World, request: int) -> None:
    book_request(world, world.live, world.embedding, request, -1)
    if world.policy.dispatch == Dispatch.EASY:
        shadow.remove_running(world, request)
    elif WITH_RESERVE and world.policy.dispatch == Dispatch.RESERVE:
        agenda.release_rest(world, request)
