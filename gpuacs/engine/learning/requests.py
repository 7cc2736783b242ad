"""Decisions in which an agent chooses the next request to start, or waits."""

import numpy as np

from gpuacs.engine.booking import book_request, covers
from gpuacs.engine.codes import NEVER, Command, Status, Stop
from gpuacs.engine.dispatch.commands import give
from gpuacs.engine.language import compiled
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.placement.attempt import place_alone
from gpuacs.engine.queue.limits import is_blocked
from gpuacs.engine.requests import gpu_thousandths, waits_in_vain
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

FEATURES = ("fits", "wait", "walltime", "cpu", "ram", "gpu", "free_cpu", "next_end")
WIDTH = len(FEATURES)
HOUR = 3600 * SECOND


@compiled
def squashed(time: int) -> np.float32:
    """Return t / (t + 1 hour), which puts any time between 0 and 1."""
    return np.float32(time) / (np.float32(time) + np.float32(HOUR))


@compiled
def can_start(world: World, request: int) -> bool:
    """Whether the run's placement would start the request now. It leaves nothing booked."""
    if not covers(world, world.live, request) or is_blocked(world, request):
        return False
    if world.cluster.servers == 1 and not world.policy.filters:
        return True
    if world.done != Stop.ASKING:
        return False
    world.done = Stop.NOT_YET  # a placement gives up in a run that has stopped
    is_placed = place_alone(world, world.live, request)
    world.done = world.done if world.done else Stop.ASKING
    if is_placed:
        book_request(world, world.live, world.allocations, request, -1)
    return is_placed


@compiled
def find_choice(world: World) -> bool:
    """List the requests in sight, mask those that cannot start, and return whether any can.

    One that cannot start in an empty data centre is rejected, as under `greedy`.
    """
    episode, queue, mask = world.episode, world.queue, world.episode.exchange.mask
    request, count, has_choice = int(queue.after[queue.end]), 0, False
    while request != queue.end and count < episode.rows:
        following, fits = int(queue.after[request]), can_start(world, request)
        if fits or not waits_in_vain(world, request):
            episode.offered[count], mask[count], count = request, fits, count + 1
        else:
            reject(world, request, Status.UNPLACEABLE)
        request, has_choice = following, has_choice | fits
    for row in range(count, episode.rows):
        mask[row] = 0
    episode.count = count
    is_more_due = world.finishes.count + world.holds.due.count > 0
    mask[episode.rows] = is_more_due or world.arrived < world.requests.count
    return has_choice


@compiled
def next_planned_end(world: World) -> int:
    """Return the time until the first running request reaches its walltime, or 0 if none runs."""
    first, running = NEVER, world.finishes
    for position in range(running.count):
        request = running.request[position]
        first = min(first, world.schedule.decided_at[request] + world.requests.walltime[request])
    return 0 if first == NEVER else max(0, first - world.now)


@compiled
def observe(world: World) -> None:
    episode, requests, cluster = world.episode, world.requests, world.cluster
    seen, one = episode.exchange.observation, np.float32(1)
    per_cpu, per_ram = 1 / max(cluster.total_cpu, 1), 1 / max(cluster.total_ram, 1)
    per_gpu = 0.001 / max(cluster.total_gpu, 1)
    free, end = np.float32(world.live.total_cpu * per_cpu), squashed(next_planned_end(world))
    for row in range(episode.count):
        request, at = episode.offered[row], row * WIDTH
        seen[at] = episode.exchange.mask[row]
        seen[at + 1] = squashed(world.now - requests.submit[request])
        seen[at + 2] = squashed(requests.walltime[request])
        seen[at + 3] = np.float32(requests.cpu.request_min[request] * per_cpu)
        seen[at + 4] = np.float32(requests.ram.request_min[request] * per_ram)
        seen[at + 5] = min(one, np.float32(gpu_thousandths(world, request) * per_gpu))
        seen[at + 6], seen[at + 7] = free, end
    for at in range(episode.count * WIDTH, episode.rows * WIDTH):
        seen[at] = 0


@compiled
def act(world: World, action: int) -> None:
    episode = world.episode
    if action == episode.rows:
        episode.ends_pass = 1
    else:
        episode.tried = int(episode.offered[action])
        give(world, Command.START, episode.tried)
