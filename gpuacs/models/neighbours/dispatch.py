"""A pass. Each tenant has a queue of its own, and they are served one after another."""

from gpuacs.engine.attempt import route_links
from gpuacs.engine.booking import book_request, covers
from gpuacs.engine.codes import Dispatch, Status
from gpuacs.engine.grants import grow
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.queue import index as queue_index
from gpuacs.engine.queue import waiting
from gpuacs.engine.retry import search
from gpuacs.models.neighbours import pace, provider
from gpuacs.models.neighbours.clashes import is_shut_out
from gpuacs.models.neighbours.placement import evict, place_again, place_pods
from gpuacs.models.neighbours.world import World


@compiled
def count_running(world: World, request: int, sign: int) -> None:
    core, clusters, tenant = world.core, world.clusters, request % world.clusters.tenants
    core.finishes.count += sign  # the core's timeline reads it
    clusters.running[tenant] += sign
    for pod in range(core.requests.first_pod[request], core.requests.first_pod[request + 1]):
        clusters.free_cpu[tenant] -= sign * core.allocations.cpu[pod]


@compiled
def start(world: World, request: int) -> None:
    core, schedule = world.core, world.core.schedule
    grow(core, core.live, request)
    waiting.leave(core, request)
    schedule.status[request], schedule.decided_at[request] = Status.STARTED, core.now
    schedule.order[request] = schedule.started
    schedule.started += 1
    count_running(world, request, 1)
    pace.begin(world.pace, request, int(core.requests.duration[request]), core.now)
    if world.provider.hosts > 0:
        provider.admit(world, request)


@compiled
def finish(world: World, request: int) -> None:
    core = world.core
    first, end = int(core.requests.first_pod[request]), int(core.requests.first_pod[request + 1])
    book_request(core, core.live, core.allocations, request, -1)
    count_running(world, request, -1)
    evict(world, first, end)
    if world.provider.hosts > 0:
        provider.release(world, request)


@compiled
def skip_tenant(world: World, tenant: int) -> None:
    core, queue, last = world.core, world.core.queue, int(world.clusters.last_rank[tenant])
    others_wait = core.policy.rank[queue.before[queue.end]] > last
    queue.cursor = waiting.follower(core, last) if others_wait else queue.end


@compiled
def refuse(world: World, tenant: int, request: int, cause: int) -> None:
    core, clusters, queue = world.core, world.clusters, world.core.queue
    if core.policy.dispatch == Dispatch.IMMEDIATE:
        reject(core, request, cause)
    elif clusters.running[tenant] == 0:
        reject(core, request, Status.UNPLACEABLE)
    elif core.policy.dispatch == Dispatch.STRICT or clusters.free_cpu[tenant] < clusters.least_cpu:
        skip_tenant(world, tenant)
    elif queue.length >= core.index_settings.long_queue and cause == Status.NO_SERVER:
        queue_index.skip_infeasible(core)
        if queue.cursor == queue.end or queue.cursor % clusters.tenants != tenant:
            skip_tenant(world, tenant)


@compiled
def attempt(world: World, request: int) -> None:
    core, clusters, tenant = world.core, world.clusters, request % world.clusters.tenants
    cause, turn = Status.NO_SERVER, clusters.turn[tenant]
    may_fit = core.requests.cpu.request_min[request] <= clusters.free_cpu[tenant]
    if may_fit and world.crowd.classes > 0 and core.queue.length >= core.index_settings.long_queue:
        may_fit = not is_shut_out(world, request)
    if may_fit and covers(core, core.live, request):
        placed = place_pods(world, tenant, request)
        if placed and route_links(core, core.live, core.live, request):
            start(world, request)
            return
        if placed:
            first_pod, cause = core.requests.first_pod, Status.NO_BANDWIDTH
            evict(world, int(first_pod[request]), int(first_pod[request + 1]))
        clusters.turn[tenant] = turn
        is_wanted = search.is_wanted(core, placed, clusters.running[tenant] == 0)
        if is_wanted and place_again(world, tenant, request, placed):
            start(world, request)
            return
    clusters.turn[tenant] = turn
    refuse(world, tenant, request, cause)
