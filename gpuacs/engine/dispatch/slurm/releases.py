"""The list of what running jobs will release, from which later starts are predicted."""

from gpuacs.engine.bitmaps import WORD_BITS, bit_of
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.preemption import level_of, list_candidates, may_preempt
from gpuacs.engine.world import World


@compiled
def list_pod(world: World, pod: int, entry: int, may_join: bool) -> int:
    """List the release of a pod's node, in the last entry if it can. Return the next entry."""
    running, live, allocations = world.passes.running, world.live, world.allocations
    node = int(allocations.server[pod])
    word, left, before = node >> WORD_BITS, int(running.pods_left[node]), NONE
    if left == 0:
        left = int(live.seen.pods.values[node])
    else:
        before = int(running.last_entry[node])
    running.pods_left[node] = left - 1
    if left == 1:
        if may_join and running.word[entry - 1] == word and running.cpu[entry - 1] == NEVER:
            running.bits[entry - 1] |= bit_of(node)
            return entry
        running.cpu[entry] = running.ram[entry] = running.gpu[entry] = NEVER
    else:
        cpu, ram, gpu = live.cpu[node], live.ram[node], int(live.seen.gpu[node])
        if before != NONE:
            cpu, ram, gpu = running.cpu[before], running.ram[before], running.gpu[before]
        running.cpu[entry], running.ram[entry] = (
            cpu + allocations.cpu[pod],
            ram + allocations.ram[pod],
        )
        running.gpu[entry], running.last_entry[node] = gpu + world.requests.pod_gpu[pod], entry
    running.word[entry], running.bits[entry] = word, bit_of(node)
    return entry + 1


@compiled
def list_job(world: World, request: int, end: int, place: int) -> None:
    running, first_pod = world.passes.running, world.requests.first_pod
    entry = int(running.first_entry[place])
    for pod in range(first_pod[request], first_pod[request + 1]):
        entry = list_pod(world, pod, entry, pod > first_pod[request])
    running.listed_end[place], running.first_entry[place + 1] = end, entry


@compiled
def list_releases(world: World, request: int) -> None:
    """List what the running jobs will release: the request's possible victims, then the rest."""
    running = world.passes.running
    wanted = 1 + level_of(world, request) if may_preempt(world, request) else 0
    if running.listed_for == wanted:
        return
    listed = list_candidates(world, request) if wanted else 0
    running.listed_for, running.victims = wanted, listed
    for place in range(listed):
        victim = int(world.scratch.sorting.items[place])
        running.is_victim[victim] = 1
        list_job(world, victim, NONE, place)
    for place in range(running.count):
        other = int(running.request[place])
        if not running.is_victim[other]:
            list_job(world, other, running.end[place], listed)
            listed += 1
        running.is_victim[other] = 0
