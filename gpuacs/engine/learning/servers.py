"""Decisions in which an agent chooses the server of a pod.

A request is offered once the run's own placement could start it. Its pods are booked only while an
observation is made, and the loop then starts it on the chosen servers as it would any request.
"""

import numpy as np

from gpuacs.engine.booking import claim_minimum, undo_pods
from gpuacs.engine.codes import NONE, Command, Dispatch, Status, ThreadGroup
from gpuacs.engine.devices import devices_of, each_of, has_devices
from gpuacs.engine.dispatch.commands import give, give_servers, list_waiting, may_take
from gpuacs.engine.language import compiled
from gpuacs.engine.learning.requests import can_start
from gpuacs.engine.lifecycle import reject
from gpuacs.engine.placement.filter import filter_servers, is_feasible
from gpuacs.engine.requests import is_elastic, waits_in_vain
from gpuacs.engine.world import World

FEATURES = (
    *("fits", "free_cpu", "free_ram", "free_gpu", "free_bandwidth", "in_use", "peers", "traffic"),
    *("pod_cpu", "pod_ram", "pod_gpu"),
)
WIDTH, PEERS, TRAFFIC = len(FEATURES), FEATURES.index("peers"), FEATURES.index("traffic")


@compiled
def share_of(amount: float, per_unit: float) -> np.float32:
    return np.float32(min(1.0, max(0.0, amount * per_unit)))


@compiled
def observe_peers(world: World, request: int, pod: int) -> None:
    """Add the shares of the request's pods, and of this pod's traffic, that each server has."""
    requests, seen, servers = world.requests, world.episode.exchange.observation, world.host.servers
    first, end, total = int(requests.first_pod[request]), int(requests.first_pod[request + 1]), 0
    for other in range(pod - first):
        seen[servers[other] * WIDTH + PEERS] += np.float32(1 / (end - first))
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        source, target = requests.link_source[link], requests.link_target[link]
        total += requests.link_min[link] * int((source == pod) != (target == pod))
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        source, target = requests.link_source[link], requests.link_target[link]
        if source != target and max(source, target) == pod:
            at = servers[min(source, target) - first] * WIDTH + TRAFFIC
            seen[at] = share_of(seen[at] + requests.link_min[link] / max(total, 1), 1.0)


@compiled
def observe(world: World, request: int) -> bool:
    """Describe the servers to the request's next pod, and return whether any is allowed."""
    episode, live, scale, requests = world.episode, world.live, world.cluster.scale, world.requests
    first, seen = int(requests.first_pod[request]), episode.exchange.observation
    pod, has_choice = first + episode.chosen, False
    for other in range(first, pod):
        claim_minimum(world, live, live, other, world.host.servers[other - first])
    if world.policy.filters:
        filter_servers(world, live, live, request, pod, ThreadGroup.LEADER)
    cpu = share_of(requests.cpu.pod_min[pod] >> scale.cpu_shift, scale.per_cpu)
    ram = share_of(requests.ram.pod_min[pod] >> scale.ram_shift, scale.per_ram)
    gpu = share_of(devices_of(world, pod) * each_of(world, pod) / 1000, scale.per_gpu)
    for server in range(episode.rows):
        fits = is_feasible(world, live, live, server, pod) & may_take(world, request, pod, server)
        if fits and world.devices.count > 0:
            fits = has_devices(world, server, pod)
        episode.exchange.mask[server], has_choice, at = fits, has_choice | fits, server * WIDTH
        seen[at] = 1 if fits else 0
        seen[at + 1] = share_of(live.cpu[server] >> scale.cpu_shift, scale.per_cpu)
        seen[at + 2] = share_of(live.ram[server] >> scale.ram_shift, scale.per_ram)
        seen[at + 3] = share_of(live.seen.gpu[server], scale.per_gpu)
        seen[at + 4] = share_of(live.bandwidth[server], episode.per_bandwidth)
        seen[at + 5] = min(1, live.seen.pods.values[server])
        seen[at + PEERS] = seen[at + TRAFFIC] = 0
        seen[at + 8], seen[at + 9], seen[at + 10] = cpu, ram, gpu
    observe_peers(world, request, pod)
    undo_pods(world, live, live, request, pod)
    return has_choice


@compiled
def go_on(world: World, request: int, cause: int) -> None:
    """Go on to the next request. If this one has not started, do as the dispatch does."""
    episode = world.episode
    episode.cursor, episode.chosen = episode.cursor + 1, 0
    if world.schedule.status[request] != Status.WAITING:
        return
    if episode.dispatch == Dispatch.IMMEDIATE:
        reject(world, request, cause)
    elif waits_in_vain(world, request):
        reject(world, request, Status.UNPLACEABLE)
    elif episode.dispatch == Dispatch.STRICT:
        episode.cursor = episode.count


@compiled
def find_choice(world: World) -> bool:
    """Find the next pod that has a server, and observe it. An elastic job is started instead."""
    episode = world.episode
    if episode.cursor == NONE:
        list_waiting(world, 0)
        episode.cursor, episode.count, episode.chosen = 0, world.queue.length, 0
        for place in range(episode.count):
            episode.offered[place] = world.host.waiting[place]
    while episode.cursor < episode.count:
        request = int(episode.offered[episode.cursor])
        if episode.chosen > 0 or can_start(world, request):
            if is_elastic(world, request):  # its servers are found together with its bandwidth
                episode.tried = request
                give(world, Command.START, request)
                return False
            if observe(world, request):
                return True
        go_on(world, request, Status.NO_SERVER)
    return False


@compiled
def act(world: World, server: int) -> None:
    episode, first_pod = world.episode, world.requests.first_pod
    request = int(episode.offered[episode.cursor])
    world.host.servers[episode.chosen] = server
    episode.chosen += 1
    if episode.chosen == first_pod[request + 1] - first_pod[request]:
        episode.tried = request
        give_servers(world, request)
